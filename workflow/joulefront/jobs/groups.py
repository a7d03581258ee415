"""Groups of like jobs: one user's, of like size, with names that differ only by numbers."""

import re

import numpy as np
import pandas as pd

from joulefront.jobs import next_steps, totals
from joulefront.jobs.reasons import reasons
from joulefront.jobs.totals import Figures
from joulefront.units import counted, format_duration

MOST_GROUPS = 100
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_NUMBER = rf"{_UUID}|\d+(?:\.\d+)?(?:e-?\d+)?"


def add_groups(jobs: pd.DataFrame) -> None:
    """Add `group`, the number of each attempt's group."""
    has_no_name = (jobs["name"] == "").astype(bool)
    keys = [
        jobs["cluster"],
        jobs["user"],
        jobs["name"].str.replace(_NUMBER, "*", regex=True),
        np.log2(jobs["cpus"].fillna(jobs["nodes"]).clip(lower=1)).round(),
        jobs["gpus"] > 0,
        # Without a name, the same request is the best sign of the same script.
        jobs["partition"].where(has_no_name, ""),
        jobs["limit_s"].where(has_no_name),
    ]
    jobs["group"] = jobs.groupby(keys, sort=False, dropna=False).ngroup()


def _usual(values: pd.Series) -> float | None:
    return totals.number(values.quantile(0.5, interpolation="higher"))


def _described(jobs: pd.DataFrame) -> Figures:
    first = jobs.iloc[0]
    cpus, nodes, gpus = (_usual(jobs[name]) for name in ("cpus", "nodes", "gpus"))
    name = first["name"]
    if (jobs["name"] != name).any():
        name = re.sub(_NUMBER, "*", name)
    if not name:
        limit = totals.number(first["limit_s"])
        parts = [first["partition"], counted(int(cpus), "core") if cpus else ""]
        parts += [f"limit {format_duration(limit)}" if limit else ""]
        name = ", ".join(filter(None, parts)) or "jobs without a name"
    sizes = {"cores": cpus, "nodes": nodes, "gpus": gpus}
    found = {
        "name": name,
        "is_named": bool(first["name"]),
        "user": first["user"] or None,
        **{key: None if size is None else int(size) for key, size in sizes.items()},
        **totals.figures(jobs),
        "wasted_energy_j": totals.total(jobs["wasted_j"]),
        "completed_energy_j": totals.total(jobs["total_j"][jobs["is_completed"]]),
    }
    return found | {"reasons": reasons(jobs, found)} | next_steps.advice(jobs, found)


def ranked(jobs: pd.DataFrame) -> list[Figures]:
    """The most wasteful groups, and among them the one whose completed jobs used the most."""
    order = ["wasted_j", "total_j", "is_unfinished", "is_job"]
    sums = jobs[order].assign(done_j=jobs["total_j"].where(jobs["is_completed"]))
    sums = sums.groupby(jobs["group"]).sum().sort_values(order, ascending=False, kind="stable")
    chosen = list(sums.index[:MOST_GROUPS])
    if (largest := sums["done_j"].idxmax()) not in chosen:
        chosen[-1] = largest
    members = jobs[jobs["group"].isin(chosen)].groupby("group")
    return [_described(members.get_group(each)) for each in chosen]
