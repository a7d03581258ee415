"""What each case's own probes say of it. The recommendation rests on this, and on no model."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from joulefront.search.guide_factors import Factors, Indexes
from joulefront.search.guide_space import Observed, Space
from joulefront.search.surrogate import Floats

UPPER_END = 1.65  # standard errors: a one-sided bound of 95%
_LEAST_ERROR = 1e-4


class Limit(NamedTuple):
    """`of_time * log(time) + of_energy * log(energy)` must not exceed `most`."""

    of_time: int
    of_energy: int
    most: float

    def excess(self, time: Floats, energy: Floats) -> Floats:
        return self.of_time * time + self.of_energy * energy - self.most


def limits_of(space: Space) -> list[Limit]:
    given = ((1, 0, space.deadline), (0, 1, space.energy_budget), (-1, 1, space.power_limit))
    return [
        Limit(of_time, of_energy, math.log(most / (1 + space.margin)))
        for of_time, of_energy, most in given
        if most is not None
    ]


def worst_excess(limits: Sequence[Limit], time: Floats, energy: Floats) -> Floats:
    """How far above its tightest limit each value is, as a logarithm."""
    excesses = [limit.excess(time, energy) for limit in limits]
    return np.max(excesses, axis=0) if excesses else np.full(np.shape(time), -np.inf)


def _has_figures(probe: Observed) -> bool:
    return not probe.failed and (
        0 < probe.time_s < math.inf and 0 < probe.energy_j < math.inf and probe.error < math.inf
    )


class Standings:
    """The arrays have one entry for each of `cases`: those that were probed and never failed."""

    def __init__(self, space: Space, seen: Sequence[Observed]) -> None:
        self._space, self.limits = space, limits_of(space)
        self.failed = {each.case for each in seen if not _has_figures(each)}
        self.probes = [each for each in seen if each.case not in self.failed]
        self.confirmed = {each.case for each in self.probes if each.confirms}
        probed = np.array([each.case for each in self.probes], dtype=np.intp)
        self.cases, which = np.unique(probed, return_inverse=True)
        weights = np.array([max(each.error, _LEAST_ERROR) ** -2 for each in self.probes])

        def total(values: Floats) -> Floats:
            return np.bincount(which, values, len(self.cases)).astype(float)

        self.precision = total(weights)
        self.error = self.precision**-0.5
        self.shares = total(np.array([each.share for each in self.probes]))
        # The precision-weighted means of the logarithms.
        self.time = total(weights * np.log([p.time_s for p in self.probes])) / self.precision
        self.energy = total(weights * np.log([p.energy_j for p in self.probes])) / self.precision
        self.excess = worst_excess(self.limits, self.time, self.energy)
        self.is_safe = self.excess + UPPER_END * self.error <= 0
        self._is_confirmed = np.array(
            [case in self.confirmed for case in self.cases.tolist()], bool
        )
        self.winner = self.best_of(np.ones(len(self.cases), dtype=bool))

    def place(self, case: int) -> int:
        """Where a probed case stands in the arrays."""
        return int(np.searchsorted(self.cases, case))

    def ranked(self) -> list[int]:
        """The winner, then the other cases by their energy, with a penalty beyond a limit."""
        order = self.cases[np.argsort(self.energy + 3 * self.excess.clip(0), kind="stable")]
        return sorted(order.tolist(), key=lambda case: case != self.winner)

    def narrowed(self, most: int) -> "Standings":
        """The standings of the best cases only."""
        if len(self.cases) <= most:
            return self
        kept = set(self.ranked()[:most])
        return Standings(self._space, [each for each in self.probes if each.case in kept])

    def survival(self, factors: Factors, cases: Indexes) -> Floats:
        """A rough chance that each case runs, from how its factors' levels have fared."""
        chance = np.ones(len(cases))
        for factor in factors.varying if self.failed else ():
            size = factor.levels.max() + 1
            ran = np.bincount(factor.levels[self.cases], minlength=size)
            failed = np.bincount(factor.levels[list(self.failed)], minlength=size)
            chance *= ((1 + 3 * ran) / (1 + 3 * ran + failed))[factor.levels[cases]]
        return np.where(np.isin(cases, self.cases), 1, chance)

    @property
    def is_tied(self) -> bool:
        """Whether a safe case that had its longer probe may well be as good as the winner."""
        assert self.winner is not None
        best = self.place(self.winner)
        is_close = self.energy - self.energy[best] < UPPER_END * np.hypot(
            self.error, self.error[best]
        )
        return bool((is_close & self.is_safe & self._is_confirmed).any())

    def best_of(self, among: NDArray[np.bool_]) -> int | None:
        """The case of least energy that is safely within the limits, else the likeliest to be."""
        if not among.any():
            return None
        if not (safe := among & self.is_safe).any():
            odds = np.where(among, self.excess / self.error, np.inf)
            if odds.min() > UPPER_END:  # all are beyond a limit, and the noisiest is no nearer
                odds = np.where(among, self.excess, np.inf)
            return int(self.cases[odds.argmin()])
        energy = np.where(safe, self.energy, np.inf)
        confirmed = np.where(self._is_confirmed, energy, np.inf)
        holder = confirmed.argmin()
        lead = self._space.tie_errors * np.hypot(self.error, self.error[holder])
        challengers = np.where(energy < confirmed[holder] - lead, energy, np.inf)
        return int(self.cases[challengers.argmin() if challengers.min() < np.inf else holder])
