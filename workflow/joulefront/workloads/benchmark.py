"""How a built-in benchmark describes itself to a study.

A benchmark is a program like any other: the study only needs to know its options, and how
they become arguments of `python -m MODULE`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ConfigKey:
    """A config key of a benchmark. A list of values is swept."""

    description: str
    default: tuple[str, ...] = ()  # empty: unset unless the user sets it
    choices: tuple[str, ...] = ()  # lower case; empty: any text that `check` accepts
    role: Literal["sweep", "alternative"] = "sweep"  # different work, or the same work
    is_file: bool = False  # its content is part of the fingerprint


@dataclass(frozen=True)
class Point:
    """One value for each option that is set, on one layout."""

    options: Mapping[str, str]
    ranks: int
    threads: int
    gpus: int = 0


@dataclass(frozen=True)
class Benchmark:
    module: str
    options: Mapping[str, ConfigKey]
    # The arguments after `python -m MODULE`. Raises BadInput for a point that cannot run, so
    # that a study is refused before any time is spent.
    arguments: Callable[[Point], list[str]]
    # A rough time of one launch in seconds, until a launch has been measured.
    guess_s: Callable[[Point], float]
    # Whether every layout does the same work, so that layouts can be ranked.
    fixed_work: bool
    uses_mpi: bool
    # Other packages whose sources it runs, and which so belong to its fingerprint.
    builds_on: tuple[str, ...] = ()
    # Where the work is not fixed: the option that fixes it, once it is set.
    fixed_by: str | None = None
    # Why a point is left out for want of hardware that the config did not demand.
    skip: Callable[[Point], str | None] = lambda point: None

    def does_fixed_work(self, point: Point) -> bool:
        return self.fixed_work or self.fixed_by in point.options
