"""A backend of the search loop that replays a recorded bag on a recorded sweep."""

from collections.abc import Mapping, Sequence

import numpy as np

from joulefront.bags.simulate import SimulatedNode, SimulatedRun, simulate
from joulefront.search.bag_space import Configuration
from joulefront.search.prober import BatchRequest, BatchResult


class RecordedBackend:
    def __init__(
        self,
        runtimes: Sequence[float],
        sweep: Mapping[Configuration, tuple[float, float]],
        idle_w: float,
        noise: float,
        seed: int,
    ) -> None:
        """The `sweep` gives the factor on every runtime, and the watts of a full node."""
        self._runtimes, self._sweep, self._idle_w = np.array(runtimes), sweep, idle_w
        self._noise, self._rng = noise, np.random.default_rng(seed)
        self.spent_s = self.spent_j = 0.0
        self.finished: set[int] = set()

    def _outcome(
        self, configuration: Configuration, seconds: list[float], nodes: int
    ) -> SimulatedRun:
        slots, (_, busy_w) = configuration.at_once, self._sweep[configuration]
        node = SimulatedNode(slots, np.linspace(self._idle_w, busy_w, slots + 1).tolist())
        return simulate(seconds, [node] * nodes)

    def whole_bag(self, configuration: Configuration, nodes: int) -> SimulatedRun:
        """What the whole bag truly takes, without noise."""
        seconds = self._runtimes * self._sweep[configuration][0]
        return self._outcome(configuration, seconds.tolist(), nodes)

    def probe(self, request: BatchRequest) -> BatchResult:
        configuration, tasks = request.configuration, request.tasks
        slowness, busy_w = self._sweep[configuration]
        errors = 1 + self._noise * self._rng.standard_normal(len(tasks) + 1)
        needed = self._runtimes[tasks] * slowness * errors[1:]
        seconds = needed.clip(max=request.limit_s)
        finished = (seconds == needed).tolist()
        outcome = self._outcome(configuration, seconds.tolist(), 1)
        self.spent_s += outcome.makespan_s
        self.spent_j += outcome.energy_j
        self.finished -= set(tasks)
        self.finished |= {task for task, done in zip(tasks, finished, strict=True) if done}
        watts = busy_w * errors[0], self._idle_w
        cost = outcome.makespan_s, outcome.energy_j * errors[0]
        return BatchResult(configuration, tasks, seconds.tolist(), finished, *watts, *cost)
