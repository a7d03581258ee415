"""The rows of a bag in words, for the terminal and the report alike."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from joulefront.energy.channel import MIXED, MODELLED
from joulefront.store.parquet import Row
from joulefront.text_table import table_lines
from joulefront.units import counted, format_duration, format_energy

if TYPE_CHECKING:
    from joulefront.bags.changes import Changes
    from joulefront.bags.slots import Task

_MOST_RANGES, _MOST_CAUSES = 20, 10
_LATE = "With its planning the bag took"


def numbered(tasks: Sequence[Task]) -> str:
    """Such as `task 4`, or `5 tasks (1-4, 9)`."""
    if len(tasks) == 1:
        return str(tasks[0])
    numbers = enumerate(sorted(task.number for task in tasks))
    runs = [[n for _, n in run] for _, run in groupby(numbers, lambda pair: pair[1] - pair[0])]
    ranges = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs[:_MOST_RANGES]]
    more = ", ..." if len(runs) > _MOST_RANGES else ""
    return f"{counted(len(tasks), 'task')} ({', '.join(ranges)}{more})"


def change_sentences(changes: Changes, redo: str) -> list[str]:
    """Which finished tasks have changed inputs, and last the command that redoes them."""
    by_cause = defaultdict(list)
    for task, why in changes.causes:
        by_cause[why].append(task)
    groups = list(by_cause.items())
    if others := [task for _, tasks in groups[_MOST_CAUSES:] for task in tasks]:
        groups[_MOST_CAUSES:] = [("other inputs have changed", others)]
    sentences = [f"Since {numbered(tasks)} ran, {why}." for why, tasks in groups]
    return [*sentences, f"To redo just those tasks: {redo}"] if sentences else []


def blind_spots(changes: Changes) -> Iterator[str]:
    if changes.unrecorded:
        yield (
            f"The journal does not say what {counted(changes.unrecorded, 'finished task')} read, "
            "so a change to their inputs would go unnoticed."
        )
    for why, count in changes.guessed.items():
        yield (
            f"Of {counted(count, 'task')}, only the programs and files that the command names are "
            f"watched for changes: {why}."
        )


def energy_kind(row: Row) -> str:
    origin = {MODELLED: "modelled", MIXED: "partly modelled"}.get(row["energy_method"], "measured")
    return f"{origin}, boundary: {row['energy_boundary']}"


def survey_sentences(row: Row) -> Iterator[str]:
    if row.get("sampled"):
        probes = f" and {counted(row['probes'], 'probe')}" if row["probes"] else ""
        yield (
            f"A sample of {counted(row['sampled'], 'task')}{probes} took "
            f"{format_duration(row['survey_time_s'])} and {format_energy(row['survey_energy_j'])} "
            f"({energy_kind(row)}). What finished counts as done."
        )
        if (more := row["more_needed"]) and row["done"] < row["tasks"]:
            yield f"A bound on work within 5% would take about {counted(more, 'more task')}."
    yield from row["warnings"]


def tally(row: Row) -> str:
    failed = f", {row['failed']:,} failed" if row["failed"] else ""
    changed = (
        f", but {row['changed']:,} with inputs that have changed" if row.get("changed") else ""
    )
    return f"{row['done']:,} of {counted(row['tasks'], 'task')} done{failed}{changed}"


def lateness(time_s: float, deadline_s: float) -> str:
    took, deadline = map(format_duration, (time_s, deadline_s))
    return f"{_LATE} {took}, and missed the deadline of {deadline}."


def summary(row: Row) -> str:
    text = f"Bag {row['bag']}: {tally(row)}"
    if row["label"]:
        actual, bound = map(format_duration, (row["actual_makespan_s"], row["makespan_upper_s"]))
        text += f"; the run took {actual}, against a bound of {bound}"
    text = "; ".join(filter(None, [text, row["remedy"], *row["failures"][:1]])) + "."
    changes = row.get("changes") or []
    late = [each for each in row.get("warnings") or [] if each.startswith(_LATE)]
    return " ".join([text, *late, *changes[:1], *changes[-1:]])


def plan_lines(row: Row, front: list[Row], choice: Row | None) -> Iterator[str]:
    lines = [["makespan", "95% bound", "energy", "95% bound", energy_kind(row)]]
    for each in [*front, *([choice] if choice and choice not in front else [])]:
        times = (format_duration(each[name]) for name in ("makespan_s", "makespan_upper_s"))
        energies = (format_energy(each[name]) for name in ("energy_j", "energy_upper_j"))
        lines.append([*times, *energies, each["label"] + "  <- chosen" * (each is choice)])
    yield from table_lines(lines, right=range(4))
    if choice and row["remedy"]:
        yield f"Take care: {row['remedy']}."


def run_lines(row: Row) -> Iterator[str]:
    if row.get("label"):
        yield f"The last run: {counted(row['run_tasks'], 'task')} on {row['label']}"
        lines = [["", "predicted", "95% bound", "actual"]]
        for name, unit, form, note in (
            ("makespan", "_s", format_duration, ""),
            ("energy", "_j", format_energy, energy_kind(row)),
        ):
            figures = row[name + unit], row[f"{name}_upper{unit}"], row[f"actual_{name}{unit}"]
            cells = ("unknown" if each is None else form(each) for each in figures)
            over = "  over its bound" * ((figures[2] or 0) > figures[1])
            lines.append([name, *cells, (note + over).strip()])
        yield from table_lines(lines, right={1, 2, 3})
    yield from row["failures"]
