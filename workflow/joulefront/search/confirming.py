"""Launch the recommended cases and their rivals afresh, and put advice on trial."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from joulefront.cases.case import Allocation, Case
from joulefront.cases.plan import Plan
from joulefront.search import rounds, searching
from joulefront.search.strategy import SearchState, Strategy
from joulefront.search.trials import Trial


@dataclass(frozen=True)
class PendingConfirmation:
    launches: Mapping[str, int]  # of recommended cases and their rivals, by case id
    trials: list[tuple[Trial, int]]  # of advice, with their rounds

    def cases_of(self, plan: Plan, allocation: Allocation) -> list[Case]:
        return [case for case in plan.cases_of(allocation) if case.case_id in self.launches]

    def trials_of(self, allocation: Allocation) -> list[tuple[Trial, int]]:
        return [pair for pair in self.trials if pair[0].case.allocation == allocation]

    def by_case(self, plan: Plan) -> Counter[str]:
        """All launches, warm-ups included. A trial's count as those of the case that it changes."""
        counts = Counter(
            {
                key: n if case.settings.full_steps else n + plan.repeats(case).warmup
                for key, n in self.launches.items()
                for case in [plan.cases[key]]
            }
        )
        for trial, count in self.trials:
            counts[trial.case.case_id] += 2 * count
        return counts


def confirm(state: SearchState, pending: PendingConfirmation) -> Strategy:
    state.backend.try_knobs(pending.cases_of(state.plan, state.allocation))
    cases = pending.cases_of(state.plan, state.allocation)
    whole = [case for case in cases if not case.settings.full_steps]
    yield from rounds.repeat(state, whole, pending.launches)
    for case in (case for case in cases if case.settings.full_steps):
        yield from searching.confirm(state, case)
    for trial, count in pending.trials_of(state.allocation):
        yield from trial.hold(state, count)
