"""Medians, ratios and risks from a few skewed timings, each with its 95% limits."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

MISS = 0.05
Z_95 = 1.96
MIN_SAMPLES = 6  # the range of five samples holds the median only 93.75% of the time

# Of the launches slower than any seen, at most 1 in t**TAIL_POWER is taken to be t times slower.
TAIL_POWER = 2.0

Round = TypeVar("Round", bound=Hashable)


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None
    high: float | None
    n: int


@dataclass(frozen=True)
class Ratio:
    value: float
    low: float | None
    high: float | None
    n: int  # the pairs, or else the samples of the smaller side
    paired: bool


@dataclass(frozen=True)
class Risk:
    value: float
    high: float


class Pooled(dict[Any, float]):
    """Figures whose mean has a known error, so that ratios have limits however few they are."""

    def __init__(self, figures: Mapping[Any, float], value: float, error: float) -> None:
        super().__init__(figures)
        self.value, self.error = value, error  # the standard error of its logarithm


@lru_cache(maxsize=1024)
def median_rank(n: int, miss: float) -> int:
    """The largest k for which the k-th smallest and k-th largest of `n` samples fail to enclose
    the true median with a probability of at most `miss`; 0 if even the extremes fail more often."""
    from scipy.special import bdtr  # imported here, so that the runner starts without SciPy

    return bisect_left(range(n // 2), True, key=lambda k: 2 * bdtr(k, n, 0.5) > miss)


def chance_bound(count: int, n: int, miss: float) -> float:
    """Clopper and Pearson's upper bound on a chance that came up `count` times in `n`."""
    from scipy.special import bdtri

    return float(bdtri(count, n, miss)) if count < n else 1.0


def estimate(samples: Iterable[float]) -> Estimate:
    """The median, between two order statistics that hold for any distribution."""
    ordered = _ordered(samples)
    n = len(ordered)
    median = (ordered[(n - 1) // 2] + ordered[n // 2]) / 2
    if n < MIN_SAMPLES:
        return Estimate(median, None, None, n)
    rank = median_rank(n, MISS)
    return Estimate(median, ordered[rank - 1], ordered[-rank], n)


def ratio(numerator: Mapping[Round, float], denominator: Mapping[Round, float]) -> Ratio:
    """How many times larger one case's positive figure is than another's.

    Equal keys must mean the same round of the same study: dividing within a round cancels drift.
    """
    if isinstance(numerator, Pooled) and isinstance(denominator, Pooled):
        value, n = numerator.value / denominator.value, min(len(numerator), len(denominator))
        is_same = numerator.keys() == denominator.keys() and value == 1
        reach = 1 if is_same else math.exp(Z_95 * math.hypot(numerator.error, denominator.error))
        return Ratio(value, value / reach, value * reach, n, paired=False)
    above, below = _positive(numerator.values()), _positive(denominator.values())
    pairs = [value / denominator[key] for key, value in numerator.items() if key in denominator]
    if len(pairs) >= MIN_SAMPLES:
        paired = estimate(pairs)
        return Ratio(paired.value, paired.low, paired.high, paired.n, paired=True)
    return _unpaired_ratio(estimate(above), estimate(below))


def _unpaired_ratio(a: Estimate, b: Estimate) -> Ratio:
    """The two intervals, added in quadrature on the log scale (Zou and Donner's method).

    The rank-sum interval would be shorter, but it needs both cases to have the same spread.
    """
    value, n = a.value / b.value, min(a.n, b.n)
    if a.low is None or a.high is None or b.low is None or b.high is None:
        return Ratio(value, None, None, n, paired=False)
    down = math.hypot(math.log(a.value / a.low), math.log(b.high / b.value))
    up = math.hypot(math.log(a.high / a.value), math.log(b.value / b.low))
    return Ratio(value, value * math.exp(-down), value * math.exp(up), n, paired=False)


def risk_above(samples: Iterable[float], limit: float) -> Risk:
    """The chance that one more launch exceeds `limit`, and a 95% upper bound on that chance.

    Up to the largest sample the bound assumes only independent launches. Beyond it, where counting
    cannot tell a near limit from a far one, it also assumes a tail no heavier than a power law.
    """
    ordered = _positive(samples)
    if math.isnan(limit):
        raise ValueError("the limit is not a number")
    if limit <= 0:
        return Risk(1.0, 1.0)
    n = len(ordered)
    above = n - bisect_right(ordered, limit)
    # Cases stop early when they happen to show no slow launch; halving the miss pays for that.
    high = chance_bound(above, n, MISS / 2)
    if above == n:
        likely, _ = _share_beyond([-math.log(x) for x in reversed(ordered)], -math.log(limit))
        return Risk(1 - likely / (n + 1), high)
    if above == 0:
        likely, at_worst = _share_beyond([math.log(x) for x in ordered], math.log(limit))
        return Risk(likely / (n + 1), high * at_worst)
    return Risk((above + 0.5) / (n + 1), high)


def _share_beyond(logs: list[float], limit: float) -> tuple[float, float]:
    """Of the launches past the last of the rising `logs`, the share that is also past `limit`:
    as the upper half of the samples predicts it, and at worst."""
    distance = limit - logs[-1]
    count = len(logs) // 2
    excess = sum(x - logs[-count - 1] for x in logs[len(logs) - count :])
    # Widely spread samples show a heavier tail than the assumed one; doubling allows for chance.
    scale = max(1 / TAIL_POWER, 2 * excess / max(count, 1))
    at_worst = math.exp(-distance / scale)
    if count == 0:
        return at_worst, at_worst
    # The prediction for an exponential tail whose scale is known only from `count` excesses.
    likely = (excess / (excess + distance)) ** count if excess else 0.0
    return min(likely, at_worst), at_worst


def _ordered(samples: Iterable[float]) -> list[float]:
    ordered = sorted(map(float, samples))
    if not ordered or not all(map(math.isfinite, ordered)):
        raise ValueError("statistics need at least one sample, and only finite ones")
    return ordered


def _positive(samples: Iterable[float]) -> list[float]:
    ordered = _ordered(samples)
    if ordered[0] <= 0:
        raise ValueError(f"ratios and risks need positive samples, not {ordered[0]:g}")
    return ordered
