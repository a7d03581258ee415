"""Why a figure is null."""

import pandas as pd

from joulefront.jobs.totals import Figures
from joulefront.schedulers.history import SOURCES

# What each figure needs, the first that is lacking being the reason that it is null.
_NEEDS = {
    "core_hours": ["core_s"],
    "node_hours": ["node_s"],
    "energy_j": ["core_s"],
    "total_energy_j": ["core_s"],
    "unfinished_jobs": ["state"],
    "unfinished_energy_j": ["state", "core_s"],
    "unfinished_total_energy_j": ["state", "core_s"],
    "unfinished_core_hours": ["state", "core_s"],
    "idle_core_hours": ["state", "cpu_s", "core_s"],
    "wasted_energy_j": ["state", "cpu_s", "core_s"],
    "idle_share": ["state", "cpu_s", "core_s"],
    "median_time_limit_s": ["state", "limit_s"],
    "median_elapsed_s": ["state", "limit_s"],
    "median_time_used_share": ["state", "limit_s"],
}
_OTHERWISE = {
    "measured_energy_j": "Slurm recorded no energy",
    "modelled_energy_j": "no job's energy is modelled",
    "shared_node_energy_j": "it needs measured energy, AllocCPUS and NNodes",
    "first_day": "it needs Submit, Start or End, with the year first",
    "last_day": "it needs Submit, Start or End, with the year first",
    **dict.fromkeys(("energy_j", "total_energy_j", "energy_method"), "no job has a known energy"),
    **dict.fromkeys(("idle_core_hours", "idle_share"), "no job without GPUs completed"),
}


def reasons(jobs: pd.DataFrame, found: Figures) -> dict[str, str]:
    has = {name: jobs[name].notna().any() for name in ("core_s", "node_s", "cpu_s")}
    has["limit_s"] = (jobs["limit_s"].notna() & jobs["elapsed_s"].notna()).any()
    has["state"] = found["unfinished_jobs"] is not None
    reasons = {}
    for key in (key for key, value in found.items() if value is None):
        lacking = next((need for need in _NEEDS.get(key, []) if not has[need]), None)
        otherwise = (
            "no job completed" if key.startswith("median") else "sacct gave none for these jobs"
        )
        reasons[key] = f"it needs {SOURCES[lacking]}" if lacking else _OTHERWISE.get(key, otherwise)
    return reasons
