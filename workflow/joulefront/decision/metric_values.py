"""The number in a piece of a program's output, in the forms of tables and of Fortran."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress

from joulefront.inputs.cells import Number, is_unit_of, read_number
from joulefront.units import JOULES, SECONDS, WATTS, parse_duration, unit_factor

_LONGEST = 400  # characters; the largest double has 309 digits
# Where Fortran has a blank for the plus sign, the exponent has two digits.
_EXPONENT_LETTER = re.compile(r"(?<=[\d.,])[eEdDqQ](?:(?=[-+]?\d+\b)| (?=\d\d$))")
# Fortran leaves out the letter of an exponent above 99.
_BARE_EXPONENT = re.compile(r"([-+]?(?:\d?[.,]\d+|\d{2,3}[.,]\d{3,}))([-+][1-9]\d\d)")
_HEXADECIMAL = re.compile(r"[-+]?0x[\da-f.]+p[-+]?\d+", re.IGNORECASE)
_NOT_FINITE = re.compile(r"[-+]?(inf(inity)?|nan(\(\w*\))?)", re.IGNORECASE)
_CLOCK = re.compile(r"(\d+-)?\d+:\d\d:\d\d([.,]\d+)?")
_TERMS = re.compile(r"(\d+(\.\d+)? ?(d|h|m|min|s) ?){2,}")  # 1h30min, and the 0m1.5s of `time`
_MULTIPLE = re.compile(r"([kmgt]?)(?:(hz)|(i?)(?-i:B))", re.IGNORECASE)


class Unreadable(ValueError):
    """Its message goes on a sentence that ends with the text: `which is no number`."""


def read_value(text: str, others: Iterable[str] = ()) -> tuple[float, str]:
    """The value, and the unit that stands with it. `12 ms` is 0.012 in `s`.

    `others` are further values of the same figure, which may show what the mark in `1,234` means.
    """
    text = _normalised(text)
    if "**" in text and not text.strip("*+- "):
        raise Unreadable("which is Fortran's sign for a number too wide for its format")
    try:
        value, unit = _value(text, others)
    except OverflowError:
        value, unit = math.inf, ""
    if not math.isfinite(value):
        raise Unreadable("which is not finite")
    return value, unit


def _normalised(text: str) -> str:
    """A pattern such as `(\\S+)` also takes the punctuation after a number."""
    text = text.strip().rstrip(",;").replace("\N{MINUS SIGN}", "-")
    if len(text) > _LONGEST or _HEXADECIMAL.fullmatch(text) or _TERMS.fullmatch(text):
        return text
    if bare := _BARE_EXPONENT.fullmatch(text):
        return f"{bare[1]}e{bare[2]}"
    return _EXPONENT_LETTER.sub("e", text)


def _value(text: str, others: Iterable[str]) -> tuple[float, str]:
    if len(text) > _LONGEST:
        raise Unreadable("which is no number")
    if _NOT_FINITE.fullmatch(text):
        return math.nan, ""
    if number := read_number(text):
        factor, unit = _base_unit(number.unit)
        return _settled(number, others) * factor, unit
    if re.fullmatch(r"\d+:\d\d", text):
        raise Unreadable("which may be hours and minutes, or minutes and seconds")
    with suppress(ValueError):
        if _HEXADECIMAL.fullmatch(text):
            return float.fromhex(text), ""
        if _CLOCK.fullmatch(text) or _TERMS.fullmatch(text) or re.fullmatch(r"\d+:\d\d\.\d+", text):
            return parse_duration(text.replace(",", ".")), "s"
        return float(text.removesuffix(".")), ""  # also 1_000, and a sentence's full stop
    raise Unreadable("which is no number")


def _settled(number: Number, others: Iterable[str]) -> float:
    """A point sets off decimals unless the other values show otherwise. A comma needs proof."""
    if not number.doubtful_mark:
        return float(number.text)
    # A mark with no digit after it proves nothing: it may be punctuation.
    telling = {other for other in others if re.search(r"[.,]\d", other) and len(other) <= _LONGEST}
    numbers = (read_number(_normalised(other)) for other in telling)
    proved = {each.decimal_mark for each in numbers if each and each.decimal_mark}
    if len(proved) > 1 or (not proved and number.doubtful_mark == ","):
        raise Unreadable(f"in which '{number.doubtful_mark}' may set off decimals or thousands")
    is_decimal = proved <= {number.doubtful_mark}
    return float(number.text if is_decimal else number.text.replace(".", ""))


def _base_unit(unit: str) -> tuple[float, str]:
    """A program that prints `900 ms` in one launch may print `1.2 s` in the next."""
    if not unit or unit in ("%", "°C"):
        return 1.0, unit
    if multiple := _MULTIPLE.fullmatch(unit):
        power = " kmgt".index(multiple[1].lower() or " ")
        if not unit.startswith("mH"):  # millihertz, or a careless megahertz
            return (1024 if multiple[3] else 1000) ** power, "Hz" if multiple[2] else "B"
    elif unit.lower() in ("byte", "bytes"):
        return 1.0, "B"
    elif unit not in ("m", "M", "D"):  # also metres, millions, or what is left of an exponent
        for base, units in (("s", SECONDS), ("J", JOULES), ("W", WATTS)):
            if is_unit_of(unit, units):
                return unit_factor(unit, units), base
    raise Unreadable(f"in which '{unit}' may be one of several units")
