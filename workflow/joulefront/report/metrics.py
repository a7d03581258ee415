"""A program's own figures in words: its metrics, and its time and energy for each unit of work."""

from collections.abc import Iterable
from typing import NamedTuple

from joulefront.report import words
from joulefront.stats.intervals import Estimate, estimate
from joulefront.store.metric_samples import metric_samples
from joulefront.store.parquet import Row
from joulefront.store.rows import figure_of
from joulefront.store.tables import StoredTables
from joulefront.units import format_energy, three_digits

_EXACT = 1e15  # a float holds every whole number below this


class Metric(NamedTuple):
    name: str
    unit: str
    figure: Estimate
    is_constant: bool  # over several launches
    is_of_probes: bool = False  # and so not the full run's

    @property
    def value(self) -> str:
        return f"{number(self.figure.value)} {self.unit}".strip()

    @property
    def interval(self) -> str:
        if self.is_of_probes:
            return "in its last probe"
        return "in every launch" if self.is_constant else words.interval(self.figure, number)

    def __str__(self) -> str:
        return f"{words.one_line(self.name)} = {self.value} ({self.interval})"


def number(value: float) -> str:
    """A count in full, and any other figure to six digits."""
    return f"{value:.0f}" if value.is_integer() and abs(value) < _EXACT else f"{value:.6g}"


def _metric(name: str, unit: str, values: list[float], case: Row) -> Metric:
    if case["full_steps"]:  # probes differ in length, so a median would mean nothing
        return Metric(name, unit, estimate(values[-1:]), False, is_of_probes=True)
    return Metric(name, unit, estimate(values), len(values) > 1 == len(set(values)))


def metrics_of(tables: StoredTables, cases: Iterable[Row]) -> dict[str, list[Metric]]:
    """By case id, the medians of the metrics that the cases name, in their order."""
    named = {case["case_id"]: case for case in cases if case["metric_names"]}
    return {
        case_id: [
            _metric(name, own[name].unit, values, named[case_id])
            for name in named[case_id]["metric_names"]
            if name in own and (values := list(own[name].values.values()))
        ]
        for case_id, own in metric_samples(tables, named.values()).items()
    }


def of_choices(tables: StoredTables, choices: list[Row]) -> dict[str, list[Metric]]:
    """The metrics of recommended cases, without a rate, which has its own place."""
    rates = {row["case_id"]: row["rate_metric"] for row in choices}
    cases = (case for case in tables.rows("cases") if case["case_id"] in rates)
    return {
        case_id: [metric for metric in own if metric.name != rates[case_id]]
        for case_id, own in metrics_of(tables, cases).items()
    }


def speed_unit(metric: Metric) -> str:
    """`ns/day` for a metric such as `ns_per_day`, and nothing for one that is no work over time."""
    from joulefront.config.rate import Rate  # slow to load

    try:
        return str(Rate(metric=metric.name).unit_of(metric.unit) or "")
    except ValueError:
        return ""


def listed(metrics: list[Metric], most_characters: int) -> str:
    """As many as fit, and at least one. With many metrics, the intervals give way first."""
    texts = [str(metric) for metric in metrics]
    if len("; ".join(texts)) > most_characters:
        texts = [f"{words.one_line(metric.name)} = {metric.value}" for metric in metrics]
    shown = len(texts)
    while shown > 1 and len("; ".join(texts[:shown])) > most_characters:
        shown -= 1
    return words.listed(texts, shown)


def per_work(row: Row) -> str:
    """What follows `time` or `energy`: ` per ns`, or nothing for a program without `rate`."""
    if not row["rate_metric"]:
        return ""
    return f" per {words.one_line(row['work_unit'] or 'unit of work')}"


def rate_text(row: Row, value: float) -> str:
    return f"{three_digits(value)} {words.one_line(row['rate_unit'] or row['rate_metric'])}"


def rate(row: Row, with_interval: bool = True) -> str:
    """`34.8 ns/day (95%: 34.1 to 35.2)`."""
    interval = words.interval(figure_of(row, "work_rate"), three_digits)
    return rate_text(row, row["work_rate"]) + f" ({interval})" * with_interval


def _energy(row: Row) -> str:
    """The joules for each unit of work. Where the unit is unknown, the mean power stands in."""
    if not row["work_unit"]:
        return words.marked(f"a mean power of {words.watts(row['power_w'])}", row)
    figure = figure_of(row, "energy_per_work", "_j")
    interval = words.interval(figure, format_energy)
    return words.marked(f"{format_energy(figure.value)}{per_work(row)} ({interval})", row)


def rate_and_energy(row: Row) -> str:
    return f"{rate(row)} and {_energy(row)}"
