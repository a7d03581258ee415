"""The serial fraction that strong scaling shows: Karp and Flatt's, and Amdahl's fit."""

from collections.abc import Iterator

import numpy as np

from joulefront.cases.case import Case
from joulefront.decision.columns import interval
from joulefront.decision.front import Option
from joulefront.decision.ranking import RankingGroup
from joulefront.stats.intervals import Estimate, ratio
from joulefront.store.parquet import Row
from joulefront.store.rows import grouped


def karp_flatt(speedup: float, times_the_cores: float) -> float:
    return (1 / speedup - 1 / times_the_cores) / (1 - 1 / times_the_cores)


def amdahl(times_the_cores: list[float], speedups: list[float]) -> float:
    """The f that best gives 1/speed-up as f + (1 - f)/p, by least squares of relative errors."""
    p, speedup = np.array(times_the_cores), np.array(speedups)
    slope, rest = (1 - 1 / p) * speedup, 1 - speedup / p
    return float(slope @ rest / (slope @ slope))


def _cores(case: Case) -> int:
    return case.layout.ranks * case.layout.threads


def _series(ranking: RankingGroup, cases: list[Case]) -> Iterator[Row]:
    def option(case: Case) -> Option:
        return ranking.options[case.case_id]

    by_speed = sorted(cases, key=lambda case: -option(case).time.value)
    base, *wider = sorted({_cores(case): case for case in by_speed}.values(), key=_cores)
    if not wider:
        return
    factors = [_cores(case) / _cores(base) for case in wider]
    speedups = [ratio(option(base).times, option(case).times) for case in wider]
    # All share the base case, so their errors go together: fit all the lower ends, and the upper.
    ends = ([each.high for each in speedups], [each.low for each in speedups])
    low, high = (amdahl(factors, list(filter(None, end))) if all(end) else None for end in ends)
    fit = Estimate(amdahl(factors, [each.value for each in speedups]), low, high, len(wider))
    for case, factor, speedup in zip(wider, factors, speedups, strict=True):
        yield {
            "group": ranking.name,
            "variant": case.variant,
            "case_id": case.case_id,
            "label": case.label,
            "cores": _cores(case),
            "base_cores": _cores(base),
            **interval("speedup", "", speedup),
            **interval("karp_flatt", "", speedup, lambda s, p=factor: karp_flatt(s, p)),  # type: ignore[misc]
            **interval("amdahl", "", fit),
        }


def scaling_rows(rankings: list[RankingGroup]) -> Iterator[Row]:
    """A row for the fastest layout at each count of cores."""
    for ranking in rankings:
        for cases in grouped(ranking.rivals, lambda c: (c.variant, c.layout.gpus)).values():
            yield from _series(ranking, cases)
