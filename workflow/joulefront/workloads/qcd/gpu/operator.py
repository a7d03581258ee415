"""The quark back end of ../backend.py on this rank's GPU."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from joulefront.native.gpu.array import DeviceArray
from joulefront.workloads.qcd.backend import Links, Noise, Quarks, Scalars
from joulefront.workloads.qcd.cost import REAL_BYTES
from joulefront.workloads.qcd.domain import Domain, Natural
from joulefront.workloads.qcd.gpu.card import GpuKernels
from joulefront.workloads.qcd.gpu.halo import GpuHalo
from joulefront.workloads.qcd.gpu.links import LinkFields
from joulefront.workloads.qcd.gpu.sources import MOST_SCALARS, QUARKS
from joulefront.workloads.qcd.lattice import EVEN, ODD, TIME


class GpuHalf:
    """The sites of one parity, in the order of stencil.h."""

    def __init__(self, domain: Domain, parity: int) -> None:
        block = domain.block
        shape, count = block.extents[::-1], math.prod(block.extents)
        distances: Any = sum(np.indices(shape, np.int32, sparse=True), start=sum(block.origin))
        is_ours = distances % 2 == parity
        indices = np.arange(count).reshape(shape) // 2
        self.numbers = np.flatnonzero(is_ours)  # in the block
        padded = np.arange(domain.sites).reshape(domain.widths[::-1])
        self.natural = domain.inner(padded)[is_ours]  # in a field with margins
        self.faces, first_ghost, ghosts = {}, [-1] * 8, 0
        on_surface = np.zeros(shape, bool)
        for d in (d for d in range(8) if block.is_cut(d // 2)):
            plane = (slice(None),) * (3 - d // 2) + (-(d % 2),)
            on_surface[plane] = True
            face = self.faces[d] = np.zeros((indices[plane].size + 1) // 2, np.int64)
            face[np.flatnonzero(is_ours[plane]) // 2] = indices[plane][is_ours[plane]]
            first_ghost[d], ghosts = ghosts, ghosts + len(face)
        self.surface = indices[is_ours & on_surface].astype(np.int32)
        numbers = parity, count // 2, block.lattice[TIME] - 1, *block.extents, *block.origin
        self.stencil = np.array([*numbers, *first_ghost], np.int32)


class GpuBackend:
    """Quarks are [rhs, colour][site]. Sums and coefficients stay on the device."""

    batch = 8

    def __init__(self, fields: LinkFields, precision: str) -> None:
        self._fields, self._card, self.domain = fields, fields.card, fields.domain
        self._device, self._numbers = fields.card.device, fields.card.calculator.for_kernel
        self._kernels = GpuKernels(fields.card, QUARKS[precision])
        self._complex = np.dtype(f"c{2 * REAL_BYTES[precision]}")
        self._halves = [GpuHalf(self.domain, parity) for parity in (EVEN, ODD)]
        self._sites = len(fields.own) // 2
        self._places = [self._device.upload(fields.own[half.numbers]) for half in self._halves]
        self._surfaces = [self._device.upload(half.surface) for half in self._halves]
        self._links = [self._device.empty((8 * 6, self._sites), self._complex) for _ in (EVEN, ODD)]
        self._halos: dict[tuple[int, int], GpuHalo] = {}

    def _run(self, name: str, rows: int, *arguments: object, **options: Any) -> int:
        return self._kernels.run(name, self._sites, rows, *arguments, **options)

    def use_links(self, links: Links | Natural) -> None:
        fields = self._fields
        gauge = (links if isinstance(links, Links) else fields.upload(links)).data.read(1)
        for places, packed in zip(self._places, self._links, strict=True):
            self._run("pack_links", 8, places, fields.box, gauge, packed)
        if not isinstance(links, Links):
            self._device.synchronize()  # before the copy is freed

    def scalars(self, values: Sequence[float]) -> Any:
        return self._card.calculator.holding(values)

    def total(self, part: Scalars, /) -> Scalars:
        return part if self.domain.ranks.size == 1 else self.domain.total(np.asarray(part))

    def upload(self, field: Natural, parity: int) -> Quarks:
        sites = field.reshape(self.domain.sites, -1)[self._halves[parity].natural]
        data = self._device.upload(np.ascontiguousarray(sites.T, self._complex))
        return Quarks(data, parity, field.shape[4])

    def download(self, *parts: Quarks) -> Natural:
        field = self.domain.zeros(parts[0].rhs, 3)
        sites = field.reshape(self.domain.sites, -1)
        for part in parts:
            sites[self._halves[part.parity].natural] = self._device.download(part.data).T
        return field

    def zeros(self, parity: int, rhs: int) -> Quarks:
        return Quarks(self._device.zeros((3 * rhs, self._sites), self._complex), parity, rhs)

    def assign(self, y: Quarks, x: Quarks | None) -> None:
        if x:
            self._device.copy(y.data, x.data)
        else:
            self._device.clear(y.data)

    @cached_property
    def _site_numbers(self) -> list[DeviceArray]:
        numbers = self.domain.site_numbers().ravel()
        return [self._device.upload(numbers[half.natural]) for half in self._halves]

    def draw(self, y: Quarks, noise: Noise) -> None:
        self._run("draw", y.rhs, self._site_numbers[y.parity], *noise, y.data)

    def convert(self, y: Quarks, other: object, x: Quarks) -> None:
        self._run("convert", y.rhs, x.data, y.data)

    def hop(self, out: Quarks, x: Quarks) -> Any:
        return self._hop(out, x, None, None, None)

    def add_hop(self, out: Quarks, a: Scalars, x: Quarks, b: Scalars, y: Quarks) -> Any:
        return self._hop(out, x, *self._numbers(a, b), y.data)

    def _hop(self, out: Quarks, x: Quarks, *addition: DeviceArray | None) -> Any:
        if out.parity == x.parity or out.rhs != x.rhs:
            raise ValueError("D maps one parity to the other, for the same right-hand sides")
        halo, partials, rhs = self._start_halo(x), self._card.partials, out.rhs
        operator = self._halves[out.parity].stencil, self._links[out.parity]
        fields = *operator, x.data, halo.ghosts if halo else None, out.data, *addition
        blocks = self._run("hop<false>", rhs, None, *fields, partials, tune=[out.data])
        if halo:
            halo.finish()
            surface, rest = self._surfaces[out.parity], partials[blocks * rhs :]
            blocks += self._kernels.run("hop<true>", len(surface), rhs, surface, *fields, rest)
        return self._card.add_up(blocks, rhs)

    def _start_halo(self, x: Quarks) -> GpuHalo | None:
        if self.domain.ranks.size == 1:
            return None
        if (key := (x.parity, x.rhs)) not in self._halos:
            self._halos[key] = GpuHalo(self._card, x.data, self._halves[x.parity].faces)
        self._halos[key].start(x.data)
        return self._halos[key]

    def dot(self, x: Quarks, y: Quarks) -> Any:
        blocks = self._run("dot", x.rhs, x.data, y.data, self._card.partials)
        return self._card.add_up(blocks, x.rhs)

    def axpy(self, a: Scalars, x: Quarks, y: Quarks) -> None:
        self._run("axpy", x.rhs, *self._numbers(a), x.data, y.data)

    def advance(self, x: Quarks, alpha: Scalars, p: Quarks, beta: Scalars, r: Quarks) -> Any:
        a, b = self._numbers(alpha, beta)
        arguments = x.data, a, p.data, b, r.data, self._card.partials
        blocks = self._run("advance", x.rhs, *arguments, tune=[x.data, p.data])
        return self._card.add_up(blocks, x.rhs)

    def advance_shifted(
        self,
        xs: Sequence[Quarks],
        alpha: Scalars,
        ps: Sequence[Quarks],
        zeta: Scalars,
        beta: Scalars,
        r: Quarks,
    ) -> None:
        pointers = np.zeros((2, MOST_SCALARS), np.uint64)
        pointers[:, : len(xs)] = [[field.data.pointer for field in each] for each in (xs, ps)]
        numbers = self._numbers(alpha, zeta, beta)
        self._run("advance_shifted", 1, len(xs), pointers, *numbers, r.data)

    def outer_products(self, out: Links, terms: Iterable[tuple[float, Quarks, Quarks]]) -> None:
        self._device.clear(sums := out.data.write())
        for weight, here, there in terms:
            if halo := self._start_halo(there):
                halo.finish()
            sites = self._places[here.parity], self._fields.box, self._halves[here.parity].stencil
            fields = here.data, there.data, halo.ghosts if halo else None
            self._run("add_outer", 1, *sites, weight, *fields, sums)
