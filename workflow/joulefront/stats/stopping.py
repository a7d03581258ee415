"""When a case has been launched often enough."""

from collections.abc import Sequence

from joulefront.stats.intervals import estimate


def is_narrow(samples: Sequence[float], precision: float) -> bool:
    """Whether the median is known to `precision`: the interval's half-width over the median."""
    if not samples:
        return False
    median = estimate(samples)
    if median.low is None or median.high is None:
        return False
    return (median.high - median.low) / 2 <= precision * abs(median.value)
