"""The `works` and `citations` tables."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from joulefront.errors import BadInput
from joulefront.literature.merge import Work, dois, work_ids
from joulefront.literature.record import FactIndex
from joulefront.literature.vocabulary import (
    CITO,
    DCT,
    FABIO,
    FOAF,
    OWN,
    PRISM,
    RDF,
    SCHEMA,
    SEMOPENALEX,
    SHORTENED,
    SKOS,
    SOA,
    UNCLEAR_NAME,
)
from joulefront.store.parquet import Row, column, read_table

Getter = Callable[[FactIndex], list[Any]]

_TEXT = pa.string()
_TEXTS = pa.list_(_TEXT)


def _stated(predicate: str) -> Getter:
    return lambda facts: facts.texts(predicate)


def _typed(*predicates: str) -> Getter:
    return lambda facts: [value for predicate in predicates for value in facts.values(predicate)]


def _crossref_types(facts: FactIndex) -> list[str]:
    """The kinds of work. Older SemOpenAlex records give each as a URL that ends in the kind."""
    return [text.rpartition("/")[2] for text in facts.texts(SOA + "crossrefType")]


def _names(facts: FactIndex, nodes: list[str], label: str = FOAF + "name") -> list[str]:
    return [name for node in nodes for name in facts.texts(label, node)[:1]]


class _NameList(NamedTuple):
    """A record's authors or editors. The lists of two records do not mix."""

    names: list[str]
    unclear: list[str]
    is_shortened: bool


def _name_list(role: str) -> Getter:
    def get(facts: FactIndex) -> list[_NameList]:
        nodes = facts.texts(role)
        names = [n for a in nodes for n in _names(facts, [a]) or facts.texts(UNCLEAR_NAME, a)]
        unclear = _names(facts, nodes, UNCLEAR_NAME)
        return [_NameList(names, unclear, role in facts.texts(SHORTENED))] if names else []

    return get


def _fullest(lists: list[_NameList]) -> _NameList:
    """The first list, unless it is shortened or unclear and a later one has more clear names."""
    best = lists[0]
    for other in lists[1:]:
        has_more = len(other.names) - len(other.unclear) > len(best.names) - len(best.unclear)
        if has_more and (best.is_shortened or best.unclear):
            best = other
    return best


def _bodies(facts: FactIndex) -> list[str]:
    agents = facts.texts(DCT + "creator") + facts.texts(SCHEMA + "editor")
    return _names(
        facts, [a for a in agents if FOAF + "Organization" in facts.texts(RDF + "type", a)]
    )


def _author_ids(facts: FactIndex) -> list[str]:
    return [iri for iri in facts.texts(DCT + "creator") if iri.startswith(SEMOPENALEX)]


def _concept_names(facts: FactIndex) -> list[str]:
    return _names(facts, facts.texts(SOA + "hasConcept"), SKOS + "prefLabel")


class _WorkColumn(NamedTuple):
    """A column holds the first value that a work's records give or, if `pooled`, all of them."""

    field: pa.Field
    get: Getter
    pooled: bool


def _one(name: str, kind: pa.DataType, get: Getter, description: str) -> _WorkColumn:
    return _WorkColumn(column(name, kind, description), get, pooled=False)


def _all(name: str, get: Getter, description: str) -> _WorkColumn:
    return _WorkColumn(column(name, _TEXTS, description), get, pooled=True)


_DATES = _typed(DCT + "date", PRISM + "publicationDate")
_COLUMNS = (
    _one("title", _TEXT, _stated(DCT + "title"), "Title"),
    _one("subtitle", _TEXT, _stated(FABIO + "hasSubtitle"), "Subtitle, where given apart"),
    _one("year", pa.int32(), _typed(FABIO + "hasPublicationYear"), "Year of publication"),
    _one("date", pa.date32(), _DATES, "Date of publication; 1 January may mean only the year"),
    _one("doi", _TEXT, dois, "DOI in lower case, without a prefix"),
    _one("authors", _TEXTS, _name_list(DCT + "creator"), "Authors' names, in order"),
    _all("author_ids", _author_ids, "Authors' IRIs, not in order of authorship"),
    _one("work_type", _TEXT, _stated(SOA + "workType"), "Kind of work, in OpenAlex's terms"),
    _one("crossref_type", _TEXT, _crossref_types, "Kind of work, in Crossref's"),
    _one("volume", _TEXT, _stated(SOA + "hasVolume"), "Volume"),
    _one("issue", _TEXT, _stated(SOA + "hasIssue"), "Issue"),
    _one("first_page", _TEXT, _stated(PRISM + "startingPage"), "First page, or article number"),
    _one("last_page", _TEXT, _stated(PRISM + "endingPage"), "Last page, or article number"),
    _one("edition", _TEXT, _stated(SCHEMA + "bookEdition"), "Edition"),
    _one("publisher", _TEXT, _stated(DCT + "publisher"), "Publisher"),
    _one("place", _TEXT, _stated(PRISM + "location"), "Place of publication"),
    _one("language", _TEXT, _stated(DCT + "language"), "Language, as the record gives it"),
    _all("isbn", _stated(PRISM + "isbn"), "ISBNs of this edition, in 13 digits"),
    _all("isbn_other_editions", _stated(OWN + "otherEditionIsbn"), "ISBNs of other editions"),
    _all("subjects", _stated(DCT + "subject"), "Subject headings"),
    _all("concepts", _stated(SOA + "hasConcept"), "IRIs of OpenAlex concepts"),
    _all("related_works", _stated(SOA + "hasRelatedWork"), "IRIs of other, related works"),
    _one("cited_by_count", pa.int64(), _typed(SOA + "citedByCount"), "Citations, by the record"),
    _one("is_retracted", pa.bool_(), _typed(SOA + "isRetracted"), "Retracted, by the record"),
    _one("abstract", _TEXT, _stated(DCT + "abstract"), "Abstract or summary"),
    _one("editors", _TEXTS, _name_list(SCHEMA + "editor"), "Editors' names, in order"),
    _all("organisations", _bodies, "The authors and editors that are no persons"),
    _one("venue", _TEXT, _stated(PRISM + "publicationName"), "Journal, proceedings or book"),
    _one("series", _TEXT, _stated(PRISM + "seriesTitle"), "Series"),
    _one("month", pa.int32(), _typed(OWN + "publicationMonth"), "Month, where no day is given"),
    _all("concept_names", _concept_names, "Names of the concepts, where a record gives them"),
    _one("arxiv", _TEXT, _stated(FABIO + "hasArXivId"), "arXiv number, without a version"),
    _one("pmid", _TEXT, _stated(FABIO + "hasPubMedId"), "PubMed number"),
    _one("url", _TEXT, _stated(PRISM + "url"), "Web address"),
    _one("citation_key", _TEXT, _stated(OWN + "citationKey"), "Key in a BibTeX or CSL file"),
)

# Tables from earlier releases lack these columns, and are read as if they were empty.
_OPTIONAL_COLUMNS = (
    column("shortened", _TEXTS, "Which of `authors` and `editors` ended in et al."),
    column("unclear_names", _TEXTS, "The authors and editors that may each be several names"),
)

WORKS = pa.schema(
    [
        column("work_id", _TEXT, "The work's IRI in the graph"),
        *(entry.field for entry in _COLUMNS),
        column("source_file", _TEXT, "File of the work's first record"),
        column("source_line", pa.int64(), "Line at which that record starts"),
        column("source_files", _TEXTS, "All files with a record of the work"),
        *_OPTIONAL_COLUMNS,
    ]
)

CITATIONS = pa.schema(
    [
        column("citing_id", _TEXT, "work_id of the citing work"),
        column("cited_id", _TEXT, "IRI of the cited work: its work_id, if it is in works"),
        column("source_file", _TEXT, "First file that states the citation"),
    ]
)


def stored_works(place: Path) -> list[Row]:
    """The rows of a works table, given as a file, its folder or a folder of results."""
    inside = (place / "works.parquet", place / "tables/works.parquet")
    path = next(filter(Path.is_file, (place, *inside)), None)
    if not path:
        raise BadInput(f"{place}: no works.parquet; `literature ingest` writes one")
    table = read_table(path)
    absent: Row = {field.name: [] for field in _OPTIONAL_COLUMNS}
    if lacking := [name for name in WORKS.names if name not in [*table.column_names, *absent]]:
        raise BadInput(f"{path}: it has no column {lacking[0]}; run `literature ingest` again")
    return [absent | row for row in table.to_pylist()]


def work_rows(works: list[Work]) -> list[Row]:
    ids = work_ids(works)
    return [_work_row(work, ids) for work in works]


def citation_rows(works: list[Work]) -> list[Row]:
    ids = work_ids(works)
    sources: dict[tuple[str, str], str] = {}
    for work in works:
        for source, record in work.entries:
            for cited in record.texts(CITO + "cites"):
                sources.setdefault((work.iri, ids.get(cited) or cited), source.name)
    return [
        {"citing_id": citing, "cited_id": cited, "source_file": source}
        for (citing, cited), source in sorted(sources.items())
    ]


def _work_row(work: Work, ids: dict[str, str]) -> Row:
    first = work.entries[0]
    row: Row = {
        "work_id": work.iri,
        "source_file": first.source.name,
        "source_line": first.record.line,
        "source_files": list(dict.fromkeys(source.name for source, _ in work.entries)),
        "shortened": [],
        "unclear_names": [],
    }
    records = [FactIndex(record) for _, record in work.entries]
    for field, get, pooled in _COLUMNS:
        values = [value for facts in records for value in get(facts)]
        row[field.name] = list(dict.fromkeys(values)) if pooled else next(iter(values), None)
        if isinstance(row[field.name], _NameList):
            row[field.name], unclear, is_shortened = _fullest(values)
            row["shortened"] += [field.name] if is_shortened else []
            row["unclear_names"] += unclear
    related = {ids.get(iri, iri) for iri in row["related_works"]}
    row["related_works"] = sorted(related - {work.iri})
    return row
