"""The gauge back end of ../backend.py on this rank's GPU."""

import numpy as np

from joulefront.native.gpu.array import DeviceArray
from joulefront.workloads.qcd.backend import Links, Noise, Scalars
from joulefront.workloads.qcd.gpu.card import Kernels
from joulefront.workloads.qcd.gpu.links import LinkFields
from joulefront.workloads.qcd.gpu.sources import GAUGE

_KINDS_OF_LOOP = 4


class GpuGauge:
    def __init__(self, fields: LinkFields) -> None:
        self.domain, self._card, self._box = fields.domain, fields.card, fields.box
        self.zeros, self.upload, self.download = fields.zeros, fields.upload, fields.download
        self._read, self._write, self._device = fields.read, fields.write, fields.card.device
        self._kernels = Kernels(fields.card, GAUGE)
        order = np.argsort(fields.own)
        self._own = self._device.upload(fields.own[order])
        numbers = self.domain.inner(self.domain.site_numbers()).ravel()
        self._site_numbers = self._device.upload(numbers[order])

    def _run(self, name: str, *arguments: object, tune: tuple[DeviceArray, ...] = ()) -> int:
        sites = len(self._own), 4, self._own, self._box
        return self._kernels.run(name, *sites, *arguments, tune=tune)

    def _sums(self, name: str, field: DeviceArray, kinds: int) -> Scalars:
        sums = self._card.add_up(self._run(name, field, self._card.partials), 4 * kinds)
        return self.domain.total(np.asarray(sums).reshape(kinds, 4).sum(axis=1))

    def assign(self, y: Links, x: Links | None) -> None:
        if x:
            self._device.copy(self._write(y), self._read(x))
        else:
            self._device.clear(self._write(y))

    def reunitarise(self, u: Links) -> None:
        self._run("reunitarise", self._write(u))

    def draw_momenta(self, p: Links, noise: Noise) -> None:
        self._run("draw_momenta", self._write(p), self._site_numbers, *noise)

    def norm2(self, p: Links) -> float:
        return float(self._sums("norm2", self._read(p), 1)[0])

    def loops(self, u: Links) -> Scalars:
        return self._sums("loops", self._read(u, 2), _KINDS_OF_LOOP)

    def drift(self, u: Links, a: float, p: Links) -> None:
        self._run("drift", self._write(u), a, self._read(p))

    def kick(self, p: Links, a: float, u: Links, gradient: Links) -> None:
        self._run("kick", self._write(p), a, self._read(u), self._read(gradient))

    def gauge_kick(self, p: Links, plaquettes: float, rectangles: float, u: Links) -> None:
        links, out = self._read(u, 2 if rectangles else 1), self._write(p)
        self._run("gauge_kick", out, plaquettes, rectangles, links, tune=(out,))

    def stout(self, smeared: Links, rho: float, u: Links) -> None:
        links, out = self._read(u, 1), self._write(smeared)
        self._run("stout", out, rho, links, tune=(out,))

    def unsmear(self, gradient: Links, rho: float, u: Links, work: Links) -> None:
        links, out = self._read(u, 1), self._write(gradient)
        self._run("unsmear_first", out, self._write(work), rho, links, tune=(out,))
        self._run("unsmear_second", out, self._read(work, 1), links, tune=(out,))
