"""When a case has been launched often enough."""

import math
from collections.abc import Sequence

from joulefront.stats.intervals import MIN_SAMPLES, median_rank

_STRICT_MISS = 0.01


def is_narrow(samples: Sequence[float], precision: float) -> bool:
    """Whether the median of the samples, in launch order, is known well enough to stop.

    If so, the half-width of their 95% interval is at most `precision` times the median. Stopping
    as soon as that held would favour intervals that are narrow by luck, and these miss too often.
    So the wider 99% interval must be narrow, either twice running or by a factor of two.
    """
    width = _relative_half_width(samples)
    return width <= precision / 2 or (
        width <= precision and _relative_half_width(samples[:-1]) <= precision
    )


def _relative_half_width(samples: Sequence[float]) -> float:
    n = len(samples)
    if n < MIN_SAMPLES:
        return math.inf
    rank = max(1, median_rank(n, _STRICT_MISS))  # under eight samples, the range must do
    ordered = sorted(samples)
    half_width = (ordered[-rank] - ordered[rank - 1]) / 2
    median = abs(ordered[(n - 1) // 2] + ordered[n // 2]) / 2
    if half_width == 0:
        return 0.0
    return half_width / median if median else math.inf
