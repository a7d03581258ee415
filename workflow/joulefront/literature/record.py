"""The file that a format's reader is given, and the records and problems that it yields."""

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

_OPENING_LETTERS = 2**16
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\xad\u200b\ufeff]")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass
class Document:
    """A user's file. Only a text format asks for `text`, which raises BadInput if it is none."""

    path: Path
    data: bytes

    @cached_property
    def decoded(self) -> str:
        return decode(self.data, str(self.path))

    @cached_property
    def text(self) -> str:
        """The text without no-break spaces, decomposed accents or the BOMs that `cat` leaves."""
        text = self.decoded.replace("\N{NO-BREAK SPACE}", " ").replace("\ufeff", "")
        return unicodedata.normalize("NFC", text)

    @cached_property
    def opening(self) -> str:
        """Enough of the text to tell its format by."""
        return self.text[:_OPENING_LETTERS].lstrip()

    def opens_with(self, line_start: re.Pattern[str]) -> bool:
        """Whether one of the first 40 lines matches. A title may come before the records."""
        return any(line_start.match(line.strip()) for line in self.opening.splitlines()[:40])


def tidy(text: str) -> str:
    """Put a value on one line, in Unicode's NFC, without invisible or invalid characters."""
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
    """Finds the line of a position in a text. It is fastest when asked in the text's order."""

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


class TypedText(NamedTuple):
    """Text from an RDF file, with a language or with a datatype that the tables do not use."""

    text: str
    datatype: str
    language: str | None


Value = Iri | TypedText | str | int | bool | date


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
        """The work's values for a predicate, as text. For many look-ups, use `FactIndex`."""
        return [text_of(v) for s, p, v in self.statements if p == predicate and s == self.subject]

    def add_agents(self, predicate: str, agents: list[Agent]) -> None:
        """Link the work to its agents. An agent without an IRI gets one that is new to it."""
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


class FactIndex:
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


class RdfSummary(NamedTuple):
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


Item = Record | Problem | Page | RdfSummary


def excerpt(text: str) -> str:
    """The start of a text, quoted and escaped for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
