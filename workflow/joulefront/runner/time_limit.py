"""When a job must stop launching: at the end of its time, or of its share of the budget."""

import math
import time
from dataclasses import dataclass

from joulefront.cases.case import Allocation
from joulefront.cases.plan import Plan
from joulefront.runner import budget
from joulefront.runner.recorder import Recorder
from joulefront.units import format_duration


@dataclass(frozen=True)
class TimeLimit:
    ends: float = math.inf  # unix time
    paid_until: float = math.inf  # by the budget alone
    renewable: bool = False  # another job can follow
    too_long: str = ""  # where no later job will be longer: why a launch that cannot fit fails

    @property
    def left_s(self) -> float:
        return self.ends - time.time()


def time_limit(plan: Plan, allocation: Allocation, recorder: Recorder, searches: bool) -> TimeLimit:
    job, started = recorder.node_group.job, recorder.job.session.started
    # A search has what the others left. Its jobs that run at once share that by their lengths.
    left_s = budget.left_node_s(plan) / allocation.nodes
    paid_until = started + (left_s if searches else budget.allowed_s(plan, allocation))
    if not job:
        return TimeLimit(paid_until, paid_until)
    length_s = job.ends - job.started
    # The time to wind up goes by the part of the job that is paid for: salloc's may be far longer.
    usable_s = length_s if plan.spec.scheduler.submits else min(length_s, paid_until - started)
    ends = min(job.ends, paid_until) - min(max(usable_s / 20, 10), 120)
    # With less than a minute's budget beyond it, this job is the last.
    if not (plan.spec.scheduler.submits and paid_until > job.ends + 60):
        return TimeLimit(ends, paid_until if plan.spec.scheduler.submits else ends)
    # A job that got nowhere is followed by a longer one, unless something holds the length down.
    longest_s = plan.spec.scheduler.pool(allocation.device).longest_s or math.inf
    is_longest = (
        length_s > longest_s - 60
        or length_s < plan.history.fruitless_s.get(str(allocation), 0) + 30
    )
    reason = f"with its warm-up it does not fit in the longest job, of {format_duration(length_s)}"
    return TimeLimit(ends, paid_until, renewable=True, too_long=reason if is_longest else "")
