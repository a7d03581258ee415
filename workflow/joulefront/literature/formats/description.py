"""What reference managers and indexes say of a work, in one shape, and the record that it makes."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date

from joulefront.literature import identifiers as ids
from joulefront.literature.names import add_names
from joulefront.literature.record import Agent, Iri, Problem, Record, Statement, excerpt
from joulefront.literature.vocabulary import (
    CITO,
    DATACITE,
    DCT,
    FABIO,
    OWN,
    PRISM,
    RDF,
    SCHEMA,
    SKOS,
    SOA,
)

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

# From Crossref's kinds of work to OpenAlex's, where they differ.
_WORK_TYPES = {
    "journal-article": "article",
    "proceedings-article": "article",
    "posted-content": "preprint",
    "monograph": "book",
    "edited-book": "book",
    "reference-book": "book",
    "proceedings": "book",
}
_YEAR = re.compile(r"(?<![0-9])([12][0-9]{3})(?:[01][0-9][0-3][0-9])?(?![0-9])")
_NUMERIC_DATE = re.compile(r"[0-9]{4}[-/]([0-9]{1,2})(?![0-9])(?:[-/]([0-9]{1,2})(?![0-9]))?")
_NAMED_DATE = re.compile(rf"\b({'|'.join(MONTHS)})[a-z]*\b\.?(?: ([0-9]{{1,2}})\b)?", re.I)
_PAGE_RANGE = re.compile(r"([^,]+?) ?[-\u2010-\u2015\u2212]+ ?([^,]+)")
_ISBN_LIKE = re.compile(r"(?<![0-9-])(?:97[89][- ]?)?(?:[0-9][- ]?){9}[0-9Xx](?![0-9-])")


@dataclass
class Description:
    """Plain text throughout, empty where a record says nothing. `kind` is in Crossref's terms."""

    kind: str = ""
    work_type: str = ""
    key: str = ""
    title: str = ""
    subtitle: str = ""
    authors: list[Agent | str] = field(default_factory=list)  # a text may hold several names
    editors: list[Agent | str] = field(default_factory=list)
    is_bibtex: bool = False
    dates: list[str] = field(default_factory=list)  # the first with a year counts
    venue: str = ""
    series: str = ""
    volume: str = ""
    issue: str = ""
    pages: str = ""
    edition: str = ""
    publisher: str = ""
    place: str = ""
    language: str = ""
    abstract: str = ""
    keywords: list[str] = field(default_factory=list)
    concepts: dict[str, str] = field(default_factory=dict)  # from IRI to name
    iri: str | None = None
    doi: str = ""
    isbn: str = ""  # may hold several, and ISSNs
    pmid: str = ""
    url: str = ""
    clues: list[str] = field(default_factory=list)  # more text that may hold an identifier
    cites: list[str] = field(default_factory=list)  # IRIs
    other_references: list[str] = field(default_factory=list)  # those known by their text alone
    related: list[str] = field(default_factory=list)
    cited_by_count: str = ""
    is_retracted: bool | None = None


def describe(work: Description, line: int, content: object) -> Iterator[Record | Problem]:
    """Make a record. A work with no identifier is named by `content`, so exact copies merge."""
    doi = ids.parse_doi(work.doi.rstrip(".,;")) or next(iter(ids.find_dois(work.doi)), None)
    if work.doi and not doi:
        yield Problem(line, f"DOI skipped: {excerpt(work.doi)} is not valid")
    isbns = {text: ids.parse_isbn(text) for text in _ISBN_LIKE.findall(work.isbn)}
    for text in (text for text, isbn in isbns.items() if not isbn):
        yield Problem(line, f"ISBN skipped: {excerpt(text)} is not valid")

    clues = " ".join([work.doi, work.url, *work.clues])
    arxiv = ids.find_arxiv(clues)
    pmid = work.pmid if re.fullmatch("[0-9]+", work.pmid) else ids.find_pmid(clues)
    work_type = work.work_type or _WORK_TYPES.get(work.kind, work.kind)
    # A chapter has its book's ISBN, and a volume may have its set's.
    is_whole_book = work_type == "book" and (bool(work.series) or not work.volume)
    names = [
        work.iri,
        ids.doi_iri(linked) if (linked := doi or ids.parse_doi(work.url)) else None,
        ids.find_openalex(clues),
        arxiv and ids.arxiv_iri(arxiv),
        pmid and ids.pubmed_iri(pmid),
        *(f"urn:isbn:{isbn}" for isbn in isbns.values() if isbn and is_whole_book),
        *ids.find_accessions(clues),
    ]
    known = [name for name in names if name]
    record = Record(known[0] if known else ids.own_iri("work", content), line, known)
    record.add(RDF + "type", Iri(SOA + "Work"))
    record.add(SOA + "workType", work_type)
    record.add(DATACITE + "doi", doi and ids.doi_iri(doi))
    record.add(PRISM + "isbn", *isbns.values())
    record.add(FABIO + "hasArXivId", arxiv)
    record.add(FABIO + "hasPubMedId", pmid)
    _add_texts(record, work)
    yield from add_names(record, work.authors, work.editors, work.is_bibtex)
    is_named = record.texts(DCT + "creator") or record.texts(SCHEMA + "editor")
    if not (known or work.title or is_named or work.url or work.venue):
        yield Problem(line, "record skipped: it has no title, author, venue, link or identifier")
        return
    _add_links(record, work)
    yield from _add_date(record, [text for text in work.dates if text])
    yield record


def _add_texts(record: Record, work: Description) -> None:
    pages = _PAGE_RANGE.fullmatch(work.pages[:100])
    first_page, last_page = pages.groups() if pages else (work.pages.strip("-"), "")
    for predicate, text in (
        (DCT + "title", work.title),
        (FABIO + "hasSubtitle", work.subtitle),
        (SOA + "crossrefType", "other" if work.kind == "software" else work.kind),
        (OWN + "citationKey", work.key),
        (PRISM + "publicationName", work.venue),
        (PRISM + "seriesTitle", work.series),
        (SOA + "hasVolume", work.volume),
        (SOA + "hasIssue", work.issue),
        (PRISM + "startingPage", first_page),
        (PRISM + "endingPage", last_page),
        (SCHEMA + "bookEdition", work.edition),
        (DCT + "publisher", work.publisher),
        (PRISM + "location", work.place),
        (DCT + "language", work.language),
        (PRISM + "url", work.url),
        (DCT + "abstract", work.abstract),
    ):
        record.add(predicate, text)
    record.add(DCT + "subject", *(keyword.strip() for keyword in work.keywords))
    record.add(SOA + "isRetracted", work.is_retracted)
    if re.fullmatch("[0-9]{1,18}", work.cited_by_count):
        record.add(SOA + "citedByCount", int(work.cited_by_count))


def _add_links(record: Record, work: Description) -> None:
    record.add(CITO + "cites", *map(Iri, work.cites))
    record.add(SOA + "hasRelatedWork", *map(Iri, work.related))
    for position, text in enumerate(work.other_references):
        node = ids.own_iri("reference", record.subject, position, text)
        record.add(CITO + "cites", Iri(node))
        record.statements.append(Statement(node, DCT + "bibliographicCitation", text))
    for iri, name in work.concepts.items():
        record.add(SOA + "hasConcept", Iri(iri))
        record.statements += [Statement(iri, SKOS + "prefLabel", name)] if name else []


def _add_date(record: Record, texts: list[str]) -> Iterator[Problem]:
    years = {text: found[1] for text in texts if (found := _YEAR.search(text))}
    if not years:
        if texts:
            yield Problem(record.line, f"year skipped: there is none in {excerpt(texts[0])}")
        return
    year = next(iter(years.values()))
    record.add(FABIO + "hasPublicationYear", int(year))
    for month, day in (_month_and_day(text) for text in years if years[text] == year):
        with suppress(ValueError):
            return record.add(DCT + "date", date(int(year), month, day))
        if 1 <= month <= 12:
            return record.add(OWN + "publicationMonth", month)


def _month_and_day(text: str) -> tuple[int, int]:
    """The month and the day, or 0 where unknown. An ambiguous 01/02/2024 gives neither."""
    if found := _NUMERIC_DATE.match(text):
        return int(found[1]), int(found[2] or 0)
    if found := _NAMED_DATE.search(text):
        return MONTHS.index(found[1].casefold()) + 1, int(found[2] or 0)
    return 0, 0


def references(texts: Iterable[str]) -> tuple[list[str], list[str]]:
    """Split cited references into the IRIs of those with a DOI, and the texts of the rest."""
    found = {text: ids.find_dois(text) for text in texts if text}
    cites = [ids.doi_iri(dois[0]) for dois in found.values() if dois]
    return cites, [text for text, dois in found.items() if not dois]


def split_keywords(text: str) -> list[str]:
    return text.split(";" if ";" in text else ",")
