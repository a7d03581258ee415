"""Works as an RDF graph that tells where each statement came from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import IO

import pyoxigraph as ox
import rdflib

from joulefront.errors import BadInput
from joulefront.literature.identifiers import own_iri
from joulefront.literature.merge import Entry, Source, Work, work_ids
from joulefront.literature.record import Iri, Literal, Statement, Value
from joulefront.literature.vocabulary import (
    CITO,
    DCT,
    FOAF,
    OWL,
    OWN,
    PREFIXES,
    PROV,
    RDF,
    SOA,
    XSD,
)

Background = list[tuple[Source, list[Statement]]]

_LINKS_TO_WORKS = {CITO + "cites", SOA + "hasRelatedWork"}
_node = lru_cache(maxsize=4096)(ox.NamedNode)


def load_graph(path: Path) -> rdflib.Graph:
    """Read a knowledge.ttl, given as the file or as its folder."""
    path = path / "knowledge.ttl" if path.is_dir() else path
    if not path.is_file():
        raise BadInput(f"{path}: no such graph; `joulefront run` or `literature ingest` writes one")
    try:
        return rdflib.Graph().parse(data=path.read_bytes(), format="turtle", publicID=OWN)
    except (SyntaxError, ValueError) as error:
        raise BadInput(f"{path}: not a whole graph in Turtle: {error}") from None


def write_graph(works: list[Work], background: Background, file: IO[bytes]) -> int:
    """Write Turtle, a work at a time, and return the number of triples."""
    count = 0

    def triples() -> Iterator[ox.Triple]:
        nonlocal count
        for subject, predicate, value in _statements(works, background):
            count += 1
            yield ox.Triple(_node(subject), _node(predicate), _term(value))

    ox.serialize(triples(), file, ox.RdfFormat.TURTLE, prefixes=PREFIXES)
    return count


def _term(value: Value) -> ox.NamedNode | ox.Literal:
    if isinstance(value, Iri):
        return _node(value.address)
    if isinstance(value, Literal):
        if value.language:
            return ox.Literal(value.text, language=value.language)
        return ox.Literal(value.text, datatype=_node(value.datatype))
    if isinstance(value, date):
        return ox.Literal(value.isoformat(), datatype=_node(XSD + "date"))
    return ox.Literal(value)


def _statements(works: list[Work], background: Background) -> Iterator[Statement]:
    ids = {name: iri for name, iri in work_ids(works).items() if name != iri}
    written: set[Statement] = set()

    def once(statements: Iterable[Statement]) -> Iterator[Statement]:
        """For what several works may say: the name of an author or of a concept."""
        for statement in statements:
            if statement not in written:
                written.add(statement)
                yield statement

    for work in works:
        makers = _makers(work, ids)
        yield from (statement for statement in makers if statement.subject == work.iri)
        yield from once(statement for statement in makers if statement.subject != work.iri)
        yield from once(_provenance(work))
        yield from _attributions(work, makers)
    for source, statements in background:
        yield from once(statements)
        yield from once(_file_provenance(source, statements))


def _makers(work: Work, ids: dict[str, str]) -> dict[Statement, set[int]]:
    """Each statement, with every work under its one IRI, and the entries that make it."""
    makers: dict[Statement, set[int]] = defaultdict(set)
    for index, (_, record) in enumerate(work.entries):
        for statement in record.statements:
            subject, predicate, value = statement
            if predicate in _LINKS_TO_WORKS and isinstance(value, Iri) and value.address in ids:
                statement = Statement(subject, predicate, Iri(ids[value.address]))
            if subject == record.subject != work.iri:
                statement = Statement(work.iri, predicate, statement.value)
            makers[statement].add(index)
    return makers


def _record_iri(entry: Entry) -> str:
    return own_iri("record", entry.source.name, entry.record.line, entry.record.subject)


def _provenance(work: Work) -> Iterator[Statement]:
    for entry in work.entries:
        node = _record_iri(entry)
        yield Statement(node, RDF + "type", Iri(PROV + "Entity"))
        yield Statement(node, FOAF + "primaryTopic", Iri(work.iri))
        yield Statement(node, DCT + "source", entry.source.name)
        yield Statement(node, OWN + "line", entry.record.line)
        if entry.record.subject != work.iri:
            yield Statement(entry.record.subject, OWL + "sameAs", Iri(work.iri))


def _file_provenance(source: Source, statements: list[Statement]) -> Iterator[Statement]:
    node = own_iri("file", source.name)
    yield Statement(node, RDF + "type", Iri(PROV + "Entity"))
    yield Statement(node, DCT + "source", source.name)
    for subject in dict.fromkeys(statement.subject for statement in statements):
        yield Statement(node, FOAF + "topic", Iri(subject))


def _attributions(work: Work, makers: dict[Statement, set[int]]) -> Iterator[Statement]:
    """Where the records of a work differ, say which of them made each statement."""
    if len(work.entries) == 1:
        return
    records = [_record_iri(entry) for entry in work.entries]
    stem = own_iri("statement", work.iri)
    for number, ((subject, predicate, value), indexes) in enumerate(makers.items()):
        # What is said of an author goes with the link to the author.
        if subject == work.iri and len(indexes) < len(records):
            node = f"{stem}-{number}"
            yield Statement(node, RDF + "type", Iri(RDF + "Statement"))
            yield Statement(node, RDF + "subject", Iri(subject))
            yield Statement(node, RDF + "predicate", Iri(predicate))
            yield Statement(node, RDF + "object", value)
            for record in sorted({records[index] for index in indexes}):
                yield Statement(node, PROV + "wasQuotedFrom", Iri(record))
