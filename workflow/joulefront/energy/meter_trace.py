"""The log of an external meter, as a trace. It is applied after the run.

Reference: formats, Meter logs

Times are dates with a time of day, or Unix times in seconds, ms, µs or ns. The date may have its
own column, and may be written as `2025-03-01`, `01.03.2025` or `1 Mar 2025`. A date such as
`01/03/2025` is refused unless another in the log shows which number is the day.

Without a UTC offset, the hour that repeats when summer time ends counts as a gap. A log that mixes
rows for several GPUs or outlets is refused if a column names them. The keys `meter_column`,
`meter_time_zone` and `meter_boundary` supply what the log does not say.
"""

import re
from bisect import bisect_left
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import median

from joulefront.energy.channel import COUNTER, INTEGRATED, Channel
from joulefront.energy.meter_times import unix_times
from joulefront.energy.steps import TimedValue
from joulefront.energy.trace import TimeSeries, Trace
from joulefront.errors import BadInput
from joulefront.inputs.cells import is_unit_of, name_key, read_number
from joulefront.inputs.table import UserTable, read_table
from joulefront.units import JOULES, WATTS

SOURCE = "trace"

_TIME_NAMES = ("timestamp", "unix", "epoch", "datetime", "time", "date")
_POWER_NAMES = ("watt", "power")
_ENERGY_NAMES = ("joule", "energy")
_NOT_USAGE = re.compile(
    r"factor|limit|cap(?!t)|apparent|reactive|state|(?<![a-z])k?va(?![a-z])", re.I
)
_PART = re.compile(
    r"(gpu|device|host|node|meter|channel|outlet|phase|sensor|socket)(id|name|index|uuid)?"
    r"|index|id|name|uuid|serial|pcibusid"
)
_MARGIN = 12  # readings kept on each side of an excerpt, by which its own are judged


def _named(columns: list[str], names: tuple[str, ...]) -> list[str]:
    """The columns that match the first name with any match. A whole match beats a part."""
    for name in names:
        whole = [column for column in columns if name == name_key(column)]
        if found := whole or [column for column in columns if name in name_key(column)]:
            return found
    return []


def _in_units(table: UserTable, columns: list[str], units: dict[str, float]) -> list[str]:
    return [column for column in columns if is_unit_of(table.unit(column), units)]


def _only_usage(table: UserTable) -> str:
    """The one column of power, or else of energy."""
    columns = [column for column in table.columns if not _NOT_USAGE.search(column)]
    counters = _in_units(table, columns, JOULES)
    others = [column for column in columns if column not in counters]
    powers = _in_units(table, others, WATTS) or _named(others, _POWER_NAMES)
    candidates = powers or counters or _named(columns, _ENERGY_NAMES)
    if len(candidates) == 1:
        return candidates[0]
    raise BadInput(
        f"{table.source}: {'several columns' if candidates else 'no column'} of watts or"
        f" cumulative joules among {', '.join(candidates or table.columns)}; name one as"
        " meter_column, or keep one named like power_w"
    )


def _is_counter(table: UserTable, column: str) -> bool:
    first = next(filter(None, map(read_number, table.texts(column))), None)
    unit = (first and first.unit) or table.unit(column)
    if is_unit_of(unit, WATTS) or is_unit_of(unit, JOULES):
        return is_unit_of(unit, JOULES)
    return bool(_named([column], _ENERGY_NAMES)) and not _named([column], _POWER_NAMES)


def _check_one_part(table: UserTable, measured: str) -> None:
    """Refuse a log with rows for several devices, as nvidia-smi's. It would give their mean."""
    labels = [name for name in table.columns if _PART.fullmatch(name_key(name))]
    for column in sorted(set(labels) - {measured}):
        parts = set(filter(None, table.texts(column)))
        if 1 < len(parts) <= len(table.lines) / 2:
            raise BadInput(
                f"{table.source}: the rows are of {len(parts)} parts, by column '{column}';"
                " keep the rows of one, or add them up"
            )


def _in_order(times: list[float | None], values: list[float | None]) -> list[TimedValue]:
    """Sort the readings by time, and average those that have the same time."""
    by_time: dict[float, list[float]] = {}
    for time, value in zip(times, values, strict=True):
        if time is not None:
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
    column = table.find(column) if column else _only_usage(table)
    _check_one_part(table, column)
    method = COUNTER if _is_counter(table, column) else INTEGRATED
    values = table.energies(column) if method == COUNTER else table.powers(column)
    time_column = (_named(table.columns, _TIME_NAMES) or table.columns)[0]
    readings = _in_order(unix_times(table, time_column, time_zone), values)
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
    return Trace(host, readings[0][0], readings[-1][0], (TimeSeries(channel, readings),))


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
