"""A case under examination, and what an examination can say of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from joulefront.cases.case import Case
from joulefront.decision.evidence import Evidence
from joulefront.diagnosis.run import Run
from joulefront.search.profiling import BRIEF_S, launch_s
from joulefront.search.trials import Change
from joulefront.store.profile import Ceiling
from joulefront.units import format_duration

OK, WARNING, FAULT, NOT_ASSESSED = "ok", "warning", "fault", "not assessed"
UNEXAMINED = "binding and waits"  # the check that only a case without a usable profile has
TIME, CPU_TIME, CORES = "time", "CPU time", "cores"
LEAST_LOSS = 0.1  # of the program's time, in every profiled launch
FREQUENT_S = 100e-6  # calls or regions closer than this are too fine-grained


@dataclass(frozen=True)
class Gain:
    """A share of a whole launch: the median of the profiled ones, and their range."""

    value: float
    least: float
    most: float
    of: str = TIME

    @classmethod
    def among(cls, shares: list[float], of: str = TIME) -> "Gain":
        return cls(median(shares), min(shares), max(shares), of)


@dataclass(frozen=True)
class Advice:
    finding: str  # a fixed name, for programs
    title: str
    action: str
    gain: Gain | None
    change: Change | None = None


@dataclass(frozen=True)
class Check:
    name: str
    status: str
    text: str
    advice: Advice | None = None  # of a fault, whose text is its evidence


def fault(name: str, evidence: str, advice: Advice) -> Check:
    return Check(name, FAULT, evidence, advice)


def unused(name: str, count: int, title: str, action: str) -> Check:
    advice = Advice(f"unused_{name}", title, action, Gain.among([1 - 1 / count], CORES))
    return fault(name, f"The program uses no {'MPI' if name == 'ranks' else name}.", advice)


@dataclass
class Subject:
    case: Case
    evidence: Evidence
    is_profiled: bool  # the config asks for it
    reference: "Subject | None" = None  # the same work on fewer cores
    is_crowded: bool = False  # its threads wait for each other's CPUs, so their times mean little

    @cached_property
    def runs(self) -> list[Run]:
        """Empty where there is an `obstacle`."""
        sound = [Run(each) for each in self.evidence.asides if each.verdict[0] == "ok"]
        return [run for run in sound if run.span_s >= BRIEF_S]

    @cached_property
    def typical(self) -> Run:
        return sorted(self.runs, key=lambda run: run.span_s)[(len(self.runs) - 1) // 2]

    @property
    def ceilings(self) -> list[Ceiling]:
        return [each for judged in self.evidence.asides[-1:] for each in judged.job.ceilings]

    @property
    def obstacle(self) -> str:
        """Why nothing is known of its inside."""
        made = self.evidence.asides
        if self.runs:
            return ""
        if failed := [each.verdict[1] for each in made if each.verdict[0] != "ok"]:
            return f"Its profiled launch failed: {failed[-1]}."
        span_s = Run(made[-1]).span_s if made else launch_s(self.evidence)
        if span_s < BRIEF_S:
            return (
                f"It runs too briefly to judge: {format_duration(span_s)} of its own, where "
                f"{format_duration(BRIEF_S)} are needed. Give it a larger input."
            )
        return "It is not profiled yet." if self.is_profiled else "`repeats.profile` is 0."

    def share(self, seconds: Callable[[Run], float]) -> float:
        """Of the program's own time."""
        return median(seconds(run) / run.span_s for run in self.runs)

    def doubt(self, lost_s: Callable[[Run], float]) -> str:
        """The status of a loss that falls short of a fault: it may still be large at times."""
        return WARNING if self.share(lost_s) >= LEAST_LOSS else OK

    def gain(self, lost_s: Callable[[Run], float], *, own_fault: bool = False) -> Gain | None:
        """None unless the loss matters in every launch. For a fault of the program's own, it
        must do so beyond what other work on the node could explain."""
        if any(
            lost_s(r) - own_fault * (r.queued_s + r.stolen_s) < LEAST_LOSS * r.span_s
            for r in self.runs
        ):
            return None
        return Gain.among([min(lost_s(run), run.span_s) / run.launch.time_s for run in self.runs])
