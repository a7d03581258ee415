"""Put markers in place of the secrets in commands and values, and take them out again."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from joulefront import secrets
from joulefront.inputs.shell_words import VARIABLE, open_quote, pieces

_REFERENCE = re.compile(rf"{VARIABLE}|(?<![${{])\{{(?P<factor>[A-Za-z_]\w*)\}}")
_SPECIAL = {"": r"""[\s'"\\$`|&;<>()]""", '"': r'["\\$`]', "'": "'"}  # by the open quote
_LEAST_PART = 8  # characters beside a variable or a factor; fewer are a prefix, such as `Bearer `


class _Character(NamedTuple):
    text: str
    start: int
    end: int
    quote: str
    kind: str


class Hider:
    """Hides the secrets of one program, bag or site. Each gets a name of its own."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        self.variables: set[str] = set()  # that stand where a secret does, as in `--token=$MINE`
        self.factors: set[str] = set()  # likewise

    def is_secret(self, name: str, value: str) -> bool:
        """Whether a variable or factor is a secret. A path or a count is none, wherever it is."""
        is_noted = name in self.variables or name in self.factors
        return secrets.is_secret(name, value) or (is_noted and secrets.is_secret("token", value))

    def marker(self, name: str, value: str) -> str:
        for each in (f"{name}_{number}" if number > 1 else name for number in count(1)):
            marker = secrets.marker_of(each, value)
            if self._values.setdefault(each, value) == value == secrets.kept().get(marker, value):
                break
        return secrets.keep(marker, value)

    def inherited(self, name: str, value: str) -> str:
        """A variable of the environment. A new token in it is no change of the command."""
        if self.is_secret(name, value):
            if self._values.setdefault(name, value) != value:
                return self.marker(name, value)
            return secrets.keep(secrets.marker_of(name), value)
        return self.value(value)

    def value(self, text: str, name: str = "", is_live: Callable[[str], bool] | None = None) -> str:
        """A variable's or a factor's value, which is a secret as a whole if it has a `name`.

        `is_live` says which references in it, such as `$HOME` or `{size}`, will be filled.
        """
        if name:
            found = [secrets.Span(0, len(text), name)]
        else:  # the space in front keeps `--token=abc -v` from being taken for one argument
            found = [secrets.Span(a - 1, b - 1, n) for a, b, n in secrets.find(f" {text}")]
        return self._replaced(text, found, is_live or (lambda _: False))

    def arguments(self, words: Sequence[str]) -> list[str]:
        return [
            self._replaced(word, secrets.find(word, words[:index]), lambda text: text[0] == "{")
            for index, word in enumerate(words)
        ]

    def _replaced(
        self, text: str, found: Sequence[secrets.Span], is_live: Callable[[str], bool]
    ) -> str:
        live = [match for match in _REFERENCE.finditer(text) if is_live(match[0])]
        parts = [part for each in found for part in self._literal_parts(each, live)]
        for start, end, marker in reversed(self._marked(text, parts)):
            text = text[:start] + marker + text[end:]
        return text

    def _marked(self, text: str, parts: Sequence[secrets.Span]) -> list[tuple[int, int, str]]:
        return [(start, end, self.marker(name, text[start:end])) for start, end, name in parts]

    def _literal_parts(
        self, found: secrets.Span, references: Sequence[re.Match[str]]
    ) -> Iterator[secrets.Span]:
        """The literal parts of a secret. The variables and factors between them are noted."""
        start, least = found.start, 1
        for match in references:
            if found.start <= match.start() < found.end:
                names = self.factors if match["factor"] else self.variables
                names.add(match["factor"] or match["bare"] or match["braced"])
                if match.start() - start >= (least := _LEAST_PART):
                    yield found._replace(start=start, end=match.start())
                start = match.end()
        if found.end - start >= least:
            yield found._replace(start=start)

    def command(self, text: str) -> str:
        """A command line or a script, with the shell's quoting."""
        self._edits(text)  # notes the variables, which the script may set further up
        for start, end, marker in reversed(self._edits(text)):
            text = text[:start] + marker + text[end:]
        return text

    def _in_word(self, word: str, before: Sequence[str]) -> list[secrets.Span]:
        name, _, value = word.partition("=")
        if name in self.variables and self.is_secret(name, value):
            return [secrets.Span(len(name) + 1, len(word), name)]
        return secrets.find(word, before)

    def _edits(self, text: str) -> list[tuple[int, int, str]]:
        edits: list[tuple[int, int, str]] = []
        before: list[str] = []
        for word in _words(text):
            spelled = "".join(char.text for char in word)
            live = [
                match
                for match in _REFERENCE.finditer(spelled)
                if word[match.start()].kind == ("text" if match["factor"] else "variable")
            ]
            parts = [
                part
                for each in self._in_word(spelled, before)
                if all(char.kind != "syntax" for char in word[each.start : each.end])
                for part in self._literal_parts(each, live)
            ]
            for start, end, marker in self._marked(spelled, parts):
                first, last = word[start], word[end - 1]
                change = "" if first.quote == last.quote else first.quote + last.quote
                edits.append((first.start, last.end, marker + change))
            before.append(spelled)
        return edits


def _words(script: str) -> Iterator[list[_Character]]:
    """Each word's characters without their quoting. A comment is one word."""
    word: list[_Character] = []
    for piece in pieces(script):
        if piece.kind == "escaped":
            word.append(_Character(piece.text, piece.start, piece.end, piece.quote, piece.kind))
        elif piece.kind in ("text", "variable", "syntax", "comment"):
            places = enumerate(piece.text, piece.start)
            word += [_Character(char, at, at + 1, piece.quote, piece.kind) for at, char in places]
        if word and (piece.kind in ("space", "operator", "bracket") or piece.text in ("$(", "`")):
            yield word
            word = []
    yield word


def revealed_in_script(script: str) -> str:
    """The script with its secrets put back, quoted where they would be taken for syntax."""

    def quoted(marker: re.Match[str]) -> str:
        value, quote = secrets.revealed(marker[0]), open_quote(script[: marker.start()])
        return quote + shlex.quote(value) + quote if re.search(_SPECIAL[quote], value) else value

    return secrets.MARKER.sub(quoted, script)


def named_in_script(script: str) -> str:
    """The script with a variable in place of each secret."""

    def variable(marker: re.Match[str]) -> str:
        quote = open_quote(script[: marker.start()])
        return f"${{{marker[1]}}}" if quote == '"' else f'{quote}"${marker[1]}"{quote}'

    return secrets.MARKER.sub(variable, script)
