"""What the target `confirm` has yet to launch."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from joulefront.cases.case import Allocation
from joulefront.cases.plan import Plan
from joulefront.search.trials import Trial


@dataclass(frozen=True)
class PendingConfirmation:
    launches: Mapping[str, int]  # of recommended cases and their rivals, by case id
    trials: list[tuple[Trial, int]]  # of advice, with their rounds

    def trials_of(self, allocation: Allocation) -> list[tuple[Trial, int]]:
        return [pair for pair in self.trials if pair[0].case.allocation == allocation]

    def by_case(self, plan: Plan) -> Counter[str]:
        """All launches, warm-ups included. A trial's count as those of the case that it changes."""
        counts = Counter(
            {key: n + plan.repeats(plan.cases[key]).warmup for key, n in self.launches.items()}
        )
        for trial, rounds in self.trials:
            counts[trial.case.case_id] += 2 * rounds
        return counts
