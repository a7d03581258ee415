"""The guided search: which probe to make next, when to stop, and which case to recommend.

Every answer is a function of the space and the observations alone, so a search that is rebuilt
from the journal goes on where it stopped. docs/methods/probes.md describes the method.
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
from joulefront.search.guide_price import HANDFUL, pool_price, price
from joulefront.search.guide_space import WAVES, Observed, Probe, Space
from joulefront.search.guide_standings import Standings, worst_excess
from joulefront.search.surrogate import Floats

__all__ = ["WAVES", "Expected", "Guide", "Observed", "Probe", "Space"]

_LONGER = np.array([1, 2, 4, 8, 16])  # the lengths that are weighed, in shortest probes
# Each of a handful of cases gets a probe, unless several others had one and it is this unlikely to
# win, even if the model may be off by this much log time.
_SEVERAL, _RULED_OUT, _DOUBT = 3, 0.002, 0.4
# By wave: the winner gets its longer probe if its pool is this likely to hold the best case. In the
# last wave it always does, and the figure is for the case that would succeed it.
_CONFIRMS_AT = (0.9, 0.5, 0.05)
_PROBES_A_JOB = 4  # a job's own cost is spread over this many probes
_RESERVE = 1.1  # the budget that is kept for the longer probe, over its expected cost
_MOST_JOBS, _MOST_CONFIRMED = 8, 5
_MOST_FAILED, _EARLY_FAILED = 40, 4  # in a pool; and before the last wave, while nothing has run
_SHORTLIST = 3000  # a larger space is not weighed whole for each probe
_MODELLED = 200  # of more probed cases than this, the model takes the best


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
        self._longer = min(max(space.confirm_share, space.least_share), 1)
        self._numbers: dict[Hashable, int] = {}
        numbers = [self._numbers.setdefault(pool, len(self._numbers)) for pool in space.pools]
        self._pools = np.array(numbers, dtype=np.intp)
        self._nodes = dict(zip(numbers, self._factors.nodes.tolist(), strict=True))  # by pool
        self._last: tuple[tuple[Observed, ...], Standings, Outlook | None] | None = None

    @cached_property
    def _prior(self) -> Prior:
        return Prior(self._factors, Laws(self._factors, self.space.domains))

    def wave(self, seen: Sequence[Observed], number: int, left: float = math.inf) -> list[Hashable]:
        """The pools that are worth a job in wave 1, 2 or 3. `left` is in node-seconds."""
        if number > WAVES or left <= 0:
            return []
        standings, outlook = self._assess(seen)
        if outlook is None:
            pools = [pool for pool in self._numbers if self.next_probe(seen, pool, number, left)]
            return pools if self.space.exhaustive else self._spread(pools, bool(seen))
        wanted = {}
        for pool, own in self._numbers.items():
            job = self.space.job_s * self._nodes[own]
            if probe := self._choose(seen, own, number, left - job, job):
                place = min(outlook.place(probe.case), len(outlook.cases) - 1)
                wanted[pool] = probe.case, job + self._costs(outlook, probe.share)[place]

        def urgency(pool: Hashable) -> tuple[bool, bool, float]:
            case = wanted[pool][0]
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
        if not (time_s > 0 and math.isfinite(error)):
            return False
        best = standings.place(standings.winner)
        doubt = 0.05 + 3 * math.hypot(error, standings.error[best])
        limits = [each for each in standings.limits if energy_j or not each.of_energy]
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
        modelled = standings.narrowed(_MODELLED)
        model = Model(self._prior, modelled)
        chunks = np.array_split(np.arange(count), math.ceil(count / _SHORTLIST))
        figures = np.hstack([np.array(model.predict(chunk)[:4]) for chunk in chunks])
        others = ~np.isin(standings.cases, modelled.cases)
        own = np.array([standings.time, standings.energy, *[standings.error**2] * 2])
        figures[:, standings.cases[others]] = own[:, others]
        return Expected(*np.exp(figures[:2]), *np.sqrt(figures[2:]))

    def _assess(self, seen: Sequence[Observed]) -> tuple[Standings, Outlook | None]:
        """The last answer is kept, since a wave asks about each pool with the same probes."""
        if self._last is None or self._last[0] != tuple(seen):
            standings, outlook = Standings(self.space, seen), None
            if standings.winner is not None:
                modelled = standings.narrowed(_MODELLED)
                left_out = [*standings.failed, *np.setdiff1d(standings.cases, modelled.cases)]
                cases = np.setdiff1d(self._shortlist(modelled, len(seen)), left_out)
                outlook = Outlook(
                    Model(self._prior, modelled),
                    modelled,
                    cases,
                    self._pools[cases],
                    standings.survival(self._factors, cases),
                )
            self._last = tuple(seen), standings, outlook
        return self._last[1:]

    def _shortlist(self, standings: Standings, seed: int) -> Indexes:
        """The cases to weigh. In a large space: a sample, and the neighbours of the best cases."""
        if self._factors.count <= _SHORTLIST:
            return np.arange(self._factors.count)
        shuffled = np.random.default_rng(seed).permutation(self._factors.count)
        one_a_pool = np.unique(self._pools[shuffled], return_index=True)[1]
        parts = [standings.cases, shuffled[: _SHORTLIST // 3], shuffled[one_a_pool]]
        for case in standings.ranked()[:4]:
            nearest = np.argsort(self._factors.differences(case)[shuffled], kind="stable")
            parts.append(shuffled[nearest[: _SHORTLIST // 6]])
        return np.concatenate(parts)

    def _spread(self, pools: list[Hashable], have_failed: bool) -> list[Hashable]:
        """The pools of a wave that knows no time yet: enough to see how the program scales."""
        nodes = {pool: self._nodes[self._numbers[pool]] for pool in pools}
        sizes = sorted(set(nodes.values()))
        # Few nodes nearly always need the least energy. Only a deadline calls for many, or
        # failures, which may be for want of memory.
        places: Sequence[float] = (0, 0.4, 0.8) if self.space.deadline else (0, 0.3)
        if have_failed:
            places = (0, 0.25, 0.5, 0.75, 1)
        chosen = {sizes[round(place * (len(sizes) - 1))] for place in places if sizes}
        current = [] if self.space.current is None else [self.space.pools[self.space.current]]
        return [pool for pool in pools if nodes[pool] in chosen or pool in current]

    def _choose(
        self, seen: Sequence[Observed], pool: int, wave: int, left: float, job: float = 0.0
    ) -> Probe | None:
        """`job` is the cost of a job that would have to be started for the probe."""
        space, standings = self.space, Standings(self.space, seen)
        untried = self._pools == pool
        untried[[each.case for each in seen]] = False
        if space.current is not None and untried[space.current]:
            return Probe(space.current, space.least_share, False)
        if untried.any() and self._needs_no_model(standings, pool, wave, left):
            return Probe(self._first(np.flatnonzero(untried), standings), space.least_share, False)
        if standings.winner is None:
            return None
        exploring = self._exploring(seen, pool, wave, left, job)
        return exploring or self._confirming(seen, pool, wave, left)

    def _needs_no_model(self, standings: Standings, pool: int, wave: int, left: float) -> bool:
        """Whether an untried case is next in any event: nothing has run yet, or all must run."""
        space = self.space
        if standings.winner is None:
            failed = self._failed(standings, pool)
            may_wait = len(self._numbers) > 1 and wave < WAVES
            return space.exhaustive or failed < (_EARLY_FAILED if may_wait else _MOST_FAILED)
        if not space.exhaustive:
            return False
        longer = self._longer_cost(standings, standings.winner)
        return bool(np.median([each.cost for each in standings.probes]) + _RESERVE * longer <= left)

    def _failed(self, standings: Standings, pool: int) -> int:
        return int(np.count_nonzero(self._pools[list(standings.failed)] == pool))

    def _first(self, cases: Indexes, standings: Standings) -> int:
        """The case that the scaling laws favour, if it is not extreme or like cases that failed."""
        cases = cases[:: math.ceil(len(cases) / _SHORTLIST)]
        time, energy = self._prior.laws(cases)[0].reshape(2, -1)
        merit = energy + time * bool(self.space.deadline) + self._factors.extremeness(cases)
        return int(cases[(merit - 3 * np.log(standings.survival(self._factors, cases))).argmin()])

    def _costs(self, outlook: Outlook, share: Floats | float) -> Floats:
        """The node-seconds that a probe of each case is expected to take."""
        time_s = np.exp(outlook.belief.time + outlook.belief.time_variance / 2)
        nodes = self._factors.nodes[outlook.cases]
        return np.asarray((share * time_s + self.space.start_s) * nodes)

    def _exploring(
        self, seen: Sequence[Observed], pool: int, wave: int, left: float, job: float
    ) -> Probe | None:
        """The probe that saves the most for its cost, if it pays."""
        standings, outlook = self._assess(seen)
        assert outlook is not None and standings.winner is not None
        least = self.space.least_share
        shares = np.unique(np.minimum(least * _LONGER, 1))
        costs = self._costs(outlook, shares[:, None])
        allowed = (outlook.pools == pool) & (
            costs + self._reserve(standings, outlook, left) <= left
        )
        if self._failed(standings, pool) >= _MOST_FAILED:
            allowed &= ~outlook.is_untried
        if not allowed.any():
            return None
        if self._factors.count <= HANDFUL:
            chances = np.where(allowed[0] & outlook.is_untried, outlook.could_win(_DOUBT), -1)
            can_rule_out = standings.is_safe.any() and len(standings.cases) >= _SEVERAL
            if chances.max() >= _RULED_OUT * can_rule_out:
                return Probe(int(outlook.cases[chances.argmax()]), least, False)

        # The unit of cost is the shortest probe of the best case, which may not be known yet.
        odds = outlook.could_win() + 1e-12
        unit = min(math.exp(np.average(np.log(costs[0]), weights=odds)), costs[0, outlook.leader])
        short = [each for each in seen if not each.confirms]
        asked = price(self.space, short, unit, bool(standings.is_safe.any()))
        if len(self._numbers) > 1:
            prospect, prospect_if_ahead = outlook.prospects(pool)
            own = [each for each in short if self._pools[each.case] == pool]
            asked = (
                max(asked, pool_price(self.space, own, unit, wave, prospect)) / prospect_if_ahead
            )
        if asked == math.inf:
            return None
        variance = np.median([each.error**2 * each.share for each in standings.probes])
        gains = outlook.gains(np.maximum(variance / shares, 1e-8))
        worth = np.where(allowed, gains * unit / (costs + job / _PROBES_A_JOB), 0)
        length, place = np.unravel_index(worth.argmax(), worth.shape)
        if worth[length, place] < asked:
            return None
        # A long probe is made in parts, each as long as all before it, since one may settle it.
        share = min(shares[length], max(outlook.shares[place], least))
        return Probe(int(outlook.cases[place]), float(share), False)

    def _reserve(self, standings: Standings, outlook: Outlook, left: float) -> Floats | float:
        """What must be left after a probe of each case, for its longer probe or the winner's."""
        assert standings.winner is not None
        longer = self._costs(outlook, self._longer)
        if standings.winner in standings.confirmed:
            return _RESERVE * longer
        winners = self._longer_cost(standings, standings.winner)
        # A budget that has no room for the longer probe is better spent on short ones than not.
        return _RESERVE * np.maximum(longer, winners) if winners <= left else 0.0

    def _confirming(
        self, seen: Sequence[Observed], pool: int, wave: int, left: float
    ) -> Probe | None:
        """The longer probe of the winner, or in the last wave of the case that may succeed it."""
        standings, outlook = self._assess(seen)
        assert outlook is not None and standings.winner is not None
        case: int | None = standings.winner
        confirmed, is_elsewhere = standings.confirmed, self._pools[case] != pool
        if case in confirmed or len(confirmed) >= _MOST_CONFIRMED * min(wave, len(self._numbers)):
            return None
        if self._factors.count <= HANDFUL and len(confirmed) > 1 and standings.is_tied:
            return None
        if is_elsewhere and wave == WAVES:
            case = standings.best_of(self._pools[standings.cases] != self._pools[case])
        if case is None or case in confirmed or self._pools[case] != pool:
            return None
        is_due = not is_elsewhere and (wave == WAVES or len(self._numbers) == 1)
        if not is_due and outlook.prospects(pool)[0] < _CONFIRMS_AT[wave - 1]:
            return None
        return (
            Probe(case, self._longer, True) if self._longer_cost(standings, case) <= left else None
        )

    def _longer_cost(self, standings: Standings, case: int) -> float:
        time_s = math.exp(standings.time[standings.place(case)])
        return float((self._longer * time_s + self.space.start_s) * self._factors.nodes[case])
