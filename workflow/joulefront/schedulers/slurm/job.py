"""The Slurm job that we are in: its nodes, its GPUs and its time."""

import math
import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

from joulefront.launch.node_group import Job
from joulefront.schedulers.slurm import commands as slurm

_FIELDS = (
    "JobID",  # the raw id, also of an array's element
    "JobArrayID",
    "NodeList",
    "Partition",
    "NumCPUs",
    "State",
    "TimeUsed",
    "TimeLeft",
    "OverSubscribe",
    "Exclusive",  # before 26.05, squeue complains of this field and leaves it empty
    "tres-alloc",
    "tres-per-node",
    "tres-per-job",
    "tres-per-task",
    "tres-per-socket",
)
_DETAIL = re.compile(r" +Nodes=(\S+) CPU_IDs=\S* Mem=\d+ GRES=(\S*) *\n")


@dataclass(frozen=True)
class SlurmJob(Job):
    asked_for_gpus: bool = False  # an exclusive job holds its nodes' GPUs even if it did not

    def gpu_option(self, names: Sequence[str]) -> tuple[str, str] | None:
        """The name and value of srun's option that gives a step all our GPUs on these nodes.

        A step without one copies the job's request, which may mean fewer cards or too many.
        """
        counts = [self.gpus_on(name) for name in names]
        if not all(counts):  # Slurm refuses a request that one of the nodes cannot meet
            return ("gres", "none") if self.asked_for_gpus else None
        return ("gres", f"gpu:{counts[0]}") if len(set(counts)) == 1 else ("gpus", str(sum(counts)))


def current_job() -> SlurmJob:
    """Ask the controller, because Snakemake's plugin deletes most of a job's variables."""
    if not (job_id := os.environ.get("SLURM_JOB_ID")):
        raise slurm.SlurmError("this study is for a cluster, and measures only inside a Slurm job")
    form = ",".join(f"{name}:|" for name in _FIELDS)
    asked = ("squeue", "--noheader", "--states=all", f"--jobs={job_id}", f"--Format={form}")
    # The last element of an array has the array's own id, for which squeue lists them all.
    if not (rows := slurm.rows(asked, re.escape(job_id), *[slurm.ANY] * len(_FIELDS))):
        raise slurm.SlurmError(f"Slurm knows no job {job_id}; unset SLURM_JOB_ID")
    job = dict(zip(_FIELDS, rows[0], strict=False))
    hosts = slurm.host_names(job["NodeList"])
    gpus = _held_gpus(job, hosts) or dict.fromkeys(hosts, _even_share(job, len(hosts)))
    now, left_s = time.time(), slurm.seconds(job["TimeLeft"])
    return SlurmJob(
        job_id=job_id,
        nodes=hosts,
        partition=job["Partition"],
        cpus=int(job["NumCPUs"]),
        gpus=sum(gpus.values()),
        exclusive=_is_exclusive(job),
        running=job["State"] == "RUNNING",
        started=now - (slurm.seconds(job["TimeUsed"]) or 0),
        ends=math.inf if left_s is None else now + left_s,
        gpus_by_node=gpus,
        asked_for_gpus=any(slurm.count_gpus(job[name]) for name in _FIELDS if "-per-" in name),
    )


def _is_exclusive(job: dict[str, str]) -> bool:
    """From 26.05, OverSubscribe=NO only says that no other job has the same cores."""
    if job["Exclusive"]:
        return job["Exclusive"] in ("NODE", "TOPO")
    return job["OverSubscribe"] in ("NO", "EXCLUSIVE", "TOPO")


def _held_gpus(job: dict[str, str], hosts: list[str]) -> dict[str, int]:
    """By node, from the job's details. Empty if Slurm does not show them."""
    try:
        text = slurm.ask("scontrol", "--details", "show", "job", job["JobArrayID"])
    except slurm.SlurmError:
        return {}
    # The job's name comes before these lines and its comment after, and both can hold anything.
    for block in re.finditer(rf"^ +JOB_GRES=\S* *\n(?:{_DETAIL.pattern})+", text, re.MULTILINE):
        held = {
            name: slurm.count_gpus(gres)
            for names, gres in _DETAIL.findall(block[0])
            for name in slurm.host_names(names)
        }
        if held.keys() == set(hosts):
            return held
    return {}


def _even_share(job: dict[str, str], nodes: int) -> int:
    """What was allocated names GPUs only where the site accounts them."""
    if allocated := re.search(r"gres/gpu=(\d+)", job["tres-alloc"]):
        return int(allocated[1]) // max(nodes, 1)
    in_all = slurm.count_gpus(job["tres-per-job"])
    return slurm.count_gpus(job["tres-per-node"]) or in_all // max(nodes, 1)
