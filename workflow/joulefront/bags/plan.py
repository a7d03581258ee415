"""From a survey to the front of makespan against energy, and the choice within limits."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from operator import attrgetter

import numpy as np
from scipy.special import ndtri

from joulefront.bags.estimate import CONFIDENCE, Forecast, forecast
from joulefront.bags.simulate import SimulatedNode
from joulefront.bags.survey import Survey
from joulefront.config.bags import Bag
from joulefront.config.programs import Limits
from joulefront.decision.choice import admits, decide, describe_limits
from joulefront.decision.front import Option, pareto
from joulefront.search.bag_space import Configuration
from joulefront.search.prober import Performance
from joulefront.units import counted, doublings

DRIFT = 0.03  # the standard deviation of a whole bag's work from one run to the next

Part = tuple[Performance, int]  # so many nodes of one type, and how they run tasks


@dataclass(frozen=True, eq=False)
class Schedule:
    parts: tuple[tuple[Configuration, int], ...]
    forecast: Forecast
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
        figures = self.forecast
        time_s = figures.makespan_upper_s if upper else figures.makespan_s
        energy_j = figures.energy_upper_j if upper else figures.energy_j
        # Rounded, so that the last bits of a sum do not decide between equal schedules.
        return Option(self, self.label, {0: time_s}, {0: float(f"{energy_j:.12g}")})


@dataclass(frozen=True)
class BagPlan:
    schedules: list[Schedule]
    front: list[Schedule]
    choice: Schedule | None
    remedy: str  # why there is no choice, or why it is not assured


def schedule(found: Survey, bag: Bag, parts: Sequence[Part], tasks: int) -> Schedule:
    """Predict a run of so many further tasks on these nodes."""
    sample, nodes = found.sample(tasks), []
    for each, count in parts:
        slots, idle_w = each.configuration.at_once, found.idle_w[each.configuration.node_type]
        watts = np.linspace(min(idle_w, each.busy_w), each.busy_w, slots + 1).tolist()
        speed = found.performances[0].task_s / each.task_s
        nodes += [SimulatedNode(slots, watts, speed, **bag.switching.of_a_node())] * count
    plain = forecast(sample, nodes)
    error = math.hypot(DRIFT, max(performance.error for performance, _ in parts))
    doubt = math.exp(ndtri(CONFIDENCE) * error) - 1

    def widened(value: float, upper: float) -> float:
        """The sample's error and the configuration's are independent."""
        return value + math.hypot(upper - value, doubt * value)

    bounded = replace(
        plain,
        makespan_upper_s=widened(plain.makespan_s, plain.makespan_upper_s),
        energy_upper_j=widened(plain.energy_j, plain.energy_upper_j),
    )
    layout = tuple((performance.configuration, count) for performance, count in parts)
    return Schedule(layout, bounded, names_types=len(found.idle_w) > 1)


def _contenders(measured: list[Performance]) -> list[Performance]:
    """Drop those that another beats at once in pace, energy and the length of a task."""
    figures = np.array([(each.pace_s, each.task_j, each.task_s) for each in measured])
    return [
        each
        for each, own in zip(measured, figures, strict=True)
        if not (each.error and (figures < own).all(1).any())
    ]


def _layouts(found: Survey, counts: Mapping[str, Sequence[int]]) -> Iterator[list[Part]]:
    """The ways to use the nodes. In a mix, all types run for least energy or for speed."""
    of_type = {
        name: _contenders(measured)
        for name in counts
        if (measured := [p for p in found.performances if p.configuration.node_type == name])
    }
    for numbers in product(*(counts[name] for name in of_type)):
        used = [(of_type[name], n) for name, n in zip(of_type, numbers, strict=True) if n]
        if len(used) == 1:
            yield from ([(performance, used[0][1])] for performance in used[0][0])
        elif used:
            aims = attrgetter("task_j"), attrgetter("pace_s")
            mixes = (tuple((min(each, key=aim), n) for each, n in used) for aim in aims)
            yield from map(list, dict.fromkeys(mixes))


def node_counts(bag: Bag, held: Mapping[str, int]) -> dict[str, list[int]]:
    """The counts to consider. A single type may go beyond the nodes held; a mix may not."""
    if len(held) == 1:
        is_given = "max_nodes" in bag.model_fields_set
        return {
            name: bag.nodes or doublings(bag.max_nodes if is_given else n)
            for name, n in held.items()
        }
    return {name: [0, *doublings(count)] for name, count in held.items()}


def plan(found: Survey, bag: Bag, counts: Mapping[str, Sequence[int]], tasks: int) -> BagPlan:
    schedules = [schedule(found, bag, parts, tasks) for parts in _layouts(found, counts)]
    estimates = {each: each.option() for each in schedules}
    best = pareto(estimates.values())
    front = sorted(
        (s for s in schedules if estimates[s] in best), key=attrgetter("forecast.makespan_s")
    )
    likely = [each for each in schedules if admits(bag, estimates[each])]
    if not likely:
        return BagPlan(schedules, front, None, decide(list(estimates.values()), bag).remedy)
    totals = Limits(deadline=bag.deadline, energy_budget=bag.energy_budget)
    if assured := [each for each in likely if admits(totals, each.option(upper=True))]:
        aims = ["forecast.energy_j", "forecast.makespan_s"]
        if bag.energy_budget and not bag.deadline:
            aims.reverse()
        return BagPlan(schedules, front, min(assured, key=attrgetter(*aims)), "")

    def overshoot(each: Schedule) -> float:
        late = each.forecast.makespan_upper_s / (bag.deadline or math.inf)
        return max(late, each.forecast.energy_upper_j / (bag.energy_budget or math.inf))

    doubt = f"its estimate is within {describe_limits(totals)}, but no schedule's 95% bound is"
    return BagPlan(schedules, front, min(likely, key=overshoot), doubt)
