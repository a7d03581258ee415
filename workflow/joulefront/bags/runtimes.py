"""Recorded runtimes of a bag's tasks."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from unicodedata import normalize

from joulefront.bags import logs
from joulefront.errors import BadInput, suggestion
from joulefront.inputs import job_rows
from joulefront.inputs.cells import is_missing, is_unit_of, name_key, split_unit
from joulefront.inputs.table import UserTable, read_table
from joulefront.inputs.text import decode, read_bytes
from joulefront.schedulers import quote_free_text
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
_FINISHED = re.compile(r"ok|done|complete|completed|cd|success(ful)?|succeeded|finished|passed")
_CUT_ID = re.compile(r"[\d_]+\+")
_WITHOUT_STEPS = "run sacct with --allocations --parsable2"
_HEAD_LINES = 1000
_LONGEST_S = 10 * 365 * 86400  # more is a date, or in another unit


@dataclass(frozen=True)
class Runtimes:
    seconds: list[float]
    warnings: list[str]
    censored: list[int] = field(default_factory=list)  # the tasks that were cut short
    order: list[int] = field(default_factory=list)  # by the column to stratify on, if any


def read_runtimes(path: Path, kind: str | None = None, by: str | None = None) -> Runtimes:
    """Every task's runtime, in the order of the file. `kind` picks a program or a job name."""
    head = _head(path)
    if path.suffix.lower() == ".json" or re.match(r'\s*[{[]\s*["{}]', "".join(head)):
        table = logs.read_wfformat(path, kind)
    elif logs.is_swf(path, head):
        if kind:
            raise BadInput(f"{path}: SWF names no programs, so `kind` cannot pick one")
        table = logs.read_swf(path)
    elif rule := logs.find_rule(head):
        table = logs.read_ruled(path, rule)
    else:
        table = read_table(path, RUNTIME_NAMES, quote_free_text)
    return _from_table(table, kind, by)


def _head(path: Path) -> list[str]:
    try:
        return decode(read_bytes(path), str(path)).split("\n", _HEAD_LINES)[:_HEAD_LINES]
    except BadInput:  # the reader of tables takes Parquet, and names what else a file is
        return []


def _from_table(table: UserTable, kind: str | None, by: str | None) -> Runtimes:
    if not table.lines:
        raise BadInput(f"{table.source}: the bag is empty: no task has a runtime")
    column = _runtime_column(table)
    statuses = [normalize("NFKC", s).lower().rstrip(".") for s in job_rows.statuses(table)]
    rows, warnings = _task_rows(table, statuses, kind)
    values, seconds = table.durations(column), []
    for row in rows:
        if (value := values[row]) is None:
            raise BadInput(f"{table.place(row)}: the runtime in column '{column}' is missing")
        if not 0 <= value <= _LONGEST_S:
            fault = "is negative" if value < 0 else "is over 10 years; is it a date?"
            raise BadInput(f"{table.place(row)}: the runtime '{table.texts(column)[row]}' {fault}")
        seconds.append(value)
    kept = [statuses[row] for row in rows] if statuses else []
    censored, doubts = _unfinished(kept, lambda task: table.place(rows[task]))
    order = _sorted_by(table, by, rows) if by else []
    return Runtimes(seconds, table.warnings + warnings + doubts, censored, order)


def _task_rows(
    table: UserTable, statuses: list[str], kind: str | None
) -> tuple[Sequence[int], list[str]]:
    """sacct also lists each job's steps, and jobs that have not started."""
    rows: Sequence[int] = range(len(table.lines))
    warnings = []
    keys = set(map(name_key, table.columns))
    if keys & {"jobid", "jobidraw"}:
        ids = table.texts(table.find("JobID", "JobIDRaw"))
        steps = job_rows.step_rows(table)
        rows = [row for row in rows if row not in steps]
        if waiting := {row for row in rows if statuses and statuses[row] in ("pending", "pd")}:
            warnings.append(f"{table.source}: left out {counted(len(waiting), 'pending job')}")
            rows = [row for row in rows if row not in waiting]
        if cut := [row for row in rows if _CUT_ID.fullmatch(ids[row])]:
            cause = f"the id '{ids[cut[0]]}' is cut short, so it may be a job or its step"
            raise BadInput(f"{table.place(cut[0])}: {cause}; {_WITHOUT_STEPS}")
    elif "jobname" in keys and {"batch", "extern"} & set(table.texts("JobName")):
        cause = "it lists job steps, and no JobID that tells them from jobs"
        raise BadInput(f"{table.source}: {cause}; {_WITHOUT_STEPS}")
    if kind:
        kinds = table.texts(table.find("kind", "program", "JobName"))
        if kind not in kinds:
            raise BadInput(f"{table.source}: no task is a '{kind}'; {suggestion(kind, kinds)}")
        rows = [row for row in rows if kinds[row] == kind]
    if not rows:
        raise BadInput(f"{table.source}: the bag is empty: no job has started")
    return rows, warnings


def _sorted_by(table: UserTable, column: str, rows: Sequence[int]) -> list[int]:
    texts = table.texts(column)
    try:
        numbers = [number or 0.0 for number in table.numbers(column)]
    except BadInput:
        return sorted(range(len(rows)), key=lambda task: texts[rows[task]])
    return sorted(range(len(rows)), key=lambda task: numbers[rows[task]])


def _runtime_column(table: UserTable) -> str:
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


def _unfinished(statuses: list[str], place: Callable[[int], str]) -> tuple[list[int], list[str]]:
    """The tasks whose runtimes are only lower bounds, and the warnings that say so."""
    odd = {s for s in set(statuses) if not _FINISHED.fullmatch(s) and not is_missing(s)}
    cut_short = set(filter(job_rows.is_cut_short, odd))
    censored, warnings = [], []
    for group, meaning in (
        (cut_short, "failed or timed out; such runtimes are kept, but are only lower bounds"),
        (odd - cut_short, "may not have finished; if so, such runtimes are only lower bounds"),
    ):
        if group:
            rows = [row for row, status in enumerate(statuses) if status in group]
            censored += rows
            warnings.append(
                f"{place(rows[0])} has the status '{statuses[rows[0]]}': "
                f"{len(rows):,} of {counted(len(statuses), 'task')} {meaning}"
            )
    return sorted(censored), warnings
