"""Every check and benchmark that needs a GPU. docs/how-to/benchmarks.md tells how to run them.

Each step is a process with its own time limit, so one that fails or hangs stops no other, and the
output file is rewritten after every step. The parts `energy` and `study` keep NVML's raw `readings`
in it. If you copy the file to tests/device/recorded/, the tests replay them.

A new part is one file in parts/:

    def share(results: Results) -> float:
        return results["mine"]["gbs"] / results["ceilings"]["gpu_copy_gbs"]

    _TESTS = tests("my tests", "tests/mine/test_kernels.py", limit_s=40)
    STEPS = [workload("mine", "mine --device gpu", 20), _TESTS, *sanitized(_TESTS, "memcheck")]
    TARGETS = [Target("mine / copy bandwidth", share, at_least=0.85)]
"""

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
