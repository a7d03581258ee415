"""Words whose characters remember where in the script they came from, so that they can be edited.

After `N=4`, the `4` of `-n$N` has a trail of three places: the digit, the value of N, and `$N`.
"""

import re
import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from joulefront.schedulers.slurm.scripts.source import TextEdit, TextSpan

UNKNOWN = "\0"  # stands in a word's text for what only running the script can tell


class Origin(NamedTuple):
    span: TextSpan
    size: int  # how many characters this part of the script gave


class JobVariableUse(NamedTuple):
    """A place that reads a variable of the job's layout, or an argument that was not given."""

    name: str
    span: TextSpan


class Character(NamedTuple):
    char: str
    trail: tuple[Origin, ...] = ()  # the innermost first
    is_literal: bool = False  # it stands in the script, at the first place of its trail
    uses: frozenset[JobVariableUse] = frozenset()
    expression: str = ""  # the shell text of an unknown part


@dataclass(frozen=True)
class ShellWord:
    characters: tuple[Character, ...] = ()
    span: TextSpan = TextSpan(0, 0)  # noqa: RUF009 (the word of the script that gave it)

    @cached_property
    def text(self) -> str:
        return "".join(each.char for each in self.characters)

    @property
    def is_known(self) -> bool:
        return UNKNOWN not in self.text

    @property
    def shown(self) -> str:
        return "".join(each.expression or each.char for each in self.characters)

    @property
    def name(self) -> str:
        """A command's name, without its folder."""
        return self.text.rpartition("/")[2]

    @property
    def number(self) -> int | None:
        return int(self.text) if re.fullmatch(r"[0-9]{1,12}", self.text) else None

    @property
    def uses(self) -> frozenset[JobVariableUse]:
        return frozenset().union(*(each.uses for each in self.characters))

    def part(self, start: int, end: int | None = None) -> "ShellWord":
        return ShellWord(self.characters[start:end], self.span)

    def through(self, span: TextSpan) -> "ShellWord":
        """The same characters, as this part of the script gives them."""
        origin = Origin(span, len(self.characters))
        characters = (each._replace(trail=(*each.trail, origin)) for each in self.characters)
        return ShellWord(tuple(characters), span)

    def quoted(self) -> str:
        """Shell text that gives this word."""
        if self.is_known:
            return shlex.quote(self.text)
        escaped = (
            each.expression or re.sub(r'([$`"\\])', r"\\\1", each.char) for each in self.characters
        )
        return f'"{"".join(escaped)}"'

    def literal_span(self) -> TextSpan | None:
        """Where the whole word is written out, which may be in a variable's assignment."""
        if not self.characters or not all(each.is_literal for each in self.characters):
            return None
        spans = _merged(each.trail[0].span for each in self.characters)
        return spans[0] if len(spans) == 1 else None

    def spans(self) -> list[TextSpan]:
        """The outermost parts of the script that give this word and nothing else, if any do."""
        counts = Counter(origin for each in self.characters for origin in set(each.trail))
        spans = []
        for each in self.characters:
            whole = [origin.span for origin in each.trail if counts[origin] == origin.size]
            if not whole:
                return []
            spans.append(whole[-1])
        return _merged(spans)

    def replaced(self, text: str) -> list[TextEdit]:
        return [TextEdit(*span, "" if i else text) for i, span in enumerate(self.spans())]


def _merged(spans: Iterable[TextSpan]) -> list[TextSpan]:
    merged: list[TextSpan] = []
    for span in dict.fromkeys(spans):
        if merged and merged[-1].end == span.start:
            merged[-1] = TextSpan(merged[-1].start, span.end)
        else:
            merged.append(span)
    return merged


def literal(char: str, start: int, end: int) -> Character:
    return Character(char, (Origin(TextSpan(start, end), 1),), is_literal=True)


def computed(text: str, uses: frozenset[JobVariableUse] = frozenset()) -> ShellWord:
    return ShellWord(tuple(Character(char, uses=uses) for char in text))


def unknown(expression: str, uses: frozenset[JobVariableUse] = frozenset()) -> ShellWord:
    return ShellWord((Character(UNKNOWN, uses=uses, expression=expression),))


def joined(words: Iterable[ShellWord]) -> ShellWord:
    return ShellWord(tuple(each for word in words for each in word.characters))
