"""Fields of links on the device, as [mu, row, column][place].

The places are a box round the block, with margins where the lattice is cut: first the sites of one
parity, then those of the other. Tables tell the kernels which are neighbours.
"""

import math
from dataclasses import dataclass

import numpy as np

from joulefront.native.gpu.array import DeviceArray
from joulefront.workloads.qcd.backend import Links
from joulefront.workloads.qcd.domain import Natural
from joulefront.workloads.qcd.gpu.card import Card
from joulefront.workloads.qcd.gpu.halo import GpuHalo
from joulefront.workloads.qcd.lattice import Extents, Sublattice

_MARGIN = 2  # what a rectangle reaches
_COMPONENTS = 36


def box_widths(block: Sublattice) -> Extents:
    return tuple(n + 2 * _MARGIN * block.is_cut(mu) for mu, n in enumerate(block.extents))


@dataclass
class GpuLinks:
    """The data of `Links`."""

    fields: "LinkFields"
    array: DeviceArray
    filled: int = 0  # how deep its margins are up to date

    def read(self, depth: int = 0) -> DeviceArray:
        if depth > self.filled:
            self.fields.fill_margins(self.array, depth)
            self.filled = depth
        return self.array

    def write(self) -> DeviceArray:
        self.filled = 0
        return self.array


class LinkFields:
    def __init__(self, card: Card) -> None:
        self.card, self.domain, device = card, card.domain, card.device
        block = card.domain.block
        widths = box_widths(block)[::-1]
        self._count = count = math.prod(widths)
        parities = sum(np.indices(widths, np.int32, sparse=True)) % 2
        self._places = np.arange(count, dtype=np.int32).reshape(widths) // 2 + count // 2 * parities
        spans = zip(widths, block.extents[::-1], strict=True)
        # Of the block's own sites, in natural order.
        self.own = self._places[tuple(slice((w - n) // 2, (w + n) // 2) for w, n in spans)].ravel()
        self._own = device.upload(self.own)
        steps = np.empty((8, count), np.int32)
        for d, row in enumerate(steps):
            row[self._places] = np.roll(self._places, 1 if d % 2 else -1, axis=3 - d // 2)
        self._steps = device.upload(steps)
        self.box = np.array([self._steps.pointer, count], np.uint64)  # as in sites.h
        self._halos: dict[tuple[int, int], tuple[GpuHalo, DeviceArray]] = {}

    def zeros(self) -> Links:
        array = self.card.device.zeros((_COMPONENTS, self._count), np.complex128)
        return Links(GpuLinks(self, array))

    def upload(self, field: Natural) -> Links:
        links, device = self.zeros(), self.card.device
        natural = device.upload(self.domain.inner(field))
        self.card.scatter(links.data.array, self._own, natural)
        device.synchronize()
        return links

    def download(self, links: Links) -> Natural:
        field, device = self.domain.zeros(4, 3, 3), self.card.device
        inner = self.domain.inner(field)
        natural = device.empty(inner.shape, np.complex128)
        self.card.gather(self._own, links.data.array, natural)
        inner[...] = device.download(natural)
        return field

    def fill_margins(self, field: DeviceArray, depth: int) -> None:
        """One direction after another, so that corners arrive too."""
        for mu in filter(self.domain.block.is_cut, range(4)):
            halo, margins = self._halo(field, mu, depth)
            halo.start(field)
            halo.finish()
            self.card.scatter(field, margins, halo.ghosts)

    def _halo(self, field: DeviceArray, mu: int, depth: int) -> tuple[GpuHalo, DeviceArray]:
        if (mu, depth) not in self._halos:
            planes = np.moveaxis(self._places, 3 - mu, 0)
            end = len(planes) - _MARGIN
            first, last, above, below = (
                planes[start : start + depth].ravel()
                for start in (_MARGIN, end - depth, end, _MARGIN - depth)
            )
            faces = {2 * mu: first, 2 * mu + 1: last}
            halo = GpuHalo(self.card, faces, (_COMPONENTS,), field.dtype, self.card.gather)
            self._halos[mu, depth] = halo, self.card.device.upload(np.concatenate([above, below]))
        return self._halos[mu, depth]
