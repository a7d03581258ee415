"""Each bag of commands: its plan, and how its run went."""

from collections.abc import Iterator

from joulefront.bags import wording
from joulefront.report import tradeoff, words
from joulefront.report.blocks import Block, Cell, Plot, Subheading, Table
from joulefront.report.results import Results
from joulefront.report.sections.bags_simulated import simulations
from joulefront.stats.intervals import Estimate
from joulefront.store.parquet import Row
from joulefront.store.rows import grouped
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
    if rows := list(_plan_and_run(bag, choice)):
        yield Table(("Plan or run", "Tasks", "Schedule", "Makespan", "Energy"), rows)
    if bag["failures"]:
        yield Table(["The first failures"], [[text] for text in bag["failures"]])
    if bag["changes"]:
        yield Table(["Finished tasks that are out of date"], [[text] for text in bag["changes"]])
    if plans:
        yield _plan_plot(bag, plans)


def _plan_and_run(bag: Row, choice: Row | None) -> Iterator[list[str | Cell]]:
    if choice and choice["label"] != bag["label"]:
        yield ["Best plan", f"{choice['tasks']:,}", choice["label"], *_predicted(choice)]
    if not bag["label"]:
        return
    run = f"{bag['run_tasks']:,}", bag["label"]
    time_s, energy_j = bag["actual_makespan_s"], bag["actual_energy_j"]
    yield ["Run, as predicted", *run, *_predicted(bag)]
    time = Cell(format_duration(time_s), _against(time_s, bag["makespan_upper_s"]))
    energy: str | Cell = "unknown"
    if energy_j is not None:
        energy = Cell(_energy(energy_j, bag), _against(energy_j, bag["energy_upper_j"]))
    yield ["Run, as it went", *run, time, energy]


def _energy(joules: float, row: Row) -> str:
    return words.marked(format_energy(joules), row)


def _predicted(row: Row) -> Iterator[Cell]:
    latest, most = format_duration(row["makespan_upper_s"]), format_energy(row["energy_upper_j"])
    yield Cell(format_duration(row["makespan_s"]), f"95% bound: {latest}")
    yield Cell(_energy(row["energy_j"], row), f"95% bound: {most}")


def _against(value: float, upper: float) -> str:
    return "within its bound" if value <= upper else "over its bound"


def _plan_plot(bag: Row, plans: list[Row]) -> Plot:
    def point(row: Row) -> tradeoff.TradeoffPoint:
        time = Estimate(row["makespan_s"], row["makespan_s"], row["makespan_upper_s"], 0)
        energy = Estimate(row["energy_j"], row["energy_j"], row["energy_upper_j"], 0)
        return tradeoff.point_of(row, time, energy)

    names = "Makespan, predicted", words.marked("Energy, predicted", plans[0])
    return Plot(
        f"bag {bag['bag']} plan",
        f"Plan for {bag['bag']}: the {counted(plans[0]['tasks'], 'task')} left after the sample",
        "Marks are predictions, and bars reach to their 95% upper bounds; the choice is held "
        "against the bounds. Lower left is better. The sample's energy is "
        f"{wording.energy_kind(plans[0])}.",
        [{_predicted_column(name): value for name, value in row.items()} for row in plans],
        lambda axes: tradeoff.draw(axes, list(map(point, plans)), bag, names),
    )


def _predicted_column(name: str) -> str:
    return f"predicted_{name}" if name.endswith(("_s", "_j")) else name
