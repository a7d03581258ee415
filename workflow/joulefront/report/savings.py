"""One run of the recommended case beside one of its baseline, in the units that users pay in.

Node-hours count whole nodes, however few of their cores a run uses. Electricity is not added to the
charge for node-hours, which usually includes it. With `rate`, both sides do the work of one run of
the baseline. The ranked saving pairs launches by round, so it can differ a little from these.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from joulefront.report import metrics, words
from joulefront.report.results import Results
from joulefront.store.parquet import Row
from joulefront.store.rows import figure_of
from joulefront.units import JOULES, format_duration, format_energy, three_digits

_MOST_SPEEDS = 2
_BASELINES = {"current": "today's way", "fastest": "the fastest", "runner-up": "the next best"}


@dataclass(frozen=True)
class Quantity:
    """A figure of the recommended case, and that of the baseline where it is known."""

    name: str  # the heading of its row
    form: Callable[[float], str]
    after: float
    before: float | None = None
    saved_range: tuple[float, float] | None = None  # the 95% interval of the share that is saved
    noun: str = ""  # follows an amount in a sentence, where its unit does not say enough
    is_money: bool = False

    @property
    def subject(self) -> str:
        """`modelled energy` for the heading `Energy, modelled`."""
        return " ".join(reversed(self.name.lower().split(", ")))

    @property
    def saved(self) -> float:
        """As a share of the baseline's figure."""
        return 1 - self.after / self.before if self.before else 0.0

    @property
    def is_tie(self) -> bool:
        is_noise = self.saved_range and self.saved_range[0] <= 0 <= self.saved_range[1]
        return bool(is_noise) or not self.saved

    @property
    def difference(self) -> str:
        return self.form(abs((self.before or 0) - self.after))

    @property
    def amount(self) -> str:
        return f"{self.form(self.after)} {self.noun}".strip()

    @property
    def change(self) -> str:
        """`1.20 kWh (25%)`, whether that is saved or needed in addition."""
        return f"{self.difference} {self.noun}".strip() + f" ({share(self.saved)})"


class OneRun(NamedTuple):
    costs: list[Quantity]  # time, node-hours and energy; the one that leads comes first
    money: list[Quantity]
    speeds: list[Quantity]  # the program's own figures

    @property
    def compared(self) -> list[Quantity]:
        return [each for each in (*self.costs, *self.money) if each.before]

    @property
    def leading(self) -> list[Quantity]:
        """The first of the costs, with the first that falls and the first that rises."""
        costs = [each for each in self.costs if each.before]
        falling = [each for each in costs if each.saved > 0 and not each.is_tie]
        rising = [each for each in costs if each.saved < 0 and not each.is_tie]
        return list(dict.fromkeys([*costs[:1], *falling[:1], *rising[:1]]))


def share(fraction: float) -> str:
    size = abs(fraction)
    return f"{size:.0%}" if 0.095 <= size < 0.995 or size >= 1 else words.percent(size)


def _kwh(run_j: float) -> Callable[[float], str]:
    """A run of seconds would have a row of zeros in kWh."""
    unit = "kWh" if run_j >= JOULES["Wh"] else "Wh"
    return lambda joules: f"{three_digits(joules / JOULES[unit])} {unit}"


def _node_hours(hours: float) -> str:
    return f"{three_digits(hours)} node-hours"


def _quantity(
    row: Row, column: tuple[str, str], name: str, form: Callable[[float], str], own: float
) -> Quantity:
    before, saved = (
        row["baseline_" + "".join(column)],
        figure_of(row, f"saved_{column[0]}", column[1]),
    )
    if row["current"] or saved.value is None:
        return Quantity(name, form, own)
    is_bounded = saved.low is not None and saved.high is not None
    ends = ((saved.low or 0) / before, (saved.high or 0) / before) if is_bounded else None
    return Quantity(name, form, before - saved.value, before, ends)


def _priced(quantity: Quantity, price: float, currency: str, name: str, noun: str) -> Quantity:
    def form(units: float) -> str:
        amount = units * price
        decimals = 2 if amount >= 0.1 or not amount else 1 - math.floor(math.log10(amount))
        return f"{amount:,.{decimals}f} {currency}".strip()

    return replace(quantity, name=name, form=form, noun=noun, is_money=True)


def one_run(results: Results, row: Row) -> OneRun:
    """Without a sensor, node-hours and time lead, since they were measured."""
    modelled, currency = words.is_modelled(row), row["currency"] or ""
    mark = ", modelled" * modelled
    time_s, energy_j = (
        row["launch_time_s"] or row["time_s"],
        row["launch_energy_j"] or row["energy_j"],
    )
    time = _quantity(row, ("time", "_s"), "Time", format_duration, time_s)
    if row["rate_metric"]:  # also where the saving is unknown, it is for the work of that time
        energy_j *= time.after / time_s
    energy = _quantity(row, ("energy", "_j"), f"Energy{mark}", _kwh(energy_j), energy_j)
    energy = replace(energy, noun="of modelled energy" * modelled)
    hours, money = [], []
    if row["node_hours"] is not None:
        hours = [_quantity(row, ("node_hours", ""), "Node-hours", _node_hours, row["node_hours"])]
        if price := row["price_per_node_hour"]:
            money.append(_priced(hours[0], price, currency, "Charge", "in charges"))
    if price := row["price_per_kwh"]:
        noun = f"of {'modelled ' * modelled}electricity"
        money.append(_priced(energy, price / JOULES["kWh"], currency, f"Electricity{mark}", noun))
    costs = [*hours, time, energy] if modelled else [energy, time, *hours]
    return OneRun(costs, money, list(_speeds(results, row, time)))


def _speeds(results: Results, row: Row, time: Quantity) -> Iterator[Quantity]:
    """The `rate`, or else the metrics whose names show them to be work over time."""
    baseline = None if row["current"] else results.cases_by_id.get(row["baseline_case_id"])
    noise = time.saved_range if time.is_tie else None  # speeds differ only if times do
    if row["rate_metric"]:
        before = baseline["work_rate"] if baseline else None
        yield Quantity("Speed", partial(metrics.rate_text, row), row["work_rate"], before, noise)
        return
    cases = filter(None, [results.cases_by_id.get(row["case_id"]), baseline])
    found = metrics.metrics_of(results, cases)
    theirs = (
        {m.name: m.figure.value for m in found.get(baseline["case_id"], [])} if baseline else {}
    )
    speeds = [(m, unit) for m in found.get(row["case_id"], []) if (unit := metrics.speed_unit(m))]
    for metric, unit in speeds[:_MOST_SPEEDS]:
        name = words.one_line(metric.name, 30) if speeds[1:] else "Speed"
        name += " in probes" * metric.is_of_probes
        yield Quantity(name, _with_unit(unit), metric.figure.value, theirs.get(metric.name), noise)


def _with_unit(unit: str) -> Callable[[float], str]:
    return lambda value: f"{three_digits(value)} {words.one_line(unit, 30)}"


def baseline_name(row: Row) -> str:
    return _BASELINES.get(row["baseline_role"], "")


def scope(row: Row) -> str:
    """What the figures are for."""
    if row["rate_metric"] and row["baseline_time_s"] and not row["current"]:
        return "the work of one of its runs"
    return f"one {'projected ' * bool(row['projected'])}{'full ' * bool(row['full_steps'])}run"


def against(row: Row) -> str:
    """`Against today's way, for one run`. Another baseline is named."""
    name = baseline_name(row)
    if row["baseline_role"] != "current":
        name += f" ({words.one_line(row['baseline'])})"
    if row["baseline_within_limits"] is False:
        name += ", which is outside the limits"
    return f"Against {name}, for {scope(row)}"


def _and(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def outcome(quantities: Sequence[Quantity]) -> str:
    """`saves 1.20 kWh (25%), but adds 10.0 min (5.0%)`. The first quantity's part leads."""
    parts: dict[str, list[str]] = {}
    for each in quantities:
        if not each.is_tie:
            parts.setdefault("saves {}" if each.saved > 0 else "adds {}", []).append(each.change)
        elif not each.is_money:
            parts.setdefault("makes no clear difference to {}", []).append(each.subject)
    between = "; " if any(each.is_tie for each in quantities) else ", but "
    return between.join(form.format(_and(own)) for form, own in parts.items())


def amounts(run: OneRun) -> str:
    """`5.56 h, 11.1 node-hours and 1.67 kWh, at 36.0 ns/day`."""
    speeds = [
        each.form(each.after) + (f" in place of {three_digits(each.before)}" if each.before else "")
        for each in run.speeds
    ]
    probed = " in probes" * any(each.name.endswith(" in probes") for each in run.speeds)
    text = _and([each.amount for each in (*run.costs, *run.money)])
    return f"{text}, at {_and(speeds)}{probed}" if speeds else text


def energy_per_work(results: Results, row: Row) -> list[Quantity]:
    """Of a program whose rate has a known unit."""
    if not row["work_unit"]:
        return []
    name = f"Energy{metrics.per_work(row)}{', modelled' * words.is_modelled(row)}"
    energy = _quantity(row, ("energy", "_j"), name, format_energy, 0)
    before = energy.before and results.cases_by_id[row["baseline_case_id"]]["energy_per_work_j"]
    return [replace(energy, after=row["energy_per_work_j"], before=before)]


def energy_parts(results: Results, row: Row, energy: Quantity) -> list[Quantity]:
    """The measured and the modelled part of one run's energy, where it has both."""
    if not (row.get("measured_energy_j") and energy.name == "Energy"):
        return []
    baseline = results.cases_by_id.get(row["baseline_case_id"], {})
    is_alike = energy.before and baseline.get("measured_boundary") == row["measured_boundary"]
    after = energy.after * row["measured_energy_j"] / row["energy_j"]
    names = f"of it measured ({row['measured_boundary']})", "of it modelled (the rest)"
    if not (is_alike and energy.before):
        parts = zip(names, (after, energy.after - after), strict=True)
        return [Quantity(name, energy.form, joules) for name, joules in parts]
    before = energy.before * baseline["measured_energy_j"] / baseline["energy_j"]
    saved = figure_of(row, "measured_saving")
    ends = None if saved.low is None or saved.high is None else (saved.low, saved.high)
    return [
        Quantity(names[0], energy.form, after, before, ends),
        Quantity(names[1], energy.form, energy.after - after, energy.before - before),
    ]
