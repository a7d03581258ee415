"""The timed loop of timing.c, built for the MPI that mpi4py has loaded."""

import ctypes
import mmap
import subprocess
from pathlib import Path

from joulefront.errors import JoulefrontError
from joulefront.files import digest
from joulefront.machine.mpi import own_tool
from joulefront.native.build import BuildError, build
from joulefront.workloads.collectives.cases import Case
from joulefront.workloads.ranks import World, library_name, mpi, on_every_rank

MOST_CALLS = 2000


class Batch(ctypes.Structure):
    _fields_ = (
        ("input", ctypes.c_void_p),
        ("output", ctypes.c_void_p),
        *((name, ctypes.c_int) for name in ("bytes", "seed", "rank", "ranks", "crowded")),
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


class Timer:
    """Times cases of up to `largest_bytes`. All ranks make the same calls, in the same order."""

    def __init__(self, ranks: World, largest_bytes: int, *, crowded: bool) -> None:
        # One rank builds for all that share its cache.
        built = ranks.bcast(on_every_rank(ranks, lambda: _build() if ranks.rank == 0 else Path()))
        self._library = on_every_rank(ranks, lambda: _load(built if built.exists() else _build()))
        self._library.timer_us.restype = ctypes.c_double
        self._buffers = [
            mmap.mmap(-1, largest_bytes or 1, flags=mmap.MAP_PRIVATE) for _ in range(2)
        ]
        addresses = (ctypes.addressof(ctypes.c_char.from_buffer(each)) for each in self._buffers)
        self._batch = Batch(*addresses, rank=ranks.rank, ranks=ranks.size, crowded=crowded)
        self._times_us = (ctypes.c_double * MOST_CALLS)()
        self.wrong: set[Case] = set()  # on this rank

    def overhead_us(self) -> float:
        return float(self._library.timer_us())

    def times_us(self, case: Case, seconds: float, seed: int) -> list[float]:
        """The slowest rank's time for each call of a batch, less the first calls, which warm up.

        A batch of 0 seconds is warm-up only; any other gives one time at least.
        """
        self._batch.bytes, self._batch.seed = case.size_bytes, seed
        right = ctypes.c_bool()
        calls = self._library.time_calls(
            case.operation.encode(),
            ctypes.byref(self._batch),
            ctypes.c_double(seconds),
            2 if seconds else 1,
            MOST_CALLS,
            self._times_us,
            ctypes.byref(right),
        )
        if not right:
            self.wrong.add(case)
        return list(self._times_us[1 + calls // 10 : calls])
