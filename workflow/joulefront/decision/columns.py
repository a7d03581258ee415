"""Between figures and the columns that hold them, in tables and in JSON alike."""

from collections.abc import Callable
from typing import Any

from joulefront.config.study import EnergySettings
from joulefront.decision.front import Option
from joulefront.energy.totals import Total
from joulefront.stats.intervals import Estimate, Pooled, Ratio, ratio
from joulefront.store.parquet import Row
from joulefront.units import JOULES

_POOLED = {"times_s": "time_s", "energies_j": "energy_j"}


def interval(
    name: str, unit: str, figure: Estimate | Ratio, of: Callable[[float], float] = float
) -> dict[str, Any]:
    ends = sorted(of(end) for end in (figure.low, figure.high) if end is not None)
    low, high = ends or (None, None)
    return {f"{name}{unit}": of(figure.value), f"{name}_low{unit}": low, f"{name}_high{unit}": high}


def by_round(case: Row, column: str) -> dict[str, float]:
    """From one of a case's lists, such as `times_s`, the figures that are known.

    They are for ratios between cases. With `rate`, each is divided by its launch's work.
    """
    values = case[column] or []
    if rates := case.get("work_rates"):
        launches = zip(values, case["times_s"], rates, strict=True)
        values = [value and value / time_s / rate for value, time_s, rate in launches]
    pairs = zip(case["rounds"] or [], values, strict=True)
    found = {round_: value for round_, value in pairs if value}
    if (error := case.get("probe_error")) and column in _POOLED:
        return Pooled(found, case[_POOLED[column]], error)
    return found


def kind_columns(total: Total | None) -> dict[str, Any]:
    return {
        "energy_method": total and total.method,
        "energy_boundary": total and total.boundary,
        "energy_source": total and total.source,
        "energy_flags": total and ",".join(total.flags),
    }


def footprint(energy_j: float, settings: EnergySettings) -> dict[str, Any]:
    kwh = energy_j / JOULES["kWh"]
    price, co2 = settings.price_per_kwh, settings.co2_g_per_kwh
    return {
        "energy_kwh": kwh,
        "cost": None if price is None else kwh * price,
        "currency": settings.currency or None,
        "co2_g": None if co2 is None else kwh * co2,
    }


def saving(name: str, choice: Option, baseline: Option) -> dict[str, Any]:
    return interval(name, "", ratio(choice.energies, baseline.energies), lambda share: 1 - share)


def slowdown(choice: Option, baseline: Option) -> dict[str, Any]:
    slower = ratio(choice.times, baseline.times)
    return interval("slowdown", "", slower, lambda share: share - 1) | {"paired": slower.paired}
