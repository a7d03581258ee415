"""One launch: shuffled rounds over the cases, and the median time of each."""

import random
import socket
import time
from statistics import median

from joulefront.energy.marks import region
from joulefront.errors import BadInput
from joulefront.machine.memory import available_bytes
from joulefront.machine.topology import usable_cpus
from joulefront.workloads.ceilings.memory import MIB
from joulefront.workloads.collectives.cases import Case
from joulefront.workloads.collectives.timing import Timer
from joulefront.workloads.ranks import World, library_name, on_every_rank
from joulefront.workloads.result import Result

BATCH_SECONDS = 0.005
ROUNDS = 5
PATIENCE_SECONDS = 3  # how far the rounds may overrun before the rest are dropped


def _check_memory(size_bytes: int, ranks_here: int) -> None:
    needed = 3 * size_bytes * ranks_here  # input, output and the library's scratch copy
    available = available_bytes()
    if available is not None and needed > available:
        raise BadInput(
            f"sizes: messages of {size_bytes:,} bytes need {needed // MIB:,} MiB on "
            f"{socket.gethostname()}, which has {available // MIB:,} MiB available"
        )


def _timed_rounds(ranks: World, timer: Timer, cases: list[Case]) -> dict[Case, list[float]]:
    times_us: dict[Case, list[float]] = {case: [] for case in cases}
    # Ranks that share a CPU can take many time slices for one call.
    deadline = time.monotonic() + ROUNDS * len(cases) * BATCH_SECONDS + PATIENCE_SECONDS
    for number in range(1, ROUNDS + 1):
        order, late = ranks.bcast((random.sample(cases, len(cases)), time.monotonic() > deadline))
        if late and number > 1:
            break
        for case in order:
            times_us[case] += timer.times_us(case, BATCH_SECONDS, seed=number)
    return times_us


def latencies(ranks: World, cases: list[Case]) -> Result:
    host = socket.gethostname()
    neighbours = [cpus for name, cpus in ranks.allgather((host, usable_cpus())) if name == host]
    crowded = len(neighbours) > len(set().union(*neighbours))
    largest_bytes = max(case.size_bytes for case in cases)
    on_every_rank(ranks, lambda: _check_memory(largest_bytes, len(neighbours)))

    timer = Timer(ranks, largest_bytes, crowded=crowded)
    for case in cases:  # the first calls set up connections and touch the buffers
        timer.times_us(case, seconds=0, seed=0)
    with region():
        times_us = _timed_rounds(ranks, timer, cases)

    wrong = set().union(*ranks.allgather(timer.wrong))
    details = {
        "ranks": ranks.size,
        "threads": 1,
        "mpi": library_name(),
        "oversubscribed": any(ranks.allgather(crowded)),
        "least_calls": min(map(len, times_us.values())),
        "timer_us": round(timer.overhead_us(), 4),
    }
    if wrong:
        details["wrong"] = ", ".join(str(case) for case in cases if case in wrong)
    metrics = {f"latency.{case}": (median(times), "us") for case, times in times_us.items()}
    return Result(not wrong, metrics, details)
