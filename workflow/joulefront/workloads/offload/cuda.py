"""Run a CUDA version through CuPy. harness.c does the same for OpenACC."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from joulefront.energy.marks import region
from joulefront.native.gpu.array import DeviceArray
from joulefront.native.gpu.device import Device
from joulefront.native.gpu.kernel import Extent, Launch, blocks_for
from joulefront.native.gpu.source import Source
from joulefront.workloads.offload.algorithm import FOLDER, Arrays, Problem, algorithm
from joulefront.workloads.offload.suite import OPTIMISED, VERSIONS
from joulefront.workloads.offload.tally import EMPTY_LAUNCHES, Count, Length, Run, Tally

_EMPTY = Source(Path(__file__).with_name("empty.cu"), ("empty",))


def source(name: str) -> Source:
    kernels = [f"{kernel}_{version}" for kernel in algorithm(name).kernels for version in VERSIONS]
    return Source(FOLDER / f"{name}.cu", tuple(kernels))


class Port:
    """What a pass is written against: arrays by name, and copies and launches that are tallied."""

    def __init__(self, device: Device, problem: Problem, version: str) -> None:
        device.require(problem.size_bytes, f"{problem.name} at this size", "Use a smaller size")
        self.numbers, self.optimised = problem.numbers, version == OPTIMISED
        self.tally = Tally()
        self.inputs: Arrays = {}
        self.outputs: Arrays = {}
        self._device, self._version = device, version
        self._kernels = device.load(source(problem.name))
        self._arrays: dict[str, DeviceArray] = {}
        self._launches: dict[object, Launch] = {}
        for name, array in problem.inputs(version).items():
            self._arrays[name] = device.empty(array.shape, array.dtype)
            self.inputs[name] = self._host_array(name)
            self.inputs[name][...] = array

    def _host_array(self, name: str) -> NDArray[Any]:
        allocate = self._device.pinned if self.optimised else np.empty
        return allocate(self._arrays[name].shape, self._arrays[name].dtype)

    def timed(self, count: Count, work: Callable[[], object], size_bytes: int = 0) -> None:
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

    def _copy(self, count: Count, to: Any, source: Any) -> None:
        self.timed(count, lambda: self._device.copy(to, source), to.nbytes)

    def launch(self, kernel: str, threads: Extent, block: Extent, *arguments: object) -> None:
        """At least that many `threads` along each axis. Only the warm-up checks the arguments."""
        key = kernel, *(x.pointer if isinstance(x, DeviceArray) else x for x in arguments)
        if not (launch := self._launches.get(key)):
            grid = tuple(map(blocks_for, np.atleast_1d(threads), np.atleast_1d(block)))
            launch = self._kernels[f"{kernel}_{self._version}"].bind(grid, block, *arguments)
            self._launches[key] = launch
        self.timed(self.tally.kernels.setdefault(kernel, Count()), launch)


def run(device: Device, problem: Problem, version: str, length: Length) -> Run:
    """One more pass comes first, to warm up."""
    port = Port(device, problem, version)
    problem.algorithm.cuda(port)
    tally = port.tally = Tally()
    with region():
        while tally.passes.calls < length.passes or tally.passes.time_s < length.time_s:
            port.timed(tally.passes, lambda: problem.algorithm.cuda(port))
    empty = device.load(_EMPTY)["empty"].bind(1, 32, None)
    empty()
    for _ in range(EMPTY_LAUNCHES):
        port.timed(tally.empty, empty)
    where = "emulator" if device.emulated else "gpu"
    return Run(tally, port.outputs, where, device.name, device.compiler)
