"""What a search will cost, as far as that is known before its probes."""

from collections.abc import Iterator

from joulefront.cases.case import Allocation, Case
from joulefront.cases.plan import Plan
from joulefront.cases.searches import SearchGroup
from joulefront.search.probe_length import longer_s, shortest_s
from joulefront.search.searching import MOST_PROBES
from joulefront.units import counted, format_duration, three_digits

_UNKNOWN_RUN_S, _UNKNOWN_START_S = 6 * 3600.0, 20.0
LEAST_JOB_S = 120.0  # for its own start and one probe
_WORTH_PROBING_S = 60.0


def guessed_run_s(plan: Plan, case: Case) -> float | None:
    known = plan.history.launch_s.get(case.case_id)
    return case.settings.estimate or known or plan.study.limits_of(case.settings).deadline


def probing_s(run_s: float, cases: int, start_s: float = 0.0) -> float:
    """A probe of each case, up to three more for near ties, and the winner's longer one."""
    probes = cases + min(cases - 1, 3)
    return probes * (1.5 * shortest_s(run_s) + start_s) + longer_s(run_s) + start_s


def job_s(
    plan: Plan, group: SearchGroup, allocation: Allocation, run_s: float | None, start_s: float
) -> float:
    """How long the group's part of a job may take. The job ends as soon as it is done."""
    cases = sum(case.allocation == allocation for case in group.cases)
    case = group.cases[0]
    cases = min(cases, MOST_PROBES) if case.settings.is_guided else cases
    if not case.settings.full_steps:
        launch_s = run_s or guessed_run_s(plan, case)
        return (cases + 4 * plan.repeats(case).min) * launch_s if launch_s else 3600
    start_s = start_s if run_s else _UNKNOWN_START_S
    return 1.5 * probing_s(run_s or guessed_run_s(plan, case) or _UNKNOWN_RUN_S, cases, start_s)


def least_search_hours(plan: Plan, group: SearchGroup) -> float:
    """For one probe of the current case, or else on the fewest nodes."""
    current = (case.layout.nodes for case in group.cases if case.is_current)
    nodes = next(current, group.allocations[0].nodes)
    return nodes * (LEAST_JOB_S if plan.spec.scheduler.submits else 5) / 3600


def search_sentences(plan: Plan) -> Iterator[str]:
    for group in plan.open_searches:
        case, count = group.cases[0], len(group.cases)
        settings, run_s = case.settings, guessed_run_s(plan, case)
        how = "short probes" if settings.full_steps else "single launches"
        which = "those that could win" if settings.is_guided else "each"
        text = f"To search: {case.group}, {counted(count, 'case')}, by {how} of {which}"
        if plan.spec.scheduler.submits:
            text += ", in up to 3 waves of jobs"
        if not settings.full_steps:
            yield f"{text}."
        elif not run_s:
            yield f"{text}. That usually costs a few percent of a run of hours."
        else:
            tried = min(count, MOST_PROBES) if settings.is_guided else count
            nodes = sum(each.layout.nodes for each in group.cases) / count
            seconds = probing_s(run_s, tried)
            yield (
                f"{text}. If a run takes {format_duration(run_s)}, that is about "
                f"{format_duration(seconds)} ({three_digits(seconds * nodes / 3600)} node-hours), "
                "and each probe's start-up."
            )


def steps_hints(plan: Plan, launches: dict[str, int]) -> Iterator[str]:
    """For programs whose fewest `launches`, by case id, cost over ten times their longest case."""
    for name, settings in plan.study.programs.items():
        cases = [c for c in map(plan.cases.__getitem__, launches) if c.program == name]
        if not cases or settings.tune or settings.ranked_rate:
            continue
        times = plan.launch_times(cases)
        node_s = {c.case_id: (times[c.case_id] or 1) * c.layout.nodes for c in cases}
        total = sum(node_s[key] * launches[key] for key in node_s)
        longest_s = max(time_s or 0 for time_s in times.values())
        if total <= 10 * max(node_s.values()) or 0 < longest_s < _WORTH_PROBING_S:
            continue
        text = (
            f"{name}: whole launches cost {total / max(node_s.values()):,.0f} times its longest "
            "case or more. If it takes many like steps, give `steps` (the full run's length) and "
            "`progress`, or {steps} in the command. Short probes then stand in for the run"
        )
        if not longest_s:
            yield f"{text}, at a few percent of a run of hours."
            continue
        nodes = sum(case.layout.nodes for case in cases) / len(cases)
        hours = probing_s(longest_s, min(len(cases), MOST_PROBES)) * nodes / 3600
        yield (
            f"{text}, for about {three_digits(hours)} node-hours in place of "
            f"{three_digits(total / 3600)}."
        )
