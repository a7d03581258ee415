"""One job: make the launches that a strategy asks for, while there is time."""

import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from joulefront.cases.case import Allocation, Case
from joulefront.cases.plan import Plan
from joulefront.decision.evaluation import EvaluatedLaunch
from joulefront.errors import JoulefrontError
from joulefront.runner.builder import built
from joulefront.runner.calibration import Calibrator
from joulefront.runner.progress import Display
from joulefront.runner.recorder import Recorder, recording
from joulefront.runner.time_limit import time_limit
from joulefront.search import strategies
from joulefront.search.confirming import PendingConfirmation
from joulefront.search.loop import search
from joulefront.search.strategy import LaunchRequest, OutOfTime, Remaining, SearchState
from joulefront.store.records import CONFIRM, PROBE, PROFILE, STOPPED, TRIAL, Closed, Profiled

_MARGIN = 1.2  # a launch is begun only if this many times what it needs is left
_DOING = {PROBE: "Probing", PROFILE: "Profiling", CONFIRM: "Confirming", TRIAL: "Trying advice"}


class Runner:
    """The backend of real nodes."""

    def __init__(
        self, allocation: Allocation, recorder: Recorder, display: Display, searches: bool
    ) -> None:
        self._plan, self._allocation = recorder.plan, allocation
        self._recorder, self._display = recorder, display
        self._limit = time_limit(self._plan, allocation, recorder, searches)
        self.calibrator = Calibrator(recorder.job)
        nodes = recorder.node_group.nodes
        self.sensor_spans_s: Sequence[float] = [s for node in nodes for s in node.sensor_spans_s]
        self._launches = 0
        self._expected: Remaining | None = None  # for the next launch to show
        self._around_s = self._left_off = 0.0  # the time between launches; the last one's end
        self._has_progressed = False
        self._counts = False  # whether the last launch that was asked for is one that is ranked

    @property
    def left_s(self) -> float:
        return self._limit.left_s

    @property
    def paid_s(self) -> float:
        return self._limit.paid_until - time.time()

    @property
    def may_be_longer(self) -> bool:
        return self._limit.renewable and not self._limit.too_long

    def say(self, text: str) -> None:
        self._display.say(text)

    def note(self, text: str) -> None:
        self._display.note(text)

    def expect(self, left: Remaining) -> None:
        self._expected = left

    def try_knobs(self, cases: Iterable[Case]) -> None:
        self._recorder.drop_dead_knobs(cases)

    def prepare(self, cases: list[Case], fingerprint: str | None = None) -> list[Case]:
        self._recorder.introduce(cases, fingerprint)
        try:
            return built(self._plan, self._recorder, cases, self._display, self._limit.left_s)
        except OutOfTime:
            raise JoulefrontError("the job's time or the budget ran out during a build") from None

    def probe_ceilings(self, threads: int) -> None:
        """Nodes that are compared get two probes, since one may meet a passing disturbance."""
        nodes = self._allocation.nodes
        made = sum(each.threads == threads for each in self._recorder.job.ceilings) // nodes
        if made < min(nodes, 2):
            self._recorder.record_ceilings(threads)

    def record(self, conclusion: Closed | Profiled) -> None:
        self._recorder.append(conclusion)
        self._has_progressed = True

    def launch(self, request: LaunchRequest) -> EvaluatedLaunch:
        self._counts = request.phase not in (PROFILE, TRIAL)
        if self._counts and not self._launches:
            self._recorder.record_idle()
        # A job's first launch is tried whatever it is thought to need, or it might never be made.
        must_try = self._counts and not self._has_progressed
        too_long, left_s = self._limit.too_long if must_try else "", self._limit.left_s
        if not too_long and left_s <= (0 if must_try else _MARGIN * request.needs_s):
            raise OutOfTime(self._has_progressed)
        self._show(request)
        try:
            result = self._recorder.launch(request, max(left_s, 1e-3), too_long)
        except OutOfTime:
            raise OutOfTime(self._has_progressed) from None
        result.is_hopeless = bool(too_long) and result.verdict[1] == too_long
        self._note(request, result)
        return result

    def _show(self, request: LaunchRequest) -> None:
        left, self._expected = self._expected, None
        if request.outlook:
            launches, time_s = request.outlook
            around_s = launches * self._around_s / max(self._launches - 1, 1)
            left = Remaining(time_s and time_s + around_s)
        if left and left.time_s and not self._limit.renewable:
            left = left._replace(time_s=min(left.time_s, self.left_s))
        doing = f"{_DOING.get(request.phase, 'Measuring')}, launch {self._launches + 1}"
        self._display.show(f"{doing}: {request.case}", left, request.needs_s)

    def _note(self, request: LaunchRequest, result: EvaluatedLaunch) -> None:
        case, (status, reason) = request.case, result.verdict
        if self._launches:
            self._around_s += time.monotonic() - self._left_off - result.launch.time_s
        self._left_off = time.monotonic()
        self._launches += 1
        self._display.log(
            f"{case}: {request.phase}, {result.launch.time_s:.3f} s, {status} {reason}"
        )
        if not self._counts or status == STOPPED:
            self._has_progressed = True
        elif status != "ok":
            self._display.fail(f"{case}: {status}: {self._plan.with_log(case, reason)}")
        elif request.phase != "warmup":
            self._has_progressed = True
            self.calibrator.add(result)

    def hand_over(self) -> bool:
        """The time is up. Returns whether another job should go on from here."""
        if not self._counts:
            return self._limit.renewable and self._has_progressed
        job = self._recorder.node_group.job
        if job and self._limit.renewable and not self._has_progressed:
            self._recorder.fruitless_s = job.ends - job.started
        self.say("Stopping: the job's time or the budget is used up.")
        return self._limit.renewable


def run(
    plan: Plan,
    allocation: Allocation,
    log: Path | None,
    pending: PendingConfirmation | None = None,
    wave: int = 0,
) -> bool:
    """Measure the allocation's open cases; or confirm what is `pending`; or search, in a `wave`.

    Returns whether another job should go on from here.
    """
    if not strategies.has_work(plan, allocation, pending, wave):
        return False
    with recording(plan, allocation) as recorder, Display(log) as display:
        runner = Runner(allocation, recorder, display, searches=bool(wave))
        try:
            state = SearchState(plan, allocation, runner)
            search(strategies.for_job(state, pending, wave), runner.launch)
        except OutOfTime:
            return runner.hand_over()
        finally:
            runner.calibrator.save()
    return False
