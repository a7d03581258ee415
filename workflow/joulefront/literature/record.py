"""What a reader is given, and what it yields."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from sys import intern
from typing import NamedTuple

from joulefront.errors import BadInput
from joulefront.inputs.text import decode
from joulefront.literature.identifiers import own_iri
from joulefront.literature.vocabulary import FOAF, RDF, SCHEMA, UNCLEAR_NAME

MAX_NESTING = 100

_OPENING_BYTES = 2**16
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\xad\u200b\ufeff]")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass
class Document:
    """A user's file. Only a text format asks for `text`, which raises BadInput if it is none."""

    path: Path
    data: bytes

    @cached_property
    def text(self) -> str:
        return _one_spelling(decode(self.data, str(self.path)))

    @cached_property
    def opening(self) -> str:
        """Enough of the text to tell its format by."""
        start = self.data[:_OPENING_BYTES]
        return _one_spelling(start.decode(json.detect_encoding(start), "replace")).lstrip()

    def take_utf8(self) -> bytes:
        """Hand the bytes over, so that their memory is free once the reader is done with them."""
        data = (
            self.data if json.detect_encoding(self.data).startswith("utf-8") else self.text.encode()
        )
        self.data = b""
        return data

    def opens_with(self, line_start: re.Pattern[str]) -> bool:
        """Whether one of the first lines starts so; a title or damage may come before it."""
        return any(line_start.match(line.strip()) for line in self.opening.splitlines()[:40])


def _one_spelling(text: str) -> str:
    """Browsers copy no-break spaces, catalogues decompose accents, and `cat` keeps every BOM."""
    text = text.replace("\N{NO-BREAK SPACE}", " ").replace("\ufeff", "")
    return unicodedata.normalize("NFC", text)


def tidy(text: str) -> str:
    """A value on one line, in one spelling, and fit to be written as UTF-8."""
    if not text.isprintable():
        text = _SURROGATE.sub("\N{REPLACEMENT CHARACTER}", _INVISIBLE.sub("", text))
    return unicodedata.normalize("NFC", " ".join(text.split()))


def require_shallow(depth: int, place: object) -> None:
    if depth > MAX_NESTING:
        raise BadInput(f"{place}: nested deeper than the limit of {MAX_NESTING} levels")


def deepest(brackets: Iterable[str]) -> int:
    steps = (1 if bracket[0] in "([{<" else -1 for bracket in brackets)
    return max(accumulate(steps), default=0)


class Lines:
    """The line of a place in a text. It counts from the last place asked for, so ask in order."""

    def __init__(self, text: str) -> None:
        self._text, self._place, self._line = text, 0, 1

    def at(self, place: int) -> int:
        self._line += self._text.count("\n", self._place, place)
        self._line -= self._text.count("\n", place, self._place)
        self._place = place
        return self._line


class Iri(NamedTuple):
    """A link, as opposed to text that happens to be an address."""

    address: str


class Literal(NamedTuple):
    """Text from an RDF file, with a language or with a datatype that the tables do not use."""

    text: str
    datatype: str
    language: str | None


Value = Iri | Literal | str | int | bool | date


class Agent(NamedTuple):
    """A person, as `Family, Given` where the parts are known, or a body."""

    name: str
    is_body: bool = False
    iri: str | None = None
    is_unclear: bool = False  # the text may be several names


class Statement(NamedTuple):
    subject: str
    predicate: str
    value: Value


@dataclass
class Record:
    """What one place in one file says about one work, in the order that it says it.

    Records that share `subject` or a DOI are one work. So are those that share one of
    `identifiers`, unless their DOIs differ.
    """

    subject: str
    line: int
    identifiers: list[str] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    is_later_page: bool = False

    def add(self, predicate: str, *values: Value | None) -> None:
        """State each value of the work, skipping the absent and the empty."""
        for value in values:
            if value is not None and value != "":
                self.statements.append(Statement(self.subject, intern(predicate), value))

    def texts(self, predicate: str) -> list[str]:
        """For a few look-ups; `Facts` is quicker for many."""
        return [text_of(v) for s, p, v in self.statements if p == predicate and s == self.subject]

    def add_agents(self, predicate: str, agents: list[Agent]) -> None:
        """Namesakes in other works stay distinct, unless an IRI says that they are one."""
        for position, (name, is_body, iri, is_unclear) in enumerate(agents, 1):
            node = iri or own_iri("agent", self.subject, predicate, position, name)
            self.add(predicate, Iri(node))
            self.statements.append(
                Statement(node, UNCLEAR_NAME if is_unclear else FOAF + "name", name)
            )
            if not iri:
                self.statements.append(Statement(node, SCHEMA + "position", position))
            if is_body:
                self.statements.append(Statement(node, RDF + "type", Iri(FOAF + "Organization")))


class Facts:
    """A record's statements, indexed for looking values up."""

    def __init__(self, record: Record) -> None:
        self._work = record.subject
        self._values: dict[tuple[str, str], list[Value]] = defaultdict(list)
        for subject, predicate, value in record.statements:
            self._values[subject, predicate].append(value)

    def values(self, predicate: str, subject: str | None = None) -> list[Value]:
        """The values of a predicate, for the work or for another subject of the record."""
        return self._values.get((subject or self._work, predicate), [])

    def texts(self, predicate: str, subject: str | None = None) -> list[str]:
        return [text_of(value) for value in self.values(predicate, subject)]


def text_of(value: Value) -> str:
    return value[0] if isinstance(value, tuple) else str(value)


class Triples(NamedTuple):
    """The number of distinct statements in an RDF file, and those that are not about a work."""

    total: int
    others: list[Statement]


class Page(NamedTuple):
    """One page of a listing. A page that does not know its `start` gives its first item's name."""

    line: int
    listing: str
    start: int | str
    size: int
    total: int
    is_estimate: bool = False


class Problem(NamedTuple):
    """Something in a file that was not read, or that may be missing from it."""

    line: int
    message: str


Item = Record | Problem | Page | Triples


def excerpt(text: str) -> str:
    """Enough of a line to find it by, safe to print."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
