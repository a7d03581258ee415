"""Reduce sacct's rows, which overlap, to one row for each time that a job held nodes."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from joulefront.schedulers.slurm.history.values import DATES, OUTCOMES, TEXT, TEXTS
from joulefront.units import counted

_NUMBERS = "elapsed_s limit_s nodes asked_nodes cpus asked_cpus gpus core_s cpu_s energy_j"
_OF_STEPS = ("id", "elapsed_s", "nodes", "cpu_s", "energy_j")
_LEAST_COVER = 0.9  # of a job's node-seconds, for its steps' energy to stand for the job's
_RESTARTED = ("requeued", "node_failure", "resized")


@dataclass
class History:
    """Past jobs. `attempts` has a row for each attempt of each component of a job.

    Its texts are empty, and its numbers NaN, where they are unknown. `core_s` is the core time that
    was held, and `cpu_s` what was used of it. `is_job` is true for one row of each job. Dates are
    seconds from 1970 on the cluster's clock.
    """

    source: str
    attempts: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    node_cpus: dict[str, int] = field(default_factory=dict)  # by partition, where it is known


def _is_step(rows: pd.DataFrame) -> pd.Series:
    """A step's id has a dot. Where that may be lost, a step is known by what it leaves blank."""
    filled = [rows[name] != "" for name in ("partition", "user") if name in rows]
    filled += [rows["has_limit"]] if "has_limit" in rows else []
    filled = [each for each in filled if each.any()]
    is_blank = pd.Series(False, rows.index)
    if filled:
        is_blank = ~pd.concat(filled, axis=1).any(axis=1)
    elif "name" in rows:
        is_blank = rows["name"].isin(["batch", "extern"])
    if "id" not in rows:
        return is_blank.astype(bool)
    ids = rows["id"]
    if ids.str.endswith(".0").all():  # a program saved the ids as floats
        rows["id"] = ids = ids.str.removesuffix(".0")
    is_doubtful = ids.str.endswith("+") | ids.duplicated()
    return (ids.str.contains(".", regex=False) | (is_doubtful & is_blank)).astype(bool)


def _apart(parts: Iterable[pd.DataFrame]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The jobs' rows, and the little that is needed of the steps' rows."""
    jobs, steps, count = [], [], 0
    for rows in parts:
        is_step = _is_step(rows).to_numpy()
        own = rows.loc[is_step, [name for name in _OF_STEPS if name in rows]]
        own["above"] = (count + np.cumsum(~is_step) - 1)[is_step]
        own["kind"] = np.int8(0)
        if "id" in own:
            own["kind"] += own["id"].str.contains(".b", regex=False).astype("int8")
            own["kind"] += own["id"].str.contains(".e", regex=False).astype("int8") * 2
            own["id"] = own["id"].str.replace(r"\..*", "", regex=True)
        elif "name" in rows:
            names = rows.loc[is_step, "name"]
            own["kind"] += (names == "batch").astype("int8") + (names == "extern").astype(
                "int8"
            ) * 2
        steps.append(own)
        jobs.append(rows[~is_step])
        count += len(jobs[-1])
    return pd.concat(jobs, ignore_index=True), pd.concat(steps, ignore_index=True)


def _owners(jobs: pd.DataFrame, steps: pd.DataFrame) -> np.ndarray:
    """The row of each step's job, or -1. It is the row above, unless the file was sorted."""
    owners = np.array(steps["above"])
    if "id" in steps:
        ids, above = steps["id"], jobs["id"].take(owners.clip(0)).reset_index(drop=True)
        is_astray = (ids != above) & ~ids.str.endswith("+") & ~above.str.endswith("+")
        if (astray := is_astray.to_numpy(bool) | (owners < 0)).any():
            last = jobs["id"].drop_duplicates(keep="last")
            found = pd.Index(last).get_indexer(ids[astray])
            owners[astray] = np.where(found < 0, -1, last.index.to_numpy()[found])
    return owners


def _fill_from_steps(jobs: pd.DataFrame, steps: pd.DataFrame, owners: np.ndarray) -> None:
    """Give a job that lacks energy or CPU time that of its steps.

    The batch step, the extern step and the numbered steps each measure the same nodes, so they are
    never added. The largest of the three that lasted as long as the job, on all its nodes, counts.
    """

    def total(values: pd.Series, which: np.ndarray) -> np.ndarray:
        return np.bincount(owners[which], values[which].fillna(0), len(jobs)).astype(float)

    if "cpu_s" in steps:
        jobs["cpu_s"] = jobs["cpu_s"].where(jobs["cpu_s"] > 0, total(steps["cpu_s"], owners >= 0))
    if "energy_j" not in steps:
        return
    steps = steps.reindex(columns=["kind", "energy_j", "elapsed_s", "nodes"])
    node_s = (jobs["elapsed_s"] * jobs["nodes"].fillna(1)).to_numpy()
    step_node_s, best = steps["elapsed_s"] * steps["nodes"].fillna(1), np.zeros(len(jobs))
    for kind in range(3):
        which = (owners >= 0) & ((steps["kind"] == kind) & steps["energy_j"].notna()).to_numpy()
        covered = total(step_node_s, which)
        cover = np.divide(covered, node_s, np.ones(len(jobs)), where=(node_s > 0) & (covered > 0))
        # Numbered steps that ran side by side have each counted their whole node.
        joules = total(steps["energy_j"], which) / (cover.clip(1) if kind == 0 else 1)
        best = np.maximum(best, np.where(cover >= _LEAST_COVER, joules, 0))
    jobs["energy_j"] = jobs["energy_j"].fillna(pd.Series(best).where(best > 0))


def _complete(jobs: pd.DataFrame, notes: list[str]) -> None:
    """Give the table all its columns, each derived from others where the file lacks it."""
    given = set(jobs.columns)
    for name in set(TEXTS) - given:
        jobs[name] = pd.Series("", jobs.index, TEXT)
    for name in {*DATES, *_NUMBERS.split()} - given:
        jobs[name] = np.nan
    codes = jobs.pop("state") if "state" in given else [OUTCOMES.index("unknown")] * len(jobs)
    jobs["outcome"] = pd.Categorical.from_codes(codes, OUTCOMES)
    # CPUTime counts the allocated CPUs, which can be hundreds of times the requested ones.
    elapsed = jobs["elapsed_s"].fillna(jobs["core_s"] / jobs["cpus"].where(jobs["cpus"] > 0))
    jobs["elapsed_s"] = elapsed = elapsed.fillna((jobs["end"] - jobs["start"]).clip(lower=0))
    jobs["cpus"] = jobs["cpus"].fillna((jobs["core_s"] / elapsed.where(elapsed > 0)).round())
    jobs["cpus_are_asked"] = jobs["cpus"].isna()
    if "asked_cpus" in given and not given & {"cpus", "core_s"} and elapsed.notna().any():
        notes.append(
            "Core-hours count the CPUs that were requested, as AllocCPUS is lacking. Jobs that "
            "were given whole nodes held more, and used more energy than is modelled."
        )
    jobs["cpus"] = jobs["cpus"].fillna(jobs.pop("asked_cpus"))
    jobs["nodes"] = jobs["nodes"].fillna(jobs.pop("asked_nodes"))
    jobs["core_s"] = jobs["core_s"].fillna(elapsed * jobs["cpus"])
    jobs["limit_s"] = jobs["limit_s"].where(jobs["limit_s"].between(1, 365 * 86400 - 1))


def _counted_once(jobs: pd.DataFrame, ids_are_unique: bool, notes: list[str]) -> pd.DataFrame:
    """Drop rows that repeat others, and mark one row of each job."""
    ids = jobs["id"]
    jobs["is_job"] = ~ids.str.contains(r"\+0*[1-9]").astype(bool)  # later heterogeneous components
    is_whole = (ids != "") & ~ids.str.endswith("+")
    several = jobs[(is_whole & jobs.duplicated(["cluster", "id"], keep=False)).astype(bool)]
    several = several.assign(is_live=several["outcome"].isin(["running", "pending"]))
    same = ["cluster", "id", "submit"]
    # Where dumps were joined, an earlier one shows a job as still running.
    standing = several[~several["outcome"].isin(_RESTARTED)]
    standing = standing.sort_values(["is_live", "elapsed_s"], ascending=[True, False])
    is_stale = standing["is_live"] & standing.duplicated(same)
    is_stale = is_stale.reindex(several.index, fill_value=False)
    is_copy = several.duplicated([*same, "start", "outcome", "elapsed_s", "energy_j"])
    repeats = several.index[(is_stale | is_copy) & ids_are_unique]
    if len(repeats):
        notes.append(f"Left out, as they repeat other rows: {counted(len(repeats), 'row')}.")
    several = several.drop(repeats).sort_values(["submit", "is_live", "start"], kind="stable")
    by_job = several.groupby(["cluster", "id", "user"], sort=False)["outcome"]
    is_earlier = by_job.cumcount(ascending=False) > 0
    is_earlier &= several["outcome"].isin(_RESTARTED) | ids_are_unique
    jobs.loc[several.index[is_earlier], "is_job"] = False
    # A job that changes its size gets a new row, and loses no work.
    is_resized = several["outcome"] == "resized"
    jobs.loc[several.index[is_resized], "outcome"] = by_job.transform("last")[is_resized]
    jobs.loc[jobs["outcome"] == "resized", "outcome"] = "running"
    jobs = jobs.drop(repeats) if len(repeats) else jobs
    is_revoked = jobs["outcome"] == "revoked"  # it ran on another cluster of a federation
    return jobs[~is_revoked] if is_revoked.any() else jobs


def attempts(parts: Iterable[pd.DataFrame], id_heading: str, notes: list[str]) -> pd.DataFrame:
    jobs, steps = _apart(parts)
    if jobs.empty:
        return jobs
    owners = _owners(jobs, steps)
    if orphans := int((owners < 0).sum()):
        notes.append(f"Left out, as their job has no row: {counted(orphans, 'step')}.")
    _complete(jobs, notes)
    _fill_from_steps(jobs, steps, owners)
    del steps
    jobs["cpu_s"] = jobs["cpu_s"].where(jobs["cpu_s"] > 0)  # sacct -X writes 0
    # Other programs' exports give all the tasks of an array one id.
    return _counted_once(jobs, id_heading.lower() in ("jobid", "jobidraw"), notes)
