"""A case with its profiled launches, and the size of a loss over those launches."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from joulefront.cases.case import Case
from joulefront.decision.evidence import Evidence
from joulefront.diagnosis.findings import LEAST_LOSS, OK, PROFILE_FAILED, WARNING, Gain
from joulefront.diagnosis.profiled_run import ProfiledRun
from joulefront.search.profiling import BRIEF_S, launch_s
from joulefront.store.profile import Ceiling
from joulefront.units import format_duration

Seconds = Callable[[ProfiledRun], float]


@dataclass
class ProfiledCase:
    case: Case
    evidence: Evidence
    is_profiled: bool  # the config asks for it
    reference: "ProfiledCase | None" = None  # the same work on fewer cores
    is_crowded: bool = False  # its threads wait for each other's CPUs, so their times mean little

    @cached_property
    def runs(self) -> list[ProfiledRun]:
        """The usable profiled launches. If there are none, `obstacle` says why."""
        sound = [ProfiledRun(each) for each in self.evidence.asides if each.verdict[0] == "ok"]
        return [run for run in sound if run.span_s >= BRIEF_S]

    @cached_property
    def typical(self) -> ProfiledRun:
        return sorted(self.runs, key=lambda run: run.span_s)[(len(self.runs) - 1) // 2]

    @property
    def ceilings(self) -> list[Ceiling]:
        return [each for last in self.evidence.asides[-1:] for each in last.job.ceilings]

    @property
    def obstacle(self) -> str:
        """Why the case has no usable profiled launch."""
        made = self.evidence.asides
        if failed := [each.verdict[1] for each in made if each.verdict[0] != "ok"]:
            return f"{PROFILE_FAILED}: {failed[-1]}."
        span_s = ProfiledRun(made[-1]).span_s if made else launch_s(self.evidence)
        if span_s < BRIEF_S:
            return (
                f"It runs too briefly to judge: {format_duration(span_s)} of its own, where "
                f"{format_duration(BRIEF_S)} are needed. Give it a larger input."
            )
        return "It is not profiled yet." if self.is_profiled else "`repeats.profile` is 0."

    def share(self, seconds: Seconds) -> float:
        """The median share of the program's own time that these seconds take."""
        return median(seconds(run) / run.span_s for run in self.runs)

    def doubt(self, lost_s: Seconds) -> str:
        """The status of a loss that is no fault. It is a warning if the median loss is large."""
        return WARNING if self.share(lost_s) >= LEAST_LOSS else OK

    def gain(self, lost_s: Seconds, *, own_fault: bool = False) -> Gain | None:
        """What curing a loss would gain, or None unless the loss is large in every launch.

        With `own_fault`, what other work on the node could explain is subtracted first.
        """
        for run in self.runs:
            if lost_s(run) - own_fault * (run.queued_s + run.stolen_s) < LEAST_LOSS * run.span_s:
                return None
        return Gain([min(lost_s(run), run.span_s) / run.launch.time_s for run in self.runs])
