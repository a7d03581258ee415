"""Latencies: shuffled rounds over the cases and their emulations, and the median time of each."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain
from statistics import median

from joulefront.energy.marks import region
from joulefront.workloads.collectives.cases import Collective, loses
from joulefront.workloads.collectives.timing import Timer
from joulefront.workloads.ranks import World
from joulefront.workloads.result import Result

ROUNDS = 5
ROUND_SECONDS = 0.075  # shared among its batches, within these limits
SHORTEST_BATCH_SECONDS, LONGEST_BATCH_SECONDS = 0.00075, 0.005
PATIENCE_SECONDS = 3  # how far the rounds may overrun before the rest are dropped
_CUDA_START_SECONDS = 5

Batches = dict[Collective, list[list[float]]]  # the times of a case's calls in µs, by round
Calls = Callable[[Collective, float, int], list[float]]  # a timer's `times_us`


def _batch_seconds(batches: int) -> float:
    return min(max(ROUND_SECONDS / batches, SHORTEST_BATCH_SECONDS), LONGEST_BATCH_SECONDS)


def _warmed_rounds(ranks: World, times_us: Calls, cases: list[Collective]) -> Batches:
    for case in cases:  # the first calls set up connections and touch the buffers
        times_us(case, 0, 0)
    with region():
        return _timed_rounds(ranks, times_us, cases)


def _timed_rounds(ranks: World, times_us: Calls, cases: list[Collective]) -> Batches:
    batches: Batches = {case: [] for case in cases}
    seconds = _batch_seconds(len(cases))
    # Ranks that share a CPU can take many time slices for one call.
    deadline = time.monotonic() + ROUNDS * len(cases) * seconds + PATIENCE_SECONDS
    for number in range(1, ROUNDS + 1):
        order, late = ranks.bcast((random.sample(cases, len(cases)), time.monotonic() > deadline))
        if late and number > 1:
            break
        for case in order:
            batches[case].append(times_us(case, seconds, number))
    return batches


def _least_calls(batches: Batches) -> int:
    return min(sum(map(len, rounds)) for rounds in batches.values())


def _loses(rounds: list[list[float]], emulation: list[list[float]]) -> bool:
    return len(rounds) == ROUNDS and loses(min(map(median, rounds)), max(map(median, emulation)))


@dataclass(frozen=True)
class Latencies:
    cases: list[Collective]

    def guess_s(self) -> float:
        batches = 2 * len(self.cases)
        return ROUNDS * batches * _batch_seconds(batches)

    def run(self, ranks: World) -> Result:
        cases, timer = self.cases, Timer(ranks, self.cases)
        emulations = {case: replace(case, emulated=True) for case in cases}
        batches = _warmed_rounds(ranks, timer.times_us, [*cases, *emulations.values()])
        metrics = {
            f"{name}.{case}": (median(chain(*batches[way])), "us")
            for case in cases
            for name, way in (("latency", case), ("emulated", emulations[case]))
        }
        metrics["least_calls"] = _least_calls(batches), ""
        details: dict[str, object] = {"timer_us": round(timer.overhead_us(), 4)}
        losers = [str(case) for case in cases if _loses(batches[case], batches[emulations[case]])]
        if losers and ranks.size > 1 and not timer.oversubscribed:
            details["loses_to_emulation"] = ", ".join(losers)
        return timer.result(metrics, details)


@dataclass(frozen=True)
class GpuLatencies:
    cases: list[Collective]
    library: str

    def guess_s(self) -> float:
        return _CUDA_START_SECONDS + ROUNDS * len(self.cases) * _batch_seconds(len(self.cases))

    def run(self, ranks: World) -> Result:
        from joulefront.workloads.collectives.gpu import GpuTimer  # it imports NumPy

        timer = GpuTimer(ranks, self.cases, self.library)
        batches = _warmed_rounds(ranks, timer.times_us, self.cases)
        metrics = {f"latency.{case}": (median(chain(*batches[case])), "us") for case in self.cases}
        return timer.result(metrics | {"least_calls": (_least_calls(batches), "")})
