"""The figures of each launch, by its round, and the ratios between two cases."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import geometric_mean
from typing import Any

from joulefront.energy.account import Energy
from joulefront.energy.channel import MODELLED
from joulefront.energy.flags import KNOWN_WRONG
from joulefront.energy.totals import best, covers_gpu, totals
from joulefront.report.results import Results
from joulefront.stats.intervals import Estimate, estimate, ratio
from joulefront.store import schemas
from joulefront.store.parquet import Row
from joulefront.store.rows import columns, factors, grouped

# Two samples besides the metrics. They are those of the region that the case is ranked on.
TIME, ENERGY = "time of the region", "energy of the region"
_FIELDS = [name for name in schemas.ENERGY.names if name not in ("launch_id", "flags")]


@dataclass
class Sampled:
    case: Row
    factors: dict[str, Any]
    samples: dict[str, dict[object, float]] = field(default_factory=lambda: defaultdict(dict))
    energy_kinds: set[tuple[str, str]] = field(default_factory=set)  # boundary and method
    energy_flags: set[str] = field(default_factory=set)

    @property
    def is_sound(self) -> bool:
        """Whether no launch failed. A version that is wrong at times is not compared."""
        return self.case["status"] == "ok" and not self.case["failures"]

    def median(self, name: str) -> float:
        return estimate(self.samples[name].values()).value


def sampled(results: Results, cases: Sequence[Row]) -> list[Sampled]:
    found = {case["case_id"]: Sampled(case, factors(case)) for case in cases}
    launches = results.ranked_launches[results.ranked_launches.case_id.isin(found)]
    for row in results.ranked_metrics.merge(launches.launch_id).itertuples():
        found[row.case_id].samples[row.name][row.session_id, row.round] = row.value
    energies = results.frame("energy").merge(launches).to_dict("records")
    for rows in grouped(energies, lambda row: row["launch_id"]).values():
        _add_region(found[rows[0]["case_id"]], rows)
    return list(found.values())


def _add_region(one: Sampled, of_launch: list[Row]) -> None:
    """Add a launch's time and energy. The energy counts if it was measured and includes the GPU."""
    if not (rows := [row for row in of_launch if row["region"] == one.case["region"]]):
        return
    round_ = rows[0]["session_id"], rows[0]["round"]
    one.samples[TIME][round_] = max(row["time_s"] for row in rows)
    energies = [
        Energy(**columns(row, *_FIELDS), flags=tuple(filter(None, (row["flags"] or "").split(","))))
        for row in rows
    ]
    found = totals(energies, {row.host for row in energies})
    total = best([each for each in found if KNOWN_WRONG.isdisjoint(each.flags)], uses_gpu=True)
    if total and total.method != MODELLED and covers_gpu(total.boundary):
        one.energy_kinds.add((total.boundary, total.method))
        one.energy_flags.update(total.flags)
        one.samples[ENERGY][round_] = total.energy_j


def quotient(above: Sampled | None, below: Sampled | None, name: str) -> Estimate | None:
    """The ratio of one figure between two cases, or None if they cannot be compared."""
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
