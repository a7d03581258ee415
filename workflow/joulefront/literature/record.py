"""What a reader is given, and what it yields."""

import re
import unicodedata
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from joulefront.inputs.text import decode
from joulefront.literature.identifiers import own_iri
from joulefront.literature.vocabulary import FOAF, SCHEMA


@dataclass
class Document:
    """A user's file. Only a text format asks for `text`, which raises BadInput if it is none."""

    path: Path
    data: bytes

    @cached_property
    def text(self) -> str:
        # Text copied from a browser has no-break spaces; catalogues may decompose accents.
        text = decode(self.data, str(self.path)).replace("\N{NO-BREAK SPACE}", " ")
        return unicodedata.normalize("NFC", text)

    def opens_with(self, line_start: re.Pattern[str]) -> bool:
        """Whether one of the first lines starts so; a title or damage may come before it."""
        lines = self.text[:20_000].lstrip().split("\n")[:40]
        return any(line_start.match(line.strip()) for line in lines)


class Iri(NamedTuple):
    """A link, as opposed to text that happens to be an address."""

    address: str


Value = Iri | str | int | bool | date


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

    def add(self, predicate: str, *values: Value | None) -> None:
        """State each value of the work, skipping the absent and the empty."""
        self.statements += [
            Statement(self.subject, predicate, value)
            for value in values
            if value is not None and value != ""
        ]

    def add_names(self, predicate: str, names: list[str]) -> None:
        """Link people or bodies known by name alone. Namesakes in other works stay distinct."""
        for position, name in enumerate(names, 1):
            agent = own_iri("agent", self.subject, predicate, position, name)
            self.add(predicate, Iri(agent))
            self.statements.append(Statement(agent, FOAF + "name", name))
            self.statements.append(Statement(agent, SCHEMA + "position", position))

    def values(self, predicate: str, subject: str | None = None) -> list[Value]:
        """The values of a predicate, for the work or for another subject of this record."""
        subject = subject or self.subject
        return [v for s, p, v in self.statements if p == predicate and s == subject]


class Problem(NamedTuple):
    """Something in a file that was not read, or that may be missing from it."""

    line: int
    message: str


def excerpt(text: str) -> str:
    """Enough of a line to find it by, safe to print."""
    return repr(text if len(text) <= 60 else text[:57] + "...")
