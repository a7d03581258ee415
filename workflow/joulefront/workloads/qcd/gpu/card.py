"""One rank's GPU: its kernels, their launch shapes, and their sums."""

import math
from collections.abc import Sequence
from functools import cached_property

from joulefront.native.gpu.array import DeviceArray
from joulefront.native.gpu.device import Device
from joulefront.native.gpu.kernel import Kernel, Stream, blocks_for
from joulefront.native.gpu.source import Source
from joulefront.native.gpu.tuning import block_sizes, tuned
from joulefront.workloads.qcd.domain import Domain
from joulefront.workloads.qcd.gpu.scalars import Calculator
from joulefront.workloads.qcd.gpu.sources import COMMON, WARP
from joulefront.workloads.qcd.settings import MOST_RHS
from joulefront.workloads.ranks import on_every_rank

_MOVING_THREADS = 128
_PLAIN_THREADS = 256  # of a block that is not tuned


class Card:
    def __init__(self, device: Device, domain: Domain) -> None:
        self.device, self.domain = device, domain
        self._common = self.load(COMMON)
        self.chosen_forms: dict[str, str] = {}  # for the result
        # A hop's interior and surface each have at most half of the sites.
        blocks = blocks_for(math.prod(domain.block.extents), WARP) + 2
        self.calculator = Calculator(device, self._common["calculate"], blocks * MOST_RHS)

    def load(self, source: Source) -> dict[str, Kernel]:
        """Every rank must call it."""
        return on_every_rank(self.domain.ranks, lambda: self.device.load(source))

    @cached_property
    def halo_stream(self) -> Stream:
        return self.device.new_stream(urgent=True)

    def gather(
        self,
        places: DeviceArray,
        field: DeviceArray,
        message: DeviceArray,
        stream: Stream | None = None,
    ) -> None:
        """message[i] = field[:, places[i]]"""
        self._move("gather", places, field, message, stream)

    def scatter(self, field: DeviceArray, places: DeviceArray, message: DeviceArray) -> None:
        self._move("scatter", places, field, message, None)

    def _move(
        self, name: str, places: DeviceArray, field: DeviceArray, message: object, on: Stream | None
    ) -> None:
        shape = blocks_for(len(places), _MOVING_THREADS), _MOVING_THREADS
        self._common[name](*shape, len(places), places, *field.shape, field, message, stream=on)


class GpuKernels:
    """The kernels of one source. Each takes the number of sites first; threads.h has the rows."""

    def __init__(self, card: Card, source: Source) -> None:
        self._device, self._most_threads = card.device, int(str(source.defines["MOST_THREADS"]))
        self._kernels = card.load(source)
        self._tuned: dict[tuple[str, int, int], int] = {}

    def run(
        self,
        name: str,
        sites: int,
        rows: int,
        *arguments: object,
        tune: Sequence[DeviceArray] = (),
        stream: Stream | None = None,
    ) -> int:
        """Returns the number of blocks. To have the shape tuned, name the arrays that change."""
        kernel, key = self._kernels[name], (name, sites, rows)

        def launch(width: int) -> int:
            kernel(
                blocks := blocks_for(sites, width), (width, rows), sites, *arguments, stream=stream
            )
            return blocks

        if not tune:
            return launch(WARP * max(1, _PLAIN_THREADS // WARP // rows))
        if key not in self._tuned:
            widths = [size for size in block_sizes(kernel) if size * rows <= self._most_threads]
            self._tuned[key] = tuned(self._device, kernel, [sites, rows], widths, launch, tune)
        return launch(self._tuned[key])
