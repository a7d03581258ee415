"""The figures of each launch, by its round, and the ratios between two cases."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import Any

from joulefront.decision.columns import is_ranked
from joulefront.energy.account import Energy
from joulefront.energy.channel import MODELLED
from joulefront.energy.totals import best, covers_gpu, totals
from joulefront.report.results import Results, factors
from joulefront.stats.intervals import Estimate, estimate, ratio
from joulefront.store.parquet import Row

# Beside the metrics: of the region that the case is ranked on.
TIME, ENERGY = "time of the region", "energy of the region"


@dataclass
class Sampled:
    case: Row
    factors: dict[str, Any]
    samples: dict[str, dict[object, float]] = field(default_factory=lambda: defaultdict(dict))
    energy_kinds: set[tuple[str, str]] = field(default_factory=set)  # boundary and method
    energy_flags: set[str] = field(default_factory=set)

    @property
    def is_sound(self) -> bool:
        """A version that is wrong only now and then is not compared either."""
        return self.case["status"] == "ok" and not self.case["failures"]

    def median(self, name: str) -> float:
        return estimate(self.samples[name].values()).value


def sampled(results: Results, cases: Sequence[Row]) -> list[Sampled]:
    found = {case["case_id"]: Sampled(case, factors(case)) for case in cases}
    launches = [
        launch
        for own in results.rows_by("launches", "case_id", list(found)).values()
        for launch in filter(is_ranked, own)
    ]
    ids = [launch["launch_id"] for launch in launches]
    metrics, energies = (results.rows_by(name, "launch_id", ids) for name in ("metrics", "energy"))
    for launch in launches:
        one, launch_id = found[launch["case_id"]], launch["launch_id"]
        figures = {row["name"]: row["value"] for row in metrics.get(launch_id, [])}
        rows = [row for row in energies.get(launch_id, []) if row["region"] == one.case["region"]]
        for name, value in (figures | dict(_of_region(one, rows))).items():
            one.samples[name][launch["session_id"], launch["round"]] = value
    return list(found.values())


def _of_region(one: Sampled, rows: list[Row]) -> Iterator[tuple[str, float]]:
    """An energy counts only if it was measured, and with the GPU in it."""
    if not rows:
        return
    yield TIME, max(row["time_s"] for row in rows)
    energies = [
        Energy(
            **{name: value for name, value in row.items() if name not in ("launch_id", "flags")},
            flags=tuple(filter(None, (row["flags"] or "").split(","))),
        )
        for row in rows
    ]
    total = best(totals(energies, {row.host for row in energies}), uses_gpu=True)
    if total and total.method != MODELLED and covers_gpu(total.boundary):
        one.energy_kinds.add((total.boundary, total.method))
        one.energy_flags.update(total.flags)
        yield ENERGY, total.energy_j


def quotient(above: Sampled | None, below: Sampled | None, name: str) -> Estimate | None:
    """Within rounds where the two share enough of them. None if they cannot be compared."""
    if not (above and below and above.is_sound and below.is_sound):
        return None
    if name == ENERGY and len(above.energy_kinds | below.energy_kinds) != 1:
        return None
    sides = above.samples.get(name, {}), below.samples.get(name, {})
    if not all(side and min(side.values()) > 0 for side in sides):
        return None
    found = ratio(*sides)
    return Estimate(found.value, found.low, found.high, found.n)


def mean_of(ratios: Sequence[Estimate]) -> Estimate:
    """The geometric mean. The ratios' intervals add in quadrature on the log scale."""
    value, n = geometric_mean(each.value for each in ratios), min(each.n for each in ratios)
    ends = [(each.value, each.low, each.high) for each in ratios if each.low and each.high]
    if len(ends) < len(ratios):
        return Estimate(value, None, None, n)
    down = math.hypot(*(math.log(middle / low) for middle, low, _ in ends)) / len(ends)
    up = math.hypot(*(math.log(high / middle) for middle, _, high in ends)) / len(ends)
    return Estimate(value, value * math.exp(-down), value * math.exp(up), n)
