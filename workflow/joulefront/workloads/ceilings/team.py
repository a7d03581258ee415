"""The OpenMP threads of a measurement, and the CPUs that they run on."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from joulefront.machine.topology import group_by_core, usable_cpus
from joulefront.native.build import load
from joulefront.workloads.ranks import check_threads

_BINDING_VARIABLES = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")


@dataclass(frozen=True)
class ThreadTeam:
    threads: int  # as many as OpenMP gave
    cpus: list[int]  # those that the threads may run on


def spread(threads: int, cores: list[list[int]]) -> list[int]:
    """A CPU for each thread, far apart: the threads then reach all caches and memory channels."""
    if threads <= len(cores):
        return [cores[thread * len(cores) // threads][0] for thread in range(threads)]
    cpus = [cpu for siblings in zip_longest(*cores) for cpu in siblings if cpu is not None]
    return [cpus[thread % len(cpus)] for thread in range(threads)]


@contextmanager
def started(threads: int) -> Iterator[ThreadTeam]:
    """Start the threads, and pin them unless the user has told OpenMP how to bind."""
    allowed = usable_cpus()  # before OpenMP is loaded, which may bind this thread
    check_threads(threads)
    start_team = load(Path(__file__).with_name("team.c")).start_team
    given = start_team(threads, None)
    if any(os.environ.get(name) for name in _BINDING_VARIABLES):
        yield ThreadTeam(given, allowed)
        return
    cpus = spread(given, group_by_core(allowed))
    start_team(given, (ctypes.c_int * given)(*cpus))
    try:
        yield ThreadTeam(given, cpus)
    finally:
        os.sched_setaffinity(0, allowed)
