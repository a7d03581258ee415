"""Whether a figure changed between two studies, which differ by more than their launches show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, variance

from joulefront.stats.intervals import MISS

FEWEST_LAUNCHES = 3
_MOST_LOG = 700.0  # a residual can scatter so widely that its interval would overflow
_TRIMMED = 0.2  # of the launches at each end, so that a stall or two changes nothing


@dataclass(frozen=True)
class Level:
    """A case's trimmed mean in one study, on the log scale."""

    value: float
    variance: float  # of that value, from the scatter of the launches
    freedom: int


@dataclass(frozen=True)
class Change:
    """New over old."""

    ratio: float
    low: float
    high: float


def level(samples: Sequence[float]) -> Level:
    """The trimmed mean of the samples' logarithms, with Yuen's winsorised variance."""
    logs = sorted(map(math.log, samples))
    cut = int(_TRIMMED * len(logs))
    kept = logs[cut : len(logs) - cut]
    winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
    squares = variance(winsorised) * (len(logs) - 1)
    return Level(fmean(kept), squares / (len(kept) * (len(kept) - 1)), len(kept) - 1)


def level_of_few(samples: Sequence[float], alike: Sequence[Sequence[float]]) -> Level:
    """For a case that was stopped early. Its scatter is taken to be that of the cases `alike`."""
    logs = [list(map(math.log, each)) for each in alike if len(each) > 1]
    freedom = sum(len(each) - 1 for each in logs)
    pooled = sum(variance(each) * (len(each) - 1) for each in logs) / freedom
    return Level(fmean(map(math.log, samples)), pooled / len(samples), freedom)


def drift_between(levels_by_case: Sequence[Sequence[Level]]) -> float:
    """The standard deviation of a study's level, beyond what its launches explain."""
    excess = [
        variance([each.value for each in levels]) - fmean(each.variance for each in levels)
        for levels in levels_by_case
        if len(levels) > 1
    ]
    return math.sqrt(max(fmean(excess), 0)) if excess else 0.0


def change(old: Level, new: Level, drift: float, comparisons: float) -> Change:
    """The ratio of new to old, with an interval.

    The intervals of all the `comparisons` hold together with 95% (Bonferroni, Satterthwaite).
    """
    from scipy.special import stdtrit  # slow to load

    total = old.variance + new.variance + 2 * drift**2
    doubt = old.variance**2 / old.freedom + new.variance**2 / new.freedom
    share = 1 - MISS / 2 / comparisons
    width = stdtrit(total**2 / doubt, share) if doubt else NormalDist().inv_cdf(share)
    step, half = new.value - old.value, width * math.sqrt(total)
    return Change(*(math.exp(min(end, _MOST_LOG)) for end in (step, step - half, step + half)))
