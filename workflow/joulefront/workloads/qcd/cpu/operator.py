"""The back end of ../backend.py on this node's CPU."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from joulefront.workloads.qcd.backend import Quarks, Scalars
from joulefront.workloads.qcd.cost import REAL_BYTES
from joulefront.workloads.qcd.cpu.halo import Halo
from joulefront.workloads.qcd.cpu.layout import Layout
from joulefront.workloads.qcd.cpu.library import (
    Kernels,
    address,
    aligned_copy,
    aligned_empty,
    quark_kernels,
)
from joulefront.workloads.qcd.domain import Domain, Natural
from joulefront.workloads.qcd.lattice import EVEN, ODD
from joulefront.workloads.ranks import mpi

# The interior is done in pieces of at least this many sites, with a call to MPI between them.
_PIECE_SITES, _MOST_PIECES = 2048, 8
# Streams of links that lie a power of two apart would compete for the same cache sets.
_STREAM_PADDING = 75
# With more links than this to a parity, a hop's output has left the cache before it is used.
_CACHED_BYTES = 32 * 2**20


class CpuBackend:
    """Quarks are [site][rhs][colour][re, im][lane]. `links` must have its margins filled."""

    def __init__(self, domain: Domain, links: Natural, precision: str, most_lanes: int) -> None:
        self._domain = domain
        self._real = np.dtype(f"f{REAL_BYTES[precision]}")
        self.layout = layout = Layout(domain, most_lanes)
        self._rotations = aligned_copy(layout.rotations, f"i{self._real.itemsize}")
        self._signs = aligned_copy(layout.signs, self._real)
        stream_length = 8 * layout.sites + _STREAM_PADDING
        self._links = aligned_empty((2, 6, stream_length, 2, layout.lanes), self._real)
        self._stencils = [self._stencil(parity) for parity in (EVEN, ODD)]
        self._pack(links)
        self._halos: dict[tuple[int, int], Halo] = {}

    def _kernels(self, rhs: int) -> Kernels:
        return quark_kernels(self._real.itemsize, self.layout.lanes, rhs)

    def _stencil(self, parity: int) -> NDArray[np.uintp]:
        """The `stencil` of hop.h."""
        neighbours, links = self.layout.halves[parity].neighbours, self._links[parity]
        pointers = map(address, (neighbours, self._rotations, self._signs, links))
        return np.array([*pointers, links.shape[1], links.nbytes > _CACHED_BYTES], np.uintp)

    def _pack(self, links: Natural) -> None:
        widths = np.array(self._domain.widths)
        for half, stencil in zip(self.layout.halves, self._stencils, strict=True):
            self._kernels(1)["pack_links"](self.layout.sites, stencil, links, half.places, widths)

    def upload(self, field: Natural, parity: int) -> Quarks:
        quarks = self.zeros(parity, rhs=field.shape[4])
        reals = field.view(np.float64).reshape(-1, quarks.rhs, 3, 2)
        quarks.data[...] = np.moveaxis(reals[self.layout.halves[parity].places], 1, -1)
        return quarks

    def download(self, *parts: Quarks) -> Natural:
        field = self._domain.zeros(parts[0].rhs, 3)
        reals = field.view(np.float64).reshape(-1, parts[0].rhs, 3, 2)
        for part in parts:
            reals[self.layout.halves[part.parity].places] = np.moveaxis(part.data, -1, 1)
        return field

    def zeros(self, parity: int, rhs: int) -> Quarks:
        shape = self.layout.sites, rhs, 3, 2, self.layout.lanes
        quarks = Quarks(aligned_empty(shape, self._real), parity, rhs)
        self.assign(quarks, None)
        return quarks

    def assign(self, y: Quarks, x: Quarks | None) -> None:
        self._kernels(y.rhs)["assign"](self.layout.sites, x.data if x else None, y.data)

    def hop(self, out: Quarks, x: Quarks) -> Scalars:
        return self._hop(out, x, None, None, None)

    def add_hop(self, out: Quarks, a: Scalars, x: Quarks, b: Scalars, y: Quarks) -> Scalars:
        return self._hop(out, x, a, b, y.data)

    def _hop(self, out: Quarks, x: Quarks, *addition: NDArray[Any] | None) -> Scalars:
        if out.parity == x.parity or out.rhs != x.rhs:
            raise ValueError("D maps one parity to the other, for the same right-hand sides")
        parity, norm, halo = out.parity, np.zeros(out.rhs), self._halo(out)
        fields = x.data, halo.ghosts if halo else None, out.data, *addition, norm
        on_sites = partial(self._kernels(out.rhs)["hop"], self._stencils[parity], *fields)
        done = 0
        if halo:
            interior = self.layout.halves[parity].interior
            piece = max(_PIECE_SITES, -(-interior // _MOST_PIECES))
            halo.start(x.data)
            while done < interior and not halo.arrived():
                on_sites(done, done := min(done + piece, interior))
            halo.finish(x.data)
        on_sites(done, self.layout.sites)
        return norm

    def _halo(self, out: Quarks) -> Halo | None:
        key = out.parity, out.rhs
        if key not in self._halos and self.layout.halves[out.parity].faces:
            self._halos[key] = Halo(self.layout, out.parity, out.data, self._kernels(out.rhs))
        return self._halos.get(key)

    def dot(self, x: Quarks, y: Quarks) -> Scalars:
        part = np.zeros(x.rhs)
        self._kernels(x.rhs)["dot"](self.layout.sites, x.data, y.data, part)
        return part

    def axpy(self, a: Scalars, x: Quarks, y: Quarks) -> None:
        self._kernels(x.rhs)["axpy"](self.layout.sites, a, x.data, y.data)

    def advance(self, x: Quarks, alpha: Scalars, p: Quarks, beta: Scalars, r: Quarks) -> Scalars:
        norm = np.zeros(x.rhs)
        kernel = self._kernels(x.rhs)["advance"]
        kernel(self.layout.sites, alpha, beta, r.data, p.data, x.data, norm)
        return norm

    def total(self, part: Scalars) -> Scalars:
        if self._domain.ranks.size == 1:
            return part
        whole = np.empty_like(part)
        mpi().COMM_WORLD.Allreduce(part, whole)
        return whole
