"""Whether the job in which a process took a lock still runs."""

import os
import re

from joulefront.schedulers.slurm import commands as slurm

_CLOCKS_DIFFER_S = 30
# In any other state, a job may still have processes.
_WITHOUT_PROCESSES = re.compile(
    "PENDING|REQUEUED|REQUEUE_HOLD|COMPLETED|CANCELLED|FAILED|TIMEOUT|NODE_FAIL|PREEMPTED"
    "|OUT_OF_MEMORY|BOOT_FAIL|DEADLINE"
)


def own_job() -> str | None:
    """Only a process that slurmd started ends with its job. The shell of salloc does not."""
    number, cluster = os.environ.get("SLURM_JOB_ID"), os.environ.get("SLURM_CLUSTER_NAME")
    is_on_node = number and cluster and "SLURMD_NODENAME" in os.environ
    return f"job {number} of {cluster}" if is_on_node else None


def is_job_running(job: str, since: float) -> bool | None:
    """Whether that job has been running from `since` until now. None if Slurm does not tell."""
    if not (named := re.fullmatch(r"job (\d+) of (.+)", job)):
        return None
    number, cluster = named.groups()
    asked = ("--noheader", "--states=all", f"--jobs={number}", "--format=%A %T %S")
    try:
        if slurm.settings().get("ClusterName") != cluster:
            return None
        answer = slurm.ask("env", "SLURM_TIME_FORMAT=%s", "squeue", *asked)
    except slurm.SlurmError as error:
        return False if "Invalid job id" in str(error) else None
    if not (row := re.search(rf"^{number} (\w+) (\S+)$", answer, re.MULTILINE)):
        return None if answer.strip() else False
    state, started = row.groups()
    is_restarted = started.isdecimal() and int(started) > since + _CLOCKS_DIFFER_S
    return not (_WITHOUT_PROCESSES.fullmatch(state) or is_restarted)
