"""The log of an external meter, as a trace. It is applied after the run."""

import re
from bisect import bisect_left
from dataclasses import replace
from datetime import datetime, tzinfo
from itertools import pairwise
from pathlib import Path
from statistics import median
from zoneinfo import ZoneInfo

from joulefront.energy.channel import COUNTER, INTEGRATED, Channel
from joulefront.energy.steps import Reading
from joulefront.energy.trace import Series, Trace
from joulefront.errors import BadInput
from joulefront.inputs.cells import is_missing, name_key, read_number
from joulefront.inputs.table import Table, read_table
from joulefront.units import JOULES, WATTS, unit_factor

SOURCE = "trace"

_TIME_NAMES = ("timestamp", "unix", "epoch", "datetime", "time", "date")
_POWER_NAMES = ("watt", "power")
_ENERGY_NAMES = ("joule", "energy")
_UNIX_SECONDS = (1e9, 1e10)  # from 2001 on; the size of a number tells its unit
_YEAR_FIRST = re.compile(r"^(\d{4})[/.](\d\d)[/.](\d\d)")
_MARGIN = 12  # readings kept on each side of an excerpt, by which its own are judged


def _columns(table: Table, names: tuple[str, ...], units: dict[str, float]) -> list[str]:
    """Those in one of these units; failing that, those with the first name that any has."""
    known = {unit.lower() for unit in units}
    found = [c for c in table.columns if known & {table.unit(c).lower(), name_key(c)}]
    for name in names:
        found = found or [column for column in table.columns if name == name_key(column)]
        found = found or [column for column in table.columns if name in name_key(column)]
    return found


def _zone(name: str) -> tzinfo | None:
    try:
        return datetime.strptime(name, "%z").tzinfo if name[:1] in "+-" else ZoneInfo(name)
    except (ValueError, KeyError, OSError):
        raise BadInput(f"'{name}' is not a time zone such as Europe/Berlin or +01:00") from None


def _stamp_seconds(text: str, zone: tzinfo | None, place: str) -> float:
    try:
        stamp = datetime.fromisoformat(_YEAR_FIRST.sub(r"\1-\2-\3", text).replace(" UTC", "Z"))
    except ValueError:
        raise BadInput(
            f"{place}: '{text[:40]}' is neither unix time nor a time like 2025-03-01T12:00:00Z"
        ) from None
    if stamp.tzinfo is None and zone is None:
        raise BadInput(f"{place}: '{text}' has no time zone; add one to it, or name the meter's")
    return stamp.replace(tzinfo=stamp.tzinfo or zone).timestamp()


def _unix_seconds(number: float, place: str) -> float:
    for per_second in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS[0] <= number / per_second < _UNIX_SECONDS[1]:
            return number / per_second
    raise BadInput(f"{place}: {number:g} is not unix time, so it cannot be matched to a launch")


def _times(table: Table, zone: tzinfo | None) -> list[float]:
    names = _columns(table, _TIME_NAMES, {}) or table.columns
    texts = table.texts(names[0])
    if dates := [c for c in table.columns if name_key(c) == "date" and c != names[0]]:
        days = table.texts(dates[0])
        texts = [f"{d} {t}" if t[2:3] == ":" else t for d, t in zip(days, texts, strict=True)]
    for row, text in enumerate(texts):
        if is_missing(text):
            raise BadInput(f"{table.place(row)}: the time is missing")
    if texts and read_number(texts[0]):
        numbers = table.numbers(names[0])
        return [_unix_seconds(n or 0, table.place(row)) for row, n in enumerate(numbers)]
    return [_stamp_seconds(text, zone, table.place(row)) for row, text in enumerate(texts)]


def _values(table: Table, column: str | None) -> tuple[str, str, list[float | None]]:
    """The column, the method, and watts or joules."""
    powers, energies = _columns(table, _POWER_NAMES, WATTS), _columns(table, _ENERGY_NAMES, JOULES)
    if column is None:
        candidates = powers or energies
        if len(candidates) != 1:
            problem = "several columns" if candidates else "no column"
            raise BadInput(
                f"{table.source}: {problem} of watts or cumulative joules among "
                f"{', '.join(candidates or table.columns)}; keep one, named like power_w"
            )
        column = candidates[0]
    column = table.find(column)
    if column in energies and column not in powers:
        bare = column if name_key(column) in map(str.lower, JOULES) else None
        return column, COUNTER, table.energies(column, bare)
    in_cells = (number.unit for text in table.texts(column) if (number := read_number(text)))
    bare = column if name_key(column) in map(str.lower, WATTS) else "W"
    try:
        factor = unit_factor(next(in_cells, "") or table.unit(column) or bare, WATTS)
    except BadInput as error:
        raise BadInput(f"{table.source}, column '{column}': {error}") from None
    return column, INTEGRATED, [value and value * factor for value in table.numbers(column)]


def _in_order(times: list[float], values: list[float | None]) -> list[Reading]:
    """Logs come newest first, and with stamps coarser than their rate: those are averaged."""
    by_time: dict[float, list[float]] = {}
    for time, value in zip(times, values, strict=True):
        by_time.setdefault(time, []).extend([] if value is None else [value])
    return [(time, sum(at) / len(at) if at else None) for time, at in sorted(by_time.items())]


def read_meter_trace(
    path: Path,
    host: str,
    boundary: str = "node",
    *,
    column: str | None = None,
    time_zone: str | None = None,
) -> Trace:
    """A table of times, and of watts or cumulative energy. `time_zone` is for stamps with none."""
    table = read_table(path, (*_TIME_NAMES, *_POWER_NAMES, *_ENERGY_NAMES))
    column, method, values = _values(table, column)
    readings = _in_order(_times(table, _zone(time_zone) if time_zone else None), values)
    valid = [value for _, value in readings if value is not None]
    if len(valid) < 2 or max(valid) <= 0:
        raise BadInput(f"{path}: '{column}' needs values above 0 at two or more times")
    interval_s = update_s = median(new - old for (old, _), (new, _) in pairwise(readings))
    if method == COUNTER:
        if sum(new < old for old, new in pairwise(valid)) > max(1, len(valid) / 10):
            raise BadInput(f"{path}: '{column}' keeps falling, so it is not cumulative energy")
        changes = [new for (_, was), (new, now) in pairwise(readings) if now != was]
        update_s = median([new - old for old, new in pairwise(changes)] or [interval_s])
    channel = Channel(
        SOURCE,
        column,
        boundary,
        method,
        unit=1.0,
        max_w=1e6,
        update_s=update_s,
        interval_s=interval_s,
        shortest_s=10 * update_s,
    )
    return Trace(host, readings[0][0], readings[-1][0], (Series(channel, readings),))


def excerpt(trace: Trace, host: str, start: float, end: float) -> Trace:
    """The part of a meter's log around one launch: far quicker to account than the whole."""
    kept = []
    for series in trace.series:
        margin_s = _MARGIN * series.channel.update_s
        first, last = (
            bisect_left(series.readings, time, key=lambda reading: reading[0])
            for time in (start - margin_s, end + margin_s)
        )
        kept.append(replace(series, readings=series.readings[max(first - 1, 0) : last + 1]))
    return Trace(host, start, end, tuple(kept))
