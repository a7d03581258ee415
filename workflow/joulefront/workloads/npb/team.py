"""The ranks and threads of one run: their C kernels, memory, messages and clock."""

import ctypes
import math
import mmap
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from joulefront.energy.marks import region
from joulefront.native.build import load
from joulefront.workloads.npb.partition import even_cuts
from joulefront.workloads.ranks import World, chosen_threads, mpi, on_every_rank
from joulefront.workloads.result import Result

Array = NDArray[Any]

_FLAGS = ("-fno-math-errno", "-fno-trapping-math", "-lm")


class Verification(NamedTuple):
    verified: bool
    answer: Mapping[str, Any]  # the figures that were checked


def agrees(found: Any, official: Any, tolerance: float) -> bool:
    return bool(np.allclose(found, official, rtol=tolerance, atol=0))


def _argument(value: Array | float | None) -> Any:
    if isinstance(value, np.ndarray):
        return ctypes.byref(ctypes.c_char.from_buffer(value.data)) if value.size else None
    if value is None:
        return None
    return ctypes.c_double(value) if isinstance(value, float) else ctypes.c_long(value)


class Kernels:
    """The functions of a C file. They take pointers, longs and doubles, and return nothing."""

    def __init__(self, ranks: World, source: str) -> None:
        def library() -> ctypes.CDLL:
            return load(Path(__file__).with_name(source), _FLAGS)

        on_every_rank(ranks, lambda: ranks.rank == 0 and bool(library()))  # one builds for all
        self._library = on_every_rank(ranks, library)

    def __call__(self, function: str, *arguments: Array | float | None) -> None:
        getattr(self._library, function)(*map(_argument, arguments))


class Team:
    def __init__(self, ranks: World, threads: int | None) -> None:
        self.ranks, self.rank, self.size = ranks, ranks.rank, ranks.size
        wanted = chosen_threads(ranks, threads)
        self._kernels = Kernels(ranks, "team.c")
        given = np.zeros(1, np.int64)
        self._kernels("use_threads", wanted, given)
        self.threads = int(given[0])
        self._seconds = self._cpu_seconds = math.nan

    def share(self, count: int) -> range:
        """This rank's part of so many things."""
        return range(*even_cuts(count, self.size)[self.rank : self.rank + 2])

    def zeros(self, shape: int | Sequence[int], dtype: DTypeLike = np.float64) -> Array:
        """On huge pages where Linux has them, each near the thread that is likely to use it."""
        count = int(np.prod(shape))
        memory = mmap.mmap(-1, count * np.dtype(dtype).itemsize or 1, flags=mmap.MAP_PRIVATE)
        with suppress(OSError):
            memory.madvise(mmap.MADV_HUGEPAGE)
        array = np.frombuffer(memory, dtype, count).reshape(shape)
        self._kernels("touch", array, array.nbytes)
        return array

    def sum(self, values: Array) -> Array:
        """Over the ranks, in place."""
        if self.size > 1:
            mpi().COMM_WORLD.Allreduce(mpi().IN_PLACE, values)
        return values

    def gather(self, whole: Array, counts: Sequence[int]) -> None:
        """Each rank has filled its own part of `whole`, and gets the others."""
        if self.size > 1:
            mpi().COMM_WORLD.Allgatherv(mpi().IN_PLACE, (whole, counts))

    def all_to_all(self, sent: Array, sending: Array, room: Array, receiving: Array) -> Array:
        """Exchange `sent` into `room`, and return it. `sending` and `receiving` count elements."""
        if self.size == 1:
            return sent
        mpi().COMM_WORLD.Alltoallv((sent, sending.tolist()), (room, receiving.tolist()))
        return room

    @contextmanager
    def timed(self) -> Iterator[None]:
        self.ranks.Barrier()
        with region():
            start, cpu_start = time.perf_counter(), time.process_time()
            yield
            self._seconds = time.perf_counter() - start
            self._cpu_seconds = time.process_time() - cpu_start

    def result(
        self, outcome: Verification, operations: float, details: Mapping[str, Any]
    ) -> Result:
        seconds = max(self.ranks.allgather(self._seconds))
        metrics = {
            "mops": (operations / seconds / 1e6, "Mop/s"),
            "kernel_s": (seconds, "s"),
            "kernel_cpu_s": (self.ranks.allreduce(self._cpu_seconds), "s"),
        }
        layout = {"ranks": self.size, "threads": min(self.ranks.allgather(self.threads))}
        verified = all(self.ranks.allgather(outcome.verified))
        return Result(verified, metrics, {**details, **layout, **outcome.answer})
