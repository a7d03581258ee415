"""A script's text, and edits that leave every other byte of it as it was."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from joulefront.errors import BadInput
from joulefront.inputs.text import decode, read_bytes

_MAX_BYTES = 2**20
_BOM = "\ufeff"


class TextSpan(NamedTuple):
    start: int
    end: int


class TextEdit(NamedTuple):
    start: int
    end: int
    text: str


def edited(text: str, edits: Iterable[TextEdit], span: TextSpan | None = None) -> str:
    """A span of the text, with the edits inside it. Of two that overlap, the first is made."""
    at, end = span or (0, len(text))
    parts = []
    for edit in sorted(dict.fromkeys(edits), key=lambda edit: (edit.start, edit.end > edit.start)):
        if at <= edit.start and edit.end <= end:
            parts += [text[at : edit.start], edit.text]
            at = edit.end
    return "".join([*parts, text[at:end]])


@dataclass(frozen=True)
class ScriptText:
    name: str
    raw: str  # as in the file
    encoding: str = "utf-8"
    has_lines: bool = True  # a bare command line has none to name in a message

    @cached_property
    def text(self) -> str:
        """The text as bash needs it. All positions refer to this."""
        return re.sub(r"\r\n?", "\n", self.raw.removeprefix(_BOM)).removesuffix("\x1a")

    def __getitem__(self, span: TextSpan) -> str:
        return self.text[span.start : span.end]

    def line(self, position: int) -> int:
        return self.text.count("\n", 0, position) + 1

    def line_span(self, position: int) -> TextSpan:
        """The line around a position, without its end."""
        end = self.text.find("\n", position)
        return TextSpan(self.text.rfind("\n", 0, position) + 1, len(self.text) if end < 0 else end)

    def refusal(self, position: int, cause: str) -> BadInput:
        place = f", line {self.line(position)}" if self.has_lines else ""
        return BadInput(f"{self.name}{place}: {cause}")

    def with_edits(self, edits: Iterable[TextEdit]) -> "ScriptText":
        characters = re.compile(r"\r\n|.", re.DOTALL).finditer(self.raw, self.raw.startswith(_BOM))
        in_raw = [*(found.start() for found in characters), len(self.raw)]
        line_end = found[0] if (found := re.search(r"\r\n?|\n", self.raw)) else "\n"
        moved = (
            TextEdit(in_raw[start], in_raw[end], text.replace("\n", line_end))
            for start, end, text in edits
        )
        return replace(self, raw=edited(self.raw, moved))


def read_source(path: Path) -> ScriptText:
    data = read_bytes(path, _MAX_BYTES)
    text = decode(data, str(path))
    # These names keep a byte order mark in the text, so that it is written again.
    utf = json.detect_encoding(data).removesuffix("-sig")
    for encoding in (utf, f"{utf}-le", f"{utf}-be", "windows-1252", "latin-1"):
        try:
            source = ScriptText(str(path), data.decode(encoding), encoding)
            if source.text == text and source.raw.encode(encoding) == data:
                return source
        except (UnicodeError, LookupError):
            continue
    raise BadInput(f"{path}: its encoding cannot be written again. Save the file as UTF-8")
