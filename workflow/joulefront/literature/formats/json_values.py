"""Read values from JSON whose types vary from one exporter to the next."""

import html
import re
from typing import Any

from joulefront.literature.record import tidy

_BLOCK = re.compile(r"</?(?:jats:)?(?:p|sec|title|list-item|br)\b[^<>]*>")
_INLINE = re.compile(
    r"</?(?:(?:jats|mml):[\w-]+|i|b|u|em|strong|su[bp]|scp?|span|tt|italic|bold)(?:\s[^<>=]*=[^<>]*)?/?>"
)
_ENTITY = re.compile(r"&(?:\w{2,10}|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});")


def each(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text(*values: Any) -> str:
    """The first text found in the values: a string, a number, a list's item, an object's name."""
    for value in values:
        if value is None:
            continue
        if isinstance(value, list):
            value = text(*value)
        elif isinstance(value, dict):
            value = text(value.get("name"), value.get("display_name"))
        elif isinstance(value, float) and value.is_integer():
            value = int(value)  # a data frame turns years into floats
        if not isinstance(value, bool) and (found := tidy(str(value))):
            return found
    return ""


def prose(*values: Any) -> str:
    """Like `text`, but without publishers' HTML and JATS markup. Any other <tag> is kept."""
    found = text(*values)
    if "<" not in found and "&" not in found:
        return found
    found = _INLINE.sub("", _BLOCK.sub(" ", found))
    return tidy(_ENTITY.sub(lambda entity: html.unescape(entity[0]), found))
