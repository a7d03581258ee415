"""Works as an RDF graph that tells where each statement came from."""

from collections import defaultdict
from collections.abc import Iterator

from rdflib import Graph, Literal, URIRef

from joulefront.literature.identifiers import own_iri
from joulefront.literature.merge import Entry, Work
from joulefront.literature.record import Iri, Statement
from joulefront.literature.vocabulary import DCT, FOAF, OWL, OWN, PREFIXES, PROV, RDF


def build_graph(works: list[Work]) -> Graph:
    graph = Graph(bind_namespaces="none")
    for prefix, namespace in PREFIXES.items():
        graph.bind(prefix, namespace)
    for work in works:
        for subject, predicate, value in _statements(work):
            # A str becomes a plain literal: rdflib would not match "a" with "a"^^xsd:string.
            term = URIRef(value.address) if isinstance(value, Iri) else Literal(value)
            graph.add((URIRef(subject), URIRef(predicate), term))
    return graph


def _statements(work: Work) -> Iterator[Statement]:
    by_subject: dict[str, list[Entry]] = defaultdict(list)
    for entry in work.entries:
        by_subject[entry.record.subject].append(entry)
        yield from entry.record.statements
        yield from _provenance(entry)
    for subject, entries in by_subject.items():
        if subject != work.iri:
            yield Statement(subject, OWL + "sameAs", Iri(work.iri))
        yield from _attributions(entries)


def _record_iri(entry: Entry) -> str:
    return own_iri("record", entry.source.name, entry.record.line, entry.record.subject)


def _provenance(entry: Entry) -> Iterator[Statement]:
    node = _record_iri(entry)
    yield Statement(node, RDF + "type", Iri(PROV + "Entity"))
    yield Statement(node, FOAF + "primaryTopic", Iri(entry.record.subject))
    yield Statement(node, DCT + "source", entry.source.name)
    yield Statement(node, OWN + "line", entry.record.line)


def _attributions(entries: list[Entry]) -> Iterator[Statement]:
    """Where records of one subject differ, say which of them made each statement."""
    common = set.intersection(*(set(entry.record.statements) for entry in entries))
    for entry in entries:
        for statement in entry.record.statements:
            if statement not in common:
                subject, predicate, value = statement
                node = own_iri("statement", subject, predicate, ascii(value))
                yield Statement(node, RDF + "type", Iri(RDF + "Statement"))
                yield Statement(node, RDF + "subject", Iri(subject))
                yield Statement(node, RDF + "predicate", Iri(predicate))
                yield Statement(node, RDF + "object", value)
                yield Statement(node, PROV + "wasQuotedFrom", Iri(_record_iri(entry)))
