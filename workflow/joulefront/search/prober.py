"""What all searches of a bag share: probes of a configuration on a few tasks, and their cost."""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from joulefront.search.bag_space import Configuration, guesses
from joulefront.units import counted

NOISE = 0.02  # the relative error that is assumed of any one figure of time or power
FIRST_BATCH = 30  # the fewest tasks that show the spread of their times
_PAIRED_PILOT = 5
_WAVES = 4  # of different tasks in a probe, so that most of them meet the full contention
_RESOLUTION = 0.03  # the error that a probe on different tasks aims at
_LEAST_PROBES = 25  # a probe is kept so small that the bag has tasks for this many
_LEAST_FINISHED = 0.75  # of the pilot's share; with fewer, the configuration is breaking tasks
UNLIKELY_TO_PAY = (
    "A search is unlikely to pay for itself, so the plan takes all cores at the highest clock"
)

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class BatchRequest:
    """Asks a backend to run some tasks once each, and to end any that takes over `limit_s`."""

    configuration: Configuration
    tasks: list[int]
    limit_s: float | None


@dataclass(frozen=True)
class BatchResult:
    configuration: Configuration
    tasks: list[int]
    seconds: list[float]  # a lower bound for a task that did not finish
    finished: list[bool]
    busy_w: float  # of one node with all its slots in use
    idle_w: float
    time_s: float
    energy_j: float


Found = TypeVar("Found")
Probing = Generator[BatchRequest, BatchResult, Found]


class SearchSkipped(Exception):
    """A search cannot help this bag. The message tells the user why."""


@dataclass(frozen=True)
class Performance:
    """A configuration's figures for the bag's typical task."""

    configuration: Configuration
    task_s: float
    busy_w: float
    error: float  # the standard deviation of the logarithm of `task_s`
    is_usable: bool = True

    @property
    def pace_s(self) -> float:
        """Node-seconds for each task."""
        return self.task_s / self.configuration.at_once

    @property
    def task_j(self) -> float:
        return self.busy_w * self.pace_s


def draw(pool: Indices, count: int, rng: np.random.Generator) -> Indices:
    """A stratified sample in random order: one task from each of `count` runs of neighbours.

    The runs start at a random place, so that every task has the same chance.
    """
    edges = np.arange(count + 1) * len(pool) // count
    places = rng.integers(edges[:-1], edges[1:]) + rng.integers(len(pool))
    return rng.permutation(pool[places % len(pool)])


class Prober:
    """Picks the tasks of each probe.

    If tasks are repeatable, probes are paired: every configuration runs the same ones. Otherwise
    each probe is a new sample. `most_pace_s` is the slowest pace that meets the deadline.
    """

    def __init__(
        self, tasks: Sequence[int], repeatable: bool, most_pace_s: float, seed: int
    ) -> None:
        self.is_paired, self.count, self.most_pace_s = repeatable, len(tasks), most_pace_s
        self.rng = np.random.default_rng(seed)
        self.untried: Indices = np.array(tasks)
        self.batches: list[BatchResult] = []
        self._panel: list[tuple[int, float]] = []  # the tasks to repeat, with their pilot times
        self._typical_s = self._scatter = self._finished_share = 0.0
        self._mean_size = 0.0  # the mean task in typical tasks, once it is known
        self._worth = 0.0  # the work done since the pilot, in typical tasks

    def run(
        self, configuration: Configuration, tasks: Indices, limit_s: float | None = None
    ) -> Probing[BatchResult]:
        self.untried = self.untried[~np.isin(self.untried, tasks)]
        self.batches.append((yield BatchRequest(configuration, tasks.tolist(), limit_s)))
        return self.batches[-1]

    def _fresh(self, count: int) -> Indices:
        return draw(self.untried, min(count, len(self.untried)), self.rng)

    def pilot(self, space: Sequence[Configuration], least_waves: int = 6) -> Probing[None]:
        """Learn what the tasks are like, if they fill a node at least `least_waves` times."""
        widest = max(each.at_once for each in space)
        if self.count < max(least_waves * widest, 0 if self.is_paired else 2 * FIRST_BATCH):
            raise SearchSkipped(f"{UNLIKELY_TO_PAY}: {counted(self.count, 'task')} are too few.")
        size = max(_PAIRED_PILOT, 2 * widest) if self.is_paired else FIRST_BATCH
        batch = yield from self.run(guesses(space)[0], self._fresh(size))
        rows = zip(batch.tasks, batch.seconds, batch.finished, strict=True)
        done = [(task, seconds) for task, seconds, finished in rows if finished and seconds]
        if len(done) < max(widest * self.is_paired, 2):
            raise SearchSkipped("Too few of the first tasks finished to compare configurations.")
        logs = np.log([seconds for _, seconds in done])
        # Repeats are waste, so they use shorter tasks; but the shortest may be mostly start-up.
        self._typical_s = math.exp(np.quantile(logs, 0.25 if self.is_paired else 0.5))
        self._scatter = float(logs.std(ddof=1))
        self._finished_share = len(done) / len(batch.tasks)
        self.most_pace_s *= self._typical_s / float(np.mean(batch.seconds))
        # Tasks of like length leave no slot waiting.
        self._panel = sorted(done, key=lambda pair: abs(math.log(pair[1] / self._typical_s)))

    def size(self, configuration: Configuration) -> int:
        """The number of tasks in one probe."""
        if self.is_paired:
            return configuration.at_once
        wanted = min((self._scatter / _RESOLUTION) ** 2, self.count / _LEAST_PROBES)
        return max(math.ceil(wanted), _WAVES * configuration.at_once)

    def error(self, configuration: Configuration) -> float:
        scatter = 0 if self.is_paired else self._scatter / math.sqrt(self.size(configuration))
        return math.hypot(NOISE, scatter)

    def can_spare(self, tasks: int) -> bool:
        """A third of the bag is kept for the sample and the run."""
        return len(self.untried) - tasks >= self.count / 3

    def can_probe(self, configuration: Configuration) -> bool:
        return self.is_paired or self.can_spare(self.size(configuration))

    def measure(
        self, configuration: Configuration, hopeless_pace_s: float | None = None
    ) -> Probing[Performance]:
        """One probe, after the pilot. A repeated task is ended once its pace is hopeless."""
        size = self.size(configuration)
        if self.is_paired:
            tasks, before = map(np.array, zip(*self._panel[:size], strict=True))
            scale = self._typical_s / before.mean()
            limit_s = hopeless_pace_s and hopeless_pace_s * size * before.max() / self._typical_s
            batch = yield from self.run(configuration, tasks, limit_s)
            task_s, usable = scale * float(np.mean(batch.seconds)), all(batch.finished)
        else:
            batch = yield from self.run(configuration, self._fresh(size))
            seconds = np.array(batch.seconds)
            done = seconds[np.array(batch.finished) & (seconds > 0)]
            usable = len(done) >= _LEAST_FINISHED * self._finished_share * len(seconds)
            task_s = math.exp(np.log(done).mean()) if len(done) else self._typical_s
            self._worth += float(done.sum()) / task_s
        return Performance(configuration, task_s, batch.busy_w, self.error(configuration), usable)

    def measure_mean(self, configuration: Configuration, size: int) -> Probing[Performance]:
        """The plain mean of `size` new tasks, which needs no pilot."""
        batch = yield from self.run(configuration, self._fresh(size))
        mean_s = float(np.mean(batch.seconds))
        error = float(np.std(batch.seconds)) / (mean_s * size**0.5 or 1)
        usable = any(batch.finished) and mean_s > 0
        return Performance(configuration, mean_s, batch.busy_w, error, usable)

    def learn_mean_size(self, best: Performance) -> Probing[None]:
        """Learn, once, how much longer the mean task is than the pilot's typical one.

        These tasks run on the best configuration so far, where they waste little.
        """
        if self._mean_size or not self.is_paired or len(self.untried) < 3 * FIRST_BATCH:
            return
        batch = yield from self.run(best.configuration, self._fresh(FIRST_BATCH))
        sizes = np.array(batch.seconds) / best.task_s
        self._worth += float(sizes.sum())
        self._mean_size = float(
            max(sizes.mean() - sizes.std() / math.sqrt(len(sizes)), sizes.min())
        )

    def wasted(self, best: Performance) -> float:
        """The energy spent beyond what the same work takes on `best`, in tasks on `best`."""
        pilot, *later = self.batches
        # The pilot's tasks count as typical ones: one long task must not use up the allowance.
        task_j = pilot.busy_w * self._typical_s / pilot.configuration.at_once
        spent_j = len(pilot.tasks) * task_j + sum(batch.energy_j for batch in later)
        return (spent_j / best.task_j - len(pilot.tasks) - self._worth) / (self._mean_size or 1)
