"""The timed loop of timing.c, built for the MPI that mpi4py has loaded."""

import ctypes
import mmap
import socket
import subprocess
import time
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from joulefront.energy.marks import region
from joulefront.errors import JoulefrontError
from joulefront.files import digest
from joulefront.machine.mpi import own_tool
from joulefront.machine.topology import usable_cpus
from joulefront.native.build import BuildError, build
from joulefront.workloads.collectives.cases import Collective
from joulefront.workloads.ranks import World, library_name, mpi, on_every_rank, require_memory
from joulefront.workloads.result import Metrics, Result

MOST_CALLS = 2000


class CallBatch(ctypes.Structure):
    _fields_ = (
        ("input", ctypes.c_void_p),
        ("output", ctypes.c_void_p),
        *(
            (name, ctypes.c_int)
            for name in ("bytes", "emulated", "seed", "rank", "ranks", "crowded")
        ),
    )


def _build() -> Path:
    mpicc = own_tool("mpicc")
    if not mpicc:
        raise BuildError(
            "the collectives need mpicc, which is neither beside Python nor on PATH: "
            f"load or install the development files of {library_name()}"
        )
    # A wrapper keeps its path and its version when the MPI behind it changes.
    command = subprocess.run([mpicc, "-show"], capture_output=True, errors="replace").stdout
    built_for = digest([command, mpi().Get_library_version()])
    source = Path(__file__).with_name("timing.c")
    return build(source, ["-O2", f"-DBUILT_FOR_{built_for}"], shared=True, compiler=[mpicc])


def _load(path: Path) -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(str(path))
        library.shares_mpi.restype = ctypes.c_bool
        if library.shares_mpi(ctypes.c_size_t(mpi().COMM_WORLD.handle)):
            return library
        cause = ""
    except OSError as error:
        cause = f" ({error})"
    raise JoulefrontError(
        f"{own_tool('mpicc')} belongs to another MPI than {library_name()}, which mpi4py has "
        f"loaded{cause}. Put that MPI's mpicc beside Python, or first on PATH"
    )


def crowded(ranks: World) -> bool:
    """Whether this node has more ranks than CPUs."""
    host = socket.gethostname()
    neighbours = [cpus for name, cpus in ranks.allgather((host, usable_cpus())) if name == host]
    return len(neighbours) > len(set().union(*neighbours))


def named_wrong(ranks: World, own: set[Collective]) -> dict[str, str]:
    """A result's `wrong`, if some case was on any rank."""
    wrong = sorted(set().union(*ranks.allgather(own)))
    return {"wrong": ", ".join(map(str, wrong))} if wrong else {}


class Timer:
    """Makes the calls of these cases. All ranks make the same ones, in the same order."""

    def __init__(self, ranks: World, cases: list[Collective]) -> None:
        is_crowded = crowded(ranks)
        largest = max(case.buffer_bytes(ranks.size) for case in cases)
        # The input, the output and the library's scratch copy.
        require_memory(ranks, 3 * largest, "the largest message", "use smaller sizes")
        # One rank builds for all that share its cache.
        built = ranks.bcast(on_every_rank(ranks, lambda: _build() if ranks.rank == 0 else Path()))
        self._library = on_every_rank(ranks, lambda: _load(built if built.exists() else _build()))
        self._library.timer_us.restype = ctypes.c_double
        self._library.check.restype = ctypes.c_bool
        self._buffers = [mmap.mmap(-1, largest or 1, flags=mmap.MAP_PRIVATE) for _ in range(2)]
        addresses = (ctypes.addressof(ctypes.c_char.from_buffer(each)) for each in self._buffers)
        self._batch = CallBatch(*addresses, rank=ranks.rank, ranks=ranks.size, crowded=is_crowded)
        self._times_us = (ctypes.c_double * MOST_CALLS)()
        self._ranks = ranks
        self._wrong: set[Collective] = set()  # on this rank
        self.oversubscribed = any(ranks.allgather(is_crowded))

    def overhead_us(self) -> float:
        return float(self._library.timer_us())

    @contextmanager
    def _checked(self, case: Collective, seed: int) -> Iterator[tuple[bytes, Any]]:
        """Fresh data for some calls, whose result is then checked. Yields the C arguments."""
        batch = self._batch
        batch.bytes, batch.emulated, batch.seed = case.size_bytes, case.emulated, seed
        arguments = case.operation.encode(), ctypes.byref(batch)
        self._library.prepare(*arguments)
        yield arguments
        if not self._library.check(*arguments):
            self._wrong.add(case)

    def times_us(self, case: Collective, seconds: float, seed: int) -> list[float]:
        """The slowest rank's time for each call of a batch, less the first calls, which warm up.

        A batch of 0 seconds is warm-up only; any other gives two times at least.
        """
        limits = ctypes.c_double(seconds), 3 if seconds else 1, MOST_CALLS
        with self._checked(case, seed) as arguments:
            calls = self._library.time_calls(*arguments, *limits, self._times_us)
        return list(self._times_us[1 + calls // 10 : calls])

    def late_calls_s(self, case: Collective, delays_s: list[float]) -> float:
        """The time of a marked region, in which one rank is late to each call by its delay."""
        delays = (ctypes.c_double * len(delays_s)).from_buffer(array("d", delays_s))
        with self._checked(case, seed=1) as arguments:
            self._ranks.Barrier()
            with region():
                start = time.perf_counter()
                self._library.call_late(*arguments, len(delays), delays)
                seconds = time.perf_counter() - start
        return max(self._ranks.allgather(seconds))

    def result(self, metrics: Metrics, details: dict[str, Any]) -> Result:
        wrong = named_wrong(self._ranks, self._wrong)
        details = {"ranks": self._ranks.size, "threads": 1, "mpi": library_name(), **details}
        details |= wrong
        return Result(not wrong, metrics | {"oversubscribed": (self.oversubscribed, "")}, details)
