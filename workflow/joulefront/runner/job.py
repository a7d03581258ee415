"""One job's launches: builds, rounds, and then profiles or trials of advice."""

import math
from pathlib import Path

from joulefront.cases.case import Allocation, Case
from joulefront.cases.plan import Plan
from joulefront.decision.evaluation import EvaluatedLaunch, Evaluator
from joulefront.decision.evidence import Evidence, gather
from joulefront.errors import JoulefrontError
from joulefront.runner import budget
from joulefront.runner.builder import built
from joulefront.runner.cost import launch_times
from joulefront.runner.progress import Display
from joulefront.runner.recorder import OutOfTime, Recorder, recording
from joulefront.search.case_progress import CaseProgress
from joulefront.search.confirming import PendingConfirmation
from joulefront.search.profiling import profile, worth_profiling
from joulefront.search.racing import Race
from joulefront.search.rounds import TIGHT, Rounds, TimeLimit
from joulefront.units import counted, format_duration


def _time_limit(plan: Plan, allocation: Allocation, recorder: Recorder) -> TimeLimit:
    job, started = recorder.node_group.job, recorder.job.session.started
    paid_until = started + budget.allowed_s(plan, allocation)
    if not job:
        return TimeLimit(paid_until)
    length_s = job.ends - job.started
    ends = min(job.ends, paid_until) - min(max(length_s / 20, 10), 120)
    # With less than a minute's budget beyond it, this job is the last.
    if not (plan.spec.scheduler.submits and paid_until > job.ends + 60):
        return TimeLimit(ends)
    # A job that got nowhere is followed by a longer one, unless something holds the length down.
    longest_s = plan.spec.scheduler.pool(allocation.device).longest_s or math.inf
    is_longest = (
        length_s > longest_s - 60
        or length_s < plan.history.fruitless_s.get(str(allocation), 0) + 30
    )
    reason = f"with its warm-up it does not fit in the longest job, of {format_duration(length_s)}"
    return TimeLimit(ends, renewable=True, too_long=reason if is_longest else "")


class _Job:
    def __init__(self, plan: Plan, allocation: Allocation, recorder: Recorder, display: Display):
        self._plan, self._allocation = plan, allocation
        self._recorder, self._display = recorder, display
        self._limit = _time_limit(plan, allocation, recorder)
        self._has_progressed = False

    def _built(self, cases: list[Case]) -> list[Case]:
        self._recorder.introduce(cases)
        try:
            return built(self._plan, self._recorder, cases, self._display, self._limit.left_s)
        except OutOfTime:
            raise JoulefrontError("the job's time or the budget ran out during a build") from None

    def _launch_aside(
        self, case: Case, phase: str, round_: int, sample_at_s: tuple[float, ...] | None
    ) -> EvaluatedLaunch:
        known_s = self._plan.history.launch_s.get(case.case_id, 0)
        if TIGHT * known_s >= (left_s := self._limit.left_s):
            raise OutOfTime
        evaluated = self._recorder.launch(case, phase, round_, left_s, sample_at_s=sample_at_s)
        self._has_progressed = True
        self._display.log(
            f"{case}: {phase}, {evaluated.launch.time_s:.3f} s, {' '.join(evaluated.verdict)}"
        )
        return evaluated

    def _profile(self, evidence: dict[str, Evidence]) -> None:
        if not (cases := self._plan.unprofiled(self._allocation)):
            return
        if chosen := self._built(worth_profiling(cases, evidence)):
            self._display.say(f"Profiling {counted(len(chosen), 'case')}, for advice.")
        try:
            for case in chosen:
                profile(
                    self._plan, case, evidence[case.case_id], self._recorder, self._launch_aside
                )
        except OutOfTime:
            if self._has_progressed:  # else no later job would get further
                raise
        self._recorder.close_profiling(cases)

    def run(self, owed: PendingConfirmation | None) -> bool:
        """Whether another job should go on from here."""
        plan, recorder = self._plan, self._recorder
        recorder.drop_dead_knobs(_due(plan, self._allocation, owed))
        cases = self._built(_due(plan, self._allocation, owed))
        evidence, times = gather(Evaluator(plan).launches()), launch_times(plan, cases)
        entrants = [
            CaseProgress(
                case,
                repeats,
                evidence[key],
                times[key],
                repeats.warmup,
                owed.launches[key] if owed else None,
            )
            for case in cases
            for key, repeats in [(case.case_id, plan.repeats(case))]
        ]
        if Rounds(recorder, entrants, self._display, self._limit, Race(plan, evidence)).run():
            return self._limit.renewable
        self._has_progressed = bool(entrants)
        try:
            if not owed:
                self._profile(evidence)
            for trial, rounds in owed.trials_of(self._allocation) if owed else ():
                if self._built([trial.case]):
                    self._display.say(f"{trial.case}: trying the advice on {trial.name}.")
                    trial.hold(rounds, recorder, self._launch_aside)
        except OutOfTime:
            return self._limit.renewable and self._has_progressed
        return False


def _due(plan: Plan, allocation: Allocation, owed: PendingConfirmation | None) -> list[Case]:
    if not owed:
        return plan.open_cases(allocation)
    return [case for case in plan.cases_of(allocation) if case.case_id in owed.launches]


def run(
    plan: Plan, allocation: Allocation, log: Path | None, owed: PendingConfirmation | None = None
) -> bool:
    """Launch the allocation's open cases until each is closed, or else what is `owed`.

    Returns whether another job should go on from here.
    """
    asides = owed.trials_of(allocation) if owed else plan.unprofiled(allocation)
    if not (asides or _due(plan, allocation, owed)):
        return False
    with recording(plan, allocation) as recorder, Display(log) as display:
        return _Job(plan, allocation, recorder, display).run(owed)
