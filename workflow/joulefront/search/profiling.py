"""Which cases of an allocation are profiled, and their launches."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import median

from joulefront.cases.case import Case
from joulefront.cases.plan import Plan
from joulefront.decision.basis import comparable
from joulefront.decision.evaluation import EvaluatedLaunch
from joulefront.decision.evidence import Evidence
from joulefront.decision.rate import ranked
from joulefront.energy.marks import WHOLE_LAUNCH
from joulefront.launch.profiling.pages import moments_s
from joulefront.search.strategy import LaunchRequest, OutOfTime, Remaining, SearchState, Strategy
from joulefront.store.records import PROFILE, Launch, Profiled
from joulefront.units import counted

BRIEF_S = 0.1  # in a shorter launch, a profile shows only start-up and the clocks' ticks
_START_CPU_S = 0.3  # the most that starting MPI takes
MOST_PROFILED = 6  # cases of one group, in one allocation
NOTABLE_BYTES_PER_S = 0.5e9
DECLARED_RATES = ("gbs", "gflops")


def launch_s(evidence: Evidence) -> float:
    return median(evidence.measured.by_round(WHOLE_LAUNCH).values())


def _least_energy(cases: list[Case], evidence: Mapping[str, Evidence]) -> Iterator[Case]:
    for part in comparable(cases, evidence):
        energies = (ranked(c, evidence[c.case_id].measured, part.basis_of(c)) for c in part.cases)
        medians = [median(each.values()) for each in energies]
        yield part.cases[medians.index(min(medians))]


def worth_profiling(cases: list[Case], evidence: Mapping[str, Evidence]) -> list[Case]:
    """Of each group: the fastest, the thriftiest, and then the fastest of each other layout."""
    groups = defaultdict(list)
    for case in cases:
        if evidence[case.case_id].measured and launch_s(evidence[case.case_id]) >= BRIEF_S:
            groups[case.group].append(case)
    chosen: list[Case] = []
    for rivals in groups.values():
        rivals.sort(key=lambda case: median(ranked(case, evidence[case.case_id].measured).values()))
        by_layout = {case.layout: case for case in reversed(rivals)}
        by_cores = {case.layout.cpus_per_node: case for case in reversed(rivals)}
        ends = [by_cores[min(by_cores)], by_cores[max(by_cores)]]
        others = [case for case in rivals if by_layout[case.layout] is case]
        wanted = [rivals[0], *_least_energy(rivals, evidence), *ends, *others]
        chosen += list({case.case_id: case for case in wanted}.values())[:MOST_PROFILED]
    return chosen


def _launches(plan: Plan, case: Case, time_s: float) -> int:
    return min(plan.profiles(case), math.ceil(plan.repeats(case).max_time / time_s))


def expected_launches(plan: Plan, times: list[tuple[Case, float | None]]) -> tuple[int, float]:
    """How many profiled launches will follow the rounds, and their seconds.

    `times` has a launch's time for each case. The fastest of a group stand in for those chosen.
    """
    groups = defaultdict(list)
    for case, time_s in times:
        if time_s and time_s >= BRIEF_S:
            groups[case.group].append((time_s, _launches(plan, case, time_s)))
    chosen = [each for group in groups.values() for each in sorted(group)[:MOST_PROFILED]]
    return sum(count for _, count in chosen), sum(time_s * count for time_s, count in chosen)


def _is_done(plan: Plan, case: Case, made: list[EvaluatedLaunch]) -> bool:
    if made and made[-1].verdict[0] != "ok":  # a pause interrupts some system calls: try without
        failed = made[-1].launch.profile
        return not (failed and any(node.has_paused for node in failed.nodes))
    return (
        sum(each.verdict[0] == "ok" for each in made) >= plan.profiles(case)
        or sum(each.launch.time_s for each in made) >= plan.repeats(case).max_time
        or any(
            0 < mpi_span_s(each.launch) < BRIEF_S and not works_outside_mpi(each.launch)
            for each in made
        )
    )


def mpi_span_s(launch: Launch) -> float:
    return max((rank.wall_s for rank in launch.waits), default=0)


def works_outside_mpi(launch: Launch) -> bool:
    whole_s = max((rank.cpu_s for rank in launch.profile.ranks), default=0) if launch.profile else 0
    return whole_s > max((rank.cpu_s for rank in launch.waits), default=0) + _START_CPU_S


def _needs_ceiling(evaluated: EvaluatedLaunch) -> bool:
    profile = evaluated.launch.profile
    if not profile or evaluated.verdict[0] != "ok":
        return False
    samples = (sample for node in profile.nodes for sample in node.pages)
    return (
        len(profile.nodes) > 1
        or any(name in DECLARED_RATES for name, _, _ in evaluated.reading.metrics)
        or any(sample.bytes_per_s() > NOTABLE_BYTES_PER_S for sample in samples)
    )


def profile(state: SearchState) -> Strategy:
    plan, backend = state.plan, state.backend
    if not (cases := plan.unprofiled(state.allocation)):
        return
    if chosen := backend.prepare(worth_profiling(cases, state.evidence)):
        backend.note(f"Profiling {counted(len(chosen), 'case')}, for advice.")
    try:
        for done, case in enumerate(chosen):
            rest = [(each, launch_s(state.evidence[each.case_id])) for each in chosen[done:]]
            backend.expect(Remaining(sum(_launches(plan, *each) * each[1] for each in rest)))
            yield from _profile_case(state, case)
    except OutOfTime as end:
        if end.has_progressed:  # otherwise no later job would get further, so give profiling up
            raise
    backend.record(Profiled({plan.fingerprint[c.case_id]: plan.profiles(c) for c in cases}))


def _profile_case(state: SearchState, case: Case) -> Strategy:
    """Nodes are probed only for a program that could be near a ceiling, or on a slow node."""
    evidence = state.evidence[case.case_id]
    made, needs_s = evidence.asides, state.plan.history.launch_s.get(case.case_id, 0)
    while not _is_done(state.plan, case, made):
        # A pause would starve a GPU, and the host's traffic is not judged beside one.
        bears_pauses = not case.layout.gpus and all(each.verdict[0] == "ok" for each in made)
        moments = moments_s(launch_s(evidence), len(made)) if bears_pauses else ()
        made.append((yield LaunchRequest(case, PROFILE, len(made) + 1, needs_s, (), moments)))
        if _needs_ceiling(made[-1]):
            state.backend.probe_ceilings(case.layout.cpus_per_node)
