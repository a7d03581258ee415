"""The triples of Turtle, TriG and N-Triples, with their lines. Graph names are not kept."""

import io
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
    Statement,
    TypedText,
    Value,
    require_shallow,
)
from joulefront.literature.syntax import IRI, OPAQUE, nesting
from joulefront.literature.vocabulary import XSD

_BLANKS = r"(?:\s++|#[^\n]*+)"
_DIRECTIVE = rf"@?(?i:prefix\s+[^\s:]*:|base)\s*{IRI}(?:\s*\.)?"
_STATEMENT = rf"""(?>(?:[^"'<#.{{}}\\]++|{OPAQUE}|\.++(?=[\w:%-])|["'<\\])*)[.{{}}]?"""
_PIECE = re.compile(rf"(?:{_BLANKS}|{_DIRECTIVE}|{_STATEMENT})(?>{_BLANKS}*)")


class _StatementStream(io.BytesIO):
    """Hands the parser one statement at a time, because its triples do not know their lines."""

    def __init__(self, document: Document) -> None:
        self._path, self._pieces = document.path, _PIECE.finditer(document.text)
        self._piece, self._unread = "", io.BytesIO()
        self.line = 1  # on which the statement starts that is being parsed

    def read(self, size: int | None = -1) -> bytes:
        if data := self._unread.read(size):
            return data
        self.line += self._piece.count("\n")
        self._piece = piece = next(self._pieces, [""])[0]
        if piece.count("[") + piece.count("(") + piece.count("<<") > MAX_NESTING:
            require_shallow(nesting(piece), f"{self._path}, line {self.line}")
        self._unread = io.BytesIO(piece.encode())
        return self._unread.read(size)


def read_triples(document: Document) -> Iterator[tuple[int, Statement]]:
    path, stream = document.path, _StatementStream(document)
    name = own_iri("file", path.name, len(document.data))
    blank_nodes: dict[str, str] = {}

    def iri(term: object) -> str:
        """The IRI of a node. A blank node gets one that differs from those of other files."""
        if isinstance(term, ox.NamedNode):
            return intern(term.value)
        if not isinstance(term, ox.BlankNode):
            raise SyntaxError("a triple as a term (RDF 1.2) is not supported")
        return blank_nodes.setdefault(term.value, f"{name}:{len(blank_nodes)}")

    try:
        for quad in ox.parse(stream, ox.RdfFormat.TRIG, base_iri=f"{name}/"):
            subject, term = iri(quad.subject), quad.object
            value = _literal(term) if isinstance(term, ox.Literal) else Iri(iri(term))
            yield stream.line, Statement(subject, intern(quad.predicate.value), value)
    except SyntaxError as error:
        line = error.lineno or stream.line
        raise BadInput(f"{path}, line {line}: damaged RDF: {error.msg[:300]!r}") from None
    except MemoryError:
        raise BadInput(f"{path}, line {stream.line}: a term is longer than 16 MiB") from None


def _literal(term: ox.Literal) -> Value:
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
