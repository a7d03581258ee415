"""The schedules of the bags that are only simulated."""

from collections.abc import Iterator
from functools import partial

from joulefront.report import tradeoff, words
from joulefront.report.blocks import Block, Cell, Plot, Subheading, cell, first_plots, first_rows
from joulefront.store.parquet import Row
from joulefront.store.rows import columns, figure_columns, figure_of, grouped
from joulefront.units import counted, format_duration, format_energy

_LITTLE = 0.01
_SOONER = f"Sooner, for under {_LITTLE:.0%} more energy"
_HEADINGS = ("Bag", "Least-energy schedule", "Makespan", "Energy", _SOONER, "Warnings")


def simulations(rows: list[Row]) -> Iterator[Block]:
    simulated = [row for row in rows if row["makespan_s"] is not None]
    bags = list(grouped(simulated, _name).values())
    if bags:
        yield Subheading("Simulated bags")
        yield (
            "These figures are simulated, not measured: each free slot takes the bag's next task. "
            "The makespan is the time until the last task ends, and nodes that wait for it still "
            "draw power. Tasks add up by their case's mean, so one slow launch weighs more here "
            "than in a ranking by medians. Intervals are carried over, as shares, from the "
            "medians. A sooner schedule, where one is named, has not been held against an energy "
            "budget or a power limit."
        )
        yield from first_rows(_HEADINGS, map(_choice, bags), "choices", "schedules")
        yield from first_plots(map(_plot, bags), "figures", "schedules")
    for row in rows:
        if row["makespan_s"] is None:
            yield f"The bag {row['bag']} was not simulated: {row['remedy']}."


def _name(row: Row) -> str:
    return f"{row['bag']}, {counted(row['tasks'], 'task')} of {row['group']}"


def _choice(schedules: list[Row]) -> list[str | Cell]:
    name = _name(schedules[0])
    if not (best := next((row for row in schedules if row["recommended"]), None)):
        remedy = next((row["remedy"] for row in schedules if row["remedy"]), "none is ranked")
        return [name, f"No simulated schedule fits: {remedy}.", "", "", "", ""]
    return [
        name,
        best["label"],
        cell(figure_of(best, "makespan", "_s"), format_duration, "simulated"),
        cell(figure_of(best, "energy", "_j"), format_energy, words.marked("simulated", best)),
        _sooner(best, schedules),
        "; ".join(best["warnings"] or []),
    ]


def _sooner(best: Row, schedules: list[Row]) -> str:
    """Name a faster schedule of nearly the same energy, since the slowest often wins narrowly."""
    most_j = best["energy_j"] * (1 + _LITTLE)
    close = (row for row in schedules if row["on_front"] and row["energy_j"] <= most_j)
    soonest = min(close, key=lambda row: row["makespan_s"], default=best)
    if soonest["makespan_s"] >= best["makespan_s"]:
        return ""
    return f"{soonest['label']}: {format_duration(soonest['makespan_s'])}, simulated"


def _point(row: Row) -> tradeoff.TradeoffPoint:
    role = "" if row["recommended"] or row["contention_measured"] else tradeoff.ASSUMED
    makespan, energy = figure_of(row, "makespan", "_s"), figure_of(row, "energy", "_j")
    return tradeoff.point_of(row, makespan, energy, role)


def _caption(schedules: list[Row]) -> str:
    first = schedules[0]
    origin = words.origin(first)
    text = (
        "Simulated. Lower left is better: more nodes shorten the makespan, and cost energy where "
        f"they wait. A task's energy is {origin} (boundary: {first['energy_boundary']}). Bars "
        "carry over the task's 95% intervals, where it has them."
    )
    assumed = [row for row in schedules if not row["contention_measured"]]
    if any(row["on_front"] is not None for row in assumed):
        text += " No task was measured, so schedules that assume no contention are ranked too."
    elif assumed:
        text += (
            " Triangles assume that tasks on one node do not slow each other. That was not "
            "measured, so they are not ranked."
        )
    return text


def _plot(schedules: list[Row]) -> Plot:
    points, first = list(map(_point, schedules)), schedules[0]
    names = "Makespan, simulated", words.marked("Energy, simulated", first)
    data = [
        columns(row, "bag", "group", "label", "tasks", "nodes", "tasks_at_once")
        | figure_columns("simulated_makespan", "_s", point.time)
        | figure_columns("simulated_energy", "_j", point.energy)
        | columns(row, "energy_method", "energy_boundary", "contention_measured", "on_front")
        | {"standing": point.role}
        for row, point in zip(schedules, points, strict=True)
    ]
    name, title = f"bag {first['bag']} {first['group']}", f"Simulated bag: {_name(first)}"
    draw = partial(tradeoff.draw, points=points, limits=first, names=names)
    return Plot(name, title, _caption(schedules), data, draw)
