"""The gauge back end of ../backend.py on this rank's GPU."""

import numpy as np

from joulefront.native.gpu.array import DeviceArray
from joulefront.workloads.qcd.backend import GaugeBackend, Links, Noise, Scalars
from joulefront.workloads.qcd.domain import Natural
from joulefront.workloads.qcd.gpu.card import GpuKernels
from joulefront.workloads.qcd.gpu.links import LinkFields
from joulefront.workloads.qcd.gpu.sources import GAUGE

_TUNED = ("gauge_kick", "stout", "unsmear_first", "unsmear_second")


class GpuGauge(GaugeBackend):
    def __init__(self, fields: LinkFields) -> None:
        self.domain, self._fields = fields.domain, fields
        self._card, self._device = fields.card, fields.card.device
        self._kernels = GpuKernels(fields.card, GAUGE)
        order = np.argsort(fields.own)
        self._own = self._device.upload(fields.own[order])
        numbers = self.domain.inner(self.domain.site_numbers()).ravel()
        self._site_numbers = self._device.upload(numbers[order])

    def _run(self, kernel: str, out: DeviceArray, *arguments: object) -> int:
        sites, tune = (len(self._own), 4, self._own, self._fields.box), [out] * (kernel in _TUNED)
        return self._kernels.run(kernel, *sites, out, *arguments, tune=tune)

    def _sums(self, kernel: str, field: DeviceArray, count: int) -> Scalars:
        calculator = self._card.calculator
        sums = calculator.add_up(self._run(kernel, field, calculator.partials()), 4 * count)
        return self.domain.total(np.asarray(sums).reshape(count, 4).sum(axis=1))

    def zeros(self) -> Links:
        return self._fields.zeros()

    def upload(self, field: Natural) -> Links:
        return self._fields.upload(field)

    def download(self, links: Links) -> Natural:
        return self._fields.download(links)

    def assign(self, y: Links, x: Links | None) -> None:
        if x:
            self._device.copy(y.data.write(), x.data.read())
        else:
            self._device.clear(y.data.write())

    def draw_momenta(self, p: Links, noise: Noise) -> None:
        self._run("draw_momenta", p.data.write(), self._site_numbers, *noise)
