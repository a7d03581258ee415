"""What a finished study says about the user's job: today's way, and the one to use."""

import json
from dataclasses import dataclass
from typing import Any

from joulefront.cases.case import Case
from joulefront.cases.plan import Plan
from joulefront.cases.spec import Spec
from joulefront.machine.layout import Layout
from joulefront.pipeline.files import Files
from joulefront.report.results import Results
from joulefront.runner import budget
from joulefront.store.parquet import Row
from joulefront.tune.study import Understanding
from joulefront.units import SECONDS

_STOPS_AT = 0.99  # GROMACS ends at this share of -maxh
_KIND = ("energy_method", "measured_boundary", "rest_w")
_FIGURES = ("time_s", "time_low_s", "time_high_s", "energy_j", "energy_low_j", "energy_high_j")


@dataclass
class Answer:
    plan: Plan
    current: Row | None  # these two are rows of `cases`
    recommended: Row | None
    advice: Row  # of `recommendations`; empty if there is none

    @classmethod
    def read(cls, found: Understanding, plan: Plan) -> "Answer":
        """Of a study that has been edited to hold several, the first group of the job counts."""
        results = plan.study.results
        tables, plan = Results(results), Plan(Spec.read(Files(results).spec))
        cases = tables.rows("cases")
        own = [case for case in cases if case["program"] == found.job.name] or cases
        own = [case for case in own if case["group"] == own[0]["group"]]
        groups = {case["group"] for case in own}
        advice = next((r for r in tables.rows("recommendations") if r["group"] in groups), {})
        current = next((case for case in own if case["current"]), None)
        chosen = next((case for case in own if case["case_id"] == advice.get("case_id")), None)
        return cls(plan, current, chosen, advice)

    def case(self, row: Row) -> Case:
        return self.plan.cases[row["case_id"]]

    @property
    def node_hours(self) -> float:
        return float(self.advice.get("tuning_node_hours") or budget.spent_hours(self.plan))


def unmeasured(layout: Layout) -> dict[str, Any]:
    return {**vars(layout), **dict.fromkeys(["time_s", "energy_j", "node_hours"])}


def figures(row: Row, found: Understanding) -> dict[str, Any]:
    """Of one run of the whole command, as the user will start it."""
    names = ("nodes", "ranks", "threads", "gpus")
    data = {name: row[name] for name in (*names, *_FIGURES, *_KIND, "projected", "status")}
    if row["region"] not in (None, "launch"):
        data |= dict.fromkeys(_FIGURES)
        data |= {"time_s": row["launch_time_s"], "energy_j": row["launch_energy_j"]}
    if row["rate_metric"]:
        data |= {
            row["rate_metric"]: row["work_rate"],
            "energy_per_work_j": row["energy_per_work_j"],
        }
    facts = found.facts
    if found.length and found.length.cut_to_h and row["work_rate"] and facts.stops_after_s:
        time_s = _STOPS_AT * facts.stops_after_s
        time_s = min(time_s, facts.work / row["work_rate"] * SECONDS["d"] if facts.work else time_s)
        data |= dict.fromkeys(_FIGURES) | {"time_s": time_s, "projected": True}
        data["energy_j"] = row["power_w"] and row["power_w"] * time_s
    data["node_hours"] = data["time_s"] and data["time_s"] * row["nodes"] / SECONDS["h"]
    data["settings"] = {k: v for k, v in json.loads(row["factors"]).items() if k not in names}
    return data
