"""The nodes that a launch runs on, each with a `NodeMonitor`."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from joulefront.energy.account import Energy
from joulefront.energy.sampler import SensorSettings
from joulefront.energy.trace import Trace
from joulefront.launch.command import Command
from joulefront.launch.node_monitor import NodeDescription, NodeMonitor, NodeOrder, NodeReport
from joulefront.store.profile import Ceiling


@dataclass(frozen=True)
class Job:
    """The batch job that holds the nodes."""

    job_id: str
    nodes: list[str]
    partition: str
    cpus: int  # in all
    gpus: int  # in all
    exclusive: bool
    running: bool
    started: float
    ends: float  # infinite without a limit
    gpus_by_node: Mapping[str, int] = field(default_factory=dict)  # empty: an even share each

    def gpus_on(self, node: str) -> int:
        return self.gpus_by_node.get(node, self.gpus // len(self.nodes))


class NodeGroup(ABC):
    job: Job | None = None

    @abstractmethod
    def _call(self, method: str, *arguments: object) -> list[Any]:
        """Call a method of every node's monitor, and return their answers."""

    @cached_property
    def nodes(self) -> list[NodeDescription]:
        return self._call("describe")

    def idle(self, seconds: float) -> list[Energy]:
        return [row for rows in self._call("idle", seconds) for row in rows]

    def begin(self, order: NodeOrder) -> dict[str, float]:
        """How far each host's clock is ahead of ours, beyond what the delay could explain."""
        sent = time.time()
        times = self._call("begin", order)
        received = time.time()
        return {
            node.host: max(now - received, 0) + min(now - sent, 0)
            for node, now in zip(self.nodes, times, strict=True)
        }

    def traces_so_far(self) -> list[Trace]:
        return self._call("trace_so_far")

    def stop_ranks(self) -> None:
        """End the ranks of a followed probe on all nodes at once, and wait for their records."""
        self._call("stop_ranks")

    def end(self) -> list[NodeReport]:
        return self._call("end")

    def ceilings(self, threads: int) -> list[Ceiling]:
        return list(filter(None, self._call("ceiling", threads)))

    def placed(self, command: Command) -> tuple[list[str], dict[str, str]]:
        """The launcher and the environment that start the command on these nodes."""
        return list(command.launcher), command.environment()

    def require_running(self) -> None:  # noqa: B027
        """Raises if the nodes are being taken away, which is no failure of the program."""


class LocalNode(NodeGroup):
    def __init__(self, monitor: NodeMonitor) -> None:
        self._monitor = monitor

    def _call(self, method: str, *arguments: object) -> list[Any]:
        return [getattr(self._monitor, method)(*arguments)]


@contextmanager
def this_computer(settings: SensorSettings) -> Iterator[NodeGroup]:
    with NodeMonitor(settings) as monitor:
        yield LocalNode(monitor)
