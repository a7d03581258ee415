"""The quark back end of ../backend.py on this rank's GPU."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from joulefront.native.gpu.array import DeviceArray
from joulefront.native.gpu.kernel import Stream, blocks_for
from joulefront.workloads.qcd.backend import Links, Noise, Quarks, Scalars
from joulefront.workloads.qcd.cost import REAL_BYTES
from joulefront.workloads.qcd.cpu.operator import ROTATION_REALS
from joulefront.workloads.qcd.domain import Natural
from joulefront.workloads.qcd.gpu.card import GpuKernels
from joulefront.workloads.qcd.gpu.halo import GpuHalo
from joulefront.workloads.qcd.gpu.hopping import Hopping
from joulefront.workloads.qcd.gpu.links import LinkFields
from joulefront.workloads.qcd.gpu.site_order import GpuHalf
from joulefront.workloads.qcd.gpu.sources import MOST_SCALARS, QUARKS, WARP
from joulefront.workloads.qcd.lattice import EVEN, ODD

# By precision: the type of a field's numbers, and their shape for a chunk of one right-hand side.
_QUARK_ARRAYS = {
    "double": ("c16", (3, WARP)),
    "single": ("c8", (3, WARP)),
    "half": ("u4", (WARP, 4)),
}
_LINK_TYPES = {"double": "f8", "single": "f4", "half": "u4"}


class GpuBackend:
    """Fields are laid out as in storage.h. Sums and coefficients stay on the device."""

    batch = 8

    def __init__(self, fields: LinkFields, precision: str) -> None:
        self._fields, self._card, self.domain = fields, fields.card, fields.domain
        self._device, self._calculator = fields.card.device, fields.card.calculator
        self._numbers = self._calculator.for_kernel
        self._kernels = GpuKernels(fields.card, QUARKS[precision])
        self._precision, (self._dtype, self._chunk_shape) = precision, _QUARK_ARRAYS[precision]
        self._halves = [GpuHalf(self.domain, parity) for parity in (EVEN, ODD)]
        self._sites = len(fields.own) // 2
        self._chunks = blocks_for(self._sites, WARP)
        self._places = [self._device.upload(fields.own[half.numbers]) for half in self._halves]
        self._halos: dict[tuple[int, int], GpuHalo] = {}

    @cached_property
    def _links(self) -> list[DeviceArray]:
        """A back end that only holds the solution of a mixed solve never needs them."""
        dtype = np.dtype(_LINK_TYPES[self._precision])
        link = ROTATION_REALS * REAL_BYTES[self._precision] // dtype.itemsize
        return [self._device.empty((self._chunks, 8, link * WARP), dtype) for _ in (EVEN, ODD)]

    @cached_property
    def hopping(self) -> Hopping:
        return Hopping(self._card, self._precision, self._halves, self._links)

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
        return self._calculator.holding(values)

    def total(self, part: Scalars, /) -> Scalars:
        return part if self.domain.ranks.size == 1 else self.domain.total(np.asarray(part))

    def upload(self, field: Natural, parity: int) -> Quarks:
        rhs = field.shape[4]
        sites = np.zeros((self._chunks * WARP, rhs, 3), self._dtype)
        sites[: self._sites] = field.reshape(-1, rhs, 3)[self._halves[parity].natural]
        chunks = np.moveaxis(sites.reshape(-1, WARP, rhs, 3), 1, -1)
        return Quarks(self._device.upload(chunks), parity, rhs)

    def download(self, *parts: Quarks) -> Natural:
        field = self.domain.zeros(rhs := parts[0].rhs, 3)
        for part in parts:
            sites = np.moveaxis(self._device.download(part.data), -1, 1).reshape(-1, rhs, 3)
            field.reshape(-1, rhs, 3)[self._halves[part.parity].natural] = sites[: self._sites]
        return field

    def zeros(self, parity: int, rhs: int) -> Quarks:
        data = self._device.zeros((self._chunks, rhs, *self._chunk_shape), self._dtype)
        return Quarks(data, parity, rhs)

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
        return self.hopping.apply(out, x, self._start_halo(x), addition)

    def _start_halo(self, x: Quarks) -> GpuHalo | None:
        if self.domain.ranks.size == 1:
            return None
        if (key := (x.parity, x.rhs)) not in self._halos:
            faces, chunk = self._halves[x.parity].faces, x.data.shape[1:]
            self._halos[key] = GpuHalo(self._card, faces, chunk, x.data.dtype, self._pack_faces)
        self._halos[key].start(x.data)
        return self._halos[key]

    def _pack_faces(
        self, places: DeviceArray, field: DeviceArray, message: DeviceArray, stream: Stream
    ) -> None:
        rhs = field.shape[1]
        self._kernels.run("pack_faces", places.size, rhs, places, field, message, stream=stream)

    def dot(self, x: Quarks, y: Quarks) -> Any:
        blocks = self._run("dot", x.rhs, x.data, y.data, self._calculator.partials())
        return self._calculator.add_up(blocks, x.rhs)

    def axpy(self, a: Scalars, x: Quarks, y: Quarks) -> None:
        self._run("axpy", x.rhs, *self._numbers(a), x.data, y.data)

    def advance(self, x: Quarks, alpha: Scalars, p: Quarks, beta: Scalars, r: Quarks) -> Any:
        a, b = self._numbers(alpha, beta)
        arguments = x.data, a, p.data, b, r.data, self._calculator.partials()
        blocks = self._run("advance", x.rhs, *arguments, tune=[x.data, p.data])
        return self._calculator.add_up(blocks, x.rhs)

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
