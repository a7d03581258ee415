"""When a case has been launched often enough."""

import math
from collections.abc import Sequence
from statistics import median

from joulefront.stats.intervals import MIN_SAMPLES, median_rank

_STRICT_MISS = 0.01
_SD_PER_MAD = 1.483  # for normal samples
_MEDIAN_HALF_WIDTH = 2.576 * 1.253  # of its 99% interval, in standard errors of the mean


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


def samples_needed(samples: Sequence[float], precision: float) -> float:
    """About how many samples `is_narrow` will need in all, for a display. It takes three to say."""
    if not (center := abs(median(samples))):
        return math.inf
    deviation = _SD_PER_MAD * median(abs(sample - median(samples)) for sample in samples)
    return (_MEDIAN_HALF_WIDTH * deviation / center / precision) ** 2


def _relative_half_width(samples: Sequence[float]) -> float:
    n = len(samples)
    if n < MIN_SAMPLES:
        return math.inf
    rank = max(1, median_rank(n, _STRICT_MISS))  # under eight samples, the range must do
    ordered = sorted(samples)
    half_width = (ordered[-rank] - ordered[rank - 1]) / 2
    center = abs(ordered[(n - 1) // 2] + ordered[n // 2]) / 2
    if half_width == 0:
        return 0.0
    return half_width / center if center else math.inf
