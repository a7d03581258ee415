"""A model of the QCD benchmarks on more ranks, from measured bandwidth and latency.

One case sets the speed of the kernels. Nothing is fitted to the others, so they can test it.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from joulefront.report.results import Results, cores
from joulefront.store.parquet import Row
from joulefront.workloads.qcd.lattice import Extents, rank_grid

_MICROSECOND = 1e-6


class Unmeasured(Exception):
    """What the study lacks for a prediction."""


@dataclass(frozen=True)
class Latencies:
    """Of one collective in one case: seconds by the message's bytes."""

    case: Row
    seconds: dict[int, float]

    def at(self, size: float) -> float:
        """Beyond the largest message, at its bandwidth."""
        sizes = sorted(self.seconds)
        within = float(np.interp(size, sizes, [self.seconds[each] for each in sizes]))
        return within * max(1, size / sizes[-1])


def _latencies(results: Results, operation: str) -> list[Latencies]:
    return [
        Latencies(
            case, {int(name.split(".")[2]): us.value * _MICROSECOND for name, us in found.items()}
        )
        for case, found in results.metrics(rf"latency\.{operation}\.[1-9][0-9]*")
        if case["ranks"] > 1 and not case["gpus"]
    ]


class Machine:
    def __init__(self, results: Results) -> None:
        self._read_gbs: dict[int, float] = {0: 0}
        for case, found in results.metrics("read_gbs"):
            if case["nodes"] == 1 and not case["gpus"]:
                known = self._read_gbs.get(cores(case), 0)
                self._read_gbs[cores(case)] = max(known, found["read_gbs"].value)
        self._broadcasts = [each for each in _latencies(results, "bcast") if len(each.seconds) > 1]
        self._sums = _latencies(results, "allreduce")
        needed = {
            "the benchmark `ceilings`": len(self._read_gbs) > 1,
            "`collectives` with bcast on two sizes or more, and allreduce, on several ranks": (
                self._broadcasts and self._sums
            ),
        }
        if lacking := [what for what, is_there in needed.items() if not is_there]:
            raise Unmeasured(", and ".join(lacking))

    @property
    def knows_the_network(self) -> bool:
        kinds = self._broadcasts, self._sums
        return all(any(each.case["nodes"] > 1 for each in kind) for kind in kinds)

    def read_gbs(self, cores: float) -> float:
        """Of one node. More cores than were measured add nothing."""
        counts = sorted(self._read_gbs)
        return float(np.interp(cores, counts, [self._read_gbs[count] for count in counts]))

    @staticmethod
    def _nearest(measured: list[Latencies], ranks: int, nodes: int) -> Latencies:
        def distance(each: Latencies) -> tuple[bool, float, float]:
            other_medium = (each.case["nodes"] > 1) != (nodes > 1)
            return other_medium, abs(math.log(each.case["ranks"] / ranks)), each.at(0)

        return min(measured, key=distance)

    def message_s(self, size: float, nodes: int) -> float:
        """A broadcast to two ranks is one message, and each doubling adds another."""
        broadcast = self._nearest(self._broadcasts, 2, nodes)
        return broadcast.at(size) / math.log2(broadcast.case["ranks"])

    def sum_s(self, ranks: int, nodes: int) -> float:
        allreduce = self._nearest(self._sums, ranks, nodes)
        return allreduce.at(0) * math.log2(ranks) / math.log2(allreduce.case["ranks"])


class Prediction(NamedTuple):
    """Seconds."""

    kernels: float
    halos: float
    sums: float
    python: float


@dataclass(frozen=True)
class Model:
    machine: Machine
    base: Row
    lattice: Extents
    kernels_s: float  # of the base case, as is the next
    python_s: float
    exchanges: float
    face_site_bytes: float  # over all exchanges
    sums: float

    def predict(self, nodes: int, ranks: int, threads: int) -> Prediction:
        """Raises BadInput where the lattice cannot be divided between the ranks."""
        machine, base, grid = self.machine, self.base, rank_grid(self.lattice, ranks)
        bandwidth = nodes * machine.read_gbs(ranks * threads / nodes)
        base_bandwidth = base["nodes"] * machine.read_gbs(cores(base) / base["nodes"])
        block = [extent // parts for extent, parts in zip(self.lattice, grid, strict=True)]
        faces = [math.prod(block) // block[mu] for mu in range(4) if grid[mu] > 1]
        sizes = [sites * self.face_site_bytes / self.exchanges for sites in faces]
        return Prediction(
            self.kernels_s * base_bandwidth / bandwidth,
            self.exchanges * sum(2 * machine.message_s(size, nodes) for size in sizes),
            self.sums * machine.sum_s(ranks, nodes),
            self.python_s,
        )
