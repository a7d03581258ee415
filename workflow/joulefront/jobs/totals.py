"""The figures of any set of attempts. One that the columns cannot give is None."""

from typing import Any

import pandas as pd

UNFINISHED = ("failed", "timeout", "cancelled", "out_of_memory", "node_failure", "requeued")
OUTCOMES = ("completed", *UNFINISHED, "running", "pending", "unknown")
HOUR = 3600

Figures = dict[str, Any]


def add_waste(jobs: pd.DataFrame) -> None:
    """Add the columns that say what each attempt wasted.

    Idle cores are judged only in completed jobs without GPUs. Slurm loses the CPU time of a process
    that it kills, and a GPU job's cores are meant to wait.
    """
    jobs["is_unfinished"] = jobs["outcome"].isin(UNFINISHED)
    jobs["is_completed"] = jobs["outcome"] == "completed"
    is_judged = jobs["is_completed"] & ~(jobs["gpus"] > 0) & (jobs["core_s"] > 0)
    jobs["idle_s"] = (jobs["core_s"] - jobs["cpu_s"]).clip(lower=0).where(is_judged)
    jobs["idle_j"] = jobs["total_j"] * jobs["idle_s"] / jobs["core_s"]
    jobs["wasted_j"] = jobs["total_j"].where(jobs["is_unfinished"], jobs["idle_j"])
    jobs["node_s"] = jobs["nodes"] * jobs["elapsed_s"]


def number(value: float) -> float | None:
    return None if pd.isna(value) else float(value)


def total(values: pd.Series, unit: float = 1) -> float | None:
    return number(values.sum(min_count=1) / unit)


def share(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None


def amounts(jobs: pd.DataFrame) -> Figures:
    return {
        "jobs": int(jobs["is_job"].sum()),
        "core_hours": total(jobs["core_s"], HOUR),
        "node_hours": total(jobs["node_s"], HOUR),
        "measured_energy_j": total(jobs["measured_j"]),
        "modelled_energy_j": total(jobs["modelled_j"]),
        "total_energy_j": total(jobs["total_j"]),
    }


def _energy_method(jobs: pd.DataFrame) -> str | None:
    """Measurements stand alone where they cover at least half of the core-hours."""
    is_measured, is_modelled = jobs["measured_j"].notna(), jobs["modelled_j"].notna()
    if not is_measured.any():
        return "modelled" if is_modelled.any() else None
    covers = jobs["core_s"][is_measured].sum() >= jobs["core_s"][is_modelled].sum()
    return "measured" if covers else "mixed"


def figures(jobs: pd.DataFrame) -> Figures:
    method = _energy_method(jobs)
    energy = jobs["measured_j" if method == "measured" else "total_j"]
    has_states = bool((jobs["outcome"] != "unknown").any())

    def unfinished(values: pd.Series, unit: float = 1) -> float | None:
        part = values[jobs["is_unfinished"]]
        if not has_states or values.isna().all():
            return None
        return total(part, unit) if len(part) else 0.0

    timed = jobs["is_completed"] & jobs["limit_s"].notna() & jobs["elapsed_s"].notna()
    asked, used = jobs["limit_s"][timed], jobs["elapsed_s"][timed]
    idle_hours = total(jobs["idle_s"], HOUR)
    judged_hours = total(jobs["core_s"][jobs["idle_s"].notna()], HOUR)
    count = int((jobs["is_unfinished"] & jobs["is_job"]).sum())
    return amounts(jobs) | {
        "energy_j": total(energy),
        "energy_method": method,
        "unfinished_jobs": count if has_states else None,
        "unfinished_energy_j": unfinished(energy),
        "unfinished_total_energy_j": unfinished(jobs["total_j"]),
        "unfinished_core_hours": unfinished(jobs["core_s"], HOUR),
        "idle_core_hours": idle_hours,
        "idle_share": share(idle_hours, judged_hours),
        "median_time_limit_s": number(asked.median()),
        "median_elapsed_s": number(used.median()),
        "median_time_used_share": number((used / asked).median()),
    }
