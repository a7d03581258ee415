"""What a study's strategy asks for, and what it has to work with."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import count
from typing import NamedTuple, Protocol

from joulefront.cases.case import Allocation, Case
from joulefront.cases.plan import Plan
from joulefront.decision.evaluation import EvaluatedLaunch, Evaluator
from joulefront.decision.evidence import Evidence, gather
from joulefront.launch.following import Following
from joulefront.launch.observers import Observer
from joulefront.store.records import Closed, Profiled


class Remaining(NamedTuple):
    """What is left of a job, for the display."""

    time_s: float | None
    is_bound: bool = False  # it may well take less
    then: str = ""  # later work that the time does not cover


@dataclass(frozen=True)
class LaunchRequest:
    case: Case
    phase: str  # warmup, measure, probe, confirm, profile or trial
    round: int
    needs_s: float = 0.0  # the time that must be left for it to be worth starting
    observers: Sequence[Observer] = ()  # any of them may stop it
    sample_at_s: tuple[float, ...] | None = None  # given, even if empty, for a profiled launch
    outlook: tuple[int, float | None] | None = None  # the launches and seconds left, for display
    following: Following | None = None  # for a probe that is stopped by its progress
    steps: int | None = None  # for a probe whose command asks for so many steps


Strategy = Generator[LaunchRequest, EvaluatedLaunch, None]


class OutOfTime(Exception):
    """The job's time or the budget is used up. That says nothing against the case."""

    def __init__(self, has_progressed: bool = False) -> None:
        self.has_progressed = has_progressed  # if not, a next job of this length would not either


class LaunchBackend(Protocol):
    """Real nodes, or a recorded sweep. Only the loop calls `launch`."""

    sensor_spans_s: Sequence[float]  # the shortest time that each sensor can measure

    @property
    def left_s(self) -> float:
        """Until the job's time or the budget is used up."""

    @property
    def paid_s(self) -> float:
        """How long the budget lets these nodes be held, in this job and in later ones."""

    @property
    def may_be_longer(self) -> bool:
        """Whether a longer job can follow this one."""

    def launch(self, request: LaunchRequest) -> EvaluatedLaunch:
        """Make the launch and write it to the journal, or raise `OutOfTime`."""

    def try_knobs(self, cases: Iterable[Case]) -> None:
        """Take the settings that have no effect here out of the plan, whose cases then change."""

    def prepare(self, cases: list[Case], fingerprint: str | None = None) -> list[Case]:
        """Build the cases, and return those that can be launched.

        A case that is not in the plan needs a `fingerprint`.
        """

    def probe_ceilings(self, threads: int) -> None:
        """Measure what the nodes can do at most, unless this job has."""

    def record(self, conclusion: Closed | Profiled) -> None:
        """Write down what a strategy has concluded, so that no later job does it again."""

    def expect(self, left: Remaining) -> None:
        """Show the time left, for launches that have no `outlook`."""

    def say(self, text: str) -> None:
        """Tell the user."""

    def note(self, text: str) -> None:
        """Tell the log, and a user who has asked for details."""


@dataclass
class SearchState:
    """All of it comes from the journal, so a new job goes on where the last one stopped."""

    plan: Plan
    allocation: Allocation
    backend: LaunchBackend
    rounds: Iterator[int] = field(default_factory=partial(count, 1))  # a probe has one of its own
    kept_s: float = 0.0  # of the job's time, for the searches that come after the present one

    @property
    def left_s(self) -> float:
        return self.backend.left_s - self.kept_s

    @cached_property
    def evidence(self) -> dict[str, Evidence]:
        """By case id. A strategy adds the launches that it is told of."""
        return gather(Evaluator(self.plan).launches())

    def close(self, case: Case, why: str, detail: str = "") -> None:
        self.backend.record(self.plan.closed(case, why, detail))
