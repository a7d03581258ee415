"""The guided search: which probe to make next, when to stop, and which case to recommend.

Every answer is a function of the space and the observations alone, so a search that is rebuilt
from the journal goes on where it stopped. docs/search.md describes the method.
"""

import math
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from joulefront.search.guide_factors import Factors, Indexes
from joulefront.search.guide_laws import Laws
from joulefront.search.guide_model import Model, Prior
from joulefront.search.guide_outlook import Outlook
from joulefront.search.guide_space import WAVES, Observed, Probe, Space
from joulefront.search.guide_standings import Standings, limits_of, worst_excess
from joulefront.search.surrogate import Floats

__all__ = ["WAVES", "Expected", "Guide", "Observed", "Probe", "Space"]

_RUNS = 100  # a probe pays if this many runs are expected to save what it costs
_LONGER = np.array([1, 2, 4, 8, 16])  # the lengths that are weighed, in shortest probes
# The search plans to spend this share of a run, but within these numbers of shortest probes.
_ALLOWANCE, _FEWEST, _MOST = 0.4, 16, 60
# Beyond the allowance, a shortest probe must save this much log energy, or this much if the cases
# are few. At some times the allowance the search ends in any event.
_DEAR, _VERY_DEAR, _OVERRUN = 0.004, 0.015, 2.0
_PROSPECT = (0.4, 0.08, 0.01)  # by wave: a pool less likely to hold the best case gets no probe
_BY_WAVE = (0.15, 0.7)  # the part of the allowance for a pool that surely holds the best case
_FIRST_LOOK, _MOST_JOBS = 3, 8  # probes in a job of the first wave; jobs in a wave
_PART = 0.15
# Each of a handful of cases gets a probe, unless it is this unlikely to win even if the model may
# be off by this much log time.
_HANDFUL, _RULED_OUT, _DOUBT = 6, 0.002, 0.4
_MOST_CONFIRMED, _MOST_FAILED = 5, 40
_SHORTLIST = 3000  # a larger space is not weighed whole for each probe


class Expected(NamedTuple):
    """The model's figures for the full run of every case. Errors are those of the logarithms."""

    time_s: Floats
    energy_j: Floats
    time_error: Floats
    energy_error: Floats


class Guide:
    def __init__(self, space: Space) -> None:
        self.space = space
        self._factors = Factors(space.factors)
        self._limits = limits_of(space)
        self._numbers: dict[Hashable, int] = {}
        numbers = [self._numbers.setdefault(pool, len(self._numbers)) for pool in space.pools]
        self._pools = np.array(numbers, dtype=np.intp)
        self._last: tuple[tuple[Observed, ...], Standings, Outlook | None] | None = None

    @cached_property
    def _prior(self) -> Prior:
        return Prior(self._factors, Laws(self._factors, self.space.domains))

    def wave(self, seen: Sequence[Observed], number: int, left: float = math.inf) -> list[Hashable]:
        """The pools that are worth a job in wave 1, 2 or 3. `left` is in node-seconds."""
        if number > WAVES or left <= 0 or not self._numbers:
            return []
        standings, outlook = self._assess(seen)
        if outlook is None:
            pools = [p for p in self._numbers if self.next_probe(seen, p, number, left)]
            return pools if self.space.exhaustive else self._spread(pools)
        wanted = {}
        for pool in self._numbers:
            job = self.space.job_s * self._factors.nodes[self._pools == self._numbers[pool]].max()
            if probe := self._choose(seen, self._numbers[pool], number, left - job, job):
                wanted[pool] = probe, job + self._cost(outlook, probe)

        def urgency(pool: Hashable) -> tuple[bool, bool, float]:
            case = wanted[pool][0].case
            prospect = outlook.prospects(self._numbers[pool])[0] if len(wanted) > 1 else 1
            return case != self.space.current, case != standings.winner, -prospect

        chosen: list[Hashable] = []
        for pool in sorted(wanted, key=urgency):
            has_room = len(chosen) < _MOST_JOBS or self.space.exhaustive
            if not chosen or (has_room and wanted[pool][1] <= left):
                chosen.append(pool)
                left -= wanted[pool][1]
        return chosen

    def next_probe(
        self, seen: Sequence[Observed], pool: Hashable, wave: int, left: float = math.inf
    ) -> Probe | None:
        """The next probe of this pool's job, or None to end the job."""
        if pool not in self._numbers or left <= 0:
            return None
        return self._choose(seen, self._numbers[pool], min(wave, WAVES), left)

    def is_hopeless(
        self,
        seen: Sequence[Observed],
        case: int,
        time_s: float,
        energy_j: float | None,
        error: float,
    ) -> bool:
        """Whether a running probe's estimate is already so bad that it should be cut short."""
        standings = Standings(self.space, seen)
        if standings.winner is None or case in (self.space.current, standings.winner):
            return False
        best = standings.place(standings.winner)
        doubt = 0.05 + 3 * math.hypot(error, standings.error[best])
        limits = self._limits if energy_j else [each for each in self._limits if not each.of_energy]
        time, energy = np.log([[time_s], [energy_j or 1.0]])
        if worst_excess(limits, time, energy)[0] - doubt > max(standings.excess[best], 0):
            return True
        return bool(
            energy_j and standings.is_safe[best] and energy[0] - doubt > standings.energy[best]
        )

    def recommended(self, seen: Sequence[Observed]) -> int | None:
        """The case of least energy that its own probes put safely within the limits.

        If there is none, it is the likeliest to be within them. It is None only without a probe.
        """
        return Standings(self.space, seen).winner

    def expected(self, seen: Sequence[Observed]) -> Expected:
        """The model's figures for all cases. They are NaN until a probe has succeeded."""
        standings, count = Standings(self.space, seen), self._factors.count
        if standings.winner is None:
            return Expected(*np.full((4, count), np.nan))
        model = Model(self._prior, standings)
        chunks = np.array_split(np.arange(count), math.ceil(count / _SHORTLIST))
        figures = np.hstack([np.array(model.predict(chunk)) for chunk in chunks])
        return Expected(*np.exp(figures[:2]), *np.sqrt(figures[2:4]))

    def _assess(self, seen: Sequence[Observed]) -> tuple[Standings, Outlook | None]:
        """The last answer is kept, since a wave asks about each pool with the same probes."""
        if self._last is None or self._last[0] != tuple(seen):
            standings, outlook = Standings(self.space, seen), None
            if standings.winner is not None:
                cases, model = self._shortlist(standings), Model(self._prior, standings)
                outlook = Outlook(model, standings, self._limits, cases, self._pools[cases])
            self._last = tuple(seen), standings, outlook
        return self._last[1:]

    def _shortlist(self, standings: Standings) -> Indexes:
        """The cases to weigh. In a large space: a sample, and the neighbours of the best cases."""
        cases = np.arange(self._factors.count)
        if len(cases) > _SHORTLIST:
            rng = np.random.default_rng(len(standings.probes) + len(standings.failed))
            shuffled, size = rng.permutation(cases), _SHORTLIST // 6
            firsts = np.unique(self._pools[shuffled], return_index=True)[1]
            parts = [standings.cases, shuffled[: 2 * size], shuffled[firsts]]
            merit = standings.energy + 3 * standings.excess.clip(0)
            for case in standings.cases[np.argsort(merit)[:4]]:
                differences = self._factors.differences(case)[shuffled]
                parts.append(
                    shuffled[np.argsort(differences.astype(np.uint8), kind="stable")[:size]]
                )
            cases = np.unique(np.concatenate(parts))
        return cases[~np.isin(cases, list(standings.failed))] if standings.failed else cases

    def _spread(self, pools: list[Hashable]) -> list[Hashable]:
        """The pools of a wave that knows nothing yet: enough to see how the program scales."""
        nodes = dict(zip(self._pools.tolist(), self._factors.nodes.tolist(), strict=True))
        sizes = sorted({nodes[self._numbers[pool]] for pool in pools})
        # Few nodes nearly always need the least energy, so only a deadline calls for many.
        places = (0, 0.4, 0.8) if self.space.deadline else (0, 0.3)
        chosen = {sizes[round(place * (len(sizes) - 1))] for place in places if sizes}
        current = [] if self.space.current is None else [self.space.pools[self.space.current]]
        return [pool for pool in pools if nodes[self._numbers[pool]] in chosen or pool in current]

    def _choose(
        self, seen: Sequence[Observed], pool: int, wave: int, left: float, job: float = 0.0
    ) -> Probe | None:
        """`job` is the cost of a job that would have to be started for the probe."""
        space, tried = self.space, {each.case for each in seen}
        current = space.current
        if current is not None and current not in tried and self._pools[current] == pool:
            return Probe(current, space.least_share, False)
        standings, outlook = self._assess(seen)
        untried = self._pools == pool
        untried[list(tried)] = False
        if outlook is None:
            if not untried.any() or (len(tried) >= _MOST_FAILED and not space.exhaustive):
                return None
            return Probe(self._first(np.flatnonzero(untried), standings), space.least_share, False)
        assert standings.winner is not None
        longer = Probe(standings.winner, max(space.confirm_share, space.least_share), True)
        spare = left - (standings.winner not in standings.confirmed) * self._cost(outlook, longer)
        if space.exhaustive and untried.any():
            case = self._first(np.flatnonzero(untried), standings)
            time_s = math.exp(Model(self._prior, standings).predict(np.array([case])).time[0])
            if (space.least_share * time_s + space.start_s) * self._factors.nodes[case] <= spare:
                return Probe(case, space.least_share, False)
        return self._exploring(seen, pool, wave, spare, job) or self._confirming(
            seen, pool, wave, left
        )

    def _first(self, cases: Indexes, standings: Standings) -> int:
        """The case that the scaling laws favour, unless it is like cases that failed."""
        cases = cases[:: math.ceil(len(cases) / _SHORTLIST)]
        time, energy = self._prior.laws(cases)[0].reshape(2, -1)
        merit = energy + time * bool(self.space.deadline)
        return int(cases[(merit - 3 * np.log(self._survival(cases, standings))).argmin()])

    def _survival(self, cases: Indexes, standings: Standings) -> Floats:
        """A rough chance that each case runs, from how its factors' levels have fared."""
        chance = np.ones(len(cases))
        for factor in self._factors.varying if standings.failed else ():
            size = factor.levels.max() + 1
            ran = np.bincount(factor.levels[standings.cases], minlength=size)
            failed = np.bincount(factor.levels[list(standings.failed)], minlength=size)
            chance *= ((1 + 3 * ran) / (1 + 3 * ran + failed))[factor.levels[cases]]
        return np.where(np.isin(cases, standings.cases), 1, chance)

    def _costs(self, outlook: Outlook, share: Floats | float) -> Floats:
        """The node-seconds that a probe of each case is expected to take."""
        time_s = np.exp(outlook.belief.time + outlook.belief.time_variance / 2)
        return np.asarray(
            (share * time_s + self.space.start_s) * self._factors.nodes[outlook.cases]
        )

    def _cost(self, outlook: Outlook, probe: Probe) -> float:
        costs = self._costs(outlook, probe.share)
        return float(costs[min(outlook.place(probe.case), len(costs) - 1)])

    def _exploring(
        self, seen: Sequence[Observed], pool: int, wave: int, spare: float, job: float
    ) -> Probe | None:
        """The probe that saves the most for its cost, if it pays."""
        standings, outlook = self._assess(seen)
        assert outlook is not None
        least, count = self.space.least_share, self._factors.count
        shares = np.unique(np.minimum(least * _LONGER, 1))
        costs = self._costs(outlook, shares[:, None])
        allowed = (outlook.pools == pool) & (costs <= spare)
        if not allowed.any():
            return None
        if count <= _HANDFUL:
            chances = np.where(allowed[0] & outlook.is_untried, outlook.could_win(_DOUBT), -1)
            if chances.max() >= (_RULED_OUT if standings.is_safe.any() else 0):
                return Probe(int(outlook.cases[chances.argmax()]), least, False)
        if len(standings.failed) >= _MOST_FAILED:
            allowed &= ~outlook.is_untried

        # The unit of cost is the shortest probe of the best case, which may not be known yet.
        odds = outlook.could_win() + 1e-12
        unit = min(math.exp(np.average(np.log(costs[0]), weights=odds)), costs[0, outlook.leader])
        if (price := self._price(seen, pool, wave, unit)) == math.inf:
            return None

        variance = np.median([each.error**2 * each.share for each in standings.probes])
        gains = outlook.gains(np.maximum(variance / shares, 1e-8))
        gains *= self._survival(outlook.cases, standings)
        worth = np.where(allowed, gains * unit / (costs + job / 4), 0)
        length, place = np.unravel_index(worth.argmax(), worth.shape)
        if worth[length, place] < price:
            return None
        # A long probe is made in parts, each as long as all before it, since one may settle it.
        share = min(shares[length], max(outlook.shares[place], least))
        return Probe(int(outlook.cases[place]), float(share), False)

    def _price(self, seen: Sequence[Observed], pool: int, wave: int, unit: float) -> float:
        """The log energy that a probe must be expected to save, for each `unit` that it costs."""
        standings, outlook = self._assess(seen)
        assert outlook is not None
        least, count = self.space.least_share, self._factors.count
        short = [each for each in seen if not each.confirms]
        allowance = unit * min(max(_ALLOWANCE / least, _FEWEST), _MOST)
        spent = max(sum(each.cost for each in short) / allowance, len(short) / (2 * _MOST))
        # A few cases need few probes, however cheap they are.
        lengths = sum(max(each.share / least, 1) for each in short if not each.failed)
        repeated = lengths / (1.5 * count + 2 * max(count - _HANDFUL, 0))
        if max(spent, repeated) >= _OVERRUN * (1 if standings.is_safe.any() else 2):
            return math.inf
        weight = 1.0
        if len(self._numbers) > 1:
            # The other jobs of a wave spend unseen, so each keeps to its pool's part.
            prospect, weight = outlook.prospects(pool)
            own = [each.cost for each in short if self._pools[each.case] == pool]
            if prospect < _PROSPECT[wave - 1] or (wave == 1 and len(own) >= _FIRST_LOOK):
                return math.inf
            if wave == WAVES:
                spent = max(spent, sum(own) / allowance / (_PART + prospect))
            elif sum(own) >= allowance * _BY_WAVE[wave - 1] * prospect and own:
                return math.inf
        price = min(max(least, 0.01), 0.05) / _RUNS
        if spent >= 1:
            price = _DEAR * spent**3
        return max(price, _VERY_DEAR * repeated**3 if repeated >= 1 else 0) / weight

    def _confirming(
        self, seen: Sequence[Observed], pool: int, wave: int, left: float
    ) -> Probe | None:
        """The longer probe of the winner, or in the last wave of the case that may succeed it."""
        standings, outlook = self._assess(seen)
        assert outlook is not None and standings.winner is not None
        case, pools = standings.winner, self._pools[standings.cases]
        if case in standings.confirmed or len(standings.confirmed) >= _MOST_CONFIRMED:
            return None
        if len(standings.confirmed) > 1 and self._factors.count <= _HANDFUL and standings.is_tied:
            return None
        if len(self._numbers) > 1 and wave < WAVES:
            if self._pools[case] != pool or outlook.prospects(pool)[0] < (0.9, 0.5)[wave - 1]:
                return None
        elif self._pools[case] != pool:
            heir = standings.best_of(pools != self._pools[case])
            if heir is None or self._pools[heir] != pool or heir in standings.confirmed:
                return None
            if outlook.prospects(pool)[0] < 0.1:
                return None
            case = heir
        least = self.space.least_share
        share = max(self.space.confirm_share, least)
        start, whole = (self._cost(outlook, Probe(case, each, True)) for each in (0, 1))
        share = min(share, (left - start) / (whole - start))
        return Probe(case, share, True) if share >= least else None
