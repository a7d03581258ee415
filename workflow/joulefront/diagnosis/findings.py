"""What a check of a program can find, and the advice that follows from a fault."""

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
