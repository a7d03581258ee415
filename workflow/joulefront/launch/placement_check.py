"""Whether a launch had the ranks, hosts and binding that were asked for."""

import glob
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from joulefront.launch.process import ProcessUsage
from joulefront.machine.layout import Layout
from joulefront.units import counted

# The analysis finds this warning in the journal by its text, so the text must not change.
NO_MPI_INIT = (
    "no call of MPI_Init was seen, so the processes may have been independent copies "
    "(the program uses no MPI, or links it statically)"
)


@dataclass(frozen=True)
class RankRecord:
    usage: ProcessUsage
    world_size: int | None  # None: no call of MPI_Init was seen
    marks: str
    world_rank: int | None = None
    threads: str = ""  # what the profiler's library wrote


def text_of(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


def files_of_host(folder: Path, host: str) -> list[Path]:
    """One host's files. Another node that shares the folder may have removed it already."""
    return sorted(folder / name for name in glob.glob(f"{glob.escape(host)}@*", root_dir=folder))  # noqa: PTH207


def read_ranks(folder: Path, host: str) -> list[RankRecord]:
    ranks = []
    for record in files_of_host(folder, host):
        if record.suffix == ".rank" and (usage := ProcessUsage.read(record)):
            world, marks, threads = (
                text_of(record.with_suffix(suffix)) for suffix in (".world", ".marks", ".threads")
            )
            size, rank = map(int, world.split()) if world.endswith("\n") else (None, None)
            ranks.append(RankRecord(usage, size, marks, rank, threads))
    return ranks


def wrong_world(ranks: list[RankRecord], layout: Layout) -> str | None:
    sizes = {rank.world_size for rank in ranks} - {None, layout.ranks}
    if sizes == {1}:
        return (
            f"the {layout.ranks} ranks started as separate one-rank jobs: the launcher belongs "
            "to another MPI than the program. Name the program's MPI with the `mpi` key"
        )
    return f"MPI_COMM_WORLD had {sizes.pop()} ranks, not {layout.ranks}" if sizes else None


def wrong_placement(ranks: list[RankRecord], layout: Layout) -> str | None:
    if len(ranks) != layout.ranks:
        return f"{counted(len(ranks), 'rank')} ran, not {layout.ranks}"
    on_host = Counter(rank.usage.host for rank in ranks)
    if len(on_host) != layout.nodes:
        hosts = counted(len(on_host), "host")
        return f"the ranks ran on {hosts} ({', '.join(on_host)}), not {layout.nodes}"
    if set(on_host.values()) != {layout.ranks_per_node}:
        return f"the ranks were spread unevenly over the hosts: {dict(on_host)}"
    return None


def doubts(ranks: list[RankRecord], layout: Layout, bound: bool) -> list[str]:
    found = []
    if layout.ranks > 1 and all(rank.world_size is None for rank in ranks):
        found.append(NO_MPI_INIT)
    if any(len(rank.usage.cpus) < layout.threads for rank in ranks):
        found.append("a rank had fewer CPUs than threads")
    users = Counter((rank.usage.host, cpu) for rank in ranks for cpu in rank.usage.cpus)
    if max(users.values(), default=0) > 1:
        cause = "the binding was not enforced" if bound else "they were not bound"
        found.append(f"ranks could share CPUs: {cause}")
    return found
