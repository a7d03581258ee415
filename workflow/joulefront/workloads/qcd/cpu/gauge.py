"""The gauge back end of ../backend.py on this node's CPU."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from joulefront.workloads.qcd.backend import GaugeBackend, Links, Noise, Scalars
from joulefront.workloads.qcd.cpu.cells import SITE_REALS, CellLayout
from joulefront.workloads.qcd.cpu.library import Memory, gauge_kernels, host_kernels
from joulefront.workloads.qcd.domain import Domain, Indices, Natural
from joulefront.workloads.qcd.phases import clocked
from joulefront.workloads.ranks import on_every_rank

_MARGIN = 2  # what a rectangle reaches
_SUMS = 4  # as in gauge.c


@dataclass
class CpuLinks:
    """The data of `Links`. Margins are filled when they are needed, and as deep."""

    cells: CellLayout
    memory: Memory
    filled: int = 0

    def read(self, depth: int = 0) -> int:
        if depth > self.filled and self.cells.domain.ranks.size > 1:
            clocked("halo_wait", self.cells.fill_margins)(self.memory.array, depth)
            self.filled = depth
        return self.memory.address

    def write(self) -> int:
        self.filled = 0
        return self.memory.address


class CpuGauge(GaugeBackend):
    def __init__(self, domain: Domain, most_lanes: int) -> None:
        self.domain = domain
        self.cells = cells = CellLayout(domain, most_lanes, _MARGIN)
        self._kernels = on_every_rank(domain.ranks, lambda: gauge_kernels(cells.lanes))
        self._inner = Memory.holding(cells.inner(), np.int64)
        self._steps = Memory.holding(cells.steps, np.int64)
        box = [len(self._inner.array), self._inner.address, self._steps.address]
        self._box = Memory.holding(box, np.uintp)  # the `cells` of gauge.c

    def _run(self, kernel: str, *arguments: object) -> None:
        self._kernels[kernel](self._box.address, *arguments)

    def _sums(self, kernel: str, field: int, count: int) -> Scalars:
        part = np.zeros(_SUMS)
        self._run(kernel, field, part)
        return self.domain.total(part[:count])

    def zeros(self) -> Links:
        links = Links(CpuLinks(self.cells, Memory(self.cells.shape, np.float64)))
        self.assign(links, None)
        return links

    def _paired(self, natural: Natural, links: Links) -> tuple[Scalars, ...]:
        reals = natural.view(np.float64).reshape(*natural.shape[:4], SITE_REALS)
        return self.cells.paired(reals, links.data.memory.array)

    def upload(self, field: Natural) -> Links:
        links = self.zeros()
        theirs, ours = self._paired(np.ascontiguousarray(field), links)
        ours[...] = theirs
        return links

    def download(self, links: Links) -> Natural:
        field = self.domain.zeros(4, 3, 3)
        theirs, ours = self._paired(field, links)
        theirs[...] = ours
        return field

    def assign(self, y: Links, x: Links | None) -> None:
        self._run("assign", x.data.read() if x else None, y.data.write())

    @cached_property
    def _site_numbers(self) -> Indices:
        return self.cells.site_numbers()

    def draw_momenta(self, p: Links, noise: Noise) -> None:
        sites, field = math.prod(self.cells.shape[:4]), p.data.memory.array
        draws = SITE_REALS // 2
        host_kernels()["gaussians"](
            sites, self.cells.lanes, self._site_numbers, draws, *noise, field
        )
        self._run("project_all", p.data.write())
