"""From a survey to the front of makespan against energy, and the choice within limits."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from operator import attrgetter

import numpy as np
from scipy.special import ndtri

from joulefront.bags.estimate import CONFIDENCE, Forecast, forecast
from joulefront.bags.probing import Reading
from joulefront.bags.simulate import NodeType
from joulefront.bags.space import Configuration
from joulefront.bags.survey import Survey
from joulefront.config.bags import Bag
from joulefront.config.programs import Limits
from joulefront.decision.choice import admits, decide, describe_limits
from joulefront.decision.front import Option, pareto
from joulefront.units import counted, doublings

DRIFT = 0.03  # the standard deviation of a whole bag's work from one run to the next

Part = tuple[Reading, int]  # so many nodes of one type, and how they run tasks


@dataclass(frozen=True, eq=False)
class Schedule:
    parts: tuple[tuple[Configuration, int], ...]
    outlook: Forecast
    names_types: bool

    @property
    def nodes(self) -> int:
        return sum(count for _, count in self.parts)

    @property
    def label(self) -> str:
        return " + ".join(
            f"{counted(count, 'node')}{f' of {each.node_type}' * self.names_types}, {each}"
            for each, count in self.parts
        )

    def option(self, upper: bool = False) -> Option:
        figures = self.outlook
        time_s = figures.makespan_upper_s if upper else figures.makespan_s
        energy_j = figures.energy_upper_j if upper else figures.energy_j
        # Rounded, so that the last bits of a sum do not decide between equal schedules.
        return Option(self, self.label, {0: time_s}, {0: float(f"{energy_j:.12g}")})


@dataclass(frozen=True)
class Plan:
    schedules: list[Schedule]
    front: list[Schedule]
    choice: Schedule | None
    remedy: str  # why there is no choice, or why it is not assured


def schedule(found: Survey, bag: Bag, parts: Sequence[Part], tasks: int) -> Schedule:
    """For so many tasks that the survey has not run."""
    sample, nodes = found.sample(tasks), []
    for reading, count in parts:
        slots, idle_w = reading.configuration.at_once, found.idle_w[reading.configuration.node_type]
        watts = np.linspace(min(idle_w, reading.busy_w), reading.busy_w, slots + 1).tolist()
        speed = found.readings[0].task_s / reading.task_s
        nodes += [NodeType(slots, watts, speed, **bag.switching.of_a_node())] * count
    outlook = forecast(sample, nodes)
    error = math.hypot(DRIFT, max(reading.error for reading, _ in parts))
    doubt = math.exp(ndtri(CONFIDENCE) * error) - 1

    def widened(value: float, upper: float) -> float:
        """The sample's error and the configuration's are independent."""
        return value + math.hypot(upper - value, doubt * value)

    outlook = replace(
        outlook,
        makespan_upper_s=widened(outlook.makespan_s, outlook.makespan_upper_s),
        energy_upper_j=widened(outlook.energy_j, outlook.energy_upper_j),
    )
    layout = tuple((reading.configuration, count) for reading, count in parts)
    return Schedule(layout, outlook, names_types=len(found.idle_w) > 1)


def _contenders(readings: list[Reading]) -> list[Reading]:
    """Those that no other beats in pace, energy and the length of a task, which sets the tail."""
    figures = np.array([(each.pace_s, each.task_j, each.task_s) for each in readings])
    return [
        each
        for each, own in zip(readings, figures, strict=True)
        if not (each.error and (figures < own).all(1).any())
    ]


def _layouts(found: Survey, counts: Mapping[str, Sequence[int]]) -> Iterator[list[Part]]:
    """In a mix of node types, either each takes its least-energy configuration or its fastest."""
    of_type = {
        name: _contenders(readings)
        for name in counts
        if (readings := [each for each in found.readings if each.configuration.node_type == name])
    }
    for numbers in product(*(counts[name] for name in of_type)):
        used = [(of_type[name], n) for name, n in zip(of_type, numbers, strict=True) if n]
        if len(used) == 1:
            yield from ([(reading, used[0][1])] for reading in used[0][0])
        elif used:
            aims = attrgetter("task_j"), attrgetter("pace_s")
            mixes = (tuple((min(each, key=aim), n) for each, n in used) for aim in aims)
            yield from map(list, dict.fromkeys(mixes))


def node_counts(bag: Bag, held: Mapping[str, int]) -> dict[str, list[int]]:
    """Nodes of one type are taken to be plentiful; of a mix, there are only those that are held."""
    if len(held) == 1:
        is_given = "max_nodes" in bag.model_fields_set
        return {
            name: bag.nodes or doublings(bag.max_nodes if is_given else n)
            for name, n in held.items()
        }
    return {name: [0, *doublings(count)] for name, count in held.items()}


def plan(found: Survey, bag: Bag, counts: Mapping[str, Sequence[int]], tasks: int) -> Plan:
    schedules = [schedule(found, bag, parts, tasks) for parts in _layouts(found, counts)]
    estimates = {each: each.option() for each in schedules}
    best = pareto(estimates.values())
    front = sorted(
        (s for s in schedules if estimates[s] in best), key=attrgetter("outlook.makespan_s")
    )
    likely = [each for each in schedules if admits(bag, estimates[each])]
    if not likely:
        return Plan(schedules, front, None, decide(list(estimates.values()), bag).remedy)
    totals = Limits(deadline=bag.deadline, energy_budget=bag.energy_budget)
    if assured := [each for each in likely if admits(totals, each.option(upper=True))]:
        aims = ["outlook.energy_j", "outlook.makespan_s"]
        if bag.energy_budget and not bag.deadline:
            aims.reverse()
        return Plan(schedules, front, min(assured, key=attrgetter(*aims)), "")

    def overshoot(each: Schedule) -> float:
        late = each.outlook.makespan_upper_s / (bag.deadline or math.inf)
        return max(late, each.outlook.energy_upper_j / (bag.energy_budget or math.inf))

    doubt = f"its estimate is within {describe_limits(totals)}, but no schedule's 95% bound is"
    return Plan(schedules, front, min(likely, key=overshoot), doubt)
