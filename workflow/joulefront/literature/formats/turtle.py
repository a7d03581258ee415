"""The triples of Turtle, TriG and N-Triples, with their lines.

Each statement is parsed by itself: one open quote would hide the rest of the file from the parser.
Graph names are not kept.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from sys import intern

import pyoxigraph as ox

from joulefront.errors import BadInput
from joulefront.literature.identifiers import own_iri
from joulefront.literature.record import (
    MAX_NESTING,
    Document,
    Iri,
    Lines,
    Problem,
    Statement,
    TypedText,
    Value,
    excerpt,
    require_shallow,
)
from joulefront.literature.syntax import IRI, OPAQUE, nesting
from joulefront.literature.vocabulary import OWN, XSD

_BLANKS = re.compile(r"(?:\s++|#[^\n]*+)*+")
_DIRECTIVE = re.compile(rf"@?(?i:prefix\s+([^\s:]*:)|base)\s*({IRI})(?:\s*\.)?")
_STATEMENT = re.compile(
    rf"""((?:[^"'<#.{{}}|\\]++|{OPAQUE}|\.++(?=[\w:%-])|\{{\||\|\}}|["'<|\\])*+)([.{{}}]?)"""
)
_GRAPH_NAME = re.compile(rf"(?i:graph\s*)?(?:{IRI}|[^\s:]*:\S*|\[\s*\])?\s*")
_POSITION = re.compile(r"Parser error [^:]*: ")
_Term = ox.NamedNode | ox.BlankNode | ox.Literal | ox.Triple


def read_triples(document: Document) -> Iterator[tuple[int, list[Statement]] | Problem]:
    text, parser = document.text, _Parser(document)
    lines, place, open_graph = Lines(text), 0, None
    while (place := _match(_BLANKS, text, place).end()) < len(text):
        line = lines.at(place)
        if directive := _DIRECTIVE.match(text, place):
            place = directive.end()
            yield from parser.declare(directive[1], directive[2], line)
            continue
        found = _match(_STATEMENT, text, place)
        source, end, place = found[1], found[2], found.end()
        if end == "{":
            open_graph = line
            if not _GRAPH_NAME.fullmatch(source):
                yield Problem(line, f"skipped: {excerpt(source)} is no name of a graph")
        elif source:
            yield parser.parse(source + ("\n." if end else ""), line)
        if end == "}":
            open_graph = None
    if open_graph:
        yield Problem(open_graph, "the graph is not closed, so the file may be cut short")


def _match(pattern: re.Pattern[str], text: str, place: int) -> re.Match[str]:
    found = pattern.match(text, place)
    assert found, "the pattern matches the empty text"
    return found


class _Parser:
    def __init__(self, document: Document) -> None:
        self._path = document.path
        self._name = own_iri("file", document.path.name, len(document.data))
        self._base = f"{self._name}/"
        self._prefixes: dict[str, str] = {}
        self._blank_nodes: dict[str, str] = {}

    def declare(self, prefix: str | None, iri: str, line: int) -> Iterator[Problem]:
        resolved = self.parse(f"{iri} <{OWN}> 0 .", line)
        if isinstance(resolved, Problem):
            yield resolved
        elif prefix:
            self._prefixes[prefix] = f"@prefix {prefix} <{resolved[1][0].subject}> . "
        else:
            self._base = resolved[1][0].subject

    def parse(self, source: str, line: int) -> tuple[int, list[Statement]] | Problem:
        if source.count("[") + source.count("(") + source.count("<<") > MAX_NESTING:
            require_shallow(nesting(source), f"{self._path}, line {line}")
        header = "".join(text for prefix, text in self._prefixes.items() if prefix in source)
        try:
            quads = list(ox.parse(header + source, ox.RdfFormat.TURTLE, base_iri=self._base))
            return line, [
                Statement(self._iri(q.subject), intern(q.predicate.value), self._value(q.object))
                for q in quads
            ]
        except SyntaxError as error:
            place = min(
                line + (error.lineno or 1) - 1, line + source.removesuffix("\n.").count("\n")
            )
            cause = _POSITION.sub("", error.msg)[:200]
            return Problem(place, f"statement skipped: {excerpt(source)}: {cause!r}")
        except MemoryError:
            raise BadInput(f"{self._path}, line {line}: a term is longer than 16 MiB") from None

    def _iri(self, term: _Term) -> str:
        """The IRI of a node. A blank node gets one that differs from those of other files."""
        if isinstance(term, ox.NamedNode):
            return intern(term.value)
        if not isinstance(term, ox.BlankNode):
            raise SyntaxError("a triple as a term (RDF 1.2) is not supported")
        return self._blank_nodes.setdefault(term.value, f"{self._name}:{len(self._blank_nodes)}")

    def _value(self, term: _Term) -> Value:
        if not isinstance(term, ox.Literal):
            return Iri(self._iri(term))
        text, datatype = term.value, term.datatype.value
        if datatype == XSD + "string":
            return text
        if datatype == XSD + "integer" and re.fullmatch("0|-?[1-9][0-9]{0,17}", text):
            return int(text)
        if datatype == XSD + "boolean" and text in ("true", "false"):
            return text == "true"
        if datatype == XSD + "date" and re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            with suppress(ValueError):
                return date.fromisoformat(text)
        return TypedText(text, intern(datatype), term.language)
