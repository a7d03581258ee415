"""The quark back end of ../backend.py on this node's CPU."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from joulefront.workloads.qcd.backend import Links, Loop, Noise, Quarks, Repeated, Replayer, Scalars
from joulefront.workloads.qcd.cost import ARITHMETIC_BYTES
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
from joulefront.workloads.qcd.cpu.tape import Tape, mpi_routine
from joulefront.workloads.qcd.domain import Domain, Indices, Natural
from joulefront.workloads.qcd.lattice import EVEN, ODD
from joulefront.workloads.ranks import mpi, on_every_rank

# The interior is done in pieces of about this many sites, with a call to MPI between them.
_PIECE_SITES, _MOST_PIECES = 2048, 8
# Streams of links that lie a power of two apart would compete for the same cache sets.
_STREAM_PADDING = 74
# With more links than this to a parity, a hop's output has left the cache before it is used.
_CACHED_BYTES = 24 * 2**20
# Those of a link in arithmetic/rotations.h, and in givens.h, which is less work.
ROTATION_REALS, GIVENS_REALS = 8, 11
_CACHED_SITES = 4096  # of a thread: 3 MB of links, about the cache that a server has for a core
_SITE_STEPS_AT_ONCE = 2**22  # some tens of milliseconds


def choose_link_reals(domain: Domain, threads: int) -> int:
    is_cached = math.prod(domain.block.extents) <= _CACHED_SITES * threads
    return GIVENS_REALS if is_cached else ROTATION_REALS


class CpuBackend(Replayer):
    """Quarks are [site][rhs][colour][re, im][lane]."""

    batch = 1
    _quark_shape: tuple[int, ...] = (3, 2)

    def __init__(self, domain: Domain, precision: str, most_lanes: int, link_reals: int) -> None:
        self.domain, self._link_reals = domain, link_reals
        self.steps_at_once = -(-_SITE_STEPS_AT_ONCE // math.prod(domain.block.extents))
        self._tape = on_every_rank(domain.ranks, Tape)
        self._real = np.dtype(f"f{ARITHMETIC_BYTES[precision]}")
        self._precision = precision
        self.layout = layout = SiteOrder(domain, most_lanes)
        self._rotations = Memory.holding(layout.rotations, f"i{self._real.itemsize}")
        self._weights = Memory.holding(layout.signs / 2, self._real)
        stream_length = 8 * layout.sites + _STREAM_PADDING
        self._links = Memory((2, link_reals, stream_length, layout.lanes), self._real)
        self._stencils = [self._stencil(parity) for parity in (EVEN, ODD)]
        self._loaded: dict[int, CpuKernels] = {}
        self._halos: dict[tuple[int, int], CpuHalo] = {}
        self._places: dict[CellLayout | SiteOrder, list[Indices]] = {}

    def _kernels(self, rhs: int) -> CpuKernels:
        if rhs not in self._loaded:
            sizes = self._precision, self.layout.lanes, rhs, self._link_reals
            self._loaded[rhs] = on_every_rank(self.domain.ranks, lambda: quark_kernels(*sizes))
        return self._loaded[rhs]

    @cached_property
    def _fermion_kernels(self) -> CpuKernels:
        sizes = self._real.itemsize, self.layout.lanes
        return on_every_rank(self.domain.ranks, lambda: fermion_kernels(*sizes))

    def _stencil(self, parity: int) -> Memory:
        """The `stencil` of stencil.h."""
        neighbours, links = self.layout.halves[parity].neighbours, self._links.array[parity]
        tables = address(neighbours), self._rotations.address, self._weights.address
        is_beyond_cache = self._link_reals != GIVENS_REALS and links.nbytes > _CACHED_BYTES
        sizes = self.layout.sites, links.shape[1], is_beyond_cache
        return Memory.holding([*tables, address(links), *sizes], np.uintp)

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
        pack, sites = self._kernels(1)["pack_links"], self.layout.sites
        for stencil, half in zip(self._stencils, places, strict=True):
            pack(sites, stencil.address, matrices, cells.lanes, half, cells.steps, None)

    def scalars(self, values: Sequence[float]) -> Scalars:
        return np.array(values, np.float64)

    def repeat(self, loop: Loop, limit: int) -> Repeated:
        return self._tape.repeat(loop, limit, self.steps_at_once)

    def total(self, part: Scalars, /) -> Scalars:
        tape = self._tape
        if self.domain.ranks.size == 1 or not tape.is_recording:
            return self.domain.total(part)
        how = mpi().DOUBLE.handle, mpi().SUM.handle, mpi().COMM_WORLD.handle
        tape.mpi_call(mpi_routine("MPI_Allreduce", "reductions"), part, tape.sums, part.size, *how)
        return tape.finish(part.size)

    def _on_sites(self, kernel: str, rhs: int, *arguments: object, sums: bool = False) -> Scalars:
        tape = self._tape
        tape.kernel(self._kernels(rhs)[kernel], self.layout.sites, *arguments, tape.sums)
        return tape.finish(rhs if sums else 0)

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
        self._on_sites("assign", y.rhs, x.data.address if x else 0, y.data.address)

    def convert(self, y: Quarks, other: Any, x: Quarks) -> None:
        self._convert(y, other.layout, other.plain(x), None)

    def _convert(self, y: Quarks, layout: SiteOrder, x: Memory, turns: int | None) -> None:
        places, kernel = self._places_in(layout)[y.parity], self._kernels(y.rhs)["convert"]
        kernel(self.layout.sites, x.address, layout.lanes, places, turns, y.data.address)

    def plain(self, x: Quarks) -> Memory:
        """The reals of a field, in the gauge of the links that were given."""
        return cast(Memory, x.data)

    def hop(self, out: Quarks, x: Quarks) -> Scalars:
        return self._hop(out, x, 0, 0, 0)

    def add_hop(self, out: Quarks, a: Scalars, x: Quarks, b: Scalars, y: Quarks) -> Scalars:
        return self._hop(out, x, a, b, y.data.address)

    def _hop(self, out: Quarks, x: Quarks, *addition: object) -> Scalars:
        if out.parity == x.parity or out.rhs != x.rhs:
            raise ValueError("D maps one parity to the other, for the same right-hand sides")
        kernels, tape, halo = self._kernels(out.rhs), self._tape, self._halo(out)
        stencil, ghosts = self._stencils[out.parity].address, halo.ghosts.address if halo else 0
        fields = stencil, x.data.address, ghosts, out.data.address, *addition, tape.sums
        if not halo:
            tape.kernel(kernels["hop"], *fields, 0, self.layout.sites, 0, 1)
            return tape.finish(out.rhs)
        interior = self.layout.halves[out.parity].interior
        pieces = min(-(-interior // _PIECE_SITES), _MOST_PIECES)
        halo.start(x.data)
        for piece in range(pieces):
            halo.progress()
            tape.kernel(kernels["hop"], *fields, 0, interior, piece, pieces)
        halo.finish(x.data)
        tape.kernel(kernels["hop.surface"], *fields, interior, self.layout.sites, 0, 1)
        return tape.finish(out.rhs)

    def _halo(self, out: Quarks) -> CpuHalo | None:
        if self.domain.ranks.size == 1:
            return None
        key = out.parity, out.rhs
        if key not in self._halos:
            self._halos[key] = CpuHalo(
                self.layout, out.parity, out.data.array, self._kernels(out.rhs), self._tape
            )
        return self._halos[key]

    def dot(self, x: Quarks, y: Quarks) -> Scalars:
        return self._on_sites("dot", x.rhs, x.data.address, y.data.address, sums=True)

    def axpy(self, a: Scalars, x: Quarks, y: Quarks) -> None:
        self._on_sites("axpy", x.rhs, a, x.data.address, y.data.address)

    def advance(self, x: Quarks, alpha: Scalars, p: Quarks, beta: Scalars, r: Quarks) -> Scalars:
        fields = r.data.address, p.data.address, x.data.address
        return self._on_sites("advance", x.rhs, alpha, beta, *fields, sums=True)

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
        self._tape.kernel(
            kernel, self.layout.sites, len(xs), x, alpha, p, zeta, beta, r.data.address
        )
        self._tape.finish()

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
                self._tape.finish()
            fields = here.data.address, there.data.address, halo.ghosts.address if halo else None
            stencil = self._stencils[here.parity].address
            kernels["add_outer"](sites, stencil, weight, *fields, sums[here.parity].address)
        cells = out.data.cells
        for half, places in zip(sums, self._places_in(cells), strict=True):
            kernels["take_outer"](sites, half.address, out.data.write(), cells.lanes, places)
