"""Every check and benchmark that needs a GPU. docs/gpu.md tells how to run them and to add one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

# What each step that passed has printed, by the step's name.
Results = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Step:
    """One Python process. Unless it is pytest, it prints a benchmark's JSON."""

    name: str
    arguments: tuple[str, ...]  # after `python -m`
    limit_s: float
    sanitizer: str = ""  # the tool of compute-sanitizer to run it under
    ranks: int = 1  # more are skipped without MPI, and a GPU for each
    uses_nccl: bool = False  # then it is skipped without NCCL
    uses_snakemake: bool = False  # likewise

    @property
    def is_pytest(self) -> bool:
        return self.arguments[0] == "pytest"


@dataclass(frozen=True)
class Target:
    """It is unmeasured unless every step that `value` reads has passed."""

    name: str
    value: Callable[[Results], float]
    at_least: float
    at_most: float | None = None


def workload(name: str, command: str, limit_s: float, **more: Any) -> Step:
    """`command` is a package of joulefront.workloads, and its arguments."""
    return Step(name, (*f"joulefront.workloads.{command}".split(), "--json"), limit_s, **more)


def tests(name: str, path: str, limit_s: float) -> Step:
    """Tests whose `device` fixture is then the GPU."""
    return Step(name, ("pytest", "-q", "-p", "no:cacheprovider", path), limit_s)


def sanitized(step: Step, *tools: str) -> list[Step]:
    return [Step(f"{step.name} under {tool}", step.arguments, step.limit_s, tool) for tool in tools]
