"""The jobs of one wave of the searches, and how long each may be."""

import math
from collections import defaultdict

from joulefront.cases.case import Allocation
from joulefront.cases.plan import Plan
from joulefront.cases.searches import SearchGroup
from joulefront.decision.evaluation import Evaluator
from joulefront.decision.evidence import gather
from joulefront.runner import budget, search_cost
from joulefront.schedulers.base import JobRequest
from joulefront.search.group_search import GroupSearch
from joulefront.search.guide import WAVES

_SHARE_OF_BUDGET = {1: 0.4, 2: 0.6, 3: 1.0}  # of what is left, where further waves may follow
_SPARE_S = 120


def waves_of(plan: Plan, group: SearchGroup) -> int:
    """One allocation needs one job, unless that is submitted and turns out to be too short."""
    return WAVES if len(group.allocations) > 1 or plan.spec.scheduler.submits else 1


def wave_requests(plan: Plan, wave: int) -> dict[str, JobRequest]:
    """By allocation. Jobs run at once, so their lengths together stay within the budget."""
    evidence, left = gather(Evaluator(plan).launches()), budget.left_node_s(plan)
    groups = [each for each in plan.open_searches if wave <= waves_of(plan, each)]
    wanted_s: dict[Allocation, float] = defaultdict(lambda: _SPARE_S)
    for group in groups:
        now = GroupSearch(plan, group, evidence)
        for allocation in now.wave(wave, left):
            times = (
                option.time.value
                for key, option in now.options.items()
                if plan.cases[key].allocation == allocation
            )
            run_s = min(times, default=now.run_s)
            wanted_s[allocation] += search_cost.job_s(plan, group, allocation, run_s, now.start_s)
    is_last = all(len(each.allocations) == 1 for each in groups)
    share = 1 if is_last or not plan.spec.scheduler.submits else _SHARE_OF_BUDGET[wave]
    total = sum(each.nodes * seconds for each, seconds in wanted_s.items())
    requests = {}
    for allocation, seconds in wanted_s.items():
        seconds_paid = max(seconds * min(share * left / total, 1), search_cost.LEAST_JOB_S)
        minutes = max(_minutes(plan, allocation, seconds_paid), 1)
        if plan.spec.scheduler.submits:  # otherwise they run in turn, and each sees what is left
            if (cost := 60 * minutes * allocation.nodes) > left:
                continue
            total, left = total - allocation.nodes * seconds, left - cost
        layouts = [case.layout for case in plan.cases_of(allocation)]
        requests[str(allocation)] = JobRequest(layouts, minutes)
    return requests


def _minutes(plan: Plan, allocation: Allocation, seconds: float) -> int:
    longest_s = plan.spec.scheduler.pool(allocation.device).longest_s or math.inf
    return int(min(seconds, longest_s) / 60)


def lengthened(plan: Plan, allocation: Allocation, request: JobRequest) -> JobRequest:
    """A job that was too short for a single probe is followed by one of twice its length."""
    twice_s = 2 * plan.history.fruitless_s.get(str(allocation), 0)
    seconds = min(
        max(twice_s, 60 * (request.minutes or 0)), budget.left_node_s(plan) / allocation.nodes
    )
    return request._replace(minutes=max(_minutes(plan, allocation, seconds), 1))
