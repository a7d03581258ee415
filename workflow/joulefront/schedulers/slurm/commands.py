"""What Slurm says of its partitions, its settings and the job that we are in."""

import getpass
import math
import os
import re
import subprocess
import time
from collections import Counter
from dataclasses import dataclass

from joulefront.errors import JoulefrontError
from joulefront.launch.node_group import Job
from joulefront.schedulers.base import Shape
from joulefront.units import parse_duration

_PATIENCE_S = 60
# They would filter or reformat the answers.
_OUTPUT_VARIABLES = ("SINFO_", "SQUEUE_", "SACCT_", "SCANCEL_", "SLURM_TIME_FORMAT")


class SlurmError(JoulefrontError):
    pass


def ask(*command: str) -> str:
    environment = {k: v for k, v in os.environ.items() if not k.startswith(_OUTPUT_VARIABLES)}
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PATIENCE_S,
            env=environment,
        )
    except FileNotFoundError:
        raise SlurmError(f"'{command[0]}' is not on PATH: is this a Slurm login node?") from None
    except subprocess.TimeoutExpired:
        raise SlurmError(f"{command[0]} gave no answer in {_PATIENCE_S} s") from None
    if done.returncode:
        raise SlurmError("; ".join(done.stderr.strip().splitlines()) or f"{command[0]} failed")
    return done.stdout


def _rows(*command: str) -> list[list[str]]:
    return [line.strip().split("|") for line in ask(*command).splitlines() if "|" in line]


def _seconds(text: str) -> float | None:
    """None for `infinite`, `UNLIMITED` and their like. Slurm says `INVALID` past a limit."""
    return parse_duration(text) if text[:1].isdigit() else 0.0 if text == "INVALID" else None


def settings() -> dict[str, str]:
    pairs = (line.partition("=") for line in ask("scontrol", "show", "config").splitlines())
    return {key.strip(): value.strip() for key, _, value in pairs}


def mpi_plugins() -> set[str]:
    """Versions of Slurm print this list on either stream."""
    done = subprocess.run(["srun", "--mpi=list"], capture_output=True, text=True)
    return set(re.findall(r"\w+", done.stdout + done.stderr))


def accounts() -> tuple[list[str], str | None]:
    """This user's accounts, and the default one. Empty where the database does not tell."""
    query = ("show", "user", getpass.getuser(), "withassoc", "format=Account,DefaultAccount")
    try:
        rows = _rows("sacctmgr", "--noheader", "--parsable2", *query)
    except SlurmError:
        return [], None
    return sorted({row[0] for row in rows if row[0]}), next((row[1] for row in rows), "") or None


def _shown(entity: str, name: str) -> dict[str, str]:
    return dict(re.findall(r"(\w+)=(\S*)", ask("scontrol", "--all", "show", entity, name)))


def reserved_cpus(node: str) -> int:
    """How many CPUs the node keeps for its operating system."""
    facts = _shown("node", node)
    return int(facts["CPUTot"]) - int(facts.get("CPUEfctv", facts["CPUTot"]))


def wall_limit_s(
    cluster: str, partition: str, account: str | None, qos: str | None
) -> float | None:
    """The time limit of a job's qualities of service or, if they set none, of its association."""
    show = ("sacctmgr", "--noheader", "--parsable2", "show")
    whose = [f"cluster={cluster}", f"user={getpass.getuser()}"]
    whose += [f"account={account}"] if account else []
    try:
        associations = _rows(*show, "association", *whose, "format=Partition,DefaultQOS,MaxWall")
        qualities = _rows(*show, "qos", "format=Name,MaxWall")
        of_partition = _shown("partition", partition).get("QoS")
    except SlurmError:
        return None
    by_partition = {name: rest for name, *rest in associations}
    default, own = by_partition.get(partition) or by_partition.get("") or ("", "")
    used = (qos or default or "normal", of_partition)
    limits = (_seconds(limit) for name, limit in qualities if name in used)
    return min(filter(None, limits), default=_seconds(own))


@dataclass(frozen=True)
class Member:
    """A node in one partition. A node in two partitions is listed twice."""

    name: str
    partition: str
    is_default: bool
    cpus: int
    cores: int
    sockets: int
    gres: str
    features: list[str]
    longest_s: float | None
    most_nodes: float

    def shape(self, gpu_type: str | None = None) -> Shape:
        return Shape(self.cpus, self.cores, count_gpus(self.gres, gpu_type))


def count_gpus(gres: str, gpu_type: str | None = None) -> int:
    """The number of GPUs in `gpu:4`, `gres/gpu:a100:4(S:0-1)` or a list of such."""
    total = 0
    for entry in re.sub(r"\([^)]*\)", "", gres).split(","):
        name, *rest = re.sub(r"^gres[:/]", "", entry).replace("=", ":").split(":")
        if name == "gpu" and gpu_type in (None, *rest):
            total += int(rest[-1]) if rest and rest[-1].isdigit() else 1
    return total


def members() -> list[Member]:
    found = []
    form = "--format=%N|%P|%c|%X|%Y|%G|%f|%l|%s"
    for name, partition, *sizes, gres, features, limit, span in _rows(
        "sinfo", "--noheader", "--all", "--Node", form
    ):
        cpus, sockets, cores = (int(size.rstrip("+")) for size in sizes)
        most = span.rpartition("-")[2]
        found.append(
            Member(
                name=name,
                partition=partition.rstrip("*"),
                is_default=partition.endswith("*"),
                cpus=cpus,
                cores=min(sockets * cores, cpus),
                sockets=sockets,
                gres=gres,
                features=features.split(","),
                longest_s=_seconds(limit),
                most_nodes=int(most) if most.isdigit() else math.inf,
            )
        )
    return found


def commonest(shapes: list[Shape]) -> Shape:
    counts = Counter(shapes)
    return max(counts, key=lambda shape: (counts[shape], shape))


def own_jobs() -> list[list[str]]:
    """The id and name of each of this user's jobs that has not begun to end."""
    states = "--states=PENDING,CONFIGURING,RUNNING,SUSPENDED"
    return _rows("squeue", "--noheader", f"--user={getpass.getuser()}", states, "--format=%i|%j")


def current_job() -> Job:
    """Ask the controller, because Snakemake's plugin deletes most of a job's variables."""
    if not (job_id := os.environ.get("SLURM_JOB_ID")):
        raise SlurmError("this study is for a cluster, and measures only inside a Slurm job")
    names = ("NodeList", "Partition", "NumCPUs", "tres-alloc", "OverSubscribe", "State")
    form = ",".join(
        f"{name}:|" for name in (*names, "TimeUsed", "TimeLeft", "tres-per-node", "tres-per-job")
    )
    rows = _rows("squeue", "--noheader", "--states=all", f"--jobs={job_id}", f"--Format={form}")
    if not rows:
        raise SlurmError(f"Slurm knows no job {job_id}; unset SLURM_JOB_ID")
    nodes, partition, cpus, tres, sharing, state, used, left, per_node, per_job = rows[0][:10]
    hosts = ask("scontrol", "show", "hostnames", nodes).split() if nodes else []
    # What was allocated names GPUs only where the site accounts them.
    allocated = re.search(r"gres/gpu=(\d+)", tres)
    asked = count_gpus(per_node) * len(hosts) or count_gpus(per_job)
    now, left_s = time.time(), _seconds(left)
    return Job(
        job_id=job_id,
        nodes=hosts,
        partition=partition,
        cpus=int(cpus),
        gpus=int(allocated[1]) if allocated else asked,
        exclusive=sharing in ("NO", "EXCLUSIVE"),
        running=state == "RUNNING",
        started=now - (_seconds(used) or 0),
        ends=math.inf if left_s is None else now + left_s,
    )
