"""The entries of a BibTeX file, with macros and `crossref` resolved. Values are still LaTeX."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from bibtexparser import model
from bibtexparser.splitter import Splitter

from joulefront.errors import BadInput
from joulefront.literature.formats.description import MONTHS
from joulefront.literature.record import Document, Lines, Problem, excerpt, require_shallow

MAX_VALUE = 2**20  # macros that double one another would fill any memory

logging.getLogger("bibtexparser").setLevel(logging.CRITICAL)  # its failed blocks are reported

_MARK = re.compile(r'(?P<start>@\w+[ \t]*[{(])(?P<key>[^,={}"\n]*,)?|\\[{}"%]|[{}"%]')
_NO_KEY = re.compile(r"\s*[\w-]+\s*=")
_NOT_ENTRIES = ("@string", "@comment", "@preamble")
# These hold shared fields, a list of other entries, or the settings of a style.
_NOT_WORKS = ("xdata", "set", "control", "ieeetranbstctl")
_FIELD_LIKE = re.compile(r'[\w-]\s*=\s*[{"]|^[ \t]*@\w|^[ \t]*\w+\{[^\s,]+,', re.MULTILINE)
_BARE = re.compile(r'[^\s#{}"]+')
_DELIMITER = re.compile(r'\\[{}"]|[{}"]')
_JOIN = re.compile(r"\s*#\s*")
# These fields identify the parent or describe its content, so a child does not inherit them.
_NOT_INHERITED = re.compile(
    r"title|subtitle|doi|eprint|pmid|url|adsurl|biburl|abstract|keywords|crossref|note|pages"
    r"|arxivid|pubmed_id|unique-id|howpublished"
)


@dataclass
class BibtexEntry:
    line: int
    kind: str
    key: str
    fields: dict[str, str] = field(default_factory=dict)


def read_entries(document: Document) -> Iterator[BibtexEntry | Problem]:
    text = _prepared(document)
    lines, place = Lines(text), 0
    macros = {month: month for month in MONTHS}
    entries: list[BibtexEntry] = []
    for block in Splitter(text).split().blocks:
        # The library's own count misses a line that ends in a backslash.
        place = max(place, text.find(block.raw or "", place))
        line, raw = lines.at(place), block.raw or ""
        place += len(raw)
        while isinstance(block, model.ParsingFailedBlock) and block.ignore_error_block:
            block = block.ignore_error_block  # a repeated key or field
        if isinstance(block, model.ParsingFailedBlock):
            cause = " ".join(str(getattr(block.error, "abort_reason", block.error)).split())
            yield Problem(line, f"entry skipped: {excerpt(raw.partition(',')[0])}: {cause[:200]!r}")
        elif isinstance(block, model.String):
            macros[block.key.lower()], faults = _evaluate(block.value, macros, document)
            yield from (Problem(line, f"@string {excerpt(block.key)}: {fault}") for fault in faults)
        elif isinstance(block, model.Entry):
            entries.append(entry := BibtexEntry(line, block.entry_type.lower(), block.key))
            yield from _fill(entry, block, macros, document)
        elif isinstance(block, model.ImplicitComment) and _FIELD_LIKE.search(raw):
            yield Problem(line, f"text skipped: it is outside any entry: {excerpt(raw)}")
    yield from _inherit(entries)
    yield from (entry for entry in entries if entry.kind not in _NOT_WORKS)


def _prepared(document: Document) -> str:
    """Remove the comments, which bibtexparser would read, and put a comma for a missing key."""
    text, pieces = document.text, []
    depth = kept = place = 0
    in_quotes = False
    while mark := _MARK.search(text, place):
        place = mark.end()
        if mark["start"]:
            if depth and not _starts_line(text, mark.start()):
                place, depth = mark.end("start"), depth + mark["start"].endswith("{")
                continue
            if mark["start"].lower().startswith("@comment") and (
                end := _closing(text, mark.end("start") - 1)
            ):
                pieces += [text[kept : mark.start()], "\n" * text.count("\n", mark.start(), end)]
                kept = place = end + 1
                continue
            depth, in_quotes = 1, False
            lacks_key = _NO_KEY.match(text, place) and not mark["key"]
            if lacks_key and not mark[0].lower().startswith(_NOT_ENTRIES):
                pieces += [text[kept:place], ","]
                kept = place
        elif mark[0] == "%" and depth <= 1 and not in_quotes:
            end = text.find("\n", place) % (len(text) + 1)
            # An entry that closes on this line must keep its brace.
            if not depth or text.count("}", place, end) <= text.count("{", place, end):
                pieces.append(text[kept : mark.start()])
                kept = place = end
        elif mark[0] == '"' and depth == 1:
            in_quotes = not in_quotes
        elif mark[0] == "{" and depth:
            require_shallow(depth := depth + 1, document.path)
        elif mark[0] == "}" and depth:
            depth -= 1
            in_quotes = in_quotes and depth > 0
    return "".join([*pieces, text[kept:]])


def _starts_line(text: str, place: int) -> bool:
    before = text[max(0, place - 200) : place].rstrip(" \t")
    return before.endswith("\n")


def _fill(
    entry: BibtexEntry, block: model.Entry, macros: dict[str, str], document: Document
) -> Iterator[Problem]:
    for given in block.fields:
        name = given.key.lower()
        value, faults = _evaluate(given.value, macros, document)
        if re.search(r"[^\S ]", name):
            faults.append("the name runs over two lines")
        earlier = entry.fields.get(name)
        if not earlier:
            entry.fields[name] = value
        elif name.startswith("keyword"):
            entry.fields[name] += f", {value}"
        elif value and value != earlier:
            faults.append(f"a second value, {excerpt(value)}, is skipped")
        line = entry.line + (given.start_line or 0) - (block.start_line or 0)
        for fault in faults:
            yield Problem(line, f"field {excerpt(name)} of {excerpt(entry.key)}: {fault}")


def _evaluate(source: str, macros: dict[str, str], document: Document) -> tuple[str, list[str]]:
    """The text of `{a} # "b" # macro`, and what is wrong with it."""
    text, faults, place = "", [], 0
    while place < len(source):
        if bare := _BARE.match(source, place):
            word, place = bare[0], bare.end()
            text += macros.get(word.lower(), word)
            is_known = word.lower() in macros or word[0].isdigit() or word[:3].lower() in MONTHS
            faults += [] if is_known else [f"no @string defines {excerpt(word)}, so it is the text"]
            macros.setdefault(word.lower(), word)  # so that it is reported once
        elif end := _closing(source, place):
            text, place = text + source[place + 1 : end], end + 1
        if len(text) > MAX_VALUE:
            raise BadInput(
                f"{document.path}: a value is longer than the limit of {MAX_VALUE:,} letters"
            )
        join = _JOIN.match(source, place)
        if not join:
            break
        place = join.end()
    if rest := source[place:].strip():
        faults.append(f"{excerpt(rest)} is skipped; is a comma or a brace missing?")
    return text, faults


def _closing(source: str, start: int) -> int | None:
    """Where the braces or quotes that open at `start` close."""
    opener, depth = source[start], 0
    if opener in '{"':
        for mark in _DELIMITER.finditer(source, start + 1):
            if not depth and mark[0] == ("}" if opener == "{" else '"'):
                return mark.start()
            depth += (mark[0] == "{") - (mark[0] == "}")
    return None


def _inherit(entries: list[BibtexEntry]) -> Iterator[Problem]:
    by_key: dict[str, BibtexEntry] = {}
    for entry in entries:
        first = by_key.setdefault(entry.key.lower(), entry)
        if entry.key and entry.key == first.key and entry.fields != first.fields:
            message = f"the key {excerpt(entry.key)} is on line {first.line} too; both are read"
            yield Problem(entry.line, message)
    for entry in entries:
        keys = [entry.fields.get("crossref", ""), *entry.fields.get("xdata", "").split(",")]
        for key in filter(None, map(str.strip, keys)):
            if parent := by_key.get(key.lower()):
                entry.fields = _heritage(parent) | entry.fields
            else:
                yield Problem(entry.line, f"it takes fields from {excerpt(key)}, which is not here")


def _heritage(parent: BibtexEntry) -> dict[str, str]:
    if parent.kind == "xdata":
        return parent.fields
    fields = {n: value for n, value in parent.fields.items() if not _NOT_INHERITED.fullmatch(n)}
    return {"booktitle": parent.fields.get("title", "")} | fields
