"""A stand-in for the part of CuPy that joulefront uses. It runs CUDA kernels on the CPU.

Queued work runs as late as CUDA allows, when something waits for it, so a missing wait reads stale
data. New memory is NaN. The environment sets the scene:

EMULATOR_ORDER   forward or reverse, for threads, blocks and streams
EMULATOR_GPUS    how many there are
EMULATOR_DRIVER  the driver's CUDA version, such as 12040; 0 for no driver
"""

import ctypes
import itertools
import math
import os
import weakref
from collections import deque
from types import SimpleNamespace

import numpy as np

from device.standin.emulated_module import compiled
from joulefront.native.build import BuildError

__version__ = "14.0.0"

MEMORY_BYTES = 2**30
RUNTIME_VERSION = 13000
MOST_SHARED_BYTES = 48 * 1024

_libc = ctypes.CDLL(None)
_device_ranges, _pinned_ranges = {}, {}  # address: bytes
_to_free = []
_streams = {}
_current = []


def _reversed():
    return os.environ.get("EMULATOR_ORDER") == "reverse"


def emulated_uuid(index):
    return bytes([index + 1, *[0] * 15])


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        super().__init__(f"CUDA error {status}")
        self.status = status


class KernelFault(AssertionError):
    pass


class Memory:
    ranges = _device_ranges

    def __init__(self, size):
        if size > runtime.memGetInfo()[0]:
            raise CUDARuntimeError(2)
        _free_what_is_unused()
        address = ctypes.c_void_p()
        assert not _libc.posix_memalign(ctypes.byref(address), 256, ctypes.c_size_t(size or 1))
        ctypes.memset(address, 0xFF, size)
        self.ptr = address.value
        self.ranges[self.ptr] = size
        weakref.finalize(self, _to_free.append, (self.ranges, self.ptr))


class PinnedMemory(Memory):
    ranges = _pinned_ranges


def _free_what_is_unused():
    """Freeing waits for queued work in CUDA. Here it is put off, which hides no missing wait."""
    while _to_free and not any(stream.queue for stream in _streams.values()):
        ranges, address = _to_free.pop()
        del ranges[address]
        _libc.free(ctypes.c_void_p(address))


def _within(ranges, address, size):
    return any(start <= address <= start + length - size for start, length in ranges.items())


class Event:
    def __init__(self):
        self.stream = None

    def record(self, stream=None):
        self.stream, self.position = stream, stream.finished + len(stream.queue)

    def synchronize(self):
        if self.stream:
            self.stream.run_to(self.position)

    @property
    def done(self):
        """Whoever polls gets there in the end."""
        self.synchronize()
        return True


class Stream:
    _handles = itertools.count(1)

    def __init__(self, non_blocking=False, priority=None):
        assert non_blocking, "the emulator has no default stream to wait for"
        self.ptr, self.queue, self.finished = next(self._handles), deque(), 0
        _streams[self.ptr] = self

    def __enter__(self):
        _current.append(self)
        return self

    def __exit__(self, *error):
        _current.pop()

    def run_to(self, position):
        while self.finished < position:
            self.finished += 1
            self.queue.popleft()()

    def synchronize(self):
        self.run_to(self.finished + len(self.queue))

    def record(self, event=None):
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event):
        stream, position = event.stream, event.position
        self.queue.append(lambda: stream.run_to(position))


def get_elapsed_time(start_event, end_event):
    return math.nan


class runtime:
    CUDARuntimeError = CUDARuntimeError
    memcpyHostToDevice, memcpyDeviceToHost, memcpyDeviceToDevice = 1, 2, 3

    def driverGetVersion():
        return int(os.environ.get("EMULATOR_DRIVER", RUNTIME_VERSION))

    def runtimeGetVersion():
        return RUNTIME_VERSION

    def getDeviceCount():
        if runtime.driverGetVersion() < RUNTIME_VERSION:
            raise CUDARuntimeError(35)
        if count := int(os.environ.get("EMULATOR_GPUS", 1)):
            return count
        raise CUDARuntimeError(100)

    def setDevice(device):
        assert 0 <= device < runtime.getDeviceCount()

    def getDeviceProperties(device):
        """A tiny GPU, so that work which is sized by the device is quick."""
        return {
            "name": b"the emulator",
            "multiProcessorCount": 2,
            "maxThreadsPerMultiProcessor": 256,
            "l2CacheSize": 4096,
        }

    def memGetInfo():
        freed = sum(ranges[address] for ranges, address in _to_free if ranges is _device_ranges)
        return MEMORY_BYTES - sum(_device_ranges.values()) + freed, MEMORY_BYTES

    def deviceSynchronize():
        for stream in sorted(_streams.values(), key=lambda one: one.ptr, reverse=_reversed()):
            stream.synchronize()

    def memsetAsync(ptr, value, size, stream):
        assert _within(_device_ranges, ptr, size)
        _streams[stream].queue.append(lambda: ctypes.memset(ptr, value, size))

    def memcpyAsync(dst, src, size, kind, stream):
        to_host, from_host = kind == runtime.memcpyDeviceToHost, kind == runtime.memcpyHostToDevice
        assert to_host or _within(_device_ranges, dst, size)
        assert from_host or _within(_device_ranges, src, size)
        if from_host and not _within(_pinned_ranges, src, size):
            src = ctypes.string_at(src, size)  # pageable memory is staged at once
        _streams[stream].queue.append(lambda: ctypes.memmove(dst, src, size))
        if to_host and not _within(_pinned_ranges, dst, size):
            _streams[stream].synchronize()


class CompileException(Exception):
    pass


class RawKernel:
    max_threads_per_block = 1024

    def __init__(self, name, library, entry):
        self.name, self._library, self._entry = name, library, ctypes.c_void_p(entry)

    def __call__(self, grid, block, args, *, shared_mem=0):
        assert all(isinstance(value, np.generic | np.ndarray) and value.size == 1 for value in args)
        assert shared_mem <= MOST_SHARED_BYTES
        values = [np.array(value) for value in args]
        shape = (ctypes.c_uint * 6)(*(*grid, 1, 1)[:3], *(*block, 1, 1)[:3])
        _current[-1].queue.append(lambda: self._run(values, shape, ctypes.c_size_t(shared_mem)))

    def _run(self, values, shape, shared_bytes):
        addresses = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        if fault := self._library.launch(self._entry, addresses, shape, shared_bytes, _reversed()):
            raise KernelFault(f"{self.name}: {fault.decode()}")


class RawModule:
    def __init__(self, code=None, *, options=(), name_expressions=None):
        self._code, self._names, self._library = code, list(name_expressions), None

    def get_function(self, name):
        try:
            self._library = self._library or compiled(self._code, self._names)
        except BuildError as error:
            raise CompileException(str(error)) from None
        entries = (ctypes.c_void_p * len(self._names)).in_dll(self._library, "emulated_kernels")
        return RawKernel(name, self._library, entries[self._names.index(name)])

    def get_global(self, name):
        address = ctypes.addressof(ctypes.c_char.in_dll(self._library, name))
        _device_ranges[address] = len(self._names) * 1024  # room for the table of signatures
        return SimpleNamespace(ptr=address)


cuda = SimpleNamespace(
    runtime=runtime,
    compiler=SimpleNamespace(CompileException=CompileException),
    nvrtc=SimpleNamespace(getVersion=lambda: (13, 0)),
    Memory=Memory,
    PinnedMemory=PinnedMemory,
    Stream=Stream,
    Event=Event,
    get_elapsed_time=get_elapsed_time,
)
