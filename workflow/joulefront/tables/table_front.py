"""The front and the decision for any table of measured times and energies."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from joulefront.config.programs import Limits
from joulefront.decision.choice import Decision, decide
from joulefront.decision.columns import interval
from joulefront.decision.front import Option
from joulefront.energy.channel import MIXED, MODELLED
from joulefront.energy.flags import KNOWN_WRONG
from joulefront.energy.rest import NODE
from joulefront.errors import BadInput
from joulefront.inputs.job_rows import is_cut_short, statuses, step_rows
from joulefront.inputs.table import UserTable
from joulefront.search.guide_factors import NODES, role_of
from joulefront.stats.intervals import MIN_SAMPLES
from joulefront.store.rows import grouped
from joulefront.units import counted

MAX_ROWS = 1_000_000
_PLAUSIBLE = (1e-15, 1e18)  # seconds or joules
_COUNT = re.compile(r"\d{1,9}(\.0*)?")
_OF_A_RANKED_LAUNCH = {"status": "ok", "phase": "measure", "current": "true"}


class Turn(NamedTuple):
    rest_w: float
    rival: Option


@dataclass
class TableFront:
    decision: Decision
    rows: dict[Option, dict[str, Any]]  # each option's row, in the table's own columns and units
    warnings: list[str]
    has_rest: bool = False  # its energies are the table's and a rest of the node
    turn: Turn | None = None  # if the table's energy may leave out a part of the node

    def described(self, option: Option) -> str:
        """The option's cells. A study's cases have too many, and go by their labels."""
        row = self.rows[option]
        return _case_name(row) or ", ".join(f"{name}={value}" for name, value in row.items())

    def figures(self, option: Option) -> dict[str, Any]:
        """The option's own cells, and its seconds and joules where those names are free."""
        figures = {"time_s": option.time.value, "energy_j": option.energy.value}
        if option.time.n > 1:
            figures = interval("time", "_s", option.time) | interval("energy", "_j", option.energy)
            figures["n"] = option.time.n
        figures |= {"node_energy_j": option.energy.value} if self.has_rest else {}
        return self.rows[option] | {k: v for k, v in figures.items() if k not in self.rows[option]}


def _case_name(row: dict[str, Any]) -> str | None:
    if row.keys() >= {"fingerprint", "group", "label", "on_front"}:
        return f"{row['group']}, {row['label']}"
    return None


def _leave_out(table: UserTable, rows: set[int], kind: str, warnings: list[str]) -> None:
    warnings.append(f"{table.place(min(rows))}: left out {counted(len(rows), 'row')} {kind}")


def _usable(
    table: UserTable, times: list[float | None], energies: list[float | None], warnings: list[str]
) -> list[int]:
    """Leave out job steps, unfinished runs and missing readings, which would look the best."""
    for name, values in (("time", times), ("energy", energies)):
        for row, value in enumerate(values):
            if value is not None and value < 0:
                raise BadInput(f"{table.place(row)}: the {name} is negative")
            if value and not _PLAUSIBLE[0] < value < _PLAUSIBLE[1]:
                raise BadInput(f"{table.place(row)}: the {name}, {value:g}, cannot be measured")
    rows = set(range(len(times)))
    for kind, unfit in {
        "of job steps": step_rows(table),
        "of unfinished runs": {row for row, s in enumerate(statuses(table)) if is_cut_short(s)},
        "without time or energy": {row for row in rows if not (times[row] and energies[row])},
    }.items():
        if unfit := unfit & rows:
            _leave_out(table, unfit, kind, warnings)
            rows -= unfit
    return sorted(rows)


def _sound(table: UserTable, rows: list[int], warnings: list[str]) -> list[int]:
    """In a table that joulefront wrote, keep the ranked launches and check their energies."""

    def column(name: str) -> list[str]:
        return table.texts(name) if name in table.columns else []

    # Among cases, `current` marks the one that is run today.
    required = _OF_A_RANKED_LAUNCH if column("phase") else {"status": "ok"}
    for name, wanted in required.items() if column("fingerprint") else ():
        values = column(name)
        if unfit := {row for row in rows if values and values[row].lower() != wanted}:
            _leave_out(table, unfit, f"whose {name} is not '{wanted}'", warnings)
            rows = [row for row in rows if row not in unfit]
    marks = column("energy_flags")
    if wrong := {row for row in rows if marks and KNOWN_WRONG.intersection(marks[row].split(","))}:
        _leave_out(table, wrong, "whose energy is flagged shared or inflated", warnings)
        if not (rows := [row for row in rows if row not in wrong]):
            raise BadInput(
                f"{table.source}: every energy is flagged shared or inflated, so none can be ranked"
            )
    groups = (column("group") or column("program")) if column("fingerprint") else []
    if len(works := {groups[row] for row in rows if groups}) > 1:
        named = ", ".join(sorted(works)[:5]) + ", ..." * (len(works) > 5)
        raise BadInput(
            f"{table.source}: these do different work, and cannot be ranked together: {named}. "
            "Keep the rows of one, or read the study's report"
        )
    boundaries, methods = column("energy_boundary"), column("energy_method")
    if len(found := {boundaries[row] for row in rows if boundaries}) > 1:
        named = " and ".join(sorted(found))
        raise BadInput(f"{table.source}: energies of {named} cannot be ranked together")
    kinds = {methods[row] for row in rows if methods}
    if MIXED in kinds:  # a study ranks these with CPU cases whose energy is all modelled
        warnings.append("the table's energy includes a modelled rest of the node")
    elif kinds == {MODELLED}:
        warnings.append("the table's energy is modelled, not measured")
    elif MODELLED in kinds:
        raise BadInput(f"{table.source}: modelled and measured energies cannot be ranked together")
    if flags := {flag for row in rows if marks for flag in marks[row].split(",") if flag}:
        warnings.append(f"some of the table's energies are flagged {', '.join(sorted(flags))}")
    return rows


def _levels(table: UserTable, column: str, values: list[Any], warnings: list[str]) -> list[Any]:
    """Normalise a factor's values. `LU` and `lu` get a warning, but stay apart as flags must."""
    levels = [unicodedata.normalize("NFKC", v) if isinstance(v, str) else v for v in values]
    spellings: dict[str, str] = {}
    for level in dict.fromkeys(level for level in levels if isinstance(level, str)):
        if (first := spellings.setdefault(level.casefold().rstrip("."), level)) != level:
            place = table.place(levels.index(level))
            warnings.append(f"{place}: {level!r} and {first!r} in '{column}' count as two cases")
            break
    return levels


def table_front(
    table: UserTable,
    time: tuple[str, str | None],
    energy: tuple[str, str | None],
    limits: Limits,
    by: Sequence[str] = (),
    rest_w: float | None = None,
) -> TableFront:
    """`time` and `energy` are a column and its unit. Rows that agree in `by` are repeats.

    `rest_w` is what each node draws beyond the table's energy.
    """
    if len(table.lines) > MAX_ROWS:
        raise BadInput(f"{table.source}: more than the limit of {MAX_ROWS:,} rows; split the table")
    times, energies = table.durations(*time), table.energies(*energy)
    measured = table.find(time[0]), table.find(energy[0])
    if measured[0] == measured[1]:
        raise BadInput(f"{table.source}: time and energy are the same column, '{measured[0]}'")
    warnings = list(table.warnings)
    if not (usable := _sound(table, _usable(table, times, energies, warnings), warnings)):
        raise BadInput(f"{table.source}: no row is a finished run with a time and an energy")
    boundary = (
        table.texts("energy_boundary")[usable[0]] if "energy_boundary" in table.columns else ""
    )
    if rest_w and boundary == NODE:
        raise BadInput(
            f"{table.source}: its energy is the whole node's already; leave out --rest-w"
        )
    nodes = _nodes(table, usable) if rest_w or boundary != NODE else {}
    records, keys = table.records(), [table.find(name) for name in by]
    levels = [_levels(table, key, [record[key] for record in records], warnings) for key in keys]
    repeats = grouped(usable, lambda row: tuple(level[row] for level in levels) if keys else row)
    rows = {}
    for members in repeats.values():
        record = records[members[0]]
        shown = {key: record[key] for key in keys} or record
        factors = [f"{key}={value}" for key, value in shown.items() if key not in measured]
        line = f"line {table.lines[members[0]]}"
        label = ", ".join(factors) if keys else _case_name(record) or line
        seconds, joules = ({row: each[row] or 0.0 for row in members} for each in (times, energies))
        if rest_w:
            joules = {
                row: each + rest_w * nodes[row] * seconds[row] for row, each in joules.items()
            }
        rows[Option(members[0], label, seconds, joules)] = shown
    decision = decide(list(rows), limits, fewest=MIN_SAMPLES)
    turn = _turn(decision, nodes) if rest_w is None and boundary != NODE else None
    return TableFront(decision, rows, warnings, bool(rest_w), turn)


def _nodes(table: UserTable, rows: list[int]) -> dict[int, float]:
    """Each row's count of nodes. It is 1 where the table has no such count."""
    column = next((name for name in table.columns if role_of(name) == NODES), None)
    texts = table.texts(column) if column else []
    return {
        row: max(float(texts[row]), 1) if texts and _COUNT.fullmatch(texts[row]) else 1
        for row in rows
    }


def _turn(decision: Decision, nodes: dict[int, float]) -> Turn | None:
    """The least power of a node, left out of the table, at which a quicker row would win."""
    if not (choice := decision.choice):
        return None

    def node_s(option: Option) -> float:
        return option.time.value * nodes[min(option.times)]

    turns = (
        Turn((each.energy.value - choice.energy.value) / (node_s(choice) - node_s(each)), each)
        for each in decision.candidates
        if node_s(each) < node_s(choice) and each not in decision.recommended
    )
    return min(turns, key=lambda turn: turn.rest_w, default=None)
