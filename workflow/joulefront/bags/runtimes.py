"""Recorded runtimes of a bag's tasks."""

import re
from dataclasses import dataclass
from pathlib import Path

from joulefront.errors import BadInput
from joulefront.inputs.cells import is_missing, is_unit_of, name_key, split_unit
from joulefront.inputs.table import Table, read_table
from joulefront.units import SECONDS, counted

# Most telling first. Case, spaces, punctuation and a unit after the name do not count.
RUNTIME_NAMES = (
    "runtime",
    "runtimes",
    "runtime_in_seconds",
    "elapsed_raw",
    "elapsed",
    "elapsed_time",
    "wall_time",
    "wall_clock",
    "wall",
    "duration",
    "job_runtime",
    "execution_time",
    "exec_time",
    "time",
    "seconds",
)
_STATUS_NAMES = ("status", "state")
_FINISHED = re.compile(r"ok|done|complete|completed|cd|success(ful)?|succeeded|finished|passed")
_CUT_SHORT = re.compile(r"fail|time.?out|timed.?out|cancel|kill|error|crash|abort|mem|oom|^(f|to)$")


@dataclass(frozen=True)
class Runtimes:
    seconds: list[float]
    warnings: list[str]


def read_runtimes(path: Path) -> Runtimes:
    """Every task's runtime, in the order of the file."""
    table = read_table(path, RUNTIME_NAMES)
    if not table.lines:
        raise BadInput(f"{path}: the bag is empty: there is no row under the header")
    column = _runtime_column(table)
    seconds = []
    for row, value in enumerate(table.durations(column)):
        if value is None:
            raise BadInput(f"{table.place(row)}: the runtime in column '{column}' is missing")
        if value < 0:
            written = table.texts(column)[row]
            raise BadInput(f"{table.place(row)}: the runtime '{written}' is negative")
        seconds.append(value)
    return Runtimes(seconds, table.warnings + _status_warnings(table))


def _runtime_column(table: Table) -> str:
    stems: dict[str, str] = {}
    for column in table.columns:
        in_time_unit = is_unit_of(table.unit(column), SECONDS)
        stems.setdefault(name_key(split_unit(column)[0] if in_time_unit else column), column)
    for name in RUNTIME_NAMES:
        if name_key(name) in stems:
            return stems[name_key(name)]
    only, *others = table.columns
    if not others and (not table.has_header or is_unit_of(table.unit(only), SECONDS)):
        return only
    return table.find("runtime_s")


def _status_warnings(table: Table) -> list[str]:
    column = next((name for name in table.columns if name_key(name) in _STATUS_NAMES), None)
    if column is None:
        return []
    statuses = [status.lower() for status in table.texts(column)]
    odd = {s for s in set(statuses) if not _FINISHED.fullmatch(s) and not is_missing(s)}
    cut_short = set(filter(_CUT_SHORT.search, odd))
    warnings = []
    for group, meaning in (
        (cut_short, "failed or timed out; such runtimes are kept, but are only lower bounds"),
        (odd - cut_short, "may not have finished; if so, such runtimes are only lower bounds"),
    ):
        if rows := [row for row, status in enumerate(statuses) if status in group]:
            warnings.append(
                f"{table.place(rows[0])} has the status '{statuses[rows[0]]}': "
                f"{len(rows):,} of {counted(len(statuses), 'task')} {meaning}"
            )
    return warnings
