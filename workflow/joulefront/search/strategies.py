"""The strategies that a job runs, in their order."""

from collections.abc import Callable

from joulefront.cases.case import Allocation
from joulefront.cases.plan import Plan
from joulefront.search import confirming, profiling, rounds
from joulefront.search.confirming import PendingConfirmation
from joulefront.search.strategy import SearchState, Strategy

MEASURING: list[Callable[[SearchState], Strategy]] = [
    rounds.measure,
    profiling.profile,
]


def has_work(plan: Plan, allocation: Allocation, pending: PendingConfirmation | None) -> bool:
    if pending:
        return bool(pending.cases_of(plan, allocation) or pending.trials_of(allocation))
    return plan.has_work(allocation)


def for_job(state: SearchState, pending: PendingConfirmation | None) -> Strategy:
    """Measure the allocation's open cases, or else confirm what is `pending`."""
    if pending:
        yield from confirming.confirm(state, pending)
    else:
        for strategy in MEASURING:
            yield from strategy(state)
