"""What a sample of tasks says of the whole bag: estimates, and one-sided 95% upper bounds."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from joulefront.bags.simulate import SimulatedNode, SimulatedRun, simulate
from joulefront.search.prober import Indices, draw

CONFIDENCE = 0.95
PRECISION = 0.05  # the bound on work is close enough once it is within this share of the estimate
_GROWTH = 0.2
_PHANTOM = 0.75
_SEQUENTIAL_CONFIDENCE = 0.995  # stricter, since a sample that stops itself stops when it is lucky
_NO_BOUND = 100  # caps a logarithm, so that its exponential stays finite
_SIMULATED_WAVES = 50  # only a bag's last waves are simulated: before them every slot is busy


def batches(
    pool: Indices,
    first: int,
    most: int,
    rng: np.random.Generator,
    stratified: bool = True,
    least: int = 1,
) -> Iterator[Indices]:
    """The draws of a sequential sample: `first` tasks, then a fifth more each time."""
    taken, most = 0, min(most, len(pool))
    while taken < most:
        count = min(max(math.ceil(_GROWTH * taken), 0 if taken else first, least), most - taken)
        batch = draw(pool, count, rng) if stratified else rng.choice(pool, count, replace=False)
        yield batch
        pool, taken = pool[~np.isin(pool, batch)], taken + count


class Sample:
    """The times of some tasks, and the number of others from the same bag that are still unseen.

    A sample usually misses the bag's few longest tasks, so Student's t alone is too low. The
    bounds therefore add a phantom task beyond the longest seen, by a share of that one's distance
    from the mean: far out on a skewed bag, and close by on a narrow one.
    """

    def __init__(self, seconds: ArrayLike, unseen: int, sequential: bool = False) -> None:
        self.seconds = np.asarray(seconds, dtype=float)
        self.size, self.unseen = len(self.seconds), unseen
        self.seen_s, self.longest_s = float(self.seconds.sum()), float(self.seconds.max())
        self.mean_s = self.seen_s / self.size
        self.phantom_s = self.longest_s + _PHANTOM * (self.longest_s - self.mean_s)
        self._confidence = _SEQUENTIAL_CONFIDENCE if sequential else CONFIDENCE
        self._variance = float(self.seconds.var())
        self.unseen_s = unseen * self.mean_s
        self.unseen_upper_s = self.unseen_s + self._margin_s(self.size)
        self.work_s = self.seen_s + self.unseen_s
        self.work_upper_s = self.seen_s + self.unseen_upper_s
        self.is_precise = self._is_precise_at(self.size)

    def _margin_s(self, size: int) -> float:
        """How far the bound on work would exceed the estimate after `size` tasks like these."""
        total, excess = self.size + self.unseen, self.phantom_s - self.mean_s
        variance = self._variance + excess**2 / (size + 1)
        error = math.sqrt(variance * total * (total - size) / (size + 1))
        return (total - size) * excess / (size + 1) + float(stdtrit(size, self._confidence)) * error

    def _is_precise_at(self, size: int) -> bool:
        return self._margin_s(size) <= PRECISION * self.work_s

    def more_needed(self) -> int:
        """How many more tasks like these would bring the bound within `PRECISION`."""
        sizes = range(self.size, self.size + self.unseen)
        return bisect_left(sizes, True, key=self._is_precise_at)

    @cached_property
    def longest_upper_s(self) -> float:
        """A bound on the bag's longest task, from Hill's fit of a Pareto tail to the sample."""
        tail = np.sort(self.seconds[self.seconds > 0])[-math.isqrt(self.size) - 1 :]
        if len(tail) < 2:
            return self.phantom_s
        index = float(np.log(tail[1:]).mean()) - math.log(tail[0])
        odds = self.unseen / self.size * CONFIDENCE / (1 - CONFIDENCE)
        return self.longest_s * math.exp(min(index * math.log1p(odds), _NO_BOUND))


@dataclass(frozen=True)
class Forecast:
    makespan_s: float
    makespan_upper_s: float
    energy_j: float
    energy_upper_j: float


def forecast(sample: Sample, nodes: Sequence[SimulatedNode], whole: bool = False) -> Forecast:
    """Predict a run of the unseen tasks, or of the `whole` bag, in any order on the nodes."""
    count = sample.unseen + whole * sample.size
    work_s = sample.work_s if whole else sample.unseen_s
    upper_s = sample.work_upper_s if whole else sample.unseen_upper_s
    if not count:
        return Forecast(0, 0, 0, 0)
    slots = sum(node.slots for node in nodes)
    rate = sum(node.slots * node.speed for node in nodes)
    slowest = min(node.speed for node in nodes)
    full_w = sum(node.watts[-1] for node in nodes)

    last = min(count, _SIMULATED_WAVES * slots + count % slots)
    end = _simulated(sample, last, nodes)
    steady_s = work_s * (1 - last / count) / rate
    makespan_s, energy_j = steady_s + end.makespan_s, steady_s * full_w + end.energy_j

    # Graham's bound: all slots are busy until the task that ends last has started.
    tail_s = sample.longest_s * (1 / slowest - 1 / rate)
    boot_s = max(node.boot_s for node in nodes)
    latest_s = boot_s + max(upper_s / rate + tail_s, sample.longest_upper_s / slowest)
    latest_s = max(min(latest_s, boot_s + upper_s / slowest), makespan_s)
    # Each further second of work is done at full power, and all else of the delay is spent idle.
    more_s = (upper_s - work_s) / rate
    idle_w = sum(node.watts[0] for node in nodes)
    most_j = energy_j + more_s * full_w + max(latest_s - makespan_s - more_s, 0) * idle_w
    return Forecast(makespan_s, latest_s, energy_j, most_j)


def _simulated(sample: Sample, count: int, nodes: Sequence[SimulatedNode]) -> SimulatedRun:
    """Simulate `count` tasks that have the sample's spread and mean."""
    ranks = ((np.arange(count) + 0.5) * sample.size / count).astype(int)
    seconds = np.sort(sample.seconds)[ranks]
    if seconds.any():
        seconds *= sample.mean_s / seconds.mean()
    return simulate(np.random.default_rng(0).permutation(seconds).tolist(), nodes)
