"""The times in a meter's log, as unix seconds."""

import re
from datetime import date, datetime, tzinfo
from zoneinfo import ZoneInfo

from joulefront.errors import BadInput
from joulefront.inputs.cells import is_missing, name_key, read_number
from joulefront.inputs.table import UserTable

_UNIX_SECONDS = (1e9, 1e10)  # from 2001 on; the size of a number tells its unit
_STAMP = re.compile(r"(.{8,12}?),?[ T]+(\d\d?)(:[\d:.,]+)\s?([AP]M)?(.*)", re.IGNORECASE)
_DAY_FORMS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
)
_TIME_OF_DAY = re.compile(r"\d\d?:")


def _zone(name: str) -> tzinfo | None:
    try:
        return datetime.strptime(name, "%z").tzinfo if name[:1] in "+-" else ZoneInfo(name)
    except (ValueError, KeyError, OSError):
        raise BadInput(f"'{name}' is not a time zone such as Europe/Berlin or +01:00") from None


def _day(text: str, form: str) -> date | None:
    try:
        return datetime.strptime(text, form).date()
    except ValueError:
        return None


def _days(table: UserTable, texts: list[str]) -> dict[str, date]:
    """The log's dates, in the format that fits most of them. A tie is an error."""
    written = list(dict.fromkeys(parts[1] for parts in map(_STAMP.fullmatch, texts) if parts))
    readings = [
        {text: day for text in written if (day := _day(text, form))}
        for form in _DAY_FORMS
        if written and _day(written[0], form)
    ]
    best = max(readings, key=len, default={})
    if any(len(other) == len(best) and other != best for other in readings):
        raise BadInput(
            f"{table.place(0)}: in {written[0]!r} the day or the month may come first;"
            " write dates like 2025-03-01"
        )
    return best


def _stamp_seconds(text: str, days: dict[str, date], zone: tzinfo | None) -> float | None:
    """None in the hour that comes twice when summer time ends."""
    iso = text
    if (parts := _STAMP.fullmatch(text)) and parts[1] in days:
        day, hour, rest, half, offset = parts.groups("")
        hours = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
        iso = f"{days[day]}T{hours:02}{rest}{offset.strip().replace('UTC', 'Z')}"
    try:
        stamp = datetime.fromisoformat(iso)
    except ValueError:
        raise BadInput(
            f"{text[:40]!r} is neither unix time nor a time like 2025-03-01T12:00:00Z"
        ) from None
    if stamp.tzinfo is None and zone is None:
        raise BadInput(f"{text[:40]!r} has no time zone; add one to it, or name the meter's")
    stamp = stamp.replace(tzinfo=stamp.tzinfo or zone)
    return stamp.timestamp() if stamp.utcoffset() == stamp.replace(fold=1).utcoffset() else None


def _unix_seconds(number: float) -> float:
    for per_second in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS[0] <= number / per_second < _UNIX_SECONDS[1]:
            return number / per_second
    raise BadInput(f"{number:g} is not unix time, so it cannot be matched to a launch")


def unix_times(table: UserTable, column: str, time_zone: str | None) -> list[float | None]:
    """None where a stamp could be either of two moments. The day may have its own column."""
    zone = _zone(time_zone) if time_zone else None
    texts = table.texts(column)
    if dates := [name for name in table.columns if name_key(name) == "date" and name != column]:
        pairs = zip(table.texts(dates[0]), texts, strict=True)
        texts = [f"{day} {text}" if _TIME_OF_DAY.match(text) else text for day, text in pairs]
    numbers = table.numbers(column) if texts and read_number(texts[0]) else None
    days = _days(table, texts)
    times: list[float | None] = []
    for row, text in enumerate(texts):
        try:
            if is_missing(text):
                raise BadInput("the time is missing")
            times.append(
                _unix_seconds(numbers[row] or 0) if numbers else _stamp_seconds(text, days, zone)
            )
        except BadInput as error:
            raise BadInput(f"{table.place(row)}: {error}") from None
    return times
