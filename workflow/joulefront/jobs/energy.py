"""Each attempt's energy: what was measured, less others' shares, and a model for the rest.

Reference: rules, Past jobs

Each task of an array counts as a job. A requeued job counts once, and its earlier runs are
unfinished. Idle cores are judged only in completed jobs without GPUs. Listed one-node jobs that ran
side by side divide their node's energy by their cores.

A job without a reading gets the first of these powers that is available:

1. `--core-watts` for each core, plus `--gpu-watts` for each GPU.
2. The measured power per core of its group, or else of its partition.
3. That of a typical server: 1.05 W for an idle core and 5.77 W for a busy one.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from joulefront.energy import model
from joulefront.energy.tdp import CORE_W
from joulefront.schedulers.history import SOURCES, History
from joulefront.units import counted, format_energy, three_digits

GPU_W = 300.0
_GB_A_CORE = 2
IDLE_CORE_W = model.IDLE_PER_TDP * CORE_W + model.IDLE_PER_GB * _GB_A_CORE
BUSY_CORE_W = IDLE_CORE_W + model.LOAD_PER_TDP * CORE_W + model.LOAD_PER_GB * _GB_A_CORE
_IMPOSSIBLE_NODE_W, _DOUBTFUL_NODE_W = 1e6, 2e4
_SAMPLE_S = 30  # a reading can be this much older than the job
_LEAST_MEASURED = 0.05  # of the core-hours to be modelled, for measured power to stand for them


@dataclass(frozen=True)
class Watts:
    """The user's own figures for the model."""

    core: float | None = None
    gpu: float | None = None


def _own_shares(jobs: pd.DataFrame) -> pd.Series:
    """Each one-node job's share of its node's energy, among the listed jobs that ran beside it.

    At each moment the node is divided by the cores that they held.
    """
    is_placed = jobs["hosts"].str.fullmatch(r"[\w.-]+") & (jobs["end"] > jobs["start"])
    placed = jobs.loc[
        (is_placed & (jobs["cpus"] > 0)).astype(bool), ["cluster", "hosts", "start", "end", "cpus"]
    ]
    node = placed.groupby(["cluster", "hosts"], sort=False).ngroup().to_numpy()
    start, end, cpus = (placed[name].to_numpy() for name in ("start", "end", "cpus"))
    times = np.concatenate([start, end])
    order = np.lexsort((times, np.tile(node, 2)))
    held = np.cumsum(np.concatenate([cpus, -cpus])[order])[:-1]  # it is 0 between two nodes
    per_core = np.divide(np.diff(times[order]), held, np.zeros(len(held)), where=held > 0)
    clock = np.zeros(len(times))
    clock[order[1:]] = np.cumsum(per_core)
    shares = cpus * (clock[len(placed) :] - clock[: len(placed)]) / (end - start)
    return pd.Series(np.where(shares > 0.999, 1, shares), placed.index).reindex(jobs.index)


def _screen(jobs: pd.DataFrame, notes: list[str]) -> None:
    node_s = (jobs["elapsed_s"] + _SAMPLE_S) * jobs["nodes"].fillna(jobs["cpus"]).clip(lower=1)
    node_w = jobs["energy_j"] / node_s.fillna(jobs["core_s"] + _SAMPLE_S)
    if count := int((is_wrong := node_w > _IMPOSSIBLE_NODE_W).sum()):
        jobs.loc[is_wrong, "energy_j"] = np.nan
        notes.append(f"Readings above 1 MW a node count as unknown: {counted(count, 'job')}.")
    if count := int((is_high := ~is_wrong & (node_w > _DOUBTFUL_NODE_W)).sum()):
        notes.append(
            f"Readings above 20 kW a node are counted, but may come from a faulty sensor: "
            f"{counted(count, 'job')}, with {format_energy(jobs['energy_j'][is_high].sum())}."
        )


def _is_placed(jobs: pd.DataFrame) -> bool:
    return bool((jobs["hosts"] != "").any() and jobs[["start", "end", "cpus"]].notna().any().all())


def _divide_shared_nodes(history: History) -> pd.Series:
    """Set `measured_j` and `shared_j`, and return which jobs held only part of a node."""
    jobs, notes = history.attempts, history.notes
    shares, recorded = _own_shares(jobs), jobs.pop("energy_j")
    jobs["measured_j"] = measured = recorded * shares.fillna(1)
    per_node = (jobs["cpus"] / jobs["nodes"].where(jobs["nodes"] > 0)).mask(jobs["cpus_are_asked"])
    largest = per_node.groupby([jobs["cluster"], jobs["partition"]]).transform("max")
    known = jobs["partition"].map(history.node_cpus).astype(float) if history.node_cpus else largest
    part = per_node / known.fillna(largest)
    is_part = (part < 1) | (shares < 1)
    jobs["shared_j"] = measured.where(is_part, 0).where(per_node.notna())
    if count := int(((shares < 1) & recorded.notna()).sum()):
        notes.append(
            f"Slurm charges a job with its whole node, and {counted(count, 'job')} ran beside "
            "others of this list. Their energy is divided by cores, which takes "
            f"{format_energy((recorded - measured).sum())} off Slurm's sum."
        )
    if (shared_j := jobs["shared_j"].sum()) > 0:
        own_j = np.minimum(recorded * part.fillna(1), measured)[is_part].sum()
        notes.append(
            f"{format_energy(shared_j)} of the measured energy is of jobs that held part of a "
            f"node, and includes whatever else ran there. Their cores' share is "
            f"{format_energy(own_j)} or less."
        )
    if recorded.notna().any() and shares.isna().all() and not _is_placed(jobs):
        notes.append(
            "Slurm charges a job with its whole nodes, so any that shared one are overcounted. "
            f"Correcting that needs {SOURCES['hosts']}."
        )
    return is_part


def _core_watts(jobs: pd.DataFrame, usable: pd.Series, keys: list[pd.Series]) -> pd.Series:
    """The watts for each core that were measured for usable jobs with the same keys.

    A few short jobs cannot stand for many long ones.
    """
    is_measured = jobs["measured_j"].notna()
    known = jobs[["measured_j", "core_s"]].where(usable & is_measured & (jobs["core_s"] > 0), 0)
    known["lacking_s"] = jobs["core_s"].mask(is_measured, 0)
    sums = known.groupby(keys, sort=False).transform("sum")
    is_enough = sums["core_s"] >= _LEAST_MEASURED * sums["lacking_s"]
    return (sums["measured_j"] / sums["core_s"]).where(is_enough)


def _model(jobs: pd.DataFrame, is_part: pd.Series, watts: Watts, notes: list[str]) -> None:
    lacks = jobs["measured_j"].isna() & (jobs["core_s"] > 0)
    core_w = pd.Series(np.nan, jobs.index)
    gpus = jobs["gpus"].fillna(0)
    if watts.core is None and lacks.any():
        place = [jobs["cluster"], jobs["partition"], gpus > 0]
        core_w = _core_watts(jobs, ~lacks, [jobs["group"], *place])
        core_w = core_w.fillna(_core_watts(jobs, ~is_part, place))
    if count := int((lacks & core_w.notna()).sum()):
        notes.append(
            f"The energy of {counted(count, 'job')} is modelled from their core-hours, at the "
            "power that was measured for their group or, failing that, their partition."
        )
    load = (jobs["cpu_s"] / jobs["core_s"]).clip(upper=1).where(jobs["outcome"] == "completed")
    typical_w = watts.core or IDLE_CORE_W + (BUSY_CORE_W - IDLE_CORE_W) * load.fillna(1)
    gpu_j = (gpus * jobs["elapsed_s"] * (watts.gpu or GPU_W)).fillna(0)
    modelled = (core_w * jobs["core_s"]).fillna(typical_w * jobs["core_s"] + gpu_j)
    jobs["modelled_j"] = modelled.where(lacks)
    if count := int((assumed := lacks & core_w.isna()).sum()):
        cores = (
            f"your {watts.core:g} W a core"
            if watts.core
            else f"a typical server's {three_digits(BUSY_CORE_W)} W for a busy core and "
            f"{three_digits(IDLE_CORE_W)} W for one known to be idle"
        )
        cards = f", and {watts.gpu or GPU_W:g} W a GPU" if gpu_j[assumed].any() else ""
        doubt = "" if watts.core else " That can be off several times over; give --core-watts."
        notes.append(f"The energy of {counted(count, 'job')} is modelled at {cores}{cards}.{doubt}")


def add_energy(history: History, watts: Watts) -> None:
    """Add the columns `measured_j`, `modelled_j`, their sum `total_j`, and `shared_j`."""
    jobs = history.attempts
    _screen(jobs, history.notes)
    _model(jobs, _divide_shared_nodes(history), watts, history.notes)
    total = jobs["measured_j"].fillna(jobs["modelled_j"])
    never_ran = (jobs["core_s"] == 0) | (jobs["elapsed_s"] == 0) | (jobs["outcome"] == "pending")
    jobs["total_j"] = total.mask(total.isna() & never_ran, 0) if total.notna().any() else total
    if total.notna().any() and (count := int(jobs["total_j"].isna().sum())):
        history.notes.append(f"No energy is known or can be modelled for {counted(count, 'job')}.")
