"""The quark back end of ../backend.py on this node's CPU."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from joulefront.workloads.qcd.backend import Links, Noise, Quarks, Scalars
from joulefront.workloads.qcd.cost import ARITHMETIC_BYTES, REAL_BYTES
from joulefront.workloads.qcd.cpu.cells import LANE_BITS, SITE_REALS, CellLayout
from joulefront.workloads.qcd.cpu.halo import CpuHalo
from joulefront.workloads.qcd.cpu.library import (
    CpuKernels,
    Memory,
    address,
    fermion_kernels,
    host_kernels,
    quark_kernels,
)
from joulefront.workloads.qcd.cpu.site_order import SiteOrder
from joulefront.workloads.qcd.domain import Domain, Indices, Natural
from joulefront.workloads.qcd.lattice import EVEN, ODD
from joulefront.workloads.ranks import on_every_rank

# The interior is done in pieces of at least this many sites, with a call to MPI between them.
_PIECE_SITES, _MOST_PIECES = 2048, 8
# Streams of links that lie a power of two apart would compete for the same cache sets.
_STREAM_PADDING = 75
# With more links than this to a parity, a hop's output has left the cache before it is used.
_CACHED_BYTES = 24 * 2**20
# Those of a link in arithmetic/rotations.h, and in givens.h, which is less work.
ROTATION_REALS, GIVENS_REALS = 8, 11
_CACHED_SITES = 4096  # of a thread: 3 MB of links, about the cache that a server has for a core


def choose_link_reals(domain: Domain, threads: int) -> int:
    is_cached = math.prod(domain.block.extents) <= _CACHED_SITES * threads
    return GIVENS_REALS if is_cached else ROTATION_REALS


class CpuBackend:
    """Quarks are [site][rhs][colour][re, im][lane], or in 16 bits [site][rhs][word][lane]."""

    batch = 1

    def __init__(self, domain: Domain, precision: str, most_lanes: int, link_reals: int) -> None:
        self.domain, self.total, self._link_reals = domain, domain.total, link_reals
        self._real = np.dtype(f"f{ARITHMETIC_BYTES[precision]}")
        self._precision, self._quark_shape = precision, (4,) if precision == "half" else (3, 2)
        self.layout = layout = SiteOrder(domain, most_lanes)
        self._rotations = Memory.holding(layout.rotations, f"i{self._real.itemsize}")
        self._weights = Memory.holding(layout.signs / 2, self._real)
        stream_length = 8 * layout.sites + _STREAM_PADDING
        streams = link_reals * REAL_BYTES[precision] // self._real.itemsize
        self._links = Memory((2, streams, stream_length, layout.lanes), self._real)
        self._stencils = [self._stencil(parity) for parity in (EVEN, ODD)]
        self._loaded: dict[int, CpuKernels] = {}
        self._norms: dict[int, Memory] = {}
        self._halos: dict[tuple[int, int], CpuHalo] = {}
        self._places: dict[CellLayout | SiteOrder, list[Indices]] = {}

    def _kernels(self, rhs: int) -> CpuKernels:
        if rhs not in self._loaded:
            sizes = self._precision, self.layout.lanes, rhs, self._link_reals
            self._loaded[rhs] = on_every_rank(self.domain.ranks, lambda: quark_kernels(*sizes))
            self._norms[rhs] = Memory((rhs,), np.float64)
        return self._loaded[rhs]

    @cached_property
    def _fermion_kernels(self) -> CpuKernels:
        sizes = self._real.itemsize, self.layout.lanes
        return on_every_rank(self.domain.ranks, lambda: fermion_kernels(*sizes))

    def _stencil(self, parity: int) -> Memory:
        """The `stencil` of stencil.h."""
        neighbours, links = self.layout.halves[parity].neighbours, self._links.array[parity]
        tables = address(neighbours), self._rotations.address, self._weights.address
        is_beyond_cache = self._link_reals == ROTATION_REALS and links.nbytes > _CACHED_BYTES
        return Memory.holding([*tables, address(links), links.shape[1], is_beyond_cache], np.uintp)

    def _places_in(self, other: CellLayout | SiteOrder) -> list[Indices]:
        """[parity][site][lane]: where our sites lie in another layout."""
        if other not in self._places:
            places = other.places()
            self._places[other] = [places[half.places] for half in self.layout.halves]
        return self._places[other]

    def use_links(self, links: Links | Natural) -> None:
        if isinstance(links, Links):
            links.data.read(1)
            cells, matrices = links.data.cells, links.data.memory.array
            places = self._places_in(cells)
        else:
            cells, matrices = CellLayout(self.domain, 1, margin=1), links
            places = [half.places << LANE_BITS for half in self.layout.halves]
        pack = self._kernels(1)["pack_links"]
        for stencil, half in zip(self._stencils, places, strict=True):
            pack(self.layout.sites, stencil.address, matrices, cells.lanes, half, cells.steps)

    def scalars(self, values: Sequence[float]) -> Scalars:
        return np.array(values, np.float64)

    def upload(self, field: Natural, parity: int) -> Quarks:
        quarks = self.zeros(parity, rhs=field.shape[4])
        reals = field.view(np.float64).reshape(-1, quarks.rhs, 3, 2)
        quarks.data.array[...] = np.moveaxis(reals[self.layout.halves[parity].places], 1, -1)
        return quarks

    def download(self, *parts: Quarks) -> Natural:
        field = self.domain.zeros(parts[0].rhs, 3)
        reals = field.view(np.float64).reshape(-1, parts[0].rhs, 3, 2)
        for part in parts:
            reals[self.layout.halves[part.parity].places] = np.moveaxis(part.data.array, -1, 1)
        return field

    def zeros(self, parity: int, rhs: int) -> Quarks:
        shape = self.layout.sites, rhs, *self._quark_shape, self.layout.lanes
        quarks = Quarks(Memory(shape, self._real), parity, rhs)
        self.assign(quarks, None)
        return quarks

    @cached_property
    def _site_numbers(self) -> list[Indices]:
        return [self.domain.site_numbers().ravel()[half.places] for half in self.layout.halves]

    def draw(self, y: Quarks, noise: Noise) -> None:
        sites, field = self._site_numbers[y.parity], y.data.array
        if field.dtype != np.float64:
            raise ValueError("noise is drawn in double precision")
        host_kernels()["gaussians"](*sites.shape, sites, 3 * y.rhs, *noise, field)

    def assign(self, y: Quarks, x: Quarks | None) -> None:
        source = x.data.address if x else None
        self._kernels(y.rhs)["assign"](self.layout.sites, source, y.data.address)

    def convert(self, y: Quarks, other: Any, x: Quarks) -> None:
        places, lanes = self._places_in(other.layout)[y.parity], other.layout.lanes
        kernel = self._kernels(y.rhs)["convert"]
        kernel(self.layout.sites, x.data.address, lanes, places, y.data.address)

    def hop(self, out: Quarks, x: Quarks) -> Scalars:
        return self._hop(out, x, None, None, None)

    def add_hop(self, out: Quarks, a: Scalars, x: Quarks, b: Scalars, y: Quarks) -> Scalars:
        return self._hop(out, x, address(a), address(b), y.data.address)

    def _hop(self, out: Quarks, x: Quarks, a: int | None, b: int | None, y: int | None) -> Scalars:
        """In cache a hop takes 5 microseconds, so Python does as little as it can."""
        if out.parity == x.parity or out.rhs != x.rhs:
            raise ValueError("D maps one parity to the other, for the same right-hand sides")
        kernels, norm = self._kernels(out.rhs), self._norms[out.rhs]
        stencil, source, to = self._stencils[out.parity].address, x.data.address, out.data.address
        norm.array.fill(0)
        if halo := self._halo(out):
            fields = stencil, source, halo.ghosts.address, to, a, b, y, norm.address
            self._hop_beside(halo, x, kernels, fields)
        else:
            kernels["hop"](stencil, source, None, to, a, b, y, norm.address, 0, self.layout.sites)
        return norm.array.copy()

    def _hop_beside(
        self, halo: CpuHalo, x: Quarks, kernels: CpuKernels, fields: tuple[Any, ...]
    ) -> None:
        done, interior = 0, self.layout.halves[1 - x.parity].interior
        piece = max(_PIECE_SITES, -(-interior // _MOST_PIECES))
        halo.start(x.data)
        while done < interior:
            end = interior if halo.arrived() else min(done + piece, interior)
            kernels["hop"](*fields, done, done := end)
        halo.finish(x.data)
        kernels["hop.surface"](*fields, interior, self.layout.sites)

    def _halo(self, out: Quarks) -> CpuHalo | None:
        if self.domain.ranks.size == 1:
            return None
        key = out.parity, out.rhs
        if key not in self._halos:
            self._halos[key] = CpuHalo(
                self.layout, out.parity, out.data.array, self._kernels(out.rhs)
            )
        return self._halos[key]

    def dot(self, x: Quarks, y: Quarks) -> Scalars:
        part = np.zeros(x.rhs)
        self._kernels(x.rhs)["dot"](self.layout.sites, x.data.address, y.data.address, part)
        return part

    def axpy(self, a: Scalars, x: Quarks, y: Quarks) -> None:
        self._kernels(x.rhs)["axpy"](self.layout.sites, a, x.data.address, y.data.address)

    def advance(self, x: Quarks, alpha: Scalars, p: Quarks, beta: Scalars, r: Quarks) -> Scalars:
        norm, fields = np.zeros(x.rhs), (r.data.address, p.data.address, x.data.address)
        self._kernels(x.rhs)["advance"](self.layout.sites, alpha, beta, *fields, norm)
        return norm

    def advance_shifted(
        self,
        xs: Sequence[Quarks],
        alpha: Scalars,
        ps: Sequence[Quarks],
        zeta: Scalars,
        beta: Scalars,
        r: Quarks,
    ) -> None:
        x, p = (np.array([field.data.address for field in fields]) for fields in (xs, ps))
        kernel = self._fermion_kernels["advance_shifted"]
        kernel(self.layout.sites, len(xs), x, alpha, p, zeta, beta, r.data.address)

    @cached_property
    def _outer_sums(self) -> list[Memory]:
        """Zero between calls."""
        zeros = np.broadcast_to(0, (self.layout.sites, SITE_REALS, self.layout.lanes))
        return [Memory.holding(zeros, self._real) for _ in (EVEN, ODD)]

    def outer_products(self, out: Links, terms: Iterable[tuple[float, Quarks, Quarks]]) -> None:
        kernels, sites, sums = self._fermion_kernels, self.layout.sites, self._outer_sums
        for weight, here, there in terms:
            if halo := self._halo(here):
                halo.start(there.data)
                halo.finish(there.data)
            fields = here.data.address, there.data.address, halo.ghosts.address if halo else None
            stencil = self._stencils[here.parity].address
            kernels["add_outer"](sites, stencil, weight, *fields, sums[here.parity].address)
        cells = out.data.cells
        for half, places in zip(sums, self._places_in(cells), strict=True):
            kernels["take_outer"](sites, half.address, out.data.write(), cells.lanes, places)
