"""Makespan and energy of a self-scheduled bag: each free slot takes the next task of the list."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from heapq import heapify, heapreplace
from itertools import islice

from joulefront.errors import BadInput
from joulefront.units import counted

# The longest task lasts about 2**_TICK_BITS ticks, so a tick is far below a float's rounding.
_TICK_BITS = 70


@dataclass(frozen=True)
class SimulatedNode:
    slots: int
    watts: Sequence[float]  # of the whole node, with 0, 1, ... `slots` tasks running
    speed: float = 1.0  # a task takes its runtime divided by this
    off_w: float | None = None  # drawn once the node has drained; None: it idles until the end
    shutdown_s: float = 0.0
    shutdown_j: float = 0.0
    boot_s: float = 0.0  # before its first task
    boot_j: float = 0.0

    def __post_init__(self) -> None:
        if self.slots < 1:
            raise BadInput(f"a node needs at least one slot, not {self.slots}")
        if len(self.watts) != self.slots + 1:
            raise BadInput(
                f"a node with {counted(self.slots, 'slot')} needs {self.slots + 1} figures of "
                f"power, from idle to full, not {len(self.watts)}"
            )
        switching = self.off_w or 0, self.shutdown_s, self.shutdown_j, self.boot_s, self.boot_j
        if not all(0 <= figure < math.inf for figure in (*self.watts, *switching)):
            raise BadInput("a node's power, boot and shutdown must be finite and not negative")
        if not 0 < self.speed < math.inf:
            raise BadInput(f"a node's speed must be positive and finite, not {self.speed}")

    def drained_j(self, seconds: float) -> float:
        """It is switched off only where there is time for that, and it saves energy."""
        idle_j = self.watts[0] * seconds
        if self.off_w is None or seconds < self.shutdown_s:
            return idle_j
        return min(idle_j, self.shutdown_j + self.off_w * (seconds - self.shutdown_s))


@dataclass(frozen=True)
class SimulatedRun:
    makespan_s: float
    energy_j: float
    idle_energy_j: float  # the part of `energy_j` drawn by nodes with no task: booting, idle or off
    utilisation: float  # the share of all slots' time that went to tasks
    tail_energy_j: float  # the part drawn after the first slot has found no task left


def simulate(runtimes: Sequence[float], nodes: Sequence[SimulatedNode]) -> SimulatedRun:
    """Run the tasks in order on `nodes`, one entry a node. Of slots that are free at the same
    moment, the earlier node's goes first."""
    if not nodes:
        raise BadInput("a bag needs at least one node")
    seconds = list(map(float, runtimes))
    if not math.isfinite(sum(seconds)) or min(seconds, default=0) < 0:
        raise BadInput("runtimes must be finite and not negative")
    speeds = [node.speed for node in nodes for _ in range(node.slots)]
    starts = [node.boot_s for node in nodes for _ in range(node.slots)]
    ends = _slot_ends(seconds, speeds, starts)
    makespan, first_free = max(ends), min(ends)

    # No slot waits while tasks remain, so a node starts full and loses a task at each slot's end.
    working = idle = before_tail = 0.0
    remaining = iter(ends)
    for node in nodes:
        now = node.boot_s
        booted = min(first_free / now, 1) if now else 1
        before_tail += booted * node.boot_j + node.watts[-1] * max(first_free - now, 0)
        for done, end in enumerate(sorted(islice(remaining, node.slots))):
            working += node.watts[node.slots - done] * max(end - now, 0)
            now = end
        idle += node.boot_j + node.drained_j(makespan - now)
    busy = math.fsum(ends) - math.fsum(starts)
    utilisation = busy / (makespan * len(ends)) if makespan else 0.0
    energy = float(working + idle)
    return SimulatedRun(makespan, energy, float(idle), utilisation, max(energy - before_tail, 0.0))


def _slot_ends(seconds: list[float], speeds: list[float], starts: list[float]) -> list[float]:
    """When each slot finishes its last task.

    A heap entry is one integer, the time in ticks above the slot's number: it orders as the pair
    would, and compares much faster. A tick is a power of two, so whole seconds tie exactly.
    """
    longest = max(max(seconds, default=0) / min(speeds), max(starts))
    tick = math.ldexp(1, max(math.frexp(longest)[1] - _TICK_BITS, -900))
    work_per_tick = [float(speed) * tick for speed in speeds]
    shift = len(speeds).bit_length()
    mask = (1 << shift) - 1

    heap = [(int(start / tick) << shift) + slot for slot, start in enumerate(starts)]
    tasks = iter(seconds)
    for slot in [slot for slot, start in enumerate(starts) if not start][: len(seconds)]:
        heap[slot] += int(next(tasks) / work_per_tick[slot]) << shift
    heapify(heap)
    for runtime in tasks:
        first = heap[0]
        heapreplace(heap, first + (int(runtime / work_per_tick[first & mask]) << shift))

    ends = [0.0] * len(heap)
    for entry in heap:
        ends[entry & mask] = (entry >> shift) * tick
    return ends
