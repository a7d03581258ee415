"""The nodes that one set of checks runs on, and the programs that launch the probe there."""

import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from joulefront.machine.launchers import Mpi
from joulefront.schedulers import cures
from joulefront.schedulers.base import Pool, Scheduler
from joulefront.units import counted
from joulefront.verify.checks import Check, skipped

PROBE = [sys.executable, "-m", "joulefront.verify.probe"]
PATIENCE_S = 90.0  # beyond its work; Python may start slowly from a busy shared file system
_START_S = 3.0  # generous, since a job that runs out of time has to queue again

Program = dict[str, Any]  # as in a config
Programs = dict[str, Program]


@dataclass(frozen=True)
class Nodes:
    device: str
    count: int
    scheduler: Scheduler
    launcher: Mpi | None  # the default MPI's, if there is one
    named_mpis: list[str]
    are_checked_as_cpus: bool  # GPU nodes that the checks of the CPU nodes run on too
    load_s: float
    sysfs: Path

    @property
    def pool(self) -> Pool:
        return self.scheduler.pool(self.device)

    @property
    def gpus(self) -> int:
        """Of a node. The checks of the CPUs ask for none."""
        return self.pool.gpus if self.device == "gpu" else 0

    @property
    def title(self) -> str:
        title = self.pool.title
        title += "" if self.scheduler.is_local else f", {counted(self.count, 'node')}"
        return f"{self.device.upper()}s of {title}"

    @property
    def are_whole(self) -> bool:
        """Whether a launch may use all of a node's CPUs."""
        scheduler = self.scheduler
        return scheduler.launchers_may_bind if scheduler.is_local else not self.pool.is_shared

    @property
    def cards(self) -> int:
        """Those of a node that can each have a rank."""
        return min(self.gpus, self.pool.cpus if self.launcher else 1)

    def cure(self, fault: str, otherwise: str) -> str:
        return cures.of(self.scheduler.name, fault) or otherwise

    def launcher_cure(self, fault: str, otherwise: str) -> str:
        """The scheduler's cure applies only where its own launcher starts the ranks."""
        return self.cure(fault, otherwise) if self.launcher and self.launcher.is_step else otherwise

    def ranks(self, on_each_node: int) -> Program:
        return {"nodes": self.count, "ranks": self.count * on_each_node} if self.launcher else {}

    def whole_node(self) -> Program:
        """One unbound rank on each node, with all its CPUs and cards."""
        return self.ranks(1) | {"threads": self.pool.cpus, "gpus": self.gpus, "bind": "none"}

    def rank_for_each_card(self) -> Program:
        return self.ranks(self.cards) | {"gpus": 1}


def program(part: str, *words: str, seconds: float = 0, settle: float = 0) -> Program:
    times = [f"--seconds={seconds:g}", f"--settle={settle:g}"] if seconds else []
    return {
        "run": [*PROBE, part, *words, *times],
        "estimate": _START_S + settle + seconds,
        "timeout": PATIENCE_S + settle + seconds,
    }


def has_cupy() -> bool:
    """The nodes share this Python."""
    return find_spec("cupy") is not None


def lacks_cupy(name: str) -> Check:
    return skipped(name, "CuPy is not installed", "Install joulefront with its extra `gpu`")
