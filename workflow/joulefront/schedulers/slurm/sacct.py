"""The energy that Slurm accounted to a job step, from `sacct -nP -o` FIELDS."""

import re
import time
from collections.abc import Sequence

from joulefront.energy.account import Energy
from joulefront.energy.channel import COUNTER, INTEGRATED
from joulefront.energy.flags import INFLATED, SHARED, SHORT, UNREADABLE
from joulefront.energy.marks import WHOLE_LAUNCH
from joulefront.launch.node_group import Job
from joulefront.machine.launchers.srun import release
from joulefront.schedulers.slurm import commands as slurm
from joulefront.store.records import Launch

# In a job array, JobID would give `6_1.0` for the step that calls itself `7.0`.
FIELDS = "JobIDRaw,State,ElapsedRaw,NNodes,ConsumedEnergyRaw"
SHORTEST_S = 300.0  # ten of Slurm's default samples
_PATIENCE_S = 5  # for a step that has just ended to reach the database
_UNFINISHED = ("RUNNING", "COMPLETING", "PENDING")

# Slurm adds up the plugins of a list. Any other list counts something twice.
_PLUGINS = {
    "rapl": ("package+dram", COUNTER),
    "pm_counters": ("node", COUNTER),
    "xcc": ("node", COUNTER),
    "ibmaem": ("node", COUNTER),
    "ipmi": ("node", INTEGRATED),
    "gpu": ("gpu", INTEGRATED),
    "gpu,rapl": ("package+dram+gpu", INTEGRATED),
}
_AMOUNT = re.compile(r"(\d{1,20}(?:\.\d+)?)([KMGTP]?)")
_NO_VALUE_32 = 2**32 - 2


def _joules(field: str) -> float | None:
    """Slurm writes "unknown" as nothing, as 0, or as a number at the top of its type."""
    amount = _AMOUNT.fullmatch(field)
    if not amount:
        return None
    joules = float(amount[1]) * 1000.0 ** ("", *"KMGTP").index(amount[2])
    return None if joules in (0, _NO_VALUE_32) or joules >= 2**62 else joules


def plugins_of(gather_type: str) -> str:
    """`gpu,rapl` from a cluster's AcctGatherEnergyType; empty if it has none."""
    names = {entry.strip().rpartition("/")[2] for entry in gather_type.split(",")}
    return ",".join(sorted(names - {"", "none", "(null)"}))


def is_inflated(gather_type: str, version: str) -> bool:
    """Before 25.05 the RAPL plugin gave the memory's counter the unit of the package's."""
    return "rapl" in plugins_of(gather_type) and release(version) < (25, 5)


def oldest_version(nodes: Sequence[str]) -> str:
    """The plugins run on the nodes. Empty if Slurm does not tell."""
    try:
        return min(slurm.node_versions(nodes), key=release, default="")
    except slurm.SlurmError:
        return ""


def step_energy(
    output: str, step: str, gather_type: str, exclusive: bool, hosts: str, version: str = ""
) -> Energy:
    """One numbered step such as `2658300.0`, over all its `hosts`, joined by commas.

    The rows of a job overlap, so none is ever added to another. `gather_type` is the cluster's
    AcctGatherEnergyType, and `version` is that of Slurm on the hosts.
    """
    rows = ([field.strip() for field in line.split("|")] for line in output.splitlines())
    row = next((row for row in rows if row[0] == step and len(row) == FIELDS.count(",") + 1), None)
    joules = _joules(row[-1]) if row else None
    time_s = float(row[2]) if row and re.fullmatch(r"\d{1,10}", row[2]) else 0.0
    plugin = plugins_of(gather_type)
    boundary, method = _PLUGINS.get(plugin, ("unknown", COUNTER))
    doubts = {}
    if joules is None:
        doubts[UNREADABLE] = f"Slurm has no energy for step {step}"
    elif time_s < SHORTEST_S:
        doubts[SHORT] = "the step lasted few of Slurm's samples"
    if joules and is_inflated(gather_type, version):
        doubts[INFLATED] = "before 25.05, Slurm can count the memory's energy four times over"
    if not exclusive:
        doubts[SHARED] = "Slurm charges a step with its whole nodes, and they were not exclusive"
    flags, reason = tuple(sorted(doubts)), "; ".join(doubts.values())
    return Energy(
        hosts, "sacct", plugin, boundary, method, WHOLE_LAUNCH, time_s, joules, flags, reason
    )


def step_energies(
    job: Job, gather_type: str, version: str, launches: Sequence[Launch]
) -> list[Energy]:
    output = _once_ended(job, [launch.step for launch in launches])
    return [
        step_energy(
            output, launch.step, gather_type, job.exclusive, ",".join(launch.hosts), version
        )
        for launch in launches
    ]


def _once_ended(job: Job, steps: list[str]) -> str:
    deadline = time.monotonic() + _PATIENCE_S
    query = ("--noheader", "--parsable2", f"--jobs={job.job_id}", "--format", FIELDS)
    while True:
        try:
            output = slurm.ask("sacct", *query)
        except slurm.SlurmError:
            return ""
        states = dict(line.split("|")[:2] for line in output.splitlines() if "|" in line)
        ended = all(states.get(step, "RUNNING") not in _UNFINISHED for step in steps)
        if ended or time.monotonic() > deadline:
            return output
        time.sleep(0.5)
