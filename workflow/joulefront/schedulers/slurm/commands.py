"""What Slurm says of its partitions and its settings."""

import getpass
import itertools
import math
import os
import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from joulefront.errors import JoulefrontError
from joulefront.schedulers.base import Shape
from joulefront.units import parse_duration

_PATIENCE_S = 60
# They would filter or reformat the answers.
_OUTPUT_VARIABLES = ("SINFO_", "SQUEUE_", "SACCT_", "SCANCEL_", "SLURM_TIME_FORMAT")
_SHOW = ("sacctmgr", "--noheader", "--parsable2", "show")
# Patterns for the cells of a row.
ANY, WORD, NUMBER = r".*", r"\S*", r"\d+\+?"
_LIMIT = r"(\d+-)?[\d:]*"


class SlurmError(JoulefrontError):
    pass


def without_colours(text: str) -> str:
    """A banner's last escape code may stand at the start of Slurm's first line."""
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


def complaint(text: str) -> str:
    """What a command printed, from its first error on."""
    lines = [line for line in map(str.strip, without_colours(text).splitlines()) if line]
    starts = (n for n, line in enumerate(lines) if re.search(r"\b(error|fatal|failure):", line))
    return "; ".join(lines[next(starts, 0) :])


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
        raise SlurmError(complaint(done.stderr) or f"{command[0]} failed")
    return without_colours(done.stdout)


def rows(command: Sequence[str], *cells: str) -> list[list[str]]:
    """The lines whose cells match these patterns. A site may print a banner around them."""
    lines = ([cell.strip() for cell in line.split("|")] for line in ask(*command).split("\n"))
    return [row for row in lines if len(row) == len(cells) and all(map(re.fullmatch, cells, row))]


def seconds(text: str) -> float | None:
    """None for `infinite`, `UNLIMITED` and their like. Slurm says `INVALID` past a limit."""
    return parse_duration(text) if text[:1].isdigit() else 0.0 if text == "INVALID" else None


def host_names(nodes: str) -> list[str]:
    """The names in a list such as `n[01-03,07],gpu1`, in its order."""
    names: list[str] = []
    for entry in re.findall(r"(?:[^,\[]|\[[^\]]*\])+", nodes):
        parts = re.split(r"\[([^\]]*)\]", entry)
        choices = (_numbers(part) if place % 2 else [part] for place, part in enumerate(parts))
        names += map("".join, itertools.product(*choices))
    return names


def _numbers(ranges: str) -> list[str]:
    ends = (each.partition("-") for each in ranges.split(","))
    return [
        str(number).zfill(len(low))
        for low, _, high in ends
        for number in range(int(low), int(high or low) + 1)
    ]


def settings() -> dict[str, str]:
    pairs = (line.partition("=") for line in ask("scontrol", "show", "config").splitlines())
    return {key.strip(): value.strip() for key, _, value in pairs}


def mpi_plugins() -> set[str]:
    """Versions of Slurm print this list on either stream, with a name on each line."""
    asked = ["srun", "--mpi=list"]
    done = subprocess.run(asked, capture_output=True, text=True, errors="replace")
    listed = without_colours(f"{done.stdout}\n{done.stderr}")
    return set(re.findall(r"^(?:srun:)?[ \t]+(\w+) *$", listed, re.MULTILINE))


def accounts() -> tuple[list[str], str | None]:
    """This user's accounts, and the default one. Empty where the database does not tell."""
    user = getpass.getuser()
    query = ("user", user, "withassoc", "format=User,Account,DefaultAccount")
    try:
        found = rows((*_SHOW, *query), f"(?i){re.escape(user)}", ANY, ANY)
    except SlurmError:
        return [], None
    return sorted({row[1] for row in found if row[1]}), next((row[2] for row in found), "") or None


def _shown(entity: str, name: str) -> dict[str, str]:
    """The first value of each key. Free text, such as a node's reason or comment, comes last."""
    text = ask("scontrol", "--all", "show", entity, name)
    record = text[max(text.find(f"{entity.title()}Name="), 0) :]
    return dict(reversed(re.findall(r"(\w+)=(\S*)", record)))


def node_versions(nodes: Sequence[str]) -> list[str]:
    """Those of Slurm on these nodes, which may be older than the controller's."""
    text = ask("scontrol", "--all", "show", "node", ",".join(nodes))
    return re.findall(r"^ +NodeAddr=.* Version=(\S+)", text, re.MULTILINE)


def reserved_cpus(node: str) -> int:
    """How many CPUs the node keeps for its operating system."""
    facts = _shown("node", node)
    return int(facts["CPUTot"]) - int(facts.get("CPUEfctv", facts["CPUTot"]))


def wall_limit_s(
    cluster: str, partition: str, account: str | None, qos: str | None
) -> float | None:
    """The time limit of a job's qualities of service or, if they set none, of its association."""
    whose = [f"cluster={cluster}", f"user={getpass.getuser()}"]
    whose += [f"account={account}"] if account else []
    query = (*_SHOW, "association", *whose, "format=Cluster,Partition,DefaultQOS,MaxWall")
    try:
        associations = rows(query, f"(?i){re.escape(cluster)}", WORD, ANY, _LIMIT)
        qualities = rows((*_SHOW, "qos", "format=Name,MaxWall"), ANY, _LIMIT)
        of_partition = _shown("partition", partition).get("QoS")
    except SlurmError:
        return None
    by_partition = {name: rest for _, name, *rest in associations}
    default, own = by_partition.get(partition) or by_partition.get("") or ("", "")
    used = (qos or default or "normal", of_partition)
    limits = (seconds(limit) for name, limit in qualities if name in used)
    return min(filter(None, limits), default=seconds(own))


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
    total, gres = 0, re.sub(r"\(CNT:(\d+)\)", r":\1", gres)
    for entry in re.sub(r"\([^)]*\)", "", gres).split(","):
        name, *rest = re.sub(r"^gres[:/]", "", entry).replace("=", ":").split(":")
        if name == "gpu" and gpu_type in (None, *rest):
            total += int(rest[-1]) if rest and rest[-1].isdigit() else 1
    return total


def members() -> list[Member]:
    found = []
    asked = ("sinfo", "--noheader", "--all", "--Node", "--format=%N|%P|%c|%X|%Y|%G|%f|%l|%s")
    cells = (WORD, WORD, NUMBER, NUMBER, NUMBER, ANY, ANY, WORD, WORD)
    for name, partition, *sizes, gres, features, limit, span in rows(asked, *cells):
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
                longest_s=seconds(limit),
                most_nodes=int(most) if most.isdigit() else math.inf,
            )
        )
    return found


def commonest(shapes: list[Shape]) -> Shape:
    counts = Counter(shapes)
    return max(counts, key=lambda shape: (counts[shape], shape))


def own_jobs(tag: str) -> list[str]:
    """This user's jobs that have the tag in their name and have not begun to end."""
    states = "--states=PENDING,CONFIGURING,RUNNING,SUSPENDED"
    text = ask("squeue", "--noheader", f"--user={getpass.getuser()}", states, "--format=%i|%j")
    # Only a line that starts with an id is a job: the name of another may go on for several.
    return re.findall(rf"^ *(\d+)\|[\w-]*{re.escape(tag)}", text, re.MULTILINE)
