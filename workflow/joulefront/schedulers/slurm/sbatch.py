"""What a job asks of Slurm: as arguments, as a script's header, and as Snakemake's resources."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from joulefront.config.site import Site
from joulefront.schedulers.base import JobRequest, Pool

# The names under which Snakemake's Slurm plugin takes the options.
RESOURCES: tuple[str, ...] = ("nodes", "tasks", "slurm_partition", "slurm_account", "qos")
RESOURCES += ("constraint", "gres", "mem_mb", "runtime", "slurm_extra")


@dataclass(frozen=True)
class Options:
    """The options of sbatch for one job."""

    nodes: int
    partition: str
    account: str | None
    qos: str | None
    constraint: str | None
    gres: str | None
    memory_mb: int | None
    others: list[str]
    minutes: int | None

    def arguments(self) -> list[str]:
        options = {
            "account": self.account,
            "partition": self.partition,
            "qos": self.qos,
            "constraint": self.constraint,
            "nodes": self.nodes,
            "gres": self.gres,
            "mem": self.memory_mb,
            "time": self.minutes,
        }
        return [*(f"--{name}={value}" for name, value in options.items() if value), *self.others]

    def resources(self, has_accounting: bool) -> dict[str, object]:
        others, account = self.others, self.account
        if account and not has_accounting:  # the plugin would insist on looking it up
            others, account = [*others, f"-A{account}"], None
        gres = self.gres
        if gres and not re.fullmatch(r"[\w.:]+", gres):  # it refuses a type such as a100-80gb
            others, gres = [*others, f"--gpus-per-node={gres.removeprefix('gpu:')}"], None
        return {
            "nodes": self.nodes,
            "tasks": self.nodes,
            "slurm_partition": self.partition,
            "slurm_account": account,
            "qos": self.qos,
            "constraint": self.constraint,
            "gres": gres,
            "mem_mb": self.memory_mb or 0,  # else Snakemake's default of 1 GB would be the limit
            "runtime": self.minutes,
            "slurm_extra": shlex.join(others),
        }


def options(site: Site, pool: Pool, request: JobRequest) -> Options:
    layouts, minutes = request
    asked = site.partition(layouts[0].device)
    gpus = min(max(layout.gpus * layout.ranks_per_node for layout in layouts), pool.gpus)
    cpus = min(max(layout.cpus_per_node for layout in layouts), pool.cpus)
    return Options(
        nodes=layouts[0].nodes,
        partition=pool.partition,
        account=pool.account,
        qos=asked.qos,
        constraint=asked.constraint,
        gres=":".join(filter(None, ["gpu", asked.gpu_type, str(gpus)])) if gpus else None,
        memory_mb=asked.memory_mb,
        others=["--exclusive", f"--mincpus={cpus}", *shlex.split(site.sbatch_arguments)],
        minutes=minutes,
    )


def script(job: Options, lines: Sequence[str]) -> str:
    header = "\n".join(f"#SBATCH {shlex.quote(argument)}" for argument in job.arguments())
    return "\n".join(["#!/bin/bash -l", header, *lines])
