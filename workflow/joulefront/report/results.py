"""A finished study, as `joulefront.read_results` and the report see it.

Reference: formats, Tables in Python
`joulefront.read_results` uses pandas' nullable types: `Int64`, `Float64`, `boolean` and `string`.
Times are in UTC, and lists use `pd.ArrowDtype`. A table that the study lacks is an empty frame, and
a column that an older release did not store is all `pd.NA`. An unknown name raises
`AttributeError`, and a missing or damaged folder raises `ValueError`. Tables are cached, so call
`read_results` again after another run.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa

from joulefront.stats.intervals import Estimate, estimate
from joulefront.store.parquet import Row
from joulefront.store.rows import grouped
from joulefront.store.tables import SCHEMAS, StoredTables

if TYPE_CHECKING:
    from rdflib import Graph


class Results(StoredTables):
    """The tables and the graph of a study, with the selections that the report's parts share."""

    def schemas(self) -> dict[str, pa.Schema]:
        from joulefront.literature.tables import CITATIONS, WORKS  # slow to load

        return SCHEMAS | {"works": WORKS, "citations": CITATIONS}

    @cached_property
    def graph(self) -> "Graph":
        """The literature and the verdicts on its claims, from knowledge.ttl."""
        from joulefront.literature.graph import load_graph

        return load_graph(self.folder / "knowledge.ttl")

    @cached_property
    def is_own_work(self) -> bool:
        """Whether the study has only the user's programs and bags, and asks for nothing else."""
        scope = self.rows("scope") if self.has("scope") else []
        return any(not any(row.values()) for row in scope)

    @cached_property
    def cases_by_id(self) -> dict[str, Row]:
        return {case["case_id"]: case for case in self.rows("cases")}

    @cached_property
    def first_advice(self) -> dict[str, Row]:
        """The first advice for each group that has any."""
        advice = self.rows("advice") if self.has("advice") else []
        return {row["group"]: row for row in advice if row["position"] == 1}

    @cached_property
    def ranked_groups(self) -> dict[str, list[Row]]:
        """The measured cases of each group that has a ranking."""
        measured = (case for case in self.rows("cases") if case["time_s"] is not None)
        groups = grouped(measured, lambda case: case["group"]).items()
        return {name: own for name, own in groups if any(c["on_front"] is not None for c in own)}

    @cached_property
    def failed(self) -> list[Row]:
        """The cases with a failed launch. Those that never succeeded come first."""
        cases = self.rows("cases")
        found = (
            c for c in cases if c["failures"] or c["status"] not in ("ok", "pending", "untried")
        )
        return sorted(found, key=lambda case: case["status"] == "ok")

    @cached_property
    def pending(self) -> list[Row]:
        return [case for case in self.rows("cases") if case["status"] == "pending"]

    def medians(self, pattern: str) -> list[tuple[Row, dict[str, Estimate]]]:
        """Each case that has metrics whose whole name matches, with their medians."""
        metrics = self.ranked_metrics
        metrics = metrics[metrics.name.str.fullmatch(f"(?:{pattern})")]
        found: dict[str, dict[str, Estimate]] = {}
        for (case_id, name), values in metrics.groupby(["case_id", "name"], sort=False).value:
            found.setdefault(case_id, {})[name] = estimate(values.tolist())
        return [(c, found[c["case_id"]]) for c in self.rows("cases") if c["case_id"] in found]
