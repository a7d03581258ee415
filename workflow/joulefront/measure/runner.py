"""One allocation's launches: warm up, shuffle each round, repeat until the intervals are narrow."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from joulefront.config.programs import Repeats
from joulefront.energy.channel import MODELLED
from joulefront.energy.flags import SHORT
from joulefront.energy.marks import TIMED, WHOLE_LAUNCH
from joulefront.measure.calibrate import Calibrator
from joulefront.measure.case import Allocation, Case
from joulefront.measure.cost import launch_times
from joulefront.measure.evidence import Basis, Evidence, gather
from joulefront.measure.judge import Judge
from joulefront.measure.plan import FAILED, Plan
from joulefront.measure.progress import Display
from joulefront.measure.recorder import Recorder, recording
from joulefront.stats.intervals import MIN_SAMPLES
from joulefront.stats.stopping import is_narrow

# A case that has never worked stops at its first failure.
MOST_FAILURES = 3


@dataclass
class Entrant:
    """A case that is still in the rounds."""

    case: Case
    repeats: Repeats
    evidence: Evidence
    launch_s: float | None
    warmups_left: int
    confirming: bool = False
    launches: int = 0  # in this job, after warming up
    failures: int = 0
    has_worked: bool = False

    def reason_to_stop(self) -> str | None:
        if self.failures >= (MOST_FAILURES if self.has_worked or self.evidence.latest else 1):
            return FAILED
        if self.confirming:
            return "confirmed" if self.launches >= self._fresh_launches() else None
        count = len(self.evidence.measured)
        if count < self.repeats.min:
            return None
        if all(is_narrow(series, self.repeats.precision) for series in self._watched()):
            return "narrow"
        if count >= self.repeats.max:
            return "max"
        return "max_time" if self.evidence.spent_s >= self.repeats.max_time else None

    def _fresh_launches(self) -> int:
        return max(self.repeats.min, MIN_SAMPLES)

    def _watched(self) -> list[list[float]]:
        """The ranked region's times, and the best sensor's energies if it is quick enough."""
        samples = self.evidence.measured
        region = self.case.settings.region or TIMED
        if len(samples.by_round(region)) < len(samples):
            region = WHOLE_LAUNCH
        sensed = [
            basis
            for basis, kind in samples.kinds.items()
            if basis.region == region and kind.method != MODELLED and SHORT not in kind.flags
        ]
        keys: list[str | Basis] = [region, *sensed[:1]]
        return [list(samples.by_round(key).values()) for key in keys]

    def launches_left(self) -> int:
        """The least still owed; once that is done, halfway to the limit is the fair guess."""
        if self.confirming:
            return self.warmups_left + self._fresh_launches() - self.launches
        count, most = len(self.evidence.measured), self.repeats.max
        if count < self.repeats.min:
            return self.warmups_left + self.repeats.min - count
        affordable = (self.repeats.max_time - self.evidence.spent_s) / (self.launch_s or 1)
        return self.warmups_left + max(1, math.ceil(min(most - count, affordable) / 2))


class Rounds:
    def __init__(self, recorder: Recorder, entrants: list[Entrant], display: Display) -> None:
        self._recorder, self._entrants, self._display = recorder, entrants, display
        self._calibrator = Calibrator(recorder.job)
        self._done = 0

    def run(self) -> None:
        self._entrants = [each for each in self._entrants if not self._retire(each)]
        if self._entrants:
            self._recorder.record_idle()
        round_ = 0
        while self._entrants:
            cold = [entrant for entrant in self._entrants if entrant.warmups_left]
            round_ += not cold
            self._play(cold or self._entrants, round_)
        self._calibrator.save()

    def _play(self, players: Sequence[Entrant], round_: int) -> None:
        """A fresh order in each round turns drift into noise that the intervals see."""
        outlook = _Outlook(self._entrants)
        retired = set()
        for entrant in random.sample(players, len(players)):
            self._display.show(self._done, outlook.launches, outlook.time_s, str(entrant.case))
            outlook.add(entrant, -1)
            self._launch(entrant, round_)
            if self._retire(entrant):
                retired.add(entrant.case.case_id)
            else:
                outlook.add(entrant, +1)
        self._entrants = [each for each in self._entrants if each.case.case_id not in retired]

    def _launch(self, entrant: Entrant, round_: int) -> None:
        phase = "warmup" if entrant.warmups_left else "confirm" if entrant.confirming else "measure"
        judged = self._recorder.launch(entrant.case, phase, round_)
        self._done += 1
        entrant.evidence.add(judged)
        status, reason = judged.verdict
        self._display.log(
            f"{entrant.case}: {phase}, {judged.launch.time_s:.3f} s, {status} {reason}"
        )
        if status != "ok":
            entrant.failures += 1
            self._display.say(f"{entrant.case}: {status}: {reason}")
            return
        entrant.has_worked, entrant.launch_s = True, judged.launch.time_s
        if entrant.warmups_left:
            entrant.warmups_left -= 1
        else:
            entrant.launches += 1
            self._calibrator.add(judged)

    def _retire(self, entrant: Entrant) -> bool:
        why = entrant.reason_to_stop()
        if why and not entrant.confirming:
            self._recorder.close(entrant.case, why)
        return why is not None


class _Outlook:
    """Running sums, so that a launch's bookkeeping does not grow with the study."""

    def __init__(self, entrants: list[Entrant]) -> None:
        self.launches = self._timed_launches = 0
        self._timed_s = 0.0
        for entrant in entrants:
            self.add(entrant, +1)

    def add(self, entrant: Entrant, sign: int) -> None:
        left = sign * entrant.launches_left()
        self.launches += left
        if entrant.launch_s:
            self._timed_launches += left
            self._timed_s += left * entrant.launch_s

    @property
    def time_s(self) -> float | None:
        """Launches of unknown length are taken to be like the others."""
        if not self._timed_launches:
            return None
        return self._timed_s * self.launches / self._timed_launches


def measure(plan: Plan, allocation: Allocation, log: Path | None = None) -> None:
    """Launch the allocation's open cases until each is closed."""
    if plan.open_cases(allocation):
        with recording(plan, allocation) as recorder:
            recorder.drop_dead_knobs(plan.open_cases(allocation))
            _run(plan, recorder, plan.open_cases(allocation), log, confirming=False)


def confirm(
    plan: Plan, allocation: Allocation, cases: Sequence[Case], log: Path | None = None
) -> None:
    """Launch cases afresh. These launches had no part in choosing them."""
    if cases:
        with recording(plan, allocation) as recorder:
            _run(plan, recorder, cases, log, confirming=True)


def _run(
    plan: Plan, recorder: Recorder, cases: Sequence[Case], log: Path | None, *, confirming: bool
) -> None:
    evidence = gather(Judge(plan).launches())
    times = launch_times(plan)
    recorder.introduce(cases)
    entrants = [
        Entrant(
            case, repeats, evidence[case.case_id], times[case.case_id], repeats.warmup, confirming
        )
        for case in cases
        for repeats in [plan.repeats(case)]
    ]
    with Display(log) as display:
        Rounds(recorder, entrants, display).run()
