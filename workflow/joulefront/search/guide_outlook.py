"""What another probe of each case is expected to save, given the probes so far."""

from functools import cache, cached_property

import numpy as np
from scipy.special import log_ndtr, ndtr

from joulefront.search.guide_factors import Indexes
from joulefront.search.guide_model import Belief, Model
from joulefront.search.guide_standings import UPPER_END, Limit, Standings, worst_excess
from joulefront.search.surrogate import Floats, expected_improvement

_MISS = 0.3  # missing a limit counts as this much more log energy
_TIE = 0.01  # of log energy: a pool this close to the best is as good
# Real sweeps have more outliers than a normal distribution. This share of untried cases is taken
# to be further from the prediction, by this standard deviation of log time.
_SURPRISING, _SURPRISE = 0.1, 0.15
_SAMPLES, _SAMPLED_CASES = 200, 64
_BEYOND, _FAILURE = 100.0, 1000.0  # scores worse than that of any case within the limits


@cache
def _normals() -> Floats:
    return np.random.default_rng(0).standard_normal((6 * _SAMPLED_CASES, _SAMPLES))


@cache
def _surprises() -> Floats:
    rng, shape = np.random.default_rng(1), _normals().shape
    return rng.normal(0, _SURPRISE, shape) * (rng.random(shape) < _SURPRISING)


def _variance(limit: Limit, belief: Belief) -> Floats:
    """The variance of the figure that a limit is on."""
    return np.maximum(
        limit.of_time**2 * belief.time_variance
        + limit.of_energy**2 * belief.energy_variance
        + 2 * limit.of_time * limit.of_energy * belief.covariance,
        1e-10,
    )


class Outlook:
    """The arrays have an entry for each of `cases`, which are sorted and include the probed."""

    def __init__(
        self,
        model: Model,
        standings: Standings,
        cases: Indexes,
        pools: Indexes,
        survival: Floats,
    ) -> None:
        """`survival` is the chance that each case runs at all."""
        limits = standings.limits
        self._model, self._standings, self._limits = model, standings, limits
        self.cases, self.pools, self._survival = cases, pools, survival
        self.belief = belief = model.predict(cases)
        self._probed = np.searchsorted(cases, standings.cases)
        self.precision, self.shares = self._own(standings.precision), self._own(standings.shares)
        self.is_untried = self.precision == 0
        self.chance = self._chance(belief)  # of being within the limits
        self._losses = belief.energy + _MISS * (1 - self.chance)
        safe = self._probed[standings.is_safe]
        self._ranked = safe[np.argsort(self._losses[safe], kind="stable")]
        if len(safe):
            self.leader = int(self._ranked[0])  # the model's choice among the safe cases
            self._to_beat = float(self._losses[self.leader])
        else:
            self.leader = int(worst_excess(limits, belief.time, belief.energy).argmin())
            self._to_beat = float(belief.energy[self.leader]) + _MISS

    def _own(self, values: Floats) -> Floats:
        spread = np.zeros(len(self.cases))
        spread[self._probed] = values
        return spread

    def place(self, case: int) -> int:
        return int(np.searchsorted(self.cases, case))

    def could_win(self, doubt: float = 0.0) -> Floats:
        """The chance that each case is within the limits and needs less than the leader.

        `doubt` is a further standard deviation of its log time.
        """
        belief = self._widened(doubt)
        lead = (self._to_beat - belief.energy) / np.sqrt(belief.energy_variance)
        return np.asarray(self._chance(belief) * ndtr(lead))

    def _widened(self, doubt: float) -> Belief:
        wider = self.is_untried * doubt**2
        return Belief(*self.belief[:2], *(each + wider for each in self.belief[2:]))

    def _chance(self, belief: Belief) -> Floats:
        chance = np.ones(len(self.cases))
        for limit in self._limits:
            excess = limit.excess(belief.time, belief.energy)
            chance *= ndtr(-excess / np.sqrt(_variance(limit, belief)))
        return chance

    def gains(self, noise: Floats) -> Floats:
        """The log energy that a probe is expected to save. It has a row for each variance given."""
        noise, belief = noise[:, None], self.belief
        gains = (1 - _SURPRISING) * self._overtaking(belief, noise)
        gains += _SURPRISING * self._overtaking(self._widened(_SURPRISE), noise)
        if not len(self._ranked):
            return (gains + self._nearing(noise)) * self._survival
        gains *= self._survival
        gains[:, self.leader] = self._dethroning(self.leader, noise)
        # A case that wins only by a lucky probe will be recommended, unless it is probed again.
        assert self._standings.winner is not None
        if (winner := self.place(self._standings.winner)) != self.leader:
            weight = 1 / (1 + noise[:, 0] * self.precision[winner])
            gains[:, winner] += weight * (self._losses[winner] - self._to_beat)
        return gains

    def _learnt(self, belief: Belief, noise: Floats) -> Floats:
        """The variance of the change that a probe makes to a case's expected log energy."""
        time, energy, both = belief[2:]
        return np.asarray(
            (both**2 * (noise - energy) + energy**2 * (time + noise))
            / ((time + noise) * (energy + noise) - both**2)
        )

    def _overtaking(self, belief: Belief, noise: Floats) -> Floats:
        """The gain if the probe shows a case to be safely within the limits, and the best."""
        energy, learnt = belief.energy, self._learnt(belief, noise)
        chance = np.ones_like(learnt)
        for limit in self._limits:
            excess, variance = limit.excess(belief.time, belief.energy), _variance(limit, belief)
            own = self._own(limit.excess(self._standings.time, self._standings.energy))
            # The highest reading with which the case's own probes would put it safely within.
            highest = -noise * (
                UPPER_END * np.sqrt(self.precision + 1 / noise) + self.precision * own
            )
            spread = np.sqrt(variance + noise)
            room = np.minimum((highest - excess) / spread, -excess / np.sqrt(variance)).clip(-8, 8)
            log_chance = log_ndtr(room)
            chance *= np.exp(log_chance)
            # A case that proves faster than expected is likely to need less energy too.
            shared = limit.of_time * belief.covariance + limit.of_energy * belief.energy_variance
            hazard = np.exp(-(room**2) / 2 - log_chance) / np.sqrt(2 * np.pi)
            energy = energy - shared / spread * hazard
            learnt = learnt - (shared / spread) ** 2 * hazard * (hazard + room)
        error = np.sqrt(np.maximum(learnt, 1e-10))
        return chance * expected_improvement(self._to_beat, energy, error)

    def _dethroning(self, leader: int, noise: Floats) -> Floats:
        """The gain if the probe shows the leader to be beyond a limit, or behind the next case."""
        own = Belief(*(each[[leader]] for each in self.belief))
        rival = self._losses[self._ranked[1]] if len(self._ranked) > 1 else np.inf
        lead = np.array([min(rival - self._to_beat, _MISS)])
        error = np.sqrt(np.maximum(self._learnt(own, noise), 1e-10))
        resolved = own.time_variance / (own.time_variance + noise)
        risk = (1 - self.chance[leader]) * _MISS * resolved
        return np.asarray(expected_improvement(0, lead, error) + risk)[:, 0]

    def _nearing(self, noise: Floats) -> Floats:
        """While no case is safely within the limits, it is a gain to come nearer to them."""
        belief = self.belief
        excesses = np.array([limit.excess(belief.time, belief.energy) for limit in self._limits])
        variances = np.array([_variance(limit, belief) for limit in self._limits])
        variance = np.take_along_axis(variances, excesses.argmax(axis=0)[None], axis=0)[0]
        excess = excesses.max(axis=0)
        nearest = self._probed[excess[self._probed].argmin()]
        gains = expected_improvement(excess[nearest], excess, variance / np.sqrt(variance + noise))
        gains[:, nearest] = 0
        return gains

    @cached_property
    def _pool_scores(self) -> tuple[dict[int, Floats], Floats]:
        """In each of many possible worlds, the loss of each pool's best case, and the leader's."""
        belief = self.belief
        hopeful = worst_excess(self._limits, belief.time, belief.energy).clip(0) * 3 + belief.energy
        hopeful -= 2 * np.sqrt(belief.energy_variance) + np.log(self._survival) / 4
        order = np.argsort(hopeful, kind="stable")
        pools = list(dict.fromkeys(self.pools[order].tolist()))[:_SAMPLED_CASES]
        each = max(_SAMPLED_CASES // 2 // len(pools), 1)
        best = [order[self.pools[order] == pool][:each] for pool in pools]
        places = np.unique(np.concatenate([[self.leader], order[: _SAMPLED_CASES // 2], *best]))
        time, energy = self._model.sample(self.cases[places], _normals())
        surprises = _surprises()[: len(places)] * self.is_untried[places, None]
        time, energy = time + surprises, energy + surprises
        excess = worst_excess(self._limits, time, energy)
        scores = np.where(excess > 0, _BEYOND + excess, energy - energy.min())
        scores[ndtr(_normals()[-len(places) :]) > self._survival[places, None]] = _FAILURE
        by_pool = {pool: scores[self.pools[places] == pool].min(axis=0) for pool in pools}
        leader = scores[np.searchsorted(places, self.leader)]
        return by_pool, leader if len(self._ranked) else np.full(_SAMPLES, np.inf)

    def prospects(self, pool: int) -> tuple[float, float]:
        """The chance that a pool holds the best case; and that chance if it beats the leader."""
        by_pool, leader = self._pool_scores
        if pool not in by_pool:
            return 0.0, 0.0
        is_best = by_pool[pool] <= np.min(list(by_pool.values()), axis=0) + _TIE
        is_ahead = by_pool[pool] <= leader
        return float(is_best.mean()), float(((is_best & is_ahead).sum() + 1) / (is_ahead.sum() + 1))
