"""Helpers for the rows of tables, which are dictionaries with None for null."""

import json
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from joulefront.stats.intervals import Estimate
from joulefront.store.parquet import Row

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def columns(row: Row, *names: str) -> Row:
    return {name: row[name] for name in names}


def figure_of(row: Row, name: str, unit: str = "") -> Estimate:
    """Read a figure from its three columns, such as `time_s`, `time_low_s` and `time_high_s`."""
    value, low, high = (row[f"{name}{end}{unit}"] for end in ("", "_low", "_high"))
    return Estimate(value, low, high, row.get("n") or 0)


def figure_columns(name: str, unit: str, figure: Estimate | None) -> Row:
    """The reverse of `figure_of`. An unknown figure gives three nulls."""
    ends = {"": "value", "_low": "low", "_high": "high"}
    return {f"{name}{end}{unit}": figure and getattr(figure, part) for end, part in ends.items()}


def factors(case: Row) -> Row:
    return dict(json.loads(case["factors"] or "{}"))


def slowness(case: Row) -> float:
    """Orders measured cases from the fastest: by their time, or with `rate` by that."""
    return float(1 / case["work_rate"] if case["rate_metric"] else case["time_s"])


def cores(case: Row) -> int:
    return int(case["ranks"] * case["threads"])


def as_measured(case: Row) -> Row:
    """A case with the measured part of a `mixed` energy in the place of the whole."""
    if not case.get("measured_method"):
        return case
    names = "energy_j", "energy_low_j", "energy_high_j", "energies_j"
    return case | {
        **{name: case[f"measured_{name}"] for name in names if f"measured_{name}" in case},
        "power_w": case["measured_energy_j"] / case["time_s"],
        "energy_method": case["measured_method"],
        "energy_boundary": case["measured_boundary"],
    }
