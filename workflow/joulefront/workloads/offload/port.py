"""The host's side of a CUDA version: its arrays, copies and launches."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from joulefront.native.gpu.array import DeviceArray
from joulefront.native.gpu.device import Device
from joulefront.native.gpu.kernel import Extent, blocks_for
from joulefront.native.gpu.source import Source
from joulefront.workloads.offload.suite import OPTIMISED
from joulefront.workloads.offload.tally import CallCount, Tally


class Port:
    """A pass calls this for its arrays, copies and launches. Each call is counted and timed."""

    def __init__(
        self,
        device: Device,
        source: Source,
        numbers: Mapping[str, int],
        inputs: Mapping[str, NDArray[Any]],
        version: str,
    ) -> None:
        self.numbers, self.optimised = numbers, version == OPTIMISED
        self.tally = Tally()
        self.inputs: dict[str, NDArray[Any]] = {}
        self.outputs: dict[str, NDArray[Any]] = {}
        self._device, self._version = device, version
        self._kernels = device.load(source)
        self._arrays: dict[str, DeviceArray] = {}
        self._launches: dict[object, Callable[[], None]] = {}
        for name, array in inputs.items():
            self._arrays[name] = device.empty(array.shape, array.dtype)
            self.inputs[name] = self._host_array(name)
            self.inputs[name][...] = array

    def _host_array(self, name: str) -> NDArray[Any]:
        allocate = self._device.pinned if self.optimised else np.empty
        return allocate(self._arrays[name].shape, self._arrays[name].dtype)

    def timed(self, count: CallCount, work: Callable[[], object], size_bytes: int = 0) -> None:
        start = self._device.clock()
        work()
        count.add(self._device.clock() - start, size_bytes)

    def arrays(self, *names: str) -> list[DeviceArray]:
        return [self._arrays[name] for name in names]

    def upload(self, *names: str) -> None:
        for name in names:
            self._copy(self.tally.uploads, self._arrays[name], self.inputs[name])

    def download(self, name: str, source: DeviceArray | None = None) -> NDArray[Any]:
        if name not in self.outputs:
            self.outputs[name] = self._host_array(name)
        self._copy(self.tally.downloads, self.outputs[name], source or self._arrays[name])
        return self.outputs[name]

    def _copy(self, count: CallCount, to: Any, source: Any) -> None:
        self.timed(count, lambda: self._device.copy(to, source), to.nbytes)

    def launch(self, kernel: str, threads: Extent, block: Extent, *arguments: object) -> None:
        """At least that many `threads` along each axis. Only the warm-up checks the arguments."""
        key = kernel, *(x.pointer if isinstance(x, DeviceArray) else x for x in arguments)
        if not (launch := self._launches.get(key)):
            grid = tuple(map(blocks_for, np.atleast_1d(threads), np.atleast_1d(block)))
            launch = self._kernels[f"{kernel}_{self._version}"].bind(grid, block, *arguments)
            self._launches[key] = launch
        self.timed(self.tally.kernels.setdefault(kernel, CallCount()), launch)
