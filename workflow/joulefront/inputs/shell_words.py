"""Read a command line as a shell would: its quotes, variables, operators and arguments."""

import glob
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from joulefront.errors import BadInput

VARIABLE = r"\$(?:(?P<bare>[A-Za-z_]\w*)|\{(?P<braced>[A-Za-z_]\w*)(?::-(?P<default>[^{}$`]*))?\})"
# `${HOME}` and awk's `{print $1}` are no placeholders; `{{name}}` is a literal `{name}`.
PLACEHOLDER = re.compile(r"\{(\{[A-Za-z_]\w*\})\}|(?<!\$)\{([A-Za-z_]\w*)\}")

_OUTSIDE_SINGLE_QUOTES = rf"(?P<continuation>\\\r?\n) | (?P<variable>{VARIABLE})"
_PIECES = {
    quote: re.compile(pattern, re.VERBOSE | re.DOTALL)
    for quote, pattern in {
        "'": r"(?P<quote>') | (?P<text>[^']+)",
        '"': rf"""{_OUTSIDE_SINGLE_QUOTES} | (?P<quote>") | (?P<escaped>\\[\\"$`])
            | (?P<syntax>\$[({{] | `) | (?P<text>[^\\"$`]+ | .)""",
        "": rf"""{_OUTSIDE_SINGLE_QUOTES} | (?P<quote>['"]) | (?P<escaped>\\.)
            | (?P<comment>(?<![^ \t\n;&|(])(?<!\\[ \t;&|(])\#[^\n]*) | (?P<space>[ \t\r\n]+)
            | (?P<operator>(?:(?<!\S)\d | &)?[<>]+(?:&[\d-]?)? | [|&;]+)
            | (?P<syntax>\$[({{\d$?!@*\#] | \$(?=') | `) | (?P<bracket>[()])
            | (?P<text>[\w./=:,+-]+ | .)""",
    }.items()
}
_LIST_IN_BRACES = re.compile(r"\{[^{}]*(,|\w\.\.-?\w)[^{}]*\}")
_HOME = re.compile(r"^~[\w.-]*(?=/|$)|(?<==)~(?=/)")
_QUOTED = "\0"


class Piece(NamedTuple):
    kind: str  # the name of a group in `_PIECES`
    text: str  # without the backslash of an escape
    start: int
    end: int
    quote: str  # the one that is open after it


def pieces(command: str) -> Iterator[Piece]:
    """Inside `$(...)` and backticks, quoting starts afresh."""
    quote, place = "", 0
    outer: list[tuple[str, str]] = []  # what closes each level, and the quote around it
    while match := _PIECES[quote].match(command, place):
        kind, text, place = match.lastgroup or "", match[0], match.end()
        if kind == "quote":
            quote = "" if quote else text
        elif kind in ("syntax", "bracket"):
            if outer and not quote and text == outer[-1][0]:
                quote = outer.pop()[1]
            elif text in ("$(", "(", "`"):
                outer.append(("`" if text == "`" else ")", quote))
                quote = ""
        yield Piece(kind, text[1:] if kind == "escaped" else text, match.start(), place, quote)


def open_quote(script: str) -> str:
    """The quote that is open at the end of `script`."""
    return ["", *(piece.quote for piece in pieces(script))][-1]


class Word(NamedTuple):
    """One argument."""

    text: str
    unquoted: str  # as long as `text`, with a NUL for each character that is quoted

    def pattern(self) -> str | None:
        """The word as a pattern of file names, if it has wildcards. Placeholders stay."""
        if not re.search(r"[*?]|\[.+\]", self.unquoted):
            return None
        pairs = zip(self.text, self.unquoted, strict=True)
        return "".join(glob.escape(char) if bare == _QUOTED else char for char, bare in pairs)


def words(command: str, cure: str) -> list[Word]:
    """The arguments of a command that runs without a shell. Refuses what only a shell can do.

    `cure` tells the user how to get a shell.
    """
    found: list[Word] = []
    is_open = has_ended = False
    for piece in pieces(command):
        if piece.kind in ("operator", "syntax", "variable"):
            raise BadInput(f"'{piece.text}' needs a shell: {cure}, or put it in single quotes")
        if piece.kind == "comment" and found and not has_ended and re.match(r"#\w", piece.text):
            raise BadInput("'#' starts a comment: put a space after it, or quote it")
        # YAML folds the lines of a plain text, so that a `\` ends up in front of a space.
        is_folded = command[piece.start : piece.end] == "\\ " and not (is_open or piece.quote)
        if piece.kind in ("continuation", "comment") or is_folded:
            continue
        if piece.kind == "space":
            is_open, has_ended = False, has_ended or (bool(found) and "\n" in piece.text)
            continue
        if has_ended:
            raise BadInput(
                f"a second line needs a shell: {cure}. If it is one command, end the line with \\"
            )
        text = "" if piece.kind == "quote" else piece.text
        bare = _QUOTED * len(text) if piece.quote or piece.kind == "escaped" else text
        so_far = found.pop() if is_open else Word("", "")
        found.append(Word(so_far.text + text, so_far.unquoted + bare))
        is_open = True
    if open_quote(command):
        raise BadInput("cannot be split into arguments: no closing quotation")
    for word in found:
        if listed := _LIST_IN_BRACES.search(word.unquoted):
            text = word.text[listed.start() : listed.end()]
            raise BadInput(f"'{text}' needs a shell: {cure}, or put it in single quotes")
    return list(map(_with_home, found))


def _with_home(word: Word) -> Word:
    if not (tilde := _HOME.search(word.unquoted)):
        return word
    home, (start, end) = os.path.expanduser(tilde[0]), tilde.span()  # noqa: PTH111
    return Word(
        word.text[:start] + home + word.text[end:],
        word.unquoted[:start] + _QUOTED * len(home) + word.unquoted[end:],
    )


def split(command: str, cure: str) -> list[str]:
    """As `words`, for a command in which wildcards are not expanded either."""
    found = words(command, cure)
    for word in found:
        if (pattern := word.pattern()) and any(glob.iglob(PLACEHOLDER.sub("*", pattern))):  # noqa: PTH207
            raise BadInput(f"'{word.text}' needs a shell: {cure}, or put it in single quotes")
    return [word.text for word in found]
