"""Replay the sampling of a recorded bag: each trial sees only the tasks that it draws.

Reference: commands, bag estimate

It reads a table of runtimes, sacct's output (best with `--allocations --parsable2`), the Standard
Workload Format, or WfFormat, of which it takes the commonest program unless you give `--kind`.

With `--json`, each of the `trials` has `work_s`, `work_upper_s`, `makespan_s`, `makespan_upper_s`
and `more_needed`. The last is the number of further tasks that a bound within 5% would take.
"""

import math
from dataclasses import dataclass

import numpy as np

from joulefront.bags.estimate import Sample, batches, forecast
from joulefront.bags.runtimes import Runtimes
from joulefront.bags.simulate import SimulatedNode, simulate
from joulefront.search.prober import FIRST_BATCH, Indices

LEAST_SAMPLE = 5  # fewer tasks say next to nothing of the spread


@dataclass(frozen=True)
class SampleEstimate:
    sampled: int
    censored: int  # of the sampled tasks
    work_s: float
    work_upper_s: float
    makespan_s: float
    makespan_upper_s: float
    more_needed: int


class SamplingReplay:
    def __init__(self, bag: Runtimes, slots: int, stratified: bool = True) -> None:
        self._seconds, self._stratified = np.array(bag.seconds), stratified
        self._is_censored = np.zeros(len(bag.seconds), dtype=bool)
        self._is_censored[bag.censored] = True
        self._pool = np.array(bag.order or range(len(bag.seconds)))
        used = min(slots, len(bag.seconds))
        self._nodes = [SimulatedNode(used, [0] * (used + 1))]
        self.work_s = math.fsum(bag.seconds)
        self.makespan_s = simulate(bag.seconds, self._nodes).makespan_s

    def sample(
        self, share: float, rng: np.random.Generator, sequential: bool = False
    ) -> tuple[Indices, Sample]:
        """A `sequential` sample stops before that share of the bag once its bound is close."""
        most = max(round(share * len(self._pool)), LEAST_SAMPLE)
        first = FIRST_BATCH if sequential else most
        seen: Indices = self._pool[:0]
        for batch in batches(self._pool, first, most, rng, self._stratified):
            seen = np.concatenate([seen, batch])
            sample = Sample(self._seconds[seen], len(self._pool) - len(seen), sequential)
            if sample.is_precise:
                break
        return seen, sample

    def trial(
        self, share: float, rng: np.random.Generator, sequential: bool = False
    ) -> SampleEstimate:
        seen, sample = self.sample(share, rng, sequential)
        predicted = forecast(sample, self._nodes, whole=True)
        return SampleEstimate(
            sampled=sample.size,
            censored=int(self._is_censored[seen].sum()),
            work_s=sample.work_s,
            work_upper_s=sample.work_upper_s,
            makespan_s=predicted.makespan_s,
            makespan_upper_s=predicted.makespan_upper_s,
            more_needed=sample.more_needed(),
        )
