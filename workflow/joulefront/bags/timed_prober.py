"""Ends a bag's search and its sample while the rest can still meet the deadline."""

import math
from collections.abc import Sequence

import numpy as np

from joulefront.search.bag_space import Configuration
from joulefront.search.prober import FIRST_BATCH, BatchResult, Performance, Prober, Probing

_BOUND_ALLOWANCE = 1.25  # a typical bound over its estimate, before the sample gives the real one
_INSTANT_S = 1e-9


class TimedProber(Prober):
    """`time_s` is for the planning and the run together, and the run may have so many `nodes`."""

    def __init__(
        self, tasks: Sequence[int], repeatable: bool, time_s: float, nodes: int, seed: int
    ) -> None:
        self._time_s, self._nodes = max(time_s, _INSTANT_S), nodes
        most_pace_s = self._time_s * nodes / len(tasks) / _BOUND_ALLOWANCE
        super().__init__(tasks, repeatable, most_pace_s, seed)
        self._measured: list[Performance] = []  # the usable ones, from the first guess on

    @property
    def _used(self) -> float:
        """The share of the time that has gone."""
        return sum(batch.time_s for batch in self.batches) / self._time_s

    @property
    def _load(self) -> float:
        """The tasks to come, as a share of all. Those of the sample have just one node."""
        sample = min(FIRST_BATCH, len(self.untried))
        return max(len(self.untried) + sample * (self._nodes - 1), 1) / self.count

    @property
    def _tails(self) -> float:
        """The share of the time for which the sample and the run each wait for their last task."""
        times = [each.task_s for each in self._measured] or [1]
        return 2 * max(self.batches[0].seconds) * min(times) / times[0] / self._time_s

    @property
    def most_pace_of_the_rest_s(self) -> float:
        """The slowest pace that still meets the deadline."""
        return self.most_pace_s * max(1 - self._used - self._tails, 0) / self._load

    def _may_search(self) -> bool:
        """The search gets half the time that the fastest configuration so far would leave over.

        The other half is for a slower one that it may find. If even the fastest is too slow, up to
        half of all the time goes to looking for a faster one, unless the guess may just do.
        """
        if math.isinf(self._time_s) or not self._measured:
            return self._used < 1 / 2
        paces = [each.pace_s / self.most_pace_s for each in self._measured]
        spare = 1 - min(paces) * self._load - self._tails
        if self._used <= spare:
            return self._used < spare / 2
        return self._used < 1 / 2 and paces[0] > _BOUND_ALLOWANCE

    def can_probe(self, configuration: Configuration) -> bool:
        return self._may_search() and super().can_probe(configuration)

    def measure(
        self, configuration: Configuration, hopeless_pace_s: float | None = None
    ) -> Probing[Performance]:
        found = yield from super().measure(configuration, hopeless_pace_s)
        if found.is_usable:
            self._measured.append(found)
        return found

    def has_time_to_sample(self, sample: Sequence[BatchResult]) -> bool:
        """Whether it may grow. That costs no time if the run has no more nodes than the sample."""
        mean_s = float(np.mean([each for batch in sample for each in batch.seconds]))
        run_s = len(self.untried) * mean_s / (sample[0].configuration.at_once * self._nodes)
        needed = (sample[-1].time_s + _BOUND_ALLOWANCE * run_s) / self._time_s + self._tails
        fits = self._nodes == 1 or self._used + needed < 1
        return fits and sum(batch.time_s for batch in sample) <= self._time_s / 2
