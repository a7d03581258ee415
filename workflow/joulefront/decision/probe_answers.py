"""`agree` for probes, which must be compared at the same step of the run."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from joulefront.cases.case import Case
from joulefront.decision.evaluation import EvaluatedLaunch
from joulefront.decision.metric_values import Unreadable, read_value
from joulefront.launch.process import GAP, STOP
from joulefront.launch.terminal import plain_text
from joulefront.store.journal import Journal
from joulefront.store.records import STOPPED

NOT_COMPARED = "`agree` was not applied, since its probes gave no answer at a step of its reference"


class Answers(NamedTuple):
    """The values of each metric that one probe printed, in their order."""

    steps: float
    is_stopped: bool
    values: dict[str, list[float]]


def answers_of(journal: Journal, case: Case, evaluated: EvaluatedLaunch) -> Answers:
    """What a program prints as it is stopped belongs to no particular step, and is left out."""
    values = {name: [value] for name, value, _ in evaluated.reading.metrics}
    if case.settings.followed:
        raw = journal.raw(evaluated.job.session.session_id, evaluated.launch.raw) or {"output": ""}
        before_stop = raw["output"].partition(STOP)[0].partition(GAP)[0]
        output = plain_text(before_stop.rpartition("\n")[0])
        patterns = case.settings.metrics.items()
        values |= {name: list(_values(pattern, output)) for name, pattern in patterns}
    return Answers(evaluated.steps, evaluated.launch.outcome == STOPPED, values)


def _values(pattern: str, output: str) -> Iterator[float]:
    matches = re.findall(pattern, output, re.MULTILINE)
    for match in matches:
        try:
            yield read_value(match, matches[:20])[0]
        except Unreadable:
            yield math.nan


def at_same_step(name: str, own: Answers, trusted: Answers) -> tuple[float, float] | None:
    """The last values of a metric that both probes gave at one step, if there are such."""
    ours, theirs = own.values.get(name), trusted.values.get(name)
    if not (own.is_stopped or trusted.is_stopped):
        is_alike = theirs and own.steps == trusted.steps
        return ((ours or [math.nan])[-1], theirs[-1]) if theirs and is_alike else None
    if not (ours and theirs):
        return None
    # The n-th values belong together if both print at the same steps, and not by time or by rank.
    expected = len(theirs) * own.steps / trusted.steps
    slack = 1 + own.steps / trusted.steps + 0.1 * expected
    if len(ours) == len(theirs) == 1 or abs(len(ours) - expected) <= slack:
        last = min(len(ours), len(theirs)) - 1
        return ours[last], theirs[last]
    return None
