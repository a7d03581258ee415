"""Which cases of an allocation are profiled, and their launches."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from statistics import median

from joulefront.cases.case import Case
from joulefront.cases.plan import Plan
from joulefront.decision.evaluation import EvaluatedLaunch
from joulefront.decision.evidence import Evidence
from joulefront.energy.marks import WHOLE_LAUNCH
from joulefront.launch.profiling.pages import moments_s
from joulefront.runner.recorder import Recorder
from joulefront.store.records import PROFILE, Launch

BRIEF_S = 0.1  # below this, starting and the clocks' ticks hide all else
_START_CPU_S = 0.3  # the most that starting MPI takes
MOST_PROFILED = 6  # cases of one group, in one allocation
NOTABLE_BYTES_PER_S = 0.5e9
DECLARED_RATES = ("gbs", "gflops")

# It takes the phase, the round and, to profile, the moments at which to sample pages.
Launcher = Callable[[Case, str, int, tuple[float, ...] | None], EvaluatedLaunch]


def launch_s(evidence: Evidence) -> float:
    return median(evidence.measured.by_round(WHOLE_LAUNCH).values())


def _least_energy(cases: list[Case], evidence: Mapping[str, Evidence]) -> list[Case]:
    samples = {case.case_id: evidence[case.case_id].measured for case in cases}
    for basis in samples[cases[0].case_id].kinds:
        if all(each.count(basis) for each in samples.values()):
            return [min(cases, key=lambda c: median(samples[c.case_id].by_round(basis).values()))]
    return []


def worth_profiling(cases: list[Case], evidence: Mapping[str, Evidence]) -> list[Case]:
    """Of each group: the fastest, the thriftiest, and then the fastest of each other layout."""
    groups = defaultdict(list)
    for case in cases:
        if evidence[case.case_id].measured and launch_s(evidence[case.case_id]) >= BRIEF_S:
            groups[case.group].append(case)
    chosen: list[Case] = []
    for rivals in groups.values():
        rivals.sort(key=lambda case: launch_s(evidence[case.case_id]))
        by_layout = {case.layout: case for case in reversed(rivals)}
        by_cores = {case.layout.cpus_per_node: case for case in reversed(rivals)}
        ends = [by_cores[min(by_cores)], by_cores[max(by_cores)]]
        others = [case for case in rivals if by_layout[case.layout] is case]
        wanted = [rivals[0], *_least_energy(rivals, evidence), *ends, *others]
        chosen += list({case.case_id: case for case in wanted}.values())[:MOST_PROFILED]
    return chosen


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


def profile(
    plan: Plan, case: Case, evidence: Evidence, recorder: Recorder, launch: Launcher
) -> None:
    """Nodes are probed only for a program that could be near a ceiling, or on a slow node."""
    made, layout = evidence.asides, case.layout
    # One probe may meet a passing disturbance, and would then slander its node.
    probes = 2 if layout.nodes > 1 else 1
    probes -= sum(c.threads == layout.cpus_per_node for c in recorder.job.ceilings) // layout.nodes
    while not _is_done(plan, case, made):
        bears_pauses = all(each.verdict[0] == "ok" for each in made)
        moments = moments_s(launch_s(evidence), len(made)) if bears_pauses else ()
        made.append(launch(case, PROFILE, len(made) + 1, moments))
        if probes > 0 and _needs_ceiling(made[-1]):
            recorder.record_ceilings(layout.cpus_per_node)
            probes -= 1
