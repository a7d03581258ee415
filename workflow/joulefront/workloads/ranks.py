"""The ranks of a workload: MPI's world under a launcher, else one rank and no MPI library."""

import os
import re
import socket
import sys
from collections.abc import Callable, Mapping
from functools import cache
from types import ModuleType, TracebackType
from typing import Protocol, TypeVar, cast

from joulefront.errors import BadInput, JoulefrontError
from joulefront.machine.memory import available_bytes
from joulefront.machine.topology import usable_cores, usable_cpus
from joulefront.units import counted
from joulefront.workloads.result import Result, conclude

T = TypeVar("T")

_MOST_THREADS_A_CPU = 16  # far more would only exhaust the process
_MPIEXEC_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE")
# Unlike SLURM_NTASKS this is not set in a batch script, where a plain process is one rank.
_SRUN_SIZE = "SLURM_STEP_NUM_TASKS"
_RANKS = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PALS_RANKID")


class World(Protocol):
    """The part of an mpi4py communicator that also works without MPI."""

    @property
    def rank(self) -> int: ...
    @property
    def size(self) -> int: ...
    def Barrier(self) -> None: ...
    def allreduce(self, value: T, /) -> T: ...  # the sum
    def bcast(self, value: T, /, root: int = 0) -> T: ...
    def allgather(self, value: T, /) -> list[T]: ...


class Alone:
    """A world of one rank."""

    rank = 0
    size = 1

    def Barrier(self) -> None:
        pass

    def allreduce(self, value: T, /) -> T:
        return value

    def bcast(self, value: T, /, root: int = 0) -> T:
        return value

    def allgather(self, value: T, /) -> list[T]:
        return [value]


def _first_number(environment: Mapping[str, str], *names: str) -> int | None:
    values = (environment.get(name, "") for name in names)
    return next((int(value) for value in values if value.isdecimal()), None)


def launched_ranks(environment: Mapping[str, str] = os.environ) -> int:
    """How many ranks an MPI launcher started, at least; 0 for a plain process."""
    size = _first_number(environment, *_MPIEXEC_SIZES)
    tasks = _first_number(environment, _SRUN_SIZE)
    # An mpiexec inside Slurm starts its daemons with srun, so its own count comes first.
    if (size or tasks) == tasks == 1 and "PALS_RANKID" not in environment:
        return 0  # whatever runs inside a one-task step inherits the step's variables
    if size:
        return size
    rank = _first_number(environment, *_RANKS)  # PMIx and PALS do not tell the world's size
    on_this_node = _first_number(environment, "PALS_LOCAL_SIZE")
    return max(on_this_node or tasks or 0, 0 if rank is None else rank + 1)


@cache
def mpi() -> ModuleType:
    """`mpi4py.MPI`, initialised, such that an uncaught exception on one rank ends all."""
    try:
        import mpi4py

        # The default level, `multiple`, costs microseconds a call on MPICH.
        mpi4py.rc.thread_level = "funneled"
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise JoulefrontError(
            f"no MPI library for mpi4py ({cause}): load your MPI's module, "
            "or install joulefront[mpich]"
        ) from error
    print_exception = sys.excepthook

    def abort(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        print_exception(kind, error, trace)
        sys.stderr.flush()
        MPI.COMM_WORLD.Abort(1)

    if MPI.COMM_WORLD.size > 1:
        sys.excepthook = abort
    return MPI


def library_name() -> str:
    """Such as `Open MPI v4.1.4`."""
    name = re.split(r"[,\n\0]", mpi().Get_library_version())[0]
    return " ".join(name.replace("Version:", "").split())


@cache
def world() -> World:
    launched = launched_ranks()
    if not launched:
        return Alone()
    try:
        communicator = cast(World, mpi().COMM_WORLD)
    except JoulefrontError:
        if launched > 1:
            raise
        return Alone()
    if communicator.size < launched:
        raise JoulefrontError(
            f"the ranks started as separate jobs: the launcher started {launched}, but MPI sees "
            f"{counted(communicator.size, 'rank')}. Use the launcher of the MPI that mpi4py "
            f"loads ({library_name()}); with srun, choose the matching --mpi"
        )
    return communicator


def on_every_rank(ranks: World, step: Callable[[], T]) -> T:
    """Do a step that may fail on some ranks only. Then all fail, so that none waits for ever."""
    failure = value = None
    try:
        value = step()
    except JoulefrontError as error:
        failure = error
    for failed in ranks.allgather(failure):
        if failed:
            raise failed
    return cast(T, value)


def require_memory(ranks: World, own_bytes: int, what: str, remedy: str) -> None:
    """Refuse on all ranks what some node cannot hold, before the kernel kills one of them."""
    host = socket.gethostname()
    needed = sum(size for other, size in ranks.allgather((host, own_bytes)) if other == host)

    def check() -> None:
        if (available := available_bytes()) is not None and needed > available:
            raise BadInput(
                f"{what} needs {needed / 2**20:,.0f} MiB on {host}, which has "
                f"{available / 2**20:,.0f} MiB available; {remedy}"
            )

    on_every_rank(ranks, check)


def conclude_on_ranks(work: Callable[[World], Result], *, as_json: bool) -> int:
    """As `conclude`, but only rank 0 prints. `work` must raise on all ranks or on none."""
    try:
        speaks = world().rank == 0
    except JoulefrontError:
        speaks = True  # there is no world to agree in; `conclude` meets the error again
    return conclude(lambda: work(world()), as_json=as_json, speaks=speaks)


def default_threads(ranks: World) -> int:
    """$OMP_NUM_THREADS, else the usable cores, shared with the ranks that may run on them too.

    Every rank must call it, and before any OpenMP library is loaded: one may bind the process.
    """
    if text := os.environ.get("OMP_NUM_THREADS", "").strip():
        outermost = text.partition(",")[0].strip()
        if not (outermost.isdecimal() and int(outermost) > 0):
            raise BadInput(f"OMP_NUM_THREADS: '{text}' is not a whole number above 0")
        return int(outermost)
    host, cpus = socket.gethostname(), set(usable_cpus())
    places = ranks.allgather((host, cpus))
    sharers = sum(other == host and bool(cpus & theirs) for other, theirs in places)
    return min(ranks.allgather(max(1, usable_cores() // sharers)))


def check_threads(threads: int) -> None:
    if threads > _MOST_THREADS_A_CPU * (cpus := len(usable_cpus())):
        raise BadInput(f"{threads:,} threads are too many for {counted(cpus, 'CPU')}")


def chosen_threads(ranks: World, wanted: int | None) -> int:
    """The user's number of threads, or else the default. Every rank must call it."""
    threads = wanted or default_threads(ranks)
    on_every_rank(ranks, lambda: check_threads(threads))
    return threads


def quieten_blas() -> None:
    """Call it before NumPy is imported: BLAS would start threads that spin beside ours."""
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
