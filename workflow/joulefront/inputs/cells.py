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
_LONGEST_NAME = 200
_STATISTIC = re.compile(r"(.*?)([\s_.-]+(?:mean|avg|average|median|total|sum|min|max))", re.I)
_SPELLED_APART = re.compile(
    r"(?:(?:nano|micro|milli|kilo|mega|watt)[\s_-]?)+(?:sec|joule|watt|hour|hr)", re.I
)
_STEM_AND_UNIT = [
    re.compile(form)
    for form in (
        r"(.*\w)\s*[(\[]\s*(?:in )?([^\s()\[\]]+)\s*[)\]]",  # Time (ms)
        r"(.*?[^\W_])(?:[\s_]in)?[\s_/.,-]+([^\W_]+)",  # wall_time_ms
        r"(.*(?i:energy|power))([umkKM][JW]h?)",  # EnergykWh, but not peakW
        r"(.*?[a-z])(?:In)?([A-Z][a-z]+)",  # wallTimeMs
    )
]
OTHER_MARK = {".": ",", ",": "."}


class Number(NamedTuple):
    text: str  # as `float` reads it, with a doubtful mark taken as the decimal one
    unit: str
    decimal_mark: str  # empty unless this cell shows which mark sets off decimals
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
    """A name's stem and unit; else the name and no unit. The name `kWh` is both stem and unit."""
    if len(name) > _LONGEST_NAME:
        return name, ""
    if summary := _STATISTIC.fullmatch(name):  # time_ms_mean
        stem, unit = split_unit(summary[1])
        if unit:
            return stem + summary[2], unit
    joined = _SPELLED_APART.sub(lambda words: words[0][0] + name_key(words[0][1:]), name)
    if is_unit(joined) and joined.lower() not in ("m", "h", "d", "min"):  # also names of factors
        return name, joined
    for form in _STEM_AND_UNIT:
        parts = form.fullmatch(joined)
        if parts and is_unit(parts[2]) and not name_key(parts[1]).endswith("per"):
            return parts[1], parts[2]
    return name, ""


def name_key(name: str) -> str:
    """What is left of a name when letter case, spaces and punctuation do not count."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name
