"""What one cell of a table says: a name, a number as people write it, a unit, or nothing."""

import re
from functools import lru_cache
from typing import NamedTuple

from joulefront.errors import BadInput
from joulefront.units import JOULES, SECONDS, WATTS, unit_factor

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "-", "--"}
    | {"\N{EN DASH}", "\N{EM DASH}"}
)

_GAPS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_NUMBER = re.compile(
    rf"(?P<sign>[-+\N{{MINUS SIGN}}]?)(?P<digits>[.,]?[0-9](?:[0-9.,]|[{_GAPS}](?=[0-9]))*)"
    r"(?P<exponent>[eE][-+]?[0-9]+)?\s*(?P<unit>[^\W\d_]+|%|°C)?"
)
_EITHER_WAY = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}")
_UNGROUPED = re.compile(r"[0-9]*(?:([.,])[0-9]*)?")
_GROUPED = re.compile(
    rf"(?P<whole>[1-9][0-9]{{0,2}}(?P<gap>[.,{_GAPS}])(?:[0-9]{{2,3}}(?P=gap))*[0-9]{{3}})"
    r"(?:(?!(?P=gap))(?P<mark>[.,])(?P<fraction>[0-9]*))?"
)
_OTHER_UNITS = re.compile(r"[kmgt]?hz|[kmgt]i?b|bytes?|%|°c", re.IGNORECASE)
_UNIT_IN_NAME = re.compile(r"(.*?\w)(?:\s*[(\[]\s*(?:in )?(\S+?)\s*[)\]]|(?: in |[\s_/.,-]+)(\w+))")
OTHER_MARK = {".": ",", ",": "."}


class Number(NamedTuple):
    text: str  # as `float` reads it, with a doubtful mark taken as the decimal one
    unit: str
    decimal_mark: str  # the one that this cell proves its writer to use, if it does
    doubtful_mark: str  # the mark of 1,234 or 1.234, which may set off decimals or thousands


def read_number(cell: str) -> Number | None:
    written = _NUMBER.fullmatch(cell.removeprefix("'"))  # a spreadsheet's mark for "keep as text"
    if not written:
        return None
    sign, digits, exponent, unit = written.groups("")
    if unit and not is_unit(unit):
        return None
    proved = doubtful = ""
    if not exponent and (either := _EITHER_WAY.fullmatch(digits)):
        doubtful = either[1]
    elif ungrouped := _UNGROUPED.fullmatch(digits):
        proved = ungrouped[1] or ""
    elif grouped := _GROUPED.fullmatch(digits):
        proved = grouped["mark"] or OTHER_MARK.get(grouped["gap"], "")
        digits = grouped["whole"].replace(grouped["gap"], "")
        digits += f".{grouped['fraction']}" if grouped["mark"] else ""
    else:
        return None
    minus = "" if sign in "+" else "-"
    return Number(minus + digits.replace(",", ".") + exponent, unit, proved, doubtful)


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_unit_of(word: str, units: dict[str, float]) -> bool:
    try:
        unit_factor(word, units)
    except BadInput:
        return False
    return True


@lru_cache(maxsize=1024)
def is_unit(word: str) -> bool:
    # Either case counts here: `mj` is a unit, even though nobody can tell which.
    return bool(_OTHER_UNITS.fullmatch(word)) or any(
        word.lower() in map(str.lower, units) or is_unit_of(word, units)
        for units in (SECONDS, JOULES, WATTS)
    )


@lru_cache(maxsize=1024)
def same_unit(written: str, other: str) -> bool:
    """`MHz` is `mhz` and `sec` is `s`, but `mJ` is not `MJ`."""
    for units in (SECONDS, JOULES, WATTS):
        if is_unit_of(written, units) and is_unit_of(other, units):
            return unit_factor(written, units) == unit_factor(other, units)
    return written.lower() == other.lower()


def split_unit(name: str) -> tuple[str, str]:
    """The stem and unit of `time_ms`, `Time (ms)` or `time/ms`; else the name and no unit."""
    parts = _UNIT_IN_NAME.fullmatch(name)
    if parts and is_unit(unit := parts[2] or parts[3]) and not name_key(parts[1]).endswith("per"):
        return parts[1], unit
    return name, ""


def name_key(name: str) -> str:
    """What is left of a name when letter case, spaces and punctuation do not count."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name
