"""The RDF graph: reading it, writing it, and its statements about works and their sources.

Reference: formats, Knowledge graph

In `knowledge.ttl`, each work is a `soa:Work` in SemOpenAlex's vocabularies. Its IRI is its
`work_id`, to which `owl:sameAs` leads from its other names. `jf:hasShortened` marks a list that
ended in et al., and `jf:unclearName` an ambiguous name. Each record is a `prov:Entity` with its
file (`dct:source`), line (`jf:line`) and work (`foaf:primaryTopic`). A statement that only some
records make is also an `rdf:Statement`, whose `prov:wasQuotedFrom` names them.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from rdflib import Graph, Literal, URIRef
from rdflib.plugins.stores.memory import SimpleMemory

from joulefront.errors import BadInput
from joulefront.literature.identifiers import own_iri
from joulefront.literature.merge import Entry, InputFile, Work, work_ids
from joulefront.literature.record import Iri, Statement, TypedText, Value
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
)

Background = list[tuple[InputFile, list[Statement]]]  # the triples of RDF files that are of no work
Triple = tuple[URIRef, URIRef, URIRef | Literal]

_LINKS_TO_WORKS = {CITO + "cites", SOA + "hasRelatedWork"}
_node = lru_cache(maxsize=4096)(URIRef)

# A literal that does not fit its datatype is kept as it is, so rdflib's traceback helps nobody.
logging.getLogger("rdflib.term").setLevel(logging.ERROR)


def graph_file(path: Path) -> Path:
    """Find a knowledge.ttl, given as the file or as its folder."""
    path = path / "knowledge.ttl" if path.is_dir() else path
    if not path.is_file():
        raise BadInput(f"{path}: no such graph; `joulefront run` or `literature ingest` writes one")
    return path


def load_graph(path: Path) -> Graph:
    """Read a knowledge.ttl, given as the file or as its folder, into rdflib's own store."""
    path = graph_file(path)
    try:
        return Graph().parse(data=path.read_bytes(), format="turtle", publicID=OWN)
    except (SyntaxError, ValueError, IndexError, AssertionError) as error:
        # rdflib raises the last two for a file that is cut short.
        raise BadInput(f"{path}: not a whole graph in Turtle: {error}") from None


class _StreamingStore(SimpleMemory):
    """Hands triples to a serializer as they are made, in their order.

    A store that held them would need gigabytes for a large library, and would lose the order of
    a work's authors.
    """

    def __init__(self, triples: Iterable[Triple]) -> None:
        super().__init__()
        self._triples, self.count = triples, 0

    def triples(self, triple_pattern: Any, context: Any = None) -> Iterator[Any]:
        for triple in self._triples:
            self.count += 1
            yield triple, ()


def write_turtle(triples: Iterable[Triple], prefixes: Mapping[str, str], file: IO[bytes]) -> int:
    """Write the triples as Turtle, and return their number."""
    store = _StreamingStore(triples)
    graph = Graph(store, bind_namespaces="none")
    for prefix, namespace in prefixes.items():
        graph.bind(prefix, namespace)
    graph.serialize(file, format="ox-turtle")  # rdflib's "turtle" rounds floats to seven digits
    return store.count


def write_graph(works: list[Work], background: Background, file: IO[bytes]) -> int:
    """Write the works as Turtle, and return the number of triples."""
    triples = ((_node(s), _node(p), _term(value)) for s, p, value in _statements(works, background))
    return write_turtle(triples, PREFIXES, file)


@lru_cache(maxsize=4096, typed=True)
def _term(value: Value) -> URIRef | Literal:
    if isinstance(value, Iri):
        return _node(value.address)
    if isinstance(value, TypedText):
        datatype = None if value.language else value.datatype
        return Literal(value.text, value.language, datatype, normalize=False)
    return Literal(value)


def _statements(works: list[Work], background: Background) -> Iterator[Statement]:
    ids = {name: iri for name, iri in work_ids(works).items() if name != iri}
    written: set[Statement] = set()

    def once(statements: Iterable[Statement]) -> Iterator[Statement]:
        """Skip statements that are already written, such as the name of a shared author."""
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
    """Map each statement to the entries that make it. Works are named by their merged IRIs."""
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


def _file_provenance(source: InputFile, statements: list[Statement]) -> Iterator[Statement]:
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
        # Statements about an author need no source of their own: the link to the author has one.
        if subject == work.iri and len(indexes) < len(records):
            node = f"{stem}-{number}"
            yield Statement(node, RDF + "type", Iri(RDF + "Statement"))
            yield Statement(node, RDF + "subject", Iri(subject))
            yield Statement(node, RDF + "predicate", Iri(predicate))
            yield Statement(node, RDF + "object", value)
            for record in sorted({records[index] for index in indexes}):
                yield Statement(node, PROV + "wasQuotedFrom", Iri(record))
