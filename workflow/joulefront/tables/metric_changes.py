"""Which metrics of a case differ between two studies. Neither direction counts as worse."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from joulefront.stats.change import FEWEST_LAUNCHES, Level, change, drift_between, level
from joulefront.store.metric_samples import MetricSamples
from joulefront.store.parquet import Row

METRIC = "metric"


@dataclass(frozen=True)
class MetricHistory:
    """One metric of one case: its values in the new study, the old one, and any earlier ones."""

    name: str
    studies: list[list[float]]

    @classmethod
    def of(cls, name: str, found: Sequence[MetricSamples | None]) -> "MetricHistory | None":
        """None unless the new and the old study both have enough values, in the same unit."""
        unit = found[0].unit if found[0] else None
        values = [
            list(each.values.values()) if each and each.unit == unit else [] for each in found
        ]
        if min(map(len, values[:2])) < FEWEST_LAUNCHES:
            return None
        return cls(name, [each for each in values if len(each) >= FEWEST_LAUNCHES])

    @property
    def has_one_sign(self) -> bool:
        every = [value for values in self.studies for value in values]
        return min(every) > 0 or max(every) < 0

    def levels(self) -> list[Level]:
        """A metric that reaches zero has no logarithm, so it is taken in shares of its largest."""
        if self.has_one_sign:
            return [level([abs(value) for value in values]) for values in self.studies]
        largest = max(abs(value) for values in self.studies for value in values) or 1.0
        return [level([math.exp(value / largest) for value in values]) for values in self.studies]

    def row(self, drift: float, comparisons: float, least_effect: float) -> Row:
        """The verdict, with a ratio where the metric has one."""
        (after, before, *earlier), (new, old, *_) = self.levels(), self.studies
        is_exact = len(set(new)) == len(set(old)) == 1  # such as a count, which does not drift
        drift = max(0.0 if is_exact else drift, drift_between([[before, *earlier]]))
        found = change(before, after, drift, comparisons)
        row: Row = {"figure": METRIC, "metric": self.name, "old": median(old), "new": median(new)}
        if self.has_one_sign:
            row |= {"ratio": found.ratio, "ratio_low": found.low, "ratio_high": found.high}
        is_clear = found.low > 1 or found.high < 1
        if not (is_clear and abs(after.value - before.value) >= math.log1p(least_effect)):
            return row | {"verdict": "same"}
        has_risen = (found.ratio > 1) != (self.has_one_sign and new[0] < 0)
        return row | {"verdict": "higher" if has_risen else "lower"}
