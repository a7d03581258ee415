"""Each bag of commands: its plan, and how its run went."""

from collections.abc import Callable, Iterator

from joulefront.bags import wording
from joulefront.report import tradeoff, words
from joulefront.report.blocks import Block, Cell, Plot, Subheading, Table
from joulefront.report.results import Results, grouped
from joulefront.report.sections.bags_simulated import simulations
from joulefront.stats.intervals import Estimate
from joulefront.store.parquet import Row
from joulefront.units import counted, format_duration, format_energy


def blocks(results: Results) -> Iterator[Block]:
    plans = grouped(results.rows("bag_plans"), lambda row: row["bag"])
    for bag in results.rows("bags"):
        yield from _of_commands(bag, plans.get(bag["bag"], []))
    yield from simulations(results.rows("schedules"))


def _of_commands(bag: Row, plans: list[Row]) -> Iterator[Block]:
    yield Subheading(f"{bag['bag']}: planned and run" if bag["label"] else f"{bag['bag']}: planned")
    sentences = [f"The bag {bag['bag']}: {wording.tally(bag)}.", *wording.survey_sentences(bag)]
    choice = next((row for row in plans if row["recommended"]), None)
    if bag["remedy"]:
        lead = "Take care" if choice else f"No schedule is within {bag['limits']}"
        sentences.append(f"{lead}: {bag['remedy']}.")
    yield " ".join(sentences)
    rows = []
    if choice and choice["label"] != bag["label"]:
        rows.append(_predicted("Best plan", choice, choice["tasks"]))
    if bag["label"]:
        energy = bag["actual_energy_j"]
        rows.append(_predicted("Run, as predicted", bag, bag["run_tasks"]))
        rows.append(
            [
                "Run, as it went",
                *rows[-1][1:3],
                _actual(bag["actual_makespan_s"], bag["makespan_upper_s"], format_duration),
                "unknown"
                if energy is None
                else _actual(energy, bag["energy_upper_j"], _energy_form(bag)),
            ]
        )
    if rows:
        yield Table(("Plan or run", "Tasks", "Schedule", "Makespan", "Energy"), rows)
    if bag["failures"]:
        yield Table(["The first failures"], [[text] for text in bag["failures"]])
    if bag.get("changes"):
        yield Table(["Finished tasks that are out of date"], [[text] for text in bag["changes"]])
    if plans:
        yield _plan_plot(bag, plans)


def _energy_form(row: Row) -> Callable[[float], str]:
    return lambda joules: words.marked(format_energy(joules), row)


def _predicted(title: str, row: Row, tasks: int) -> list[str | Cell]:
    latest, most = format_duration(row["makespan_upper_s"]), format_energy(row["energy_upper_j"])
    return [
        title,
        f"{tasks:,}",
        row["label"],
        Cell(format_duration(row["makespan_s"]), f"95% bound: {latest}"),
        Cell(_energy_form(row)(row["energy_j"]), f"95% bound: {most}"),
    ]


def _actual(value: float, upper: float, form: Callable[[float], str]) -> Cell:
    return Cell(form(value), "within its bound" if value <= upper else "over its bound")


def _plan_plot(bag: Row, plans: list[Row]) -> Plot:
    def point(row: Row) -> tradeoff.Point:
        role = tradeoff.FRONT if row["on_front"] else tradeoff.OFF_FRONT
        time = Estimate(row["makespan_s"], row["makespan_s"], row["makespan_upper_s"], 0)
        energy = Estimate(row["energy_j"], row["energy_j"], row["energy_upper_j"], 0)
        role = tradeoff.RECOMMENDED if row["recommended"] else role
        return tradeoff.Point(row["label"], time, energy, role, row["on_front"])

    points, limits = list(map(point, plans)), tradeoff.Limits(bag["deadline_s"])
    names = "Makespan, predicted", words.marked("Energy, predicted", plans[0])
    return Plot(
        f"bag {bag['bag']} plan",
        f"Plan for {bag['bag']}: the {counted(plans[0]['tasks'], 'task')} left after the sample",
        "Marks are predictions, and bars reach to their 95% upper bounds; the choice is held "
        "against the bounds. Lower left is better. The sample's energy is "
        f"{wording.energy_kind(plans[0])}.",
        [{_predicted_column(name): value for name, value in row.items()} for row in plans],
        lambda axes: tradeoff.draw(axes, points, limits, names),
    )


def _predicted_column(name: str) -> str:
    return f"predicted_{name}" if name.endswith(("_s", "_j")) else name
