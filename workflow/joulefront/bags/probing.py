"""Compare configurations on a few tasks each, and keep account of what that costs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from joulefront.bags.estimate import FIRST_BATCH, Indices, draw
from joulefront.bags.space import Batch, Configuration, ProbeBackend

NOISE = 0.02  # assumed of any one figure of time or power
_PAIRED_PILOT = 5
_WAVES = 4  # of different tasks, so that most of them meet the full contention
_RESOLUTION = 0.03  # aimed at with different tasks
_LEAST_PROBES = 25  # that a bag must have tasks for
_LEAST_FINISHED = 0.75  # of the pilot's share; with fewer, the configuration is breaking tasks


@dataclass(frozen=True)
class Reading:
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


class Prober:
    """Repeatable tasks are compared with themselves; others can only be compared as samples."""

    def __init__(
        self, rig: ProbeBackend, tasks: Sequence[int], repeatable: bool, seed: int
    ) -> None:
        self.rig, self.is_paired, self.count = rig, repeatable, len(tasks)
        self.rng = np.random.default_rng(seed)
        self.untried: Indices = np.array(tasks)
        self.stints: list[Batch] = []
        self._panel: list[tuple[int, float]] = []
        self.typical_s = self._scatter = self._finished_share = 0.0
        self._mean_size = 0.0  # in typical tasks, once it is known
        self._worth = 0.0  # of the work done since the pilot, in typical tasks

    def run(
        self, configuration: Configuration, tasks: Indices, limit_s: float | None = None
    ) -> Batch:
        self.untried = self.untried[~np.isin(self.untried, tasks)]
        self.stints.append(self.rig.probe(configuration, tasks.tolist(), limit_s))
        return self.stints[-1]

    def fresh(self, count: int) -> Indices:
        return draw(self.untried, min(count, len(self.untried)), self.rng)

    def pilot(self, configuration: Configuration, widest: int) -> bool:
        """Learn what the tasks are like. Returns whether enough of them finished to go on."""
        size = max(_PAIRED_PILOT, 2 * widest) if self.is_paired else FIRST_BATCH
        stint = self.run(configuration, self.fresh(size))
        rows = zip(stint.tasks, stint.seconds, stint.finished, strict=True)
        done = [(task, seconds) for task, seconds, finished in rows if finished and seconds]
        if len(done) < max(widest * self.is_paired, 2):
            return False
        logs = np.log([seconds for _, seconds in done])
        # Repeats are waste, so they use shorter tasks; but the shortest may be mostly start-up.
        self.typical_s = math.exp(np.quantile(logs, 0.25 if self.is_paired else 0.5))
        self._scatter = float(logs.std(ddof=1))
        self._finished_share = len(done) / len(stint.tasks)
        # Tasks of like length leave no slot waiting.
        self._panel = sorted(done, key=lambda pair: abs(math.log(pair[1] / self.typical_s)))
        return True

    def size(self, configuration: Configuration) -> int:
        """The tasks in one probe."""
        if self.is_paired:
            return configuration.at_once
        wanted = min((self._scatter / _RESOLUTION) ** 2, self.count / _LEAST_PROBES)
        return max(math.ceil(wanted), _WAVES * configuration.at_once)

    def error(self, configuration: Configuration) -> float:
        scatter = 0 if self.is_paired else self._scatter / math.sqrt(self.size(configuration))
        return math.hypot(NOISE, scatter)

    def can_probe(self, configuration: Configuration) -> bool:
        """A third of the bag is kept for the sample and the run."""
        return self.is_paired or len(self.untried) - self.size(configuration) >= self.count / 3

    def read(self, configuration: Configuration, most_pace_s: float | None = None) -> Reading:
        """A task that has already been done once is ended if it falls behind `most_pace_s`."""
        size = self.size(configuration)
        if self.is_paired:
            tasks, before = map(np.array, zip(*self._panel[:size], strict=True))
            scale = self.typical_s / before.mean()
            limit_s = most_pace_s and most_pace_s * size * before.max() / self.typical_s
            stint = self.run(configuration, tasks, limit_s)
            task_s, is_usable = scale * float(np.mean(stint.seconds)), all(stint.finished)
        else:
            stint = self.run(configuration, self.fresh(size))
            seconds = np.array(stint.seconds)
            done = seconds[np.array(stint.finished) & (seconds > 0)]
            is_usable = len(done) >= _LEAST_FINISHED * self._finished_share * len(seconds)
            task_s = math.exp(np.log(done).mean()) if len(done) else self.typical_s
            self._worth += float(done.sum()) / task_s
        return Reading(configuration, task_s, stint.busy_w, self.error(configuration), is_usable)

    def weigh(self, best: Reading) -> None:
        """Once: learn how the mean task compares with the typical one, which a few tasks gave.

        That is done on the best configuration so far, where it wastes little.
        """
        if self._mean_size or not self.is_paired or len(self.untried) < 3 * FIRST_BATCH:
            return
        stint = self.run(best.configuration, self.fresh(FIRST_BATCH))
        sizes = np.array(stint.seconds) / best.task_s
        self._worth += float(sizes.sum())
        self._mean_size = float(
            max(sizes.mean() - sizes.std() / math.sqrt(len(sizes)), sizes.min())
        )

    def wasted(self, best: Reading) -> float:
        """The energy spent beyond what the same work takes at best, in tasks at best."""
        pilot, *later = self.stints
        # The pilot's tasks count as typical ones: one long task must not use up the allowance.
        task_j = pilot.busy_w * self.typical_s / pilot.configuration.at_once
        spent_j = len(pilot.tasks) * task_j + sum(stint.energy_j for stint in later)
        return (spent_j / best.task_j - len(pilot.tasks) - self._worth) / (self._mean_size or 1)
