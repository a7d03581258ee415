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
class NodeType:
    slots: int
    watts: Sequence[float]  # of the whole node, with 0, 1, ... `slots` tasks running
    speed: float = 1.0  # a task takes its runtime divided by this
    off_w: float | None = None  # drawn once the node has drained; None: it idles until the end

    def __post_init__(self) -> None:
        if self.slots < 1:
            raise BadInput(f"a node needs at least one slot, not {self.slots}")
        if len(self.watts) != self.slots + 1:
            raise BadInput(
                f"a node with {counted(self.slots, 'slot')} needs {self.slots + 1} figures of "
                f"power, from idle to full, not {len(self.watts)}"
            )
        if not all(0 <= watts < math.inf for watts in (*self.watts, self.drained_w)):
            raise BadInput("a node's power must be finite and not negative")
        if not 0 < self.speed < math.inf:
            raise BadInput(f"a node's speed must be positive and finite, not {self.speed}")

    @property
    def drained_w(self) -> float:
        return self.watts[0] if self.off_w is None else self.off_w


@dataclass(frozen=True)
class Outcome:
    makespan_s: float
    energy_j: float
    idle_energy_j: float  # the part of `energy_j` drawn by nodes with no task, idle or off
    utilisation: float  # the share of all slots' time that went to tasks


def simulate(runtimes: Sequence[float], nodes: Sequence[NodeType]) -> Outcome:
    """Run the tasks in order on `nodes`, one entry a node. Of slots that are free at the same
    moment, the earlier node's goes first."""
    if not nodes:
        raise BadInput("a bag needs at least one node")
    seconds = list(map(float, runtimes))
    if not math.isfinite(sum(seconds)) or min(seconds, default=0) < 0:
        raise BadInput("runtimes must be finite and not negative")
    ends = _slot_ends(seconds, [node.speed for node in nodes for _ in range(node.slots)])
    makespan = max(ends)

    # No slot waits while tasks remain, so a node starts full and loses a task at each slot's end.
    working = idle = 0.0
    remaining = iter(ends)
    for node in nodes:
        now = 0.0
        for done, end in enumerate(sorted(islice(remaining, node.slots))):
            working += node.watts[node.slots - done] * (end - now)
            now = end
        idle += node.drained_w * (makespan - now)
    utilisation = math.fsum(end / makespan for end in ends) / len(ends) if makespan else 0.0
    return Outcome(makespan, float(working + idle), float(idle), utilisation)


def _slot_ends(seconds: list[float], speeds: list[float]) -> list[float]:
    """When each slot finishes its last task.

    A heap entry is one integer, the time in ticks above the slot's number: it orders as the pair
    would, and compares much faster. A tick is a power of two, so whole seconds tie exactly.
    """
    longest = max(seconds, default=0) / min(speeds)
    tick = math.ldexp(1, max(math.frexp(longest)[1] - _TICK_BITS, -900))
    work_per_tick = [float(speed) * tick for speed in speeds]
    shift = len(speeds).bit_length()
    mask = (1 << shift) - 1

    heap = list(range(len(speeds)))
    tasks = iter(seconds)
    for slot, runtime in enumerate(islice(tasks, len(heap))):
        heap[slot] += int(runtime / work_per_tick[slot]) << shift
    heapify(heap)
    for runtime in tasks:
        first = heap[0]
        heapreplace(heap, first + (int(runtime / work_per_tick[first & mask]) << shift))

    ends = [0.0] * len(heap)
    for entry in heap:
        ends[entry & mask] = (entry >> shift) * tick
    return ends
