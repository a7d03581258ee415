"""RDF in SemOpenAlex's vocabulary. Each soa:Work is a record; all other triples are kept too."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date

from joulefront.literature import markers
from joulefront.literature.identifiers import (
    arxiv_iri,
    checked_doi,
    find_arxiv,
    find_pmid,
    pubmed_iri,
)
from joulefront.literature.names import add_names
from joulefront.literature.record import (
    Document,
    Iri,
    Item,
    Problem,
    RdfSummary,
    Record,
    Statement,
    Value,
    excerpt,
    text_of,
)
from joulefront.literature.syntax import IRI
from joulefront.literature.vocabulary import (
    DATACITE,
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

NAME = "Turtle, TriG or N-Triples"

_SIGNATURE = re.compile(
    rf"^[ \t]*(?:@?(?i:prefix\s+[^\s:]*:|base)\s*{IRI}"
    rf"|(?:(?i:graph)\s*)?(?:<[a-z]+:[^<>\s]*>|_:\w+)\s*(?:{IRI}|a\s|\{{))",
    re.MULTILINE,
)
_OLD_NAMESPACES = (SEMOPENALEX + "property/", SEMOPENALEX + "class/")
_PLACES = {"first": 0, "last": 2}

_BySubject = dict[str, dict[Statement, None]]


def _matching(pattern: str, convert: Callable[[str], Value]) -> Callable[[str], Value]:
    def checked(text: str) -> Value:
        if found := re.fullmatch(pattern, text, re.ASCII):
            return convert(found[1])
        raise ValueError(text)

    return checked


_DATE = _matching(r"(\d{4}-\d\d-\d\d)(?:[TZ+-].*)?", date.fromisoformat)
# The tables rely on the types of these.
_TYPED: dict[str, Callable[[str], Value]] = {
    FABIO + "hasPublicationYear": _matching(r"(\d{4})", int),
    OWN + "publicationMonth": _matching(r"(0?[1-9]|1[012])", int),
    DCT + "date": _DATE,
    PRISM + "publicationDate": _DATE,
    SOA + "citedByCount": _matching(r"(\d{1,18})", int),
    SOA + "isRetracted": _matching("([Tt]rue|[Ff]alse|[01])", lambda text: text[0] in "Tt1"),
    DATACITE + "doi": checked_doi,
}


def recognises(document: Document) -> bool:
    return bool(_SIGNATURE.search(document.opening))


def read(document: Document) -> Iterator[Item]:
    from joulefront.literature.formats.turtle import read_triples

    graph: _BySubject = defaultdict(dict)
    lines: dict[str, int] = {}
    for line, statement in read_triples(document):
        graph[statement.subject][_current(statement)] = None
        lines.setdefault(statement.subject, line)
    others: list[Statement] = []
    for subject, statements in graph.items():
        if _is_work(subject, statements):
            yield from _record(subject, lines[subject], graph)
        else:
            others += statements
    yield RdfSummary(sum(map(len, graph.values())), others)


def _current(statement: Statement) -> Statement:
    """Replace SemOpenAlex's older terms in a statement with its present ones."""
    subject, predicate, value = statement
    if predicate == PRISM + "doi":
        predicate = DATACITE + "doi"
    elif predicate.startswith(_OLD_NAMESPACES):
        predicate = SOA + predicate.split("/", 4)[4]
    elif isinstance(value, Iri) and value.address.startswith(_OLD_NAMESPACES):
        value = Iri(SOA + value.address.split("/", 4)[4])
    else:
        return statement
    return Statement(subject, predicate, value)


def _is_work(subject: str, statements: dict[Statement, None]) -> bool:
    """Whether a subject is typed as a work, or has a work's IRI and a title."""
    return Statement(subject, RDF + "type", Iri(SOA + "Work")) in statements or (
        subject.startswith(SEMOPENALEX + "work/")
        and any(predicate == DCT + "title" for _, predicate, _ in statements)
    )


def _objects(graph: _BySubject, subjects: list[str], *predicates: str) -> list[str]:
    return [text_of(v) for s in subjects for _, p, v in graph.get(s, ()) if p in predicates]


def _record(work: str, line: int, graph: _BySubject) -> Iterator[Record | Problem]:
    record = Record(work, line)
    for _, predicate, value in graph[work]:
        try:
            if predicate != DCT + "creator":
                record.add(
                    predicate, _TYPED[predicate](text_of(value)) if predicate in _TYPED else value
                )
        except ValueError:
            term = re.split("[/:#]", predicate)[-1]
            yield Problem(line, f"{term} skipped: {excerpt(text_of(value))} is not valid")
    yield from _add_authors(record, graph)
    for node in _objects(graph, [work], DCT + "creator", SCHEMA + "editor", SOA + "hasConcept"):
        wanted = (FOAF + "name", UNCLEAR_NAME, SKOS + "prefLabel", RDF + "type")
        record.statements += [s for s in graph.get(node, ()) if s.predicate in wanted]
    sources = _objects(
        graph, _objects(graph, [work], SOA + "hasPrimaryLocation"), SOA + "hasSource"
    )
    record.add(PRISM + "publicationName", *_objects(graph, sources, FOAF + "name"))
    record.identifiers = _identifiers(work, graph)
    yield record


def _identifiers(work: str, graph: _BySubject) -> list[str]:
    arxiv = (find_arxiv(f"arXiv:{text}") for text in _objects(graph, [work], FABIO + "hasArXivId"))
    pubmed = (find_pmid(text) or text for text in _objects(graph, [work], FABIO + "hasPubMedId"))
    return [*map(arxiv_iri, filter(None, arxiv)), *map(pubmed_iri, pubmed)]


def _add_authors(record: Record, graph: _BySubject) -> Iterator[Problem]:
    """SemOpenAlex knows the first and the last author; the others keep the file's order."""
    places: dict[str, int] = {}
    for node in _objects(graph, [record.subject], SOA + "hasAuthorship", SOA + "hasAuthorPosition"):
        for place in _objects(graph, [node], SOA + "position"):
            places |= dict.fromkeys(
                _objects(graph, [node], SOA + "hasAuthor"), _PLACES.get(place, 1)
            )
    creators = [v for _, predicate, v in graph[record.subject] if predicate == DCT + "creator"]
    links = []
    for link in (creator for creator in creators if isinstance(creator, Iri)):
        names = _objects(graph, [link.address], FOAF + "name")
        if all(map(markers.is_name, names)):
            links.append(link)
        elif markers.without_et_al(names[0])[1]:
            record.add(SHORTENED, Iri(DCT + "creator"))
    record.add(DCT + "creator", *sorted(links, key=lambda link: places.get(link.address, 1)))
    yield from add_names(record, [text_of(c) for c in creators if not isinstance(c, Iri)])
