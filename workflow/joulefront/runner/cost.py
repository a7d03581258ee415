"""What the open cases of a plan will cost."""

import math
from collections import Counter
from dataclasses import dataclass

from joulefront.cases.case import Allocation, Case
from joulefront.cases.plan import Plan
from joulefront.runner.search_cost import guessed_run_s
from joulefront.search.confirming import PendingConfirmation
from joulefront.search.probe_length import longer_s
from joulefront.search.profiling import MOST_PROFILED
from joulefront.units import counted, format_duration, three_digits


@dataclass
class StudyCost:
    """Each figure is for the fewest launches, then for the most."""

    cases: int = 0
    untimed_cases: int = 0  # nothing tells how long they take; the times leave them out
    launches: tuple[int, int] = (0, 0)
    time_s: tuple[float, float] = (0.0, 0.0)
    node_hours: tuple[float, float] = (0.0, 0.0)

    def __str__(self) -> str:
        if not self.cases:
            return "Every case is measured: no launches, 0 node-hours."
        return self.sentence("To measure")

    def sentence(self, purpose: str) -> str:
        text = f"{purpose}: {counted(self.cases, 'case')}, "
        few, many = self.launches
        text += f"{few:,} to " * (few != many) + counted(many, "launch")
        if self.untimed_cases < self.cases:
            text += f", about {_span(*map(format_duration, self.time_s))}"
            text += f" ({_span(*map(three_digits, self.node_hours))} node-hours)"
        if self.untimed_cases:
            text += f". The time and node-hours of {counted(self.untimed_cases, 'case')} are"
            text += " unknown until a first launch, or until the program has an `estimate`"
        return f"{text}."


def _span(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def launches_left(plan: Plan, case: Case, launch_s: float | None) -> tuple[int, int]:
    repeats = plan.repeats(case)
    done = plan.history.counted[plan.fingerprint[case.case_id], "measure"]
    affordable = math.ceil(repeats.max_time / launch_s) if launch_s else repeats.max
    most = max(repeats.min, min(repeats.max, affordable))
    return max(repeats.min - done, 0) + repeats.warmup, max(most - done, 0) + repeats.warmup


def _profiled_launches(plan: Plan, allocation: Allocation | None) -> dict[str, tuple[int, int]]:
    """The fewest and most profiled launches. The fewest is 0, since brief cases get none."""
    places: Counter[object] = Counter()
    found = {}
    for case in plan.unprofiled(allocation):
        places[case.group, case.allocation] += 1
        if places[case.group, case.allocation] <= MOST_PROFILED:
            found[case.case_id] = 0, plan.profiles(case)
    return found


def cost(
    plan: Plan, allocation: Allocation | None = None, pending: PendingConfirmation | None = None
) -> StudyCost:
    """The cost of the open cases and their profiles or, if given, of the `pending` launches."""
    if pending is None:
        further = _profiled_launches(plan, allocation)
        repeated = {case.case_id for case in plan.open_cases(allocation)}
    else:
        further, repeated = {key: (n, n) for key, n in pending.by_case(plan).items()}, set()
    due = further.keys() | repeated
    cases = [case for case in plan.cases_of(allocation) if case.case_id in due]
    start_s = (
        sum(each.nodes for each in {c.allocation for c in cases}) * plan.spec.scheduler.job_start_s
    )
    total = StudyCost(node_hours=(start_s / 3600, start_s / 3600))
    times = plan.launch_times(cases)
    for case in cases:
        launch_s = times[case.case_id]
        if case.settings.full_steps:  # only its longer probe can be pending
            launch_s = (run_s := guessed_run_s(plan, case)) and longer_s(run_s)
        few, many = launches_left(plan, case, launch_s) if case.case_id in repeated else (0, 0)
        least, most = further.get(case.case_id, (0, 0))
        few, many = few + least, many + most
        seconds = launch_s or 0.0
        hours = seconds * case.layout.nodes / 3600
        total.cases += 1
        total.untimed_cases += launch_s is None
        total.launches = total.launches[0] + few, total.launches[1] + many
        total.time_s = total.time_s[0] + few * seconds, total.time_s[1] + many * seconds
        total.node_hours = total.node_hours[0] + few * hours, total.node_hours[1] + many * hours
    return total
