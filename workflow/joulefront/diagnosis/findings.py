"""What a check of a program can find, and the advice that follows from a fault.

Reference: rules, Advice findings

The column `finding` of the table `advice` has these values:

- Placement: `oversubscription`, `shared_cpus`, `other_work`, `unused_ranks` and `unused_threads`.
- The node: `governor`, `swapping`, `io_wait`, `page_faults` and `slow_node`.
- MPI: `rank_imbalance`, `serial_section`, `spinning`, `small_messages`, `large_transfers` and
  `dependencies`.
- Threads: `serial_section`, `thread_imbalance` and `small_regions`.
- Scaling: `growing_work`, if computation scaling is below 0.8.
- Memory: `memory_bandwidth` and `memory_latency`. The latter needs access to perf's counters.
- GPUs: `gpu_shared`, `gpu_throttled`, `gpu_idle` (busy for under 2% of the time) and `gpu_starved`
  (under 70%).

At most six cases of a group are profiled in one allocation: the fastest, the one with the least
energy, and the fastest of other layouts. A program that runs for under 0.1 s is not profiled.
A launch that fails after the profiler has paused it is repeated without pauses.
"""

from dataclasses import dataclass
from statistics import median

from joulefront.search.trials import CaseChange

OK, WARNING, FAULT, NOT_ASSESSED = "ok", "warning", "fault", "not assessed"
UNEXAMINED = "binding and waits"  # the check that only a case without a usable profile has
PROFILE_FAILED = "Its profiled launch failed"
TIME, CPU_TIME, CORES, GPUS = "time", "CPU time", "cores", "GPUs"
LEAST_LOSS = 0.1  # of the program's time, in every profiled launch
FREQUENT_S = 100e-6  # calls or regions closer than this are too fine-grained


@dataclass(frozen=True)
class Gain:
    """What a cure can save, as a share of each whole profiled launch."""

    shares: list[float]
    of: str = TIME

    @property
    def value(self) -> float:
        return median(self.shares)


@dataclass(frozen=True)
class Advice:
    finding: str  # a fixed name, for programs
    title: str
    action: str
    gain: Gain | None
    change: CaseChange | None = None


@dataclass(frozen=True)
class Check:
    name: str
    status: str
    text: str
    advice: Advice | None = None  # of a fault, whose text is its evidence


def fault(name: str, evidence: str, advice: Advice) -> Check:
    return Check(name, FAULT, evidence, advice)


def unused(name: str, count: int, title: str, action: str) -> Check:
    advice = Advice(f"unused_{name}", title, action, Gain([1 - 1 / count], CORES))
    return fault(name, f"The program uses no {'MPI' if name == 'ranks' else name}.", advice)
