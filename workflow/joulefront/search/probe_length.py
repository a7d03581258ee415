"""How long a probe runs. docs/methods/probes.md gives the reasons.

The first probe of a group sets the step at which the others end, so that all are compared over the
same steps. A probe goes on beyond it until it has enough steady intervals between progress lines,
and until the slowest sensor that is worth waiting for can measure it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from joulefront.decision import projection
from joulefront.decision.probes import HOPELESS
from joulefront.launch.progress_curve import Curve

ENOUGH = "it had shown enough"
_SHARE, _LONGER = 0.0025, 4
# A slow drift shows only over some 5% of a run, and the longer a run, the more a miss costs.
_LONGER_SHARES, _LONGER_SHARE_AN_HOUR = (0.015, 0.05), 0.009
_USUAL_S, _LEAST_S, _MOST_S = 15.0, 3.0, 120.0
_SHARE_OF_A_SHORT_RUN = 0.025
_SLOWEST = (
    3  # a slow case need not reach the others' last step if that takes this many times longer
)
RARE = 10  # progress lines are rare if one interval is this many times what a probe should take
_WARM_UP = 0.2  # this share of the shortest probe never counts as steady
_INTERVALS, _FEWEST_INTERVALS = 6, 2
_PATIENCE_S, _PATIENCE_SHARE = 120.0, 0.02


def shortest_s(run_s: float) -> float:
    """The stepping time of the shortest probe of a run of that length."""
    usual_s = max(min(_SHARE_OF_A_SHORT_RUN * run_s, _USUAL_S), _LEAST_S)
    return max(usual_s, min(_SHARE * run_s, _MOST_S))


def longer_s(run_s: float) -> float:
    """The stepping time of the winner's probe."""
    least, most = _LONGER_SHARES
    share = min(max(_LONGER_SHARE_AN_HOUR * run_s / 3600, least), most)
    return max(_LONGER * shortest_s(run_s), share * run_s)


def sensor_s(spans_s: Sequence[float], run_s: float) -> float:
    """What the slowest sensor needs, of those that a probe can afford to wait for."""
    return 1.1 * max((each for each in spans_s if each <= max(30, run_s / 20)), default=0)


def patience_s(run_s: float | None) -> float:
    """How long a launch may take to its first step, where the config gives no `timeout`."""
    return max(_PATIENCE_S, _PATIENCE_SHARE * (run_s or 0))


def round_number(steps: float) -> int:
    """The nearest of 1, 2, 5, 10 and so on, so that jobs which run at once choose alike."""
    power = 10 ** math.floor(math.log10(steps := max(steps, 1)))
    return int(min((power * n for n in (1, 2, 5, 10)), key=lambda n: abs(math.log(n / steps))))


@dataclass(frozen=True)
class ProbeLength:
    """When a followed probe has shown enough."""

    full_steps: int
    sensor_spans_s: Sequence[float]
    most_s: float  # of stepping, which the budget allows
    shortest_steps: float | None = None  # where the group's shortest probes end; None for its first
    steps: float | None = None  # to be reached
    seconds: float | None = None  # that those should take
    least_s: float = 0.0
    must_reach: bool = False  # those steps, however slow they are
    is_hopeless: Callable[[float, float], bool] | None = None  # by the run's time and its error

    def steady_from(self, curve: Curve) -> int:
        steps, last = curve.steps, len(curve.steps) - 1
        least = steps[0] + _WARM_UP * (min(self.shortest_steps or math.inf, steps[-1]) - steps[0])
        by_share = sum(step <= least for step in steps) - 1
        return min(max(projection.steady_from(curve), by_share), last - 1)

    def reason_to_stop(self, curve: Curve) -> str | None:
        steps, times_s = curve
        if len(steps) < 2 or steps[-1] <= 0:
            return None
        if steps[-2] > 1.25 * self.full_steps:
            return "it went past `steps`"
        if steps[-1] >= 0.8 * self.full_steps:  # the rest costs little, and the run is then whole
            return None
        first, run_s = self.steady_from(curve), projection.project(curve, self.full_steps).total_s
        stepping_s, steady_s = times_s[-1] - times_s[0], times_s[-1] - times_s[first]
        wanted_s = min(self.seconds or shortest_s(run_s), self.most_s)
        is_overdue = stepping_s >= _SLOWEST * wanted_s
        if self.must_reach and steps[-1] < (self.steps or 0):
            is_overdue = False
        is_overdue |= stepping_s >= self.most_s
        intervals = len(steps) - 1 - first
        fewest = 1 if stepping_s >= RARE * wanted_s else _FEWEST_INTERVALS
        if intervals < fewest or steady_s < sensor_s(self.sensor_spans_s, run_s):
            return None
        if is_overdue:
            return ENOUGH
        if intervals < _INTERVALS or steady_s < stepping_s / 2:
            return None
        if self.steps is None:
            return ENOUGH if stepping_s >= wanted_s else None
        if steps[-1] >= self.steps and stepping_s >= self.least_s:
            return ENOUGH
        # Earlier than the others' whole probe would have ended, it may still be warming up.
        if self.is_hopeless and stepping_s >= wanted_s:
            error = projection.rate_error(curve, steps[first], steps[-1])
            return HOPELESS if self.is_hopeless(run_s, error) else None
        return None
