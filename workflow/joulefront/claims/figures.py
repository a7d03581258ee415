"""A claim's figure and its interval: for one row, for a row and its baseline, and for many.

A mean speaks only of the matches that it combines, and not of others like them. Intervals are also
widened where rows are chosen by their results, as with `fastest: true`.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from joulefront.claims import columns
from joulefront.claims.claim_files import StatedClaim
from joulefront.claims.matching import Match, Untestable
from joulefront.claims.subjects import ByRound, ClaimRow, StudyTables
from joulefront.config.claims import number
from joulefront.errors import suggestion
from joulefront.stats.intervals import MIN_SAMPLES, MISS, estimate, median_rank


@dataclass(frozen=True)
class Figure:
    value: float
    low: float | None = None
    high: float | None = None
    n: int = 1
    paired: bool = False
    comparisons: int = 1
    samples: ByRound = field(default_factory=dict, compare=False, repr=False)

    def mapped(self, function: Callable[[float], float]) -> "Figure":
        low, high = (None if end is None else function(end) for end in (self.low, self.high))
        return replace(self, value=function(self.value), low=low, high=high, samples={})

    @property
    def least(self) -> float:
        return min([self.value if self.low is None else self.low, *self.samples.values()])

    @property
    def reach(self) -> tuple[float, float] | None:
        """How far the interval reaches below and above the value."""
        if self.low is None or self.high is None:
            return None
        return self.value - self.low, self.high - self.value


def of_samples(samples: ByRound) -> Figure:
    return Figure(**vars(estimate(samples.values())), samples=samples)


def _exp(power: float) -> float:
    return math.exp(min(power, 700))


class FigureCalculator:
    """Works out one claim's figures."""

    def __init__(self, stated: StatedClaim, tables: StudyTables) -> None:
        self._claim, self._formula, self._tables = stated.claim, stated.formula, tables
        self._scattered = columns.outcomes(stated.claim.table)
        self._known: dict[ClaimRow, Figure] = {}

    def of(self, match: Match) -> Figure:
        own = self._own(match.subject)
        if not match.baseline:
            return own
        other, is_ratio = self._own(match.baseline), self._claim.is_ratio
        if is_ratio and min(own.least, other.least) <= 0:
            raise Untestable("a ratio needs figures above 0; `compare: difference` does not")
        compare = operator.truediv if is_ratio else operator.sub
        shared = own.samples.keys() & other.samples.keys()
        if len(shared) >= MIN_SAMPLES:  # within a round, drift cancels
            pairs = {key: compare(own.samples[key], other.samples[key]) for key in shared}
            return replace(of_samples(pairs), paired=True)
        if own.reach == other.reach == (0, 0):  # logarithms would round it off a threshold
            value = compare(own.value, other.value)
            return Figure(value, value, value, min(own.n, other.n))
        if is_ratio:
            return _apart(own.mapped(math.log), other.mapped(math.log)).mapped(_exp)
        return _apart(own, other)

    def _own(self, subject: ClaimRow) -> Figure:
        if subject not in self._known:
            found = self._sampled(subject)
            if found.reach is None and self._claim.exact:
                found = replace(found, low=found.value, high=found.value)
            self._known[subject] = found
        return self._known[subject]

    def _sampled(self, subject: ClaimRow) -> Figure:
        """The formula is applied to each launch, and the median taken afterwards."""
        sampled, fixed = self._operands(subject)
        rounds = list(set.intersection(*map(set, sampled.values()))) if sampled else [""]
        lists = {name: [samples[key] for key in rounds] for name, samples in sampled.items()}
        values = self._formula.values({**fixed, **lists})
        if not (values and all(map(math.isfinite, values))):
            raise Untestable(f"{self._claim.quantity} has no value: it divides by 0, or overflows")
        found = of_samples(dict(zip(rounds, values, strict=True)))
        if sampled and not self._scattered & fixed.keys():
            return found
        ends = [None, None]
        if self._formula.is_one_name:
            ends = [subject.row.get(end) for end in columns.interval_columns(*fixed)]
        return Figure(found.value, ends[0], ends[1], subject.row.get("n") or 1)

    def _operands(self, subject: ClaimRow) -> tuple[dict[str, ByRound], dict[str, float]]:
        sampled, fixed, case = {}, {}, subject.case
        for name in self._formula.names:
            if (samples := self._tables.samples(subject, name)) is None:
                if (figure := number(subject.row.get(name))) is None:
                    raise Untestable(f"it has no {name}")
                fixed[name] = figure
            elif case and case["status"] == "pending":
                raise Untestable("it has not been measured yet")
            elif case and (case["failures"] or case["status"] != "ok"):
                raise Untestable("it has a failed launch")
            elif not samples:
                raise Untestable(f"its launches give no {name}{self._hint(name)}")
            else:
                sampled[name] = samples
        return sampled, fixed

    def _hint(self, name: str) -> str:
        known = [*columns.numbers(self._claim.table), *columns.SAMPLED, *self._tables.metric_names]
        hint = "" if name in known else suggestion(name, known)
        return f" ({hint})" if hint.endswith("?") else ""

    def unit(self, subject: ClaimRow) -> str | None:
        if self._claim.is_ratio:
            return ""
        units = self._tables.metric_units
        if self._claim.table == "metrics":
            units = {"value": subject.row["unit"] or None}
        elif self._claim.table != "cases":
            units = {}
        return self._formula.unit(
            {n: units.get(n, columns.unit_of(n)) for n in self._formula.names}
        )


def _apart(own: Figure, other: Figure) -> Figure:
    """The difference, with the two intervals added in quadrature."""
    step, n = own.value - other.value, min(own.n, other.n)
    if not (own.reach and other.reach):
        return Figure(step, n=n)
    down, up = math.hypot(own.reach[0], other.reach[1]), math.hypot(own.reach[1], other.reach[0])
    return Figure(step, step - down, step + up, n)


def widened(figure: Figure, comparisons: int, is_ratio: bool) -> Figure:
    """An interval that holds for so many comparisons at once (Bonferroni).

    It moves out to further samples, for as long as there are any. Beyond their range, it assumes
    that samples grow no denser away from the median: then n of them all lie on one side, and c
    times their range away, at most (1 + c)**(1 - n) times as often as they lie on that side at all.
    An interval without samples is treated as the range of six.
    """
    low, high, n, miss = figure.low, figure.high, MIN_SAMPLES, MISS
    if comparisons == 1 or low is None or high is None:
        return replace(figure, comparisons=comparisons)
    if len(ordered := sorted(figure.samples.values())) >= MIN_SAMPLES:
        n = len(ordered)
        if rank := median_rank(n, MISS / comparisons):
            return replace(
                figure, low=ordered[rank - 1], high=ordered[-rank], comparisons=comparisons
            )
        low, high, miss = ordered[0], ordered[-1], 2 ** (1 - n)
    growth = (miss * comparisons / MISS) ** (1 / (n - 1)) - 1
    if is_ratio:
        factor = _exp(growth * math.log(high / low))
        low, high = low / factor, high * factor
    else:
        low, high = low - growth * (high - low), high + growth * (high - low)
    return replace(figure, low=low, high=high, comparisons=comparisons)


def mean_of(figures: Sequence[Figure], is_ratio: bool, independent: bool) -> Figure:
    """The mean. Errors add in quadrature, or in full if the figures share a baseline."""
    if len(figures) == 1:
        return figures[0]
    if is_ratio:
        return mean_of([each.mapped(math.log) for each in figures], False, independent).mapped(_exp)
    value, n = fmean(each.value for each in figures), min(each.n for each in figures)
    paired = all(each.paired for each in figures)
    if len(reaches := [each.reach for each in figures if each.reach]) < len(figures):
        return Figure(value, n=n, paired=paired)
    down, up = (
        (math.hypot(*side) if independent else sum(side)) / len(figures)
        for side in zip(*reaches, strict=True)
    )
    return Figure(value, value - down, value + up, n, paired)


def median_of(figures: Sequence[Figure], exact: bool, independent: bool) -> Figure:
    """Each match is one observation, so they need no intervals of their own."""
    found = of_samples({str(place): each.value for place, each in enumerate(figures)})
    if exact:
        return Figure(found.value, found.value, found.value, found.n)
    return found if independent else Figure(found.value, n=found.n)
