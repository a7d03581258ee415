"""Prepare the ranks for a run on GPUs. The host still reads files, and checks the answers."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from joulefront.workloads.gpu import device_result, mpi_takes_device_memory, rank_device
from joulefront.workloads.qcd.backend import Backend, GaugeBackend
from joulefront.workloads.qcd.cost import FIELD_REALS, REAL_BYTES
from joulefront.workloads.qcd.cpu.operator import ROTATION_REALS
from joulefront.workloads.qcd.domain import Domain
from joulefront.workloads.qcd.gpu.card import Card
from joulefront.workloads.qcd.gpu.gauge import GpuGauge
from joulefront.workloads.qcd.gpu.links import LinkFields, box_widths
from joulefront.workloads.qcd.gpu.operator import GpuBackend
from joulefront.workloads.qcd.lattice import Extents, lattice_name
from joulefront.workloads.qcd.solvers import LEAST_HALF_MASS
from joulefront.workloads.qcd.stage import Stage
from joulefront.workloads.ranks import World, on_every_rank
from joulefront.workloads.result import Metrics, Result

_DEFAULT_RUN_S = 6  # NVML's energy needs 5 s


class GpuStage(Stage):
    link_reals = ROTATION_REALS
    has_phases = False  # the host only queues the work, so its clock cannot tell them apart

    def __init__(self, ranks: World, lattice: Extents, threads: int | None, needs: int) -> None:
        self._device = device = rank_device(ranks)
        # A gauge field arrives as a copy in natural order.
        sites = math.prod(box_widths(Domain.divide(lattice, ranks).block))
        size_bytes = sites * (needs + FIELD_REALS * REAL_BYTES["double"])
        what = f"lattice {lattice_name(lattice)}"
        remedy = "Use more GPUs, a smaller lattice or fewer right-hand sides"
        on_every_rank(ranks, lambda: device.require(size_bytes, what, remedy))
        super().__init__(ranks, lattice, threads, needs)
        self._fields = LinkFields(Card(device, self.domain))
        if ranks.size > 1:
            self.details["halos"] = "cuda-aware" if mpi_takes_device_memory() else "pinned"

    def inner_precision(self, mass: float, rhs: int) -> str:
        return "half" if mass >= LEAST_HALF_MASS else "single"

    def operator(self, precision: str) -> Backend:
        return GpuBackend(self._fields, precision)

    @cached_property
    def gauge(self) -> GaugeBackend:
        return GpuGauge(self._fields)

    def clock(self) -> float:
        return self._device.clock()

    def rehearse(self, work: Callable[[], object]) -> None:
        work()  # which tunes its launches

    def repeats(self, usual: int, work: Callable[[], object], size: int = 1) -> int:
        self.domain.ranks.Barrier()
        start = self.clock()
        work()
        seconds = min(self.domain.ranks.allgather(self.clock() - start))
        if math.isnan(seconds):  # on the emulator
            return size
        # A short trial is slower than a long run, so time one of some length.
        times = math.ceil(_DEFAULT_RUN_S / 20 / seconds)
        if times > 1:
            start = self.clock()
            for _ in range(times):
                work()
            seconds = min(self.domain.ranks.allgather(self.clock() - start)) / times
        return size * math.ceil(_DEFAULT_RUN_S / seconds)

    def result(self, verified: bool, metrics: Metrics, details: Mapping[str, Any]) -> Result:
        forms = self._fields.card.chosen_forms
        return device_result(self._device, verified, metrics, {**details, **forms})
