"""The order of a table's rows by each column: `900 ms` comes before `1.20 s`."""

import re

from joulefront.report.blocks import Cell, Table
from joulefront.units import JOULES, SECONDS, WATTS

_BYTES = {f"{prefix}B": 1024.0**power for power, prefix in enumerate(("", "Ki", "Mi", "Gi", "Ti"))}
_UNITS = SECONDS | JOULES | WATTS | _BYTES | {"\N{MICRO SIGN}s": SECONDS["us"]}
_QUANTITY = re.compile(
    r"((?:(?<![^\s(=])[-+\N{MINUS SIGN}])?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?(?:e[-+]\d+)?)"
    rf"(?: ?({'|'.join(_UNITS)})\b)?"
)

Key = tuple[tuple[str, float], ...]


def ranks(table: Table, column: int) -> list[int | None]:
    """Each row's place in the column's order. A cell with no value gets None, and sorts last."""
    cells = [row[column] for row in table.rows]
    texts = [(cell.text if isinstance(cell, Cell) else cell).strip() for cell in cells]
    is_figure = [bool(_QUANTITY.match(text)) for text in texts]
    of_figures = any(
        isinstance(cell, Cell) and found for cell, found in zip(cells, is_figure, strict=True)
    )
    keys = [
        _key(text) if text and (found or not of_figures) else None
        for text, found in zip(texts, is_figure, strict=True)
    ]
    places = {key: place for place, key in enumerate(sorted(set(filter(None, keys))))}
    return [places[key] if key else None for key in keys]


def _key(text: str) -> Key:
    """Pairs of words, and the quantity that follows them."""
    *parts, rest = _QUANTITY.split(text)
    pairs = [
        (before.casefold(), _number(number) * _UNITS.get(unit, 1))
        for before, number, unit in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    ]
    return (*pairs, (rest.casefold(), float("-inf")))


def _number(text: str) -> float:
    return float(text.replace(",", "").replace("\N{MINUS SIGN}", "-"))
