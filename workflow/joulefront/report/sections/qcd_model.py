"""A model of the QCD benchmarks on more ranks, from measured bandwidth and latency.

One case sets the speed of the kernels. Nothing is fitted to the others, so they can test it.
"""

import math
import re
from typing import NamedTuple

import numpy as np

from joulefront.report.results import Results
from joulefront.report.sections.roofline import READ, ceilings
from joulefront.stats.intervals import Estimate
from joulefront.store.parquet import Row
from joulefront.store.rows import cores
from joulefront.workloads.qcd.lattice import parse_lattice, rank_grid
from joulefront.workloads.qcd.phases import COMPUTING, REST

_MICROSECOND = 1e-6
_LATTICE = re.compile(r"--lattice (\d+x\d+x\d+x\d+)")
_COUNTS = ("halo_exchanges", "face_site_bytes", "global_sums")


class _Collective:
    """The latencies of one collective in one case, from metrics named latency.OPERATION.BYTES."""

    def __init__(self, case: Row, latencies: dict[str, Estimate]) -> None:
        seconds = {int(n.split(".")[2]): us.value * _MICROSECOND for n, us in latencies.items()}
        self.case, (self.sizes, self.seconds) = case, zip(*sorted(seconds.items()), strict=True)

    def at(self, size: float) -> float:
        """The seconds for a message. Beyond the largest that was measured, its bandwidth holds."""
        return float(np.interp(size, self.sizes, self.seconds) * max(1, size / self.sizes[-1]))


def _latencies(results: Results, operation: str) -> list[_Collective]:
    found = results.medians(rf"latency\.{operation}\.[1-9][0-9]*")
    return [_Collective(case, own) for case, own in found if case["ranks"] > 1 and not case["gpus"]]


class MeasuredMachine:
    """The study's bandwidths and latencies. `lacking` says what else a prediction needs."""

    def __init__(self, results: Results) -> None:
        roofs = ceilings(results).items()
        self._read_gbs = {0: 0.0} | {n: roof[READ].value for n, roof in roofs if READ in roof}
        self._broadcasts = [each for each in _latencies(results, "bcast") if len(each.sizes) > 1]
        self._sums = _latencies(results, "allreduce")
        needed = {
            "the benchmark `ceilings`": len(self._read_gbs) > 1,
            "`collectives` with bcast on two sizes or more, and allreduce, on several ranks": (
                self._broadcasts and self._sums
            ),
        }
        self.lacking = ", and ".join(what for what, is_there in needed.items() if not is_there)

    @property
    def knows_the_network(self) -> bool:
        kinds = self._broadcasts, self._sums
        return all(any(each.case["nodes"] > 1 for each in kind) for kind in kinds)

    def read_gbs(self, cores: float) -> float:
        """One node's read bandwidth. More cores than were measured add nothing."""
        counts = sorted(self._read_gbs)
        return float(np.interp(cores, counts, [self._read_gbs[count] for count in counts]))

    @staticmethod
    def _nearest(measured: list[_Collective], ranks: int, nodes: int) -> _Collective:
        def distance(each: _Collective) -> tuple[bool, float, float]:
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
    """The seconds that each part takes."""

    kernels: float
    halos: float
    sums: float
    python: float


class ScalingModel:
    """The model of one work, built from a base case for which `applies` is true."""

    def __init__(self, machine: MeasuredMachine, base: Row, metrics: dict[str, Estimate]) -> None:
        self.machine, self.base = machine, base
        self.lattice = parse_lattice(_LATTICE.findall(base["command"])[0])
        phases = {name.removeprefix("phase."): figure.value for name, figure in metrics.items()}
        self.kernels_s = sum(phases.get(name, 0) for name in COMPUTING)
        self.python_s = phases.get(REST, 0)
        self.exchanges, self.face_site_bytes, self.sums = (metrics[n].value for n in _COUNTS)

    @staticmethod
    def applies(base: Row, metrics: dict[str, Estimate]) -> bool:
        has_lattice = bool(_LATTICE.search(base["command"] or ""))
        return has_lattice and not base["gpus"] and all(name in metrics for name in _COUNTS)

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
