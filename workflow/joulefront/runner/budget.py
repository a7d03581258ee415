"""How many node-hours each allocation may use, and how long its next job is."""

import math

from joulefront.cases.case import Allocation, Case
from joulefront.cases.plan import Plan
from joulefront.config.reading import Mistake
from joulefront.runner.cost import StudyCost, cost
from joulefront.runner.search_cost import least_search_hours
from joulefront.search.confirming import PendingConfirmation
from joulefront.store import bag_usage
from joulefront.units import three_digits

_BAGS = "bags"  # among the allowances, what is kept for them
_UNTIMED_S = 3600  # for launches of unknown length; the next job knows better
_SLACK = 1.3
_LEAST_SPARE_S = 120


def spent_hours(plan: Plan, allocation: Allocation | None = None) -> float:
    spent = plan.history.node_seconds
    if allocation is not None:
        return spent.get(str(allocation), 0) / 3600
    return (sum(spent.values()) + bag_usage.node_seconds(plan.study.results)) / 3600


def left_node_s(plan: Plan) -> float:
    """For launches, which come before the bags."""
    kept = plan.spec.allowances.get(_BAGS, 0)
    return ((plan.study.budget or math.inf) - spent_hours(plan) - kept) * 3600


def allowances(
    plan: Plan, enforce: bool = True, bags: tuple[float, float] = (0, 0)
) -> dict[str, float]:
    """The total that each allocation may reach. Jobs run at once, so it is shared out beforehand.

    Each gets what its fewest launches need, and of the rest a share by its size. Half of that rest
    is kept for any searches, which come later. Bags come last. They keep the least that they need,
    and up to the most out of half the rest.
    """
    if (budget := plan.study.budget) is None:
        return {}
    left = max(budget - spent_hours(plan), 0)
    costs = {each: cost(plan, each) for each in plan.allocations().values()}
    needs = {each: _need(plan, each, costs[each]) for each in costs}
    unbegun = (group for group in plan.open_searches if not any(map(plan.count, group.cases)))
    least = sum(needs.values()) + sum(least_search_hours(plan, group) for group in unbegun)
    least += bags[0]
    if enforce and least > left:
        raise Mistake(
            ("budget",),
            f"the study needs at least {three_digits(least)} node-hours more, and "
            f"{three_digits(left)} of {budget:g} are left. Raise the budget, list fewer cases, or "
            "report what exists with the target `so_far`",
        )
    # With nothing open, the rest is for confirming, which any allocation may have to do.
    sizes = {each: each.nodes * _length_s(costs[each]) for each in costs}
    if not any(sizes.values()):
        sizes = {each: each.nodes for each in costs}
    spare = max(left - least, 0)
    margin = min(bags[1] - bags[0], spare / 2)
    spare = (spare - margin) / (2 if plan.open_searches else 1)
    kept = {_BAGS: bags[0] + margin} if bags[0] else {}
    return kept | {
        str(each): spent_hours(plan, each) + needs[each] + spare * size / sum(sizes.values())
        for each, size in sizes.items()
    }


def _need(plan: Plan, allocation: Allocation, its_cost: StudyCost) -> float:
    def is_short(case: Case) -> bool:
        done = plan.history.counted[plan.fingerprint[case.case_id], "measure"]
        return done < plan.repeats(case).min

    if not any(map(is_short, plan.open_cases(allocation))):
        return 0
    return max(its_cost.node_hours[0], allocation.nodes / 3600)


def _length_s(its_cost: StudyCost) -> float:
    return its_cost.time_s[1] + _UNTIMED_S * bool(its_cost.untimed_cases)


def allowed_s(plan: Plan, allocation: Allocation) -> float:
    """For how much longer the allocation's nodes may be held."""
    allowance = plan.spec.allowances.get(str(allocation), math.inf)
    return (allowance - spent_hours(plan, allocation)) * 3600 / allocation.nodes


def is_affordable(plan: Plan, allocation: Allocation) -> bool:
    """Slurm's shortest job is a minute."""
    return allowed_s(plan, allocation) >= (60 if plan.spec.scheduler.submits else 1)


def job_minutes(
    plan: Plan, allocation: Allocation, pending: PendingConfirmation | None = None
) -> int:
    longest_s = plan.spec.scheduler.pool(allocation.device).longest_s or math.inf
    most = min(longest_s, allowed_s(plan, allocation)) / 60
    wanted_s = _SLACK * _length_s(cost(plan, allocation, pending)) + _LEAST_SPARE_S
    wanted_s = max(wanted_s, 2 * plan.history.fruitless_s.get(str(allocation), 0))
    return max(int(min(math.ceil(wanted_s / 60), most)), 1)
