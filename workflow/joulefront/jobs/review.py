"""All the figures of a history, as `joulefront jobs --json` prints them.

Reference: commands, jobs

`--json` prints:

- `energy_j` and its part `unfinished_energy_j`. Their `energy_method` is `measured` if readings
  cover half of the core-hours, and otherwise `mixed` or `modelled`.
- `measured_energy_j`, `modelled_energy_j`, their sum `total_energy_j`, and its part
  `unfinished_total_energy_j`. `shared_node_energy_j` is from jobs that held part of a node.
- `jobs`, `core_hours`, `node_hours`, `unfinished_jobs`, `unfinished_core_hours`, `idle_core_hours`
  and `idle_share`.
- For completed jobs, `median_time_limit_s`, `median_elapsed_s` and `median_time_used_share`.
- `reasons` for any null figures, `notes`, and the path of the `page`.
- The data of the plots: `outcomes`, `timeline`, `time_used` and `cores_busy`.
- `groups`, which holds up to 100 of `group_count`. Each has its own figures, and `name`, `user`,
  `cores`, `nodes`, `gpus`, `wasted_energy_j`, `completed_energy_j`, `script` and `next_steps`. A
  step has a `kind`, `text` and `command`.
"""

import numpy as np
import pandas as pd

from joulefront.jobs import groups, period, totals
from joulefront.jobs.energy import Watts, add_energy
from joulefront.jobs.reasons import reasons
from joulefront.jobs.totals import Figures
from joulefront.schedulers.history import History
from joulefront.units import counted

_MOST_PERIODS = 40
_BINS = 10


def _timeline(jobs: pd.DataFrame) -> list[Figures]:
    """Energy by the day, week, month or year in which the jobs ended."""
    days = period.last_seen(jobs) // 86400
    is_done = jobs["is_completed"]
    parts = {"completed": is_done, "unfinished": jobs["is_unfinished"]}
    parts["other"] = ~is_done & ~jobs["is_unfinished"]
    energy = pd.DataFrame({f"{k}_energy_j": jobs["total_j"].where(v) for k, v in parts.items()})
    daily = energy.assign(modelled_energy_j=jobs["modelled_j"]).groupby(days).sum()
    if daily.empty or jobs["total_j"].isna().all():
        return []
    dates = pd.to_datetime(daily.index.to_numpy().astype("datetime64[D]"))
    for unit in "DWMY":
        periods = dates.to_period(unit)
        if (periods.max() - periods.min()).n < _MOST_PERIODS:
            break
    sums = daily.groupby(periods).sum()
    return [
        {"first_day": str(when.asfreq("D", "start")), "last_day": str(when.asfreq("D", "end"))}
        | row
        for when, row in zip(sums.index, sums.to_dict("records"), strict=True)
    ]


def _histogram(shares: pd.Series, weights: pd.Series, name: str) -> list[Figures]:
    if not (known := shares.notna()).any():
        return []
    places = (shares[known] * _BINS + 1e-9).clip(0, _BINS - 1).astype(int)
    sums = np.bincount(places, weights[known], _BINS).tolist()
    return [{"from": n / _BINS, "to": (n + 1) / _BINS, name: sums[n]} for n in range(_BINS)]


def review(history: History, watts: Watts) -> Figures:
    jobs = history.attempts
    groups.add_groups(jobs)
    add_energy(history, watts)
    totals.add_waste(jobs)
    found = totals.figures(jobs) | {
        "shared_node_energy_j": totals.total(jobs["shared_j"][jobs["measured_j"].notna()]),
        "first_day": period.day(jobs["start"].fillna(jobs["submit"]).fillna(jobs["end"]).min()),
        "last_day": period.day(period.last_seen(jobs).max()),
    }
    numbers = jobs[["outcome", "is_job", "core_s", "node_s", "measured_j", "modelled_j", "total_j"]]
    outcomes = {
        outcome: {"runs": len(own), **totals.amounts(own)}
        for outcome in totals.OUTCOMES
        if len(own := numbers[numbers["outcome"] == outcome])
    }
    if "unknown" in outcomes and len(outcomes) > 1:
        count = counted(outcomes["unknown"]["runs"], "job")
        history.notes.append(f"The state of {count} is unknown. They do not count as unfinished.")
    used = (jobs["elapsed_s"] / jobs["limit_s"]).where(jobs["is_completed"])
    busy = 1 - jobs["idle_s"] / jobs["core_s"]
    return {
        "source": history.source,
        **found,
        "reasons": reasons(jobs, found),
        "notes": history.notes,
        "outcomes": outcomes,
        "timeline": _timeline(jobs),
        "time_used": _histogram(used, jobs["is_job"], "jobs"),
        "cores_busy": _histogram(busy, jobs["core_s"] / totals.HOUR, "core_hours"),
        "group_count": int(jobs["group"].nunique()),
        "groups": groups.ranked(jobs),
    }
