"""Streaming read and triad bandwidth: the best of several ways to walk the same arrays."""

import contextlib
import ctypes
import mmap
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from joulefront.native.build import load
from joulefront.workloads.result import Result

HUGE_PAGE = 2**21
LINE = 8  # doubles
MOST_STREAMS = 16
PERIOD = 1021  # the arrays hold 1, 2, ... PERIOD, 1, ...: a prime, and all sums are exact
READ_SECONDS = 0.55
TRIAD_SECONDS = 0.35
FINALISTS = 3


class StreamArrays(ctypes.Structure):
    _fields_ = (
        ("memory", ctypes.c_void_p),
        ("stride", ctypes.c_size_t),
        ("length", ctypes.c_size_t),
        ("threads", ctypes.c_int),
    )


class Walk(ctypes.Structure):
    _fields_ = (("streams", ctypes.c_int), ("ahead_bytes", ctypes.c_int), ("bypass", ctypes.c_int))

    def __str__(self) -> str:
        stores = ", non-temporal stores" if self.bypass else ""
        return f"streams {self.streams}, prefetch {self.ahead_bytes} B{stores}"


READS = [Walk(streams, ahead) for streams in (1, 2, 4, 8, 16) for ahead in (0, 2048 // streams)]
TRIADS = [
    Walk(streams, ahead, bypass)
    for streams in (1, 2, 4)
    for ahead, bypass in ((0, False), (0, True), (1024 // streams, True))
]


def pattern_sum(count: int) -> int:
    """The sum of the first `count` numbers that `fill` writes."""
    periods, rest = divmod(count, PERIOD)
    return (periods * PERIOD * (PERIOD + 1) + rest * (rest + 1)) // 2


class Streams:
    """Three arrays a thread, of about `size_bytes` in all. Every pass over them is checked."""

    def __init__(self, threads: int, size_bytes: int) -> None:
        self._kernels = load(Path(__file__).with_name("bandwidth.c"))
        self._kernels.read_pass.restype = ctypes.c_double
        # Streams that lie a power of two apart would compete for the same cache sets.
        lines = size_bytes // (threads * 3 * MOST_STREAMS * LINE * 8) // 64 * 64 + 21
        length = lines * MOST_STREAMS * LINE
        stride_bytes = -(-3 * 8 * length // HUGE_PAGE) * HUGE_PAGE
        self._mapping = mmap.mmap(-1, threads * stride_bytes + HUGE_PAGE, flags=mmap.MAP_PRIVATE)
        with contextlib.suppress(OSError):  # a kernel without huge pages
            self._mapping.madvise(mmap.MADV_HUGEPAGE)
        start = ctypes.addressof(ctypes.c_char.from_buffer(self._mapping))
        self.arrays = StreamArrays(start + -start % HUGE_PAGE, stride_bytes // 8, length, threads)
        self._kernels.fill(ctypes.byref(self.arrays), ctypes.c_size_t(PERIOD))
        ends = [threads * pattern_sum(count * length) for count in (1, 2, 3)]
        self._sum_a, self._sum_b, self._sum_c = ends[0], ends[1] - ends[0], ends[2] - ends[1]
        self._scale = 0
        self.size_bytes = threads * 3 * 8 * length
        self.verified = True

    def _sum(self, count: int, variant: Walk) -> float:
        total = self._kernels.read_pass(ctypes.byref(self.arrays), count, ctypes.byref(variant))
        return float(total)

    def read_gbs(self, variant: Walk) -> float:
        """One pass that sums all three arrays."""
        start = time.perf_counter()
        total = self._sum(3, variant)
        seconds = time.perf_counter() - start
        self.verified &= total == self._sum_a + self._sum_b + self._sum_c
        return self.size_bytes / seconds / 1e9

    def triad_gbs(self, variant: Walk) -> float:
        """One pass of a = b + scale * c, counted as 24 bytes an element."""
        self._scale += 1  # so that what the last pass left cannot pass for this one's result
        scale = ctypes.c_double(self._scale)
        start = time.perf_counter()
        self._kernels.triad_pass(ctypes.byref(self.arrays), scale, ctypes.byref(variant))
        seconds = time.perf_counter() - start
        self._sum_a = self._sum_b + self._scale * self._sum_c
        self.verified &= self._sum(1, Walk(streams=4)) == self._sum_a
        return self.size_bytes / seconds / 1e9


def best_pass(
    rate: Callable[[Walk], float], variants: Sequence[Walk], seconds: float
) -> tuple[float, Walk]:
    """Try every variant, then the leading ones in turn, at least once, until the time is up."""
    end = time.perf_counter() + seconds
    passes = [(rate(variant), index) for index, variant in enumerate(variants)]
    finalists = [index for _, index in sorted(passes)[-FINALISTS:]]
    while len(passes) == len(variants) or time.perf_counter() < end:
        passes += [(rate(variants[index]), index) for index in finalists]
    best, index = max(passes)
    return best, variants[index]


def measure(streams: Streams) -> Result:
    read, read_variant = best_pass(streams.read_gbs, READS, READ_SECONDS)
    triad, triad_variant = best_pass(streams.triad_gbs, TRIADS, TRIAD_SECONDS)
    return Result(
        streams.verified,
        {
            "read_gbs": (read, "GB/s"),
            "triad_gbs": (triad, "GB/s"),
            "arrays_mib": (streams.size_bytes / 2**20, "MiB"),
        },
        {"read_variant": str(read_variant), "triad_variant": str(triad_variant)},
    )
