"""From files to works, and from works to the tables and the graph.

The same files always give the same bytes. A work's IRI is SemOpenAlex's if it has one, else its
DOI's, else arXiv's or PubMed's, else a URN.

Reference: commands, literature ingest

`--json` prints `records` (before merging), `works`, `citations`, `triples`, `out`, `graph`, `files`
(each with `file`, `format`, `records` and, for RDF, `triples`) and `problems` (each with `file`,
`line` and `message`). In binary MARC, `line` is the record's number.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from joulefront.errors import BadInput, JoulefrontError
from joulefront.files import replacing
from joulefront.literature import tables
from joulefront.literature.formats import identify
from joulefront.literature.graph import Background, write_graph
from joulefront.literature.merge import Entry, InputFile, Work, dois, merge
from joulefront.literature.paging import missing_pages
from joulefront.literature.record import Page, Problem, Record, excerpt
from joulefront.literature.vocabulary import DCT, FABIO
from joulefront.store.parquet import write_table

_MAX_CAUSES = 10


class Notice(NamedTuple):
    """A problem, with the file that has it."""

    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}: {self.message}"


@dataclass
class FileSummary:
    file: str
    format: str
    records: int = 0
    triples: int | None = None  # of an RDF file


@dataclass
class Library:
    entries: list[Entry] = field(default_factory=list)  # in the order of reading
    works: list[Work] = field(default_factory=list)
    background: Background = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    files: list[FileSummary] = field(default_factory=list)

    @property
    def records(self) -> int:
        """The number of records before merging. The pages of one record count once."""
        firsts = (sum(not r.is_later_page for _, r in work.entries) for work in self.works)
        return sum(max(1, count) for count in firsts)


def read(paths: Sequence[Path]) -> Library:
    """Read and merge the files. Damage gives notices; nothing usable at all is BadInput."""
    library = Library()
    pages: list[tuple[InputFile, Page]] = []
    for source in _sources(paths):
        _read_file(source, library, pages)
    library.notices += [Notice(str(file.path), *fault) for file, fault in missing_pages(pages)]
    library.works = merge(library.entries)
    library.notices += [notice for work in library.works for notice in _doubts(work)]
    order = {summary.file: index for index, summary in enumerate(library.files)}
    library.notices.sort(key=lambda notice: (order[notice.file], notice.line))
    if not library.entries and not library.background:
        causes = [*map(str, library.notices)]
        if len(causes) > _MAX_CAUSES:
            causes[_MAX_CAUSES:] = [f"and {len(causes) - _MAX_CAUSES} more"]
        raise BadInput("\n  ".join(["no usable record of a work:", *causes]))
    return library


def _read_file(source: InputFile, library: Library, pages: list[tuple[InputFile, Page]]) -> None:
    reader, document = identify(source.path)
    summary = FileSummary(str(source.path), reader.NAME)
    problems: list[Problem] = []
    for item in reader.read(document):
        if isinstance(item, Record):
            library.entries.append(Entry(source, item))
            summary.records += 1
        elif isinstance(item, Problem):
            problems.append(item)
        elif isinstance(item, Page):
            pages.append((source, item))
        else:
            summary.triples = item.total
            library.background += [(source, item.others)] if item.others else []
    if not summary.records and not problems:
        kept = "; its triples are in the graph" if summary.triples else ""
        problems.append(Problem(1, f"the file holds no record of a work{kept}"))
    library.notices += [Notice(summary.file, *problem) for problem in problems]
    library.files.append(summary)


def write(library: Library, folder: Path, graph_file: Path) -> dict[str, int]:
    """Write the tables and the graph, each whole or not at all, and return their sizes."""
    works, citations = tables.work_rows(library.works), tables.citation_rows(library.works)
    try:
        write_table(target := folder / "works.parquet", works, tables.WORKS)
        write_table(target := folder / "citations.parquet", citations, tables.CITATIONS)
        with replacing(target := graph_file) as scratch, scratch.open("wb") as file:
            triples = write_graph(library.works, library.background, file)
    except OSError as error:
        raise JoulefrontError(f"cannot write {target}: {error}") from None
    return {"works": len(works), "citations": len(citations), "triples": triples}


def _sources(paths: Sequence[Path]) -> Iterator[InputFile]:
    """Name each file. Results get published, so a folder shows only if two names are equal."""
    distinct = list(dict.fromkeys(paths))
    uses = Counter(path.name for path in distinct)
    for path in distinct:
        name = path.name if uses[path.name] == 1 else path
        yield InputFile(path, os.fsencode(name).decode(errors="backslashreplace"))


def _doubts(work: Work) -> Iterator[Notice]:
    """Warn if a work has no title, or if its records differ in title, year or DOI."""
    stated: dict[str, list[tuple[Entry, str]]] = {"title": [], "year": [], "doi": []}
    for entry in work.entries:
        found = map(entry.record.texts, (DCT + "title", FABIO + "hasPublicationYear"))
        for values, texts in zip(stated.values(), (*found, dois(entry.record)), strict=True):
            values += [(entry, text) for text in texts]
    if not stated["title"]:
        yield _notice(work.entries[0], f"{work.iri} has no title")
    for name, values in stated.items():
        for entry, value in values[1:]:
            first, kept = values[0]
            if value != kept and not (name == "title" and _same_title(value, kept)):
                yield _notice(
                    entry,
                    f"{work.iri} has the {name} {excerpt(value)} here; "
                    f"the table keeps {excerpt(kept)} from {first.source.path}",
                )


def _same_title(one: str, other: str) -> bool:
    """Compare two titles, ignoring capitals, punctuation and a subtitle that only one has."""

    def letters(title: str) -> str:
        return re.sub(r"\W", "", title.casefold())

    return any(
        letters(short) in (letters(long), letters(long.partition(":")[0]))
        for short, long in ((one, other), (other, one))
    )


def _notice(entry: Entry, message: str) -> Notice:
    return Notice(str(entry.source.path), entry.record.line, message)
