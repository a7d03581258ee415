import math
import random

import pytest
from scipy import stats

from joulefront.stats.intervals import (
    Estimate,
    Ratio,
    Risk,
    chance_bound,
    estimate,
    median_rank,
    ratio,
    risk_above,
)
from joulefront.stats.stopping import is_narrow

STEADY = [1.0, 1.01, 1.02, 0.99, 1.005, 1.03]


@pytest.mark.parametrize("n", [*range(6, 40), 100, 1001, 100_000])
def test_the_interval_is_the_shortest_that_covers_95_percent(n):
    rank = median_rank(n, 0.05)
    assert 2 * stats.binom.cdf(rank - 1, n, 0.5) <= 0.05 < 2 * stats.binom.cdf(rank, n, 0.5)
    assert estimate(range(n, 0, -1)) == Estimate((n + 1) / 2, rank, n + 1 - rank, n)


@pytest.mark.parametrize(("count", "n"), [(0, 1), (0, 6), (5, 6), (3, 30), (40_000, 100_000)])
def test_the_bound_on_a_chance_is_the_beta_quantile(count, n):
    assert chance_bound(count, n, 0.05) == pytest.approx(stats.beta.ppf(0.95, count + 1, n - count))


def test_few_and_constant_samples():
    assert estimate([3]) == Estimate(3, None, None, 1)
    assert estimate([5, 1, 4, 2, 3]) == Estimate(3, None, None, 5)
    assert estimate([2] * 6) == Estimate(2, 2, 2, 6)


@pytest.mark.parametrize("samples", [[], [1, math.nan], [1, math.inf]])
def test_unusable_samples_are_refused(samples):
    with pytest.raises(ValueError, match="finite"):
        estimate(samples)


def test_pairing_cancels_drift_and_uses_only_common_rounds():
    slow = {turn: 2.0 * (1 + turn) for turn in range(20)}
    fast = {turn: 1.0 + turn for turn in range(6)}
    assert ratio(slow, fast) == Ratio(2, 2, 2, 6, paired=True)


def test_against_a_constant_the_unpaired_ratio_is_the_plain_interval():
    found = ratio(dict(enumerate(STEADY)), dict.fromkeys("abcdefg", 0.5))
    assert (found.value, found.low, found.high) == pytest.approx((2.015, 1.98, 2.06))
    assert (found.n, found.paired) == (6, False)


def test_a_ratio_of_few_samples_has_no_interval():
    assert ratio({1: 3, 2: 3}, {1: 2}) == Ratio(1.5, None, None, 1, paired=False)
    with pytest.raises(ValueError, match="positive"):
        ratio({1: 3}, {1: 0})


def test_risk_tells_a_near_limit_from_a_far_one():
    assert risk_above(STEADY, 1.03).high == pytest.approx(1 - 0.025 ** (1 / 6))
    assert risk_above(STEADY, 10).high < 0.005
    assert risk_above(STEADY, 0.5).value > 0.999
    assert risk_above(STEADY, 0) == Risk(1, 1)
    assert risk_above(STEADY, math.inf) == Risk(0, 0)


@pytest.mark.parametrize("samples", [[1], [1, 2], [1] * 6, [1, 1, 1, 2, 2, 2], STEADY])
def test_risk_falls_as_the_limit_rises(samples):
    risks = [risk_above(samples, step / 100) for step in range(1, 400)]
    assert all(0 <= risk.value <= risk.high <= 1 for risk in risks)
    for field in ("value", "high"):
        values = [getattr(risk, field) for risk in risks]
        assert values == sorted(values, reverse=True)


def test_steady_cases_stop_at_six_and_never_before():
    assert is_narrow([2.0] * 6, 0.03)
    assert is_narrow([0.0] * 6, 0.03)
    assert not any(is_narrow([2.0] * n, 0.03) for n in range(6))


def test_a_barely_narrow_interval_must_hold_twice():
    assert not is_narrow(STEADY, 0.03)
    assert is_narrow([*STEADY, 1.0], 0.03)


def test_stopping_keeps_the_promised_precision():
    rng = random.Random(1)
    series = [[rng.lognormvariate(0, 0.04) for _ in range(n)] for n in [*range(6, 99), 100_000]]
    stopped = [estimate(samples) for samples in series if is_narrow(samples, 0.03)]
    assert 0 < len(stopped) < len(series)
    assert all(found.high - found.low <= 0.06 * found.value for found in stopped)
