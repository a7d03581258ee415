"""The strategies that a job runs, in their order."""

from collections.abc import Callable

from joulefront.cases.case import Allocation
from joulefront.cases.plan import Plan
from joulefront.search import confirming, profiling, rounds, searching
from joulefront.search.confirming import PendingConfirmation
from joulefront.search.strategy import SearchState, Strategy

MEASURING: list[Callable[[SearchState], Strategy]] = [
    rounds.measure,
    profiling.profile,
]


def has_work(
    plan: Plan, allocation: Allocation, pending: PendingConfirmation | None, wave: int
) -> bool:
    if wave:
        return any(allocation in group.allocations for group in plan.open_searches)
    if pending:
        return bool(pending.cases_of(plan, allocation) or pending.trials_of(allocation))
    return plan.has_work(allocation)


def for_job(state: SearchState, pending: PendingConfirmation | None, wave: int) -> Strategy:
    """Measure the allocation's open cases; or confirm what is `pending`; or search, in a `wave`."""
    if wave:
        yield from searching.search(state, wave)
    elif pending:
        yield from confirming.confirm(state, pending)
    else:
        for strategy in MEASURING:
            yield from strategy(state)
