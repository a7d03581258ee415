"""Warm up, shuffle each round, and repeat until the intervals are narrow."""

import math
import random
import time
from dataclasses import dataclass
from itertools import count, takewhile

from joulefront.cases.case import Case
from joulefront.cases.plan import DROPPED
from joulefront.runner.calibration import Calibrator
from joulefront.runner.progress import Display
from joulefront.runner.recorder import OutOfTime, Recorder
from joulefront.search.case_progress import MOST_FAILURES, CaseProgress, Outlook
from joulefront.search.racing import Race

TIGHT = 1.2  # a launch is begun only with this many times its last time to spare


@dataclass(frozen=True)
class TimeLimit:
    ends: float = math.inf  # unix time
    renewable: bool = False  # another job can follow
    too_long: str = ""  # set where no later job will be longer: the failure of what cannot fit

    @property
    def left_s(self) -> float:
        return self.ends - time.time()


class Rounds:
    def __init__(
        self,
        recorder: Recorder,
        entrants: list[CaseProgress],
        display: Display,
        limit: TimeLimit,
        race: Race,
    ) -> None:
        self._recorder, self._entrants, self._display = recorder, entrants, display
        self._limit, self._race = limit, race
        self._calibrator = Calibrator(recorder.job)
        self._losers: list[tuple[CaseProgress, Case]] = []  # each with the rival that it trails
        self._done = 0
        self._has_progressed = False

    def run(self) -> bool:
        """Whether the time ran out before the work did."""
        self._entrants = [each for each in self._entrants if not self._retire(each)]
        self._set_losers_aside()
        if self._entrants:
            self._recorder.record_idle()
        try:
            for round_ in takewhile(lambda _: self._entrants, count(1)):
                self._play(round_)
        except OutOfTime:
            if (
                (job := self._recorder.node_group.job)
                and self._limit.renewable
                and not self._has_progressed
            ):
                self._recorder.fruitless_s = job.ends - job.started
            self._display.say("Stopping: the job's time or the budget is used up.")
            return True
        finally:
            self._calibrator.save()
        for entrant, rival in self._losers:
            self._recorder.close(entrant.case, DROPPED, self._race.fingerprint(rival))
            self._display.log(f"{entrant.case}: dropped, as it loses to {rival.label}")
        return False

    def _play(self, round_: int) -> None:
        """A fresh order in each round turns drift into noise that the intervals see."""
        players = random.sample(self._entrants, len(self._entrants))
        if round_ == 1:  # a short job may not get through it, so those left behind go first
            players.sort(key=lambda each: len(each.evidence.measured) - (each.owed or 0))
        outlook = Outlook(players)
        self._entrants = [each for each in players if self._take_turn(each, round_, outlook)]
        self._set_losers_aside()

    def _set_losers_aside(self) -> None:
        """A loser comes back if its rival fails later, so none is closed before the rounds end."""
        entrants = [*self._entrants, *(entrant for entrant, _ in self._losers)]
        rivals = self._race.losers(each.case for each in entrants if each.owed is None)
        self._entrants = [each for each in entrants if each.case.case_id not in rivals]
        self._losers = [(e, rivals[e.case.case_id]) for e in entrants if e.case.case_id in rivals]

    def _take_turn(self, entrant: CaseProgress, round_: int, outlook: Outlook) -> bool:
        """Any warm-up, and then one launch. Returns whether the case stays in the rounds."""
        needed_s = TIGHT * (entrant.launch_s or 0) * (entrant.warmups_left + 1)
        if self._has_progressed and needed_s > self._limit.left_s:
            raise OutOfTime
        while True:
            self._display.show(self._done, outlook.launches, outlook.time_s, str(entrant.case))
            outlook.add(entrant, -1)
            was_warm = not entrant.warmups_left
            self._launch(entrant, round_)
            if self._retire(entrant):
                return False
            outlook.add(entrant, +1)
            if was_warm:
                return True

    def _launch(self, entrant: CaseProgress, round_: int) -> None:
        counted = "measure" if entrant.owed is None else "confirm"
        phase = "warmup" if entrant.warmups_left else counted
        too_long = "" if self._has_progressed else self._limit.too_long
        if (left_s := self._limit.left_s) <= 0 and not too_long:
            raise OutOfTime
        judged = self._recorder.launch(entrant.case, phase, round_, max(left_s, 1e-3), too_long)
        self._done += 1
        entrant.evidence.add(judged)
        status, reason = judged.verdict
        self._display.log(
            f"{entrant.case}: {phase}, {judged.launch.time_s:.3f} s, {status} {reason}"
        )
        if status != "ok":
            entrant.failures += MOST_FAILURES if too_long and reason == too_long else 1
            self._display.say(
                f"{entrant.case}: {status}: {self._recorder.plan.with_log(entrant.case, reason)}"
            )
            return
        entrant.has_worked, entrant.launch_s = True, judged.launch.time_s
        if entrant.warmups_left:
            entrant.warmups_left -= 1
        else:
            entrant.launches += 1
            self._has_progressed = True
            self._calibrator.add(judged)

    def _retire(self, entrant: CaseProgress) -> bool:
        why = entrant.reason_to_stop()
        if why and entrant.owed is None:
            self._recorder.close(entrant.case, why)
            self._has_progressed = True
        return why is not None
