"""Whether a case has lost before it has had all its launches."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import median

FEWEST = 2  # one slow launch may be a stall
_HOPELESS = 2.0  # after two launches, a loser is this many times worse
_CLEAR = 1.1  # after more
_DEVIATIONS = 3.0
_MEDIAN_STEP = 0.954  # between two normal samples, in standard deviations


def scatter(all_series: Iterable[Sequence[float]]) -> float:
    """The typical standard deviation of a launch's logarithm. A rare stall does not change it."""
    steps = [abs(math.log(b / a)) for series in all_series for a, b in pairwise(series)]
    return median(steps) / _MEDIAN_STEP if steps else 0.0


def has_lost(own: Sequence[float], rival: Sequence[float], noise: float) -> bool:
    """Whether even its best launch is far worse than the rival's typical one."""
    launches = min(len(own), len(rival))
    if launches < FEWEST:
        return False
    least = math.log(_HOPELESS if launches == FEWEST else _CLEAR)
    return math.log(min(own) / median(rival)) > max(least, _DEVIATIONS * noise)
