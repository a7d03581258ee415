"""The values that each case's metrics had in the launches behind its figures."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from joulefront.store.parquet import Row
from joulefront.store.tables import StoredTables


@dataclass
class MetricSamples:
    unit: str
    values: dict[str, float] = field(default_factory=dict)  # by round


def metric_samples(
    tables: StoredTables, cases: Iterable[Row]
) -> dict[str, dict[str, MetricSamples]]:
    """By case id and name, for the given rows of `cases`.

    A case's `rounds` leave out the launches that its group showed not to have done their work.
    """
    rounds = {case["case_id"]: set(case["rounds"]) for case in cases if case["rounds"]}
    if not (rounds and tables.has("metrics") and tables.has("launches")):
        return {}
    is_ranked = pc.field("current") & pc.field("status").isin(["ok", "stopped"])
    is_ranked &= pc.field("phase").isin(["measure", "probe", "confirm"])
    is_ranked &= pc.field("case_id").isin(list(rounds))
    launches = tables.table("launches").filter(is_ranked)
    places = {
        row["launch_id"]: (row["case_id"], round_)
        for row in launches.select(["launch_id", "case_id", "session_id", "round"]).to_pylist()
        if (round_ := f"{row['session_id']}/{row['round']}") in rounds[row["case_id"]]
    }
    is_wanted = pc.field("launch_id").isin(pa.array(places, pa.string()))
    metrics = tables.table("metrics").filter(is_wanted & pc.is_finite(pc.field("value")))
    found: dict[str, dict[str, MetricSamples]] = {}
    columns = (metrics[name].to_pylist() for name in ("launch_id", "name", "value", "unit"))
    for launch_id, name, value, unit in zip(*columns, strict=True):
        case_id, round_ = places[launch_id]
        own = found.setdefault(case_id, {})
        if name not in own:
            own[name] = MetricSamples(unit or "")
        own[name].values[round_] = value
    return found
