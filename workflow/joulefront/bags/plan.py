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
from joulefront.bags.spending import NOTHING, Spent
from joulefront.bags.survey import Survey
from joulefront.config.bags import Bag
from joulefront.config.programs import Limits
from joulefront.decision.choice import admits, decide, describe_limits
from joulefront.decision.front import Option, pareto
from joulefront.search.bag_space import Configuration
from joulefront.search.prober import Performance
from joulefront.units import counted, doublings, format_duration, format_energy, three_digits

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

    def option(self, spent: Spent = NOTHING) -> Option:
        time_s = spent.time_s + self.forecast.makespan_s
        energy_j = spent.energy_j + self.forecast.energy_j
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


def plan(
    found: Survey,
    bag: Bag,
    counts: Mapping[str, Sequence[int]],
    tasks: int,
    spent: Spent = NOTHING,
    budget_s: float = math.inf,
    held: int = 0,
) -> BagPlan:
    """The limits hold for what is `spent` and the schedule together.

    `budget_s` is the study's, in node-seconds. Nodes that are `held` cost it even when unused.
    """
    schedules = [schedule(found, bag, parts, tasks) for parts in _layouts(found, counts)]
    estimates = {each: each.option() for each in schedules}
    best = pareto(estimates.values())
    front = sorted(
        (s for s in schedules if estimates[s] in best), key=attrgetter("forecast.makespan_s")
    )
    power = _only(bag, "power_limit")  # that of the run alone
    if not (cool := [each for each in schedules if admits(power, estimates[each])]):
        return BagPlan(schedules, front, None, decide(list(estimates.values()), bag).remedy)
    return BagPlan(schedules, front, *_choose(cool, bag, spent, budget_s, held))


def _only(bag: Bag, *names: str) -> Limits:
    return Limits.model_validate({name: getattr(bag, name) for name in names})


def _choose(
    schedules: list[Schedule], bag: Bag, spent: Spent, budget_s: float, held: int
) -> tuple[Schedule | None, str]:
    """The choice, and why there is none or why it is not assured."""
    totals = _only(bag, "deadline", "energy_budget")

    def node_s(each: Schedule, makespan_s: float) -> float:
        return spent.node_s + max(each.nodes, held) * makespan_s

    def overshoot(each: Schedule) -> float:
        bound = each.forecast
        return max(
            (spent.time_s + bound.makespan_upper_s) / (bag.deadline or math.inf),
            (spent.energy_j + bound.energy_upper_j) / (bag.energy_budget or math.inf),
            node_s(each, bound.makespan_upper_s) / budget_s,
        )

    likely = [each for each in schedules if admits(totals, each.option(spent))]
    is_late = not likely and spent.is_resumed
    if is_late:  # to refuse the rest of a run would only make it later still
        likely = [s for s in schedules if admits(totals, s.option(replace(spent, time_s=0)))]
    if not likely:
        remedy = decide([each.option(spent) for each in schedules], totals).remedy
        return None, remedy + _so_far(bag, spent)
    costs = {each: node_s(each, each.forecast.makespan_s) for each in likely}
    if not (paid := [each for each in likely if costs[each] <= budget_s]):
        cheapest = min(likely, key=costs.__getitem__)
        hours = three_digits(1.005 * costs[cheapest] / 3600)  # rounded up, so that it does fit
        return None, f"{cheapest.label} would fit if the budget were {hours} node-hours"
    if is_late:
        soonest = min(paid, key=attrgetter("forecast.makespan_s"))
        late_s = spent.time_s + soonest.forecast.makespan_s - (bag.deadline or 0)
        return soonest, f"the deadline will be missed by about {format_duration(late_s)}"
    if assured := [each for each in paid if overshoot(each) <= 1]:
        aims = ["forecast.energy_j", "forecast.makespan_s"]
        if bag.energy_budget and not bag.deadline:
            aims.reverse()
        return min(assured, key=attrgetter(*aims)), ""
    doubt = f"its estimate is within {describe(totals, budget_s)}, but no schedule's 95% bound is"
    return min(paid, key=overshoot), doubt


def _so_far(bag: Bag, spent: Spent) -> str:
    figures = [format_duration(spent.time_s)] * bool(bag.deadline and spent.time_s)
    figures += [format_energy(spent.energy_j)] * bool(bag.energy_budget and spent.energy_j)
    return f", with the {' and '.join(figures)} spent so far" if figures else ""


def describe(limits: Limits, budget_s: float) -> str:
    """The limits in words, with the study's budget; empty if there are none."""
    budget = (
        f"the budget of {three_digits(budget_s / 3600)} node-hours" if budget_s < math.inf else ""
    )
    return " and ".join(filter(None, [describe_limits(limits), budget]))
