"""A piece of advice on trial: the case as it is and as changed, launched in turns."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from joulefront.cases.case import Case
from joulefront.cases.expansion.filling import with_layout
from joulefront.decision.evaluation import EvaluatedLaunch
from joulefront.decision.evidence import Evidence
from joulefront.decision.patterns import objection_to_rate
from joulefront.files import digest
from joulefront.search.strategy import LaunchRequest, SearchState, Strategy
from joulefront.store.records import TRIAL


@dataclass(frozen=True)
class CaseChange:
    """A change to a case that joulefront can make itself."""

    env: Mapping[str, str] = field(default_factory=dict)
    layout: Mapping[str, int] = field(default_factory=dict)
    wait: str | None = None

    def applied(self, case: Case) -> Case:
        if self.layout:
            case = with_layout(case, replace(case.layout, **self.layout))
        return replace(case, env={**case.env, **self.env}, wait=self.wait or case.wait)


@dataclass(frozen=True)
class Trial:
    name: str
    case: Case
    fingerprint: str  # the case's
    change: CaseChange
    launches: int  # of each side

    @cached_property
    def sides(self) -> list[Case]:
        """Before and after. They are cases of their own, so that no ranking takes them in."""
        return [
            replace(case, alternatives={**case.alternatives, "advice": f"{self.name}: {side}"})
            for side, case in (("before", self.case), ("after", self.change.applied(self.case)))
        ]

    @cached_property
    def _digest(self) -> str:
        return digest([self.fingerprint, vars(self.change)])

    def fingerprint_of(self, side: Case) -> str:
        return digest([self._digest, side.case_id])

    def made(self, evidence: Mapping[str, Evidence]) -> list[list[EvaluatedLaunch]]:
        """The launches of each side so far. One made before `rate` was set may lack the rate."""
        return [
            [
                each
                for each in evidence[side.case_id].asides
                if each.launch.fingerprint == self.fingerprint_of(side)
                and not (each.verdict[0] == "ok" and objection_to_rate(each.reading, side.settings))
            ]
            for side in self.sides
        ]

    def rounds_left(self, evidence: Mapping[str, Evidence]) -> int:
        made = self.made(evidence)
        if any(each.verdict[0] != "ok" for side in made for each in side):
            return 0
        return max(self.launches - min(map(len, made)), 0)

    def hold(self, state: SearchState, rounds: int) -> Strategy:
        if not state.backend.prepare([self.case]):
            return
        state.backend.note(f"{self.case}: trying the advice on {self.name}.")
        for side in self.sides:
            state.backend.prepare([side], self.fingerprint_of(side))
        for round_ in range(1, rounds + 1):
            for side in random.sample(self.sides, 2):
                needs_s = state.plan.history.launch_s.get(self.case.case_id, 0)
                if (yield LaunchRequest(side, TRIAL, round_, needs_s)).verdict[0] != "ok":
                    return
