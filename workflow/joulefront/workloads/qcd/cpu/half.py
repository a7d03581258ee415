"""The CPU's back end in 16 bits, for the inner iterations of a mixed solve.

It works in temporal gauge: it holds G(x) U_mu(x) G(x + mu)^dagger and G(x) psi(x), where G makes
the links along time unit matrices. G starts again from the unit matrix at the first time slice of
each cell, so it needs nothing from earlier cells or ranks. `convert` enters and leaves that gauge.
"""

import math
from typing import Any

import numpy as np

from joulefront.workloads.qcd.backend import Links, Quarks
from joulefront.workloads.qcd.cpu.cells import LANE_BITS, CellLayout
from joulefront.workloads.qcd.cpu.library import Memory, address, host_kernels
from joulefront.workloads.qcd.cpu.operator import CpuBackend
from joulefront.workloads.qcd.domain import Domain, Natural
from joulefront.workloads.qcd.lattice import EVEN, ODD, TIME

_LINK_WORDS = 6  # as in arithmetic/quaternions.h
# The 16-bit numbers that a hop reads for a link, on average: those along time need none.
HALF_LINK_REALS = 2 * _LINK_WORDS * 3 // 4


class CpuHalfBackend(CpuBackend):
    """Quarks are [site][rhs][word][lane]."""

    _quark_shape = (4,)

    def __init__(self, domain: Domain, most_lanes: int) -> None:
        super().__init__(domain, "half", most_lanes, _LINK_WORDS)
        shape = self.layout.sites, 3, 3, 2, self.layout.lanes
        self._turns = [Memory(shape, np.float32) for _ in (EVEN, ODD)]  # G
        self._scratch: dict[int, Memory] = {}

    def _temporal_gauge(self, links: Natural) -> Natural:
        """G in natural order, with its margins filled."""
        domain = self.domain
        g, first = domain.zeros(3, 3), domain.margins[TIME]
        sizes = domain.block.extents[TIME], math.prod(domain.widths[:TIME]), self.layout.cell[TIME]
        host_kernels()["temporal_gauge"](*sizes, links[first:], g[first:])
        return domain.fill_margins(g)

    def use_links(self, links: Links | Natural) -> None:
        if isinstance(links, Links):
            raise TypeError("the back end in 16 bits takes its links in natural order")
        kernels, sites, g = self._kernels(1), self.layout.sites, self._temporal_gauge(links)
        steps = CellLayout(self.domain, 1, margin=1).steps
        places = [half.places << LANE_BITS for half in self.layout.halves]
        for half, turns in zip(places, self._turns, strict=True):
            kernels["pack_turns"](sites, g, half, turns.address)
        for parity, stencil in enumerate(self._stencils):
            here, there = self._turns[parity].address, self._turns[1 - parity].address
            gauge = np.array([address(g), here, there], np.uintp)  # as in packing.h
            kernels["pack_links"](sites, stencil.address, links, 1, places[parity], steps, gauge)

    def convert(self, y: Quarks, other: Any, x: Quarks) -> None:
        self._convert(y, other.layout, x.data, self._turns[y.parity].address)

    def plain(self, x: Quarks) -> Memory:
        """Of a solution, which is in single precision. It lasts until the next call."""
        if x.rhs not in self._scratch:
            self._scratch[x.rhs] = Memory(x.data.array.shape, np.float32)
        out, turns = self._scratch[x.rhs], self._turns[x.parity].address
        self._kernels(x.rhs)["leave_gauge"](self.layout.sites, turns, x.data.address, out.address)
        return out
