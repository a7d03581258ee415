"""From files to works, and from works to the tables and the graph."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from joulefront.errors import BadInput, JoulefrontError
from joulefront.files import write_text
from joulefront.literature import tables
from joulefront.literature.formats import identify
from joulefront.literature.graph import build_graph
from joulefront.literature.merge import Entry, Source, Work, merge
from joulefront.literature.record import Problem, excerpt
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
class Library:
    works: list[Work]
    notices: list[Notice]

    @property
    def records(self) -> int:
        return sum(len(work.entries) for work in self.works)


def read(paths: Sequence[Path]) -> Library:
    """Read and merge the files. Damage gives notices; no usable record at all is BadInput."""
    entries: list[Entry] = []
    notices: list[Notice] = []
    for source in _sources(paths):
        reader, document = identify(source.path)
        for item in sorted(reader.read(document), key=lambda item: item.line):
            if isinstance(item, Problem):
                notices.append(Notice(str(source.path), *item))
            else:
                entries.append(Entry(source, item))
    if not entries:
        causes = [*map(str, notices)] or [*map(str, paths)]
        if len(causes) > _MAX_CAUSES:
            causes[_MAX_CAUSES:] = [f"and {len(causes) - _MAX_CAUSES} more"]
        raise BadInput("\n  ".join(["no usable record of a work:", *causes]))
    works = merge(entries)
    return Library(works, notices + [notice for work in works for notice in _doubts(work)])


def write(library: Library, folder: Path, graph_file: Path) -> dict[str, int]:
    """Write the tables and the graph, each whole or not at all, and return their sizes."""
    works, citations = tables.work_rows(library.works), tables.citation_rows(library.works)
    graph = build_graph(library.works)
    turtle = graph.serialize(format="turtle")
    try:
        write_table(target := folder / "works.parquet", works, tables.WORKS)
        write_table(target := folder / "citations.parquet", citations, tables.CITATIONS)
        write_text(target := graph_file, turtle)
    except OSError as error:
        raise JoulefrontError(f"cannot write {target}: {error}") from None
    return {"works": len(works), "citations": len(citations), "triples": len(graph)}


def _sources(paths: Sequence[Path]) -> Iterator[Source]:
    """Results get published, so they show a file's folder only where its name is ambiguous."""
    distinct = list(dict.fromkeys(paths))
    uses = Counter(path.name for path in distinct)
    for path in distinct:
        name = path.name if uses[path.name] == 1 else path
        yield Source(path, os.fsencode(name).decode(errors="backslashreplace"))


def _doubts(work: Work) -> Iterator[Notice]:
    """A missing title, and disagreement on what a work is cited by."""
    for name in ("title", "year", "doi"):
        stated = [
            (entry, str(value))
            for entry in work.entries
            for value in tables.GETTERS[name](entry.record)
        ]
        if name == "title" and not stated:
            yield _notice(work.entries[0], f"{work.iri} has no title")
        for entry, value in stated[1:]:
            first, kept = stated[0]
            if value.casefold().split() != kept.casefold().split():
                yield _notice(
                    entry,
                    f"{work.iri} has the {name} {excerpt(value)} here; "
                    f"the table keeps {excerpt(kept)} from {first.source.path}",
                )


def _notice(entry: Entry, message: str) -> Notice:
    return Notice(str(entry.source.path), entry.record.line, message)
