"""The binomial tail, on which every distribution-free statement here rests."""

import math
from bisect import bisect_left
from functools import lru_cache


def at_most(count: int, n: int, chance: float) -> float:
    """The probability of `count` successes or fewer in `n` trials, for counts up to the mean."""
    ways = math.lgamma(n + 1) - math.lgamma(count + 1) - math.lgamma(n - count + 1)
    term = math.exp(ways + count * math.log(chance) + (n - count) * math.log1p(-chance))
    total = term
    for k in range(count, 0, -1):
        term *= k * (1 - chance) / ((n - k + 1) * chance)
        total += term
        if term <= total * 1e-16:
            break
    return total


@lru_cache(maxsize=1024)
def median_rank(n: int, miss: float) -> int:
    """The largest k for which the k-th smallest and k-th largest of `n` samples fail to enclose
    the true median with a probability of at most `miss`; 0 if even the extremes fail more often."""
    return bisect_left(range(n // 2), True, key=lambda k: 2 * at_most(k, n, 0.5) > miss)


@lru_cache(maxsize=1024)
def chance_bound(count: int, n: int, miss: float) -> float:
    """Clopper and Pearson's upper bound on a chance that came up `count` times in `n`."""
    low, high = count / n, 1.0
    while high - low > 1e-12:
        middle = (low + high) / 2
        if at_most(count, n, middle) > miss:
            low = middle
        else:
            high = middle
    return high
