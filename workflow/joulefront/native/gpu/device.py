"""One GPU: allocate, copy, compile, wait and time."""

import ctypes
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from joulefront.errors import BadInput, JoulefrontError
from joulefront.files import digest
from joulefront.native.build import BuildError
from joulefront.native.gpu import discovery
from joulefront.native.gpu.array import DeviceArray
from joulefront.native.gpu.kernel import Extent, Kernel, Stream
from joulefront.native.gpu.signature import SIGNATURE, parameters
from joulefront.native.gpu.source import SIGNATURES, Source

AnyArray = DeviceArray | NDArray[Any]

_OUT_OF_MEMORY = 2  # cudaError_t


class OutOfDeviceMemory(BadInput):
    pass


class Device:
    """Work is queued on `stream` unless another is given. A process uses one device.

    On the emulator every time is NaN, so nothing that is derived from one can pass for a GPU's.
    """

    def __init__(self, index: int = 0) -> None:
        self.uuid = discovery.visible_uuids()[index]
        cupy = discovery.cupy_module()
        self.emulated = discovery.is_emulator(cupy)
        self._cupy, self._cuda, self._runtime = cupy, cupy.cuda, cupy.cuda.runtime
        try:
            self._runtime.setDevice(index)
            self.stream = self.new_stream()
        except self._runtime.CUDARuntimeError as error:
            cause = f"GPU {self.uuid} cannot be used ({error}): see whether another job holds it"
            raise discovery.NoGpu(cause) from None
        properties = self._runtime.getDeviceProperties(index)
        self.name: str = properties["name"].decode()
        self.multiprocessors: int = properties["multiProcessorCount"]
        self.resident_threads: int = (
            self.multiprocessors * properties["maxThreadsPerMultiProcessor"]
        )
        self.cache_bytes: int = properties["l2CacheSize"]

    @property
    def compiler(self) -> str:
        return "g++" if self.emulated else "nvrtc {}.{}".format(*self._cuda.nvrtc.getVersion())

    def free_bytes(self) -> int:
        return int(self._runtime.memGetInfo()[0])

    def require(self, size_bytes: int, what: str, remedy: str) -> None:
        """Refuse work that cannot fit, before any of it is done."""
        if size_bytes > self.free_bytes():
            raise self._too_little(size_bytes, what, remedy)

    def _too_little(self, size_bytes: int, what: str, remedy: str) -> OutOfDeviceMemory:
        free, total = self._runtime.memGetInfo()
        return OutOfDeviceMemory(
            f"too little device memory: {what} needs {size_bytes / 2**20:,.0f} MiB, and "
            f"{self.name} has {free / 2**20:,.0f} of {total / 2**20:,.0f} MiB free. {remedy}"
        )

    def empty(self, shape: Extent, dtype: DTypeLike) -> DeviceArray:
        """Not pooled: allocating and freeing are slow, so keep them out of loops."""
        shape = shape if isinstance(shape, tuple) else (shape,)
        size_bytes = math.prod(shape) * np.dtype(dtype).itemsize
        try:
            memory = self._cuda.Memory(size_bytes)
        except self._runtime.CUDARuntimeError as error:
            if error.status != _OUT_OF_MEMORY:
                raise
            remedy = "Use a smaller problem, or more GPUs"
            raise self._too_little(size_bytes, "one more array", remedy) from None
        return DeviceArray(memory.ptr, shape, np.dtype(dtype), memory)

    def zeros(self, shape: Extent, dtype: DTypeLike) -> DeviceArray:
        array = self.empty(shape, dtype)
        self.clear(array)
        return array

    def clear(self, array: DeviceArray, stream: Stream | None = None) -> None:
        if array.size:
            self._runtime.memsetAsync(array.pointer, 0, array.nbytes, (stream or self.stream).ptr)

    def pinned(self, shape: Extent, dtype: DTypeLike) -> NDArray[Any]:
        """Host memory that copies reach at full speed, and while the host goes on."""
        size_bytes = int(np.prod(shape)) * np.dtype(dtype).itemsize
        try:
            memory = self._cuda.PinnedMemory(max(size_bytes, 1))
        except self._runtime.CUDARuntimeError as error:
            cause = f"{size_bytes / 2**20:,.0f} MiB of host memory cannot be pinned ({error})"
            raise JoulefrontError(cause) from None
        buffer: Any = (ctypes.c_char * size_bytes).from_address(memory.ptr)
        buffer.owner = memory
        return np.frombuffer(buffer, dtype).reshape(shape)

    def copy(self, to: AnyArray, source: AnyArray, stream: Stream | None = None) -> None:
        """Queue a copy. Leave a host array alone until the stream has been synchronised."""
        if (to.size, to.dtype) != (source.size, source.dtype):
            raise TypeError(
                f"cannot copy {source.size} of {source.dtype} into {to.size} of {to.dtype}"
            )
        kind = {
            (True, False): self._runtime.memcpyHostToDevice,
            (False, True): self._runtime.memcpyDeviceToHost,
            (True, True): self._runtime.memcpyDeviceToDevice,
        }[isinstance(to, DeviceArray), isinstance(source, DeviceArray)]
        if to.size:
            queue = (stream or self.stream).ptr
            self._runtime.memcpyAsync(_address(to), _address(source), to.nbytes, kind, queue)

    def upload(self, host: NDArray[Any]) -> DeviceArray:
        host = np.asarray(host, order="C")
        array = self.empty(host.shape, host.dtype)
        self.copy(array, host)
        self.stream.synchronize()
        return array

    def download(self, array: DeviceArray) -> NDArray[Any]:
        host = np.empty(array.shape, array.dtype)
        self.copy(host, array)
        self.stream.synchronize()
        return host

    def load(self, source: Source) -> dict[str, Kernel]:
        """The kernels by their names. CuPy caches what it compiles."""
        module = self._cupy.RawModule(
            code=source.text, options=source.options, name_expressions=source.kernels
        )
        try:
            functions = {name: module.get_function(name) for name in source.kernels}
        except (self._cuda.compiler.CompileException, RuntimeError, OSError) as error:
            cause = f"CuPy could not compile {source.path.name} for {self.name}:\n{error}"
            raise BuildError(cause) from None
        table = module.get_global(SIGNATURES)
        signatures = self.download(DeviceArray(table.ptr, (len(functions),), SIGNATURE, table))
        key = digest(source.text)
        return {
            name: Kernel(name, key, function, parameters(signature), self.stream)
            for (name, function), signature in zip(functions.items(), signatures, strict=True)
        }

    def new_stream(self, *, urgent: bool = False) -> Stream:
        """It waits for no other stream. The blocks of an urgent one are scheduled first."""
        stream: Stream = self._cuda.Stream(non_blocking=True, priority=-1 if urgent else 0)
        return stream

    def synchronize(self) -> None:
        """Wait for all streams."""
        self._runtime.deviceSynchronize()

    def clock(self) -> float:
        """The host's clock in seconds, once all queued work is done."""
        self._runtime.deviceSynchronize()
        return math.nan if self.emulated else time.perf_counter()

    def time_s(self, work: Callable[[], object]) -> float:
        """How long `stream` takes over what `work` queues on it, by the GPU's own clock."""
        start, end = self._cuda.Event(), self._cuda.Event()
        start.record(self.stream)
        work()
        end.record(self.stream)
        end.synchronize()
        return float(self._cuda.get_elapsed_time(start, end)) / 1e3

    def best_time_s(self, work: Callable[[], object], for_s: float) -> float:
        """The fastest of the passes that fit in `for_s`, and of one at least."""
        times = [self.time_s(work)]
        end = time.perf_counter() + for_s
        while not self.emulated and time.perf_counter() < end:
            times.append(self.time_s(work))
        return min(times)


def _address(array: AnyArray) -> int:
    if isinstance(array, DeviceArray):
        return array.pointer
    if not array.flags.c_contiguous:
        raise TypeError("a host array must be contiguous to be copied")
    return int(array.ctypes.data)
