"""JSON files of works in CSL's, Crossref's or OpenAlex's form.

A file may hold any sequence of records, lists and pages, so JSON Lines and `cat *.json` are read.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from joulefront.errors import BadInput
from joulefront.files import digest
from joulefront.literature.formats import csl, openalex
from joulefront.literature.formats.description import describe
from joulefront.literature.formats.json_values import at
from joulefront.literature.record import (
    MAX_NESTING,
    Document,
    Item,
    Lines,
    Page,
    Problem,
    excerpt,
    require_shallow,
)

NAME = "CSL, Crossref or OpenAlex JSON"

_SIGNATURE = re.compile(r'[\[\s]*(?:\{\s*["}]|\]\s*$|\[\[)|\[{50}')
_VALUE_START = re.compile(r"[^\s\ufeff]")
# The text up to the next bracket. Strings, and lists of bare numbers, are passed over.
_TO_BRACKET = re.compile(r'(?>(?:[^][{}"]++|"(?>(?:[^"\\]++|\\.)*)"|\[[^][{}"]*+\])*)([][{}])')
# The members in which an API's answer holds its records.
_WRAPPERS = {"message": dict, "items": list, "results": list}


class _Object(dict[str, Any]):
    """A JSON object that knows the line on which it starts."""

    __slots__ = ("has_repeated_key", "line")

    def __init__(self, pairs: list[tuple[str, Any]], line: int) -> None:
        super().__init__(pairs)
        self.line, self.has_repeated_key = line, len(self) < len(pairs)


def recognises(document: Document) -> bool:
    return bool(_SIGNATURE.match(document.opening))


def read(document: Document) -> Iterator[Item]:
    text, end = document.decoded, 0
    lines, object_lines = Lines(text), _object_lines(document)
    decoder = json.JSONDecoder(
        object_pairs_hook=lambda pairs: _Object(pairs, next(object_lines)), strict=False
    )
    while start := _VALUE_START.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
            yield from _read_value(value, lines.at(start.start()))
        except BadInput:
            raise
        except ValueError as error:
            raise BadInput(f"{document.path}: damaged JSON: {error}") from None
        except RecursionError:
            require_shallow(MAX_NESTING + 1, document.path)


def _object_lines(document: Document) -> Iterator[int]:
    """The first line of each object, in the order in which the decoder finishes the objects."""
    lines = Lines(document.decoded)
    opened: list[int] = []
    for found in _TO_BRACKET.finditer(document.decoded):
        if found[1] in "[{":
            opened.append(lines.at(found.end()))
            require_shallow(len(opened), document.path)
        elif found[1] == "}":
            yield opened.pop()
        else:
            opened.pop()


def _read_value(value: Any, line: int) -> Iterator[Item]:
    """Read a record, a list or a page. `line` is that of the value or of what encloses it."""
    if isinstance(value, list):
        for each in value:
            yield from _read_value(each, line)
    elif not isinstance(value, _Object):
        yield Problem(line, f"skipped: {excerpt(str(value))} is no record")
    elif value.has_repeated_key:
        yield Problem(value.line, "object skipped: it repeats a key, as if two ran into one")
    elif held := [value[k] for k, kind in _WRAPPERS.items() if isinstance(value.get(k), kind)]:
        yield from _read_value(held, value.line)
        yield from _page(value, held[0])
    elif openalex.is_work(value):
        yield from describe(openalex.interpret(value), value.line, value)
    elif csl.is_work(value):
        yield from describe(csl.interpret(value), value.line, value)
    else:
        keys = excerpt(", ".join(value))
        yield Problem(value.line, f"object skipped: not a work in {NAME}; its keys are {keys}")


def _page(page: _Object, records: Any) -> Iterator[Page]:
    """A page does not repeat its query, so pages with the same total count as one listing."""
    start = None
    if isinstance(total := at(page, "meta", "count"), int):
        number, per_page = at(page, "meta", "page"), at(page, "meta", "per_page")
        if isinstance(number, int) and isinstance(per_page, int):
            start = (number - 1) * per_page + 1
    elif isinstance(total := page.get("total-results"), int):
        offset = at(page, "query", "start-index")
        if isinstance(offset, int) and "next-cursor" not in page:
            start = offset + 1
    if isinstance(total, int) and isinstance(records, list) and records:
        yield Page(page.line, f"JSON {total}", start or digest(records[0]), len(records), total)
