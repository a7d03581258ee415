"""The `works` and `citations` tables."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pyarrow as pa

from joulefront.literature.merge import Work, dois
from joulefront.literature.record import Iri, Record
from joulefront.literature.vocabulary import (
    CITO,
    DCT,
    FABIO,
    FOAF,
    OWN,
    PRISM,
    SCHEMA,
    SEMOPENALEX,
    SOA,
)
from joulefront.store.parquet import column

Row = dict[str, Any]
Getter = Callable[[Record], list[Any]]

_TEXT = pa.string()
_TEXTS = pa.list_(_TEXT)


def _stated(*predicates: str) -> Getter:
    return lambda record: [
        value.address if isinstance(value, Iri) else value
        for predicate in predicates
        for value in record.values(predicate)
    ]


def _author_lists(record: Record) -> list[list[str]]:
    """The record's whole list as one value: lists of two records do not mix."""
    authors = _stated(DCT + "creator")(record)
    names = [str(name) for author in authors for name in record.values(FOAF + "name", author)]
    return [names] if names else []


def _author_ids(record: Record) -> list[str]:
    return [iri for iri in _stated(DCT + "creator")(record) if iri.startswith(SEMOPENALEX)]


class _Column(NamedTuple):
    """A column holds the first value that a work's records give or, if `pooled`, all of them."""

    field: pa.Field
    get: Getter
    pooled: bool


def _one(name: str, kind: pa.DataType, get: Getter, description: str) -> _Column:
    return _Column(column(name, kind, description), get, pooled=False)


def _all(name: str, get: Getter, description: str) -> _Column:
    return _Column(column(name, _TEXTS, description), get, pooled=True)


_DATES = _stated(DCT + "date", PRISM + "publicationDate")
_COLUMNS = (
    _one("title", _TEXT, _stated(DCT + "title"), "Title"),
    _one("subtitle", _TEXT, _stated(FABIO + "hasSubtitle"), "Subtitle, where given apart"),
    _one("year", pa.int32(), _stated(FABIO + "hasPublicationYear"), "Year of publication"),
    _one("date", pa.date32(), _DATES, "Date of publication; 1 January may mean only the year"),
    _one("doi", _TEXT, dois, "DOI in lower case, without a prefix"),
    _one("authors", _TEXTS, _author_lists, "Authors' names, in order"),
    _all("author_ids", _author_ids, "Authors' IRIs, not in order of authorship"),
    _one("work_type", _TEXT, _stated(SOA + "workType"), "Kind of work, in OpenAlex's terms"),
    _one("crossref_type", _TEXT, _stated(SOA + "crossrefType"), "Kind of work, in Crossref's"),
    _one("volume", _TEXT, _stated(SOA + "hasVolume"), "Volume"),
    _one("issue", _TEXT, _stated(SOA + "hasIssue"), "Issue"),
    _one("first_page", _TEXT, _stated(PRISM + "startingPage"), "First page, or article number"),
    _one("last_page", _TEXT, _stated(PRISM + "endingPage"), "Last page, or article number"),
    _one("edition", _TEXT, _stated(SCHEMA + "bookEdition"), "Edition"),
    _one("publisher", _TEXT, _stated(DCT + "publisher"), "Publisher"),
    _one("place", _TEXT, _stated(PRISM + "location"), "Place of publication"),
    _one("language", _TEXT, _stated(DCT + "language"), "Language, as a MARC code"),
    _all("isbn", _stated(PRISM + "isbn"), "ISBNs of this edition, in 13 digits"),
    _all("isbn_other_editions", _stated(OWN + "otherEditionIsbn"), "ISBNs of other editions"),
    _all("subjects", _stated(DCT + "subject"), "Subject headings"),
    _all("concepts", _stated(SOA + "hasConcept"), "IRIs of OpenAlex concepts"),
    _all("related_works", _stated(SOA + "hasRelatedWork"), "IRIs of other, related works"),
    _one("cited_by_count", pa.int64(), _stated(SOA + "citedByCount"), "Citations, by the record"),
    _one("is_retracted", pa.bool_(), _stated(SOA + "isRetracted"), "Retracted, by the record"),
    _one("abstract", _TEXT, _stated(DCT + "abstract"), "Abstract or summary"),
)
GETTERS = {entry.field.name: entry.get for entry in _COLUMNS}

WORKS = pa.schema(
    [
        column("work_id", _TEXT, "The work's IRI in the graph"),
        *(entry.field for entry in _COLUMNS),
        column("source_file", _TEXT, "File of the work's first record"),
        column("source_line", pa.int64(), "Line at which that record starts"),
        column("source_files", _TEXTS, "All files with a record of the work"),
    ]
)

CITATIONS = pa.schema(
    [
        column("citing_id", _TEXT, "work_id of the citing work"),
        column("cited_id", _TEXT, "IRI of the cited work: its work_id, if it is in works"),
        column("source_file", _TEXT, "First file that states the citation"),
    ]
)


def work_rows(works: list[Work]) -> list[Row]:
    work_ids = _work_ids(works)
    return [_work_row(work, work_ids) for work in works]


def citation_rows(works: list[Work]) -> list[Row]:
    work_ids = _work_ids(works)
    sources: dict[tuple[str, str], str] = {}
    for work in works:
        for source, record in work.entries:
            for cited in _stated(CITO + "cites")(record):
                sources.setdefault((work.iri, work_ids.get(cited) or cited), source.name)
    return [
        {"citing_id": citing, "cited_id": cited, "source_file": source}
        for (citing, cited), source in sorted(sources.items())
    ]


def _work_ids(works: list[Work]) -> dict[str, str]:
    return {name: work.iri for work in works for name in work.names}


def _work_row(work: Work, work_ids: dict[str, str]) -> Row:
    first = work.entries[0]
    row: Row = {
        "work_id": work.iri,
        "source_file": first.source.name,
        "source_line": first.record.line,
        "source_files": list(dict.fromkeys(source.name for source, _ in work.entries)),
    }
    for field, get, pooled in _COLUMNS:
        values = [value for _, record in work.entries for value in get(record)]
        row[field.name] = list(dict.fromkeys(values)) if pooled else next(iter(values), None)
    related = {work_ids.get(iri, iri) for iri in row["related_works"]}
    row["related_works"] = sorted(related - {work.iri})
    return row
