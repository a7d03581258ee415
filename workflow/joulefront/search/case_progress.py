"""A case in the rounds: when it has been launched enough, and how much is left."""

import math
from dataclasses import dataclass

from joulefront.cases.case import Case
from joulefront.cases.plan import FAILED
from joulefront.config.programs import Repeats
from joulefront.decision.evidence import Basis, Evidence
from joulefront.energy.channel import MODELLED
from joulefront.energy.flags import SHORT
from joulefront.energy.marks import TIMED, WHOLE_LAUNCH
from joulefront.stats.stopping import is_narrow

# A case that has never worked stops at its first failure.
MOST_FAILURES = 3


@dataclass
class CaseProgress:
    """A case that is still in the rounds."""

    case: Case
    repeats: Repeats
    evidence: Evidence
    launch_s: float | None
    warmups_left: int
    owed: int | None = None  # confirming launches; None: it is being measured
    launches: int = 0  # in this job, after warming up
    failures: int = 0
    has_worked: bool = False

    def reason_to_stop(self) -> str | None:
        if self.failures >= (MOST_FAILURES if self.has_worked or self.evidence.last_job else 1):
            return FAILED
        if self.owed is not None:
            return "confirmed" if self.launches >= self.owed else None
        count = len(self.evidence.measured)
        if count < self.repeats.min:
            return None
        if all(is_narrow(series, self.repeats.precision) for series in self._watched()):
            return "narrow"
        if count >= self.repeats.max:
            return "max"
        return "max_time" if self.evidence.spent_s >= self.repeats.max_time else None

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
        if self.owed is not None:
            return self.warmups_left + self.owed - self.launches
        count, most = len(self.evidence.measured), self.repeats.max
        if count < self.repeats.min:
            return self.warmups_left + self.repeats.min - count
        affordable = (self.repeats.max_time - self.evidence.spent_s) / (self.launch_s or 1)
        return self.warmups_left + max(1, math.ceil(min(most - count, affordable) / 2))


class Outlook:
    """Running sums, so that a launch's bookkeeping does not grow with the study."""

    def __init__(self, entrants: list[CaseProgress]) -> None:
        self.launches = self._timed_launches = 0
        self._timed_s = 0.0
        for entrant in entrants:
            self.add(entrant, +1)

    def add(self, entrant: CaseProgress, sign: int) -> None:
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
