"""A case in the rounds: when it has been launched enough, and how much is left."""

import math
from dataclasses import dataclass, field

from joulefront.cases.case import Case
from joulefront.cases.plan import FAILED
from joulefront.config.programs import Repeats
from joulefront.decision.basis import Comparable, comparable
from joulefront.decision.evaluation import EvaluatedLaunch
from joulefront.decision.evidence import Basis, Evidence
from joulefront.decision.rate import ranked
from joulefront.energy.channel import MODELLED
from joulefront.energy.flags import SHORT
from joulefront.energy.marks import WHOLE_LAUNCH
from joulefront.stats.stopping import is_narrow, samples_needed

MOST_FAILURES = 3  # in one job; a case that has never worked stops at its first
_SHOWS_SCATTER, _STILL_WIDE = 3, 1.5


@dataclass
class CaseProgress:
    case: Case
    repeats: Repeats
    evidence: Evidence
    launch_s: float | None
    to_confirm: int | None = None  # the confirming launches that it needs; None while measuring
    compared_in: Comparable | None = None  # as of the round's start
    warmups_left: int = field(init=False)
    launches: int = 0  # in this job, after warming up
    failures: int = 0
    has_worked: bool = False

    def __post_init__(self) -> None:
        self.warmups_left = self.repeats.warmup

    @property
    def next_phase(self) -> str:
        if self.warmups_left:
            return "warmup"
        return "measure" if self.to_confirm is None else "confirm"

    def add(self, result: EvaluatedLaunch) -> None:
        self.evidence.add(result)
        if result.verdict[0] != "ok":
            self.failures += MOST_FAILURES if result.is_hopeless else 1
            return
        self.has_worked, self.launch_s = True, result.launch.time_s
        if self.warmups_left:
            self.warmups_left -= 1
        else:
            self.launches += 1

    def reason_to_stop(self) -> str | None:
        if self.failures >= (MOST_FAILURES if self.has_worked or self.evidence.last_job else 1):
            return FAILED
        if self.to_confirm is not None:
            return "confirmed" if self.launches >= self.to_confirm else None
        count = len(self.evidence.measured)
        if count < self.repeats.min:
            return None
        if self._is_narrow():
            return "narrow"
        if count >= self.repeats.max:
            return "max"
        return "max_time" if self.evidence.spent_s >= self.repeats.max_time else None

    def _is_narrow(self) -> bool:
        """The ranked times must be precise, and so must the energies of a sensor that is quick."""
        alone = comparable([self.case], {self.case.case_id: self.evidence})
        if not (part := self.compared_in or next(alone, None)):
            return False
        keys: list[str | Basis] = [part.region]
        if (kind := part.kind_of(self.case)).method != MODELLED and SHORT not in kind.flags:
            keys.append(part.basis_of(self.case))
        series = (list(ranked(self.case, self.evidence.measured, key).values()) for key in keys)
        return all(is_narrow(each, self.repeats.precision) for each in series)

    def launches_left(self) -> int:
        """As many as its scatter calls for. Until that shows, halfway between its limits."""
        if self.to_confirm is not None:
            return self.warmups_left + self.to_confirm - self.launches
        count, fewest = len(self.evidence.measured), self.repeats.min
        affordable = (self.repeats.max_time - self.evidence.spent_s) / (self.launch_s or 1)
        most = max(min(self.repeats.max, count + affordable), fewest)
        wanted = (fewest + most) / 2
        if count >= _SHOWS_SCATTER and most > fewest:
            times = list(self.evidence.measured.by_round(WHOLE_LAUNCH).values())
            wanted = max(samples_needed(times, self.repeats.precision), fewest)
            if count >= fewest:  # it is not narrow yet, whatever its scatter promises
                wanted = max(wanted, _STILL_WIDE * count)
        return self.warmups_left + max(math.ceil(min(wanted, most)) - count, 1)


class WorkLeft:
    """Running sums, so that a launch's bookkeeping does not grow with the study."""

    def __init__(self, cases: list[CaseProgress], later: int = 0, later_s: float = 0.0) -> None:
        """`later` launches follow the rounds, and take `later_s`."""
        self.launches = self._timed_launches = later
        self._timed_s = later_s
        for progress in cases:
            self.add(progress, +1)

    def add(self, progress: CaseProgress, sign: int) -> None:
        left = sign * progress.launches_left()
        self.launches += left
        if progress.launch_s:
            self._timed_launches += left
            self._timed_s += left * progress.launch_s

    @property
    def time_s(self) -> float | None:
        """Launches of unknown length are taken to be like the others."""
        if not self._timed_launches:
            return None
        return self._timed_s * self.launches / self._timed_launches
