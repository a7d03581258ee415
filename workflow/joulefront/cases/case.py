"""A case: one configuration of one program, as the command that runs it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from joulefront.config.programs import Experiment
from joulefront.config.site import DEFAULT_MPI
from joulefront.files import digest
from joulefront.machine.layout import Layout


class Allocation(NamedTuple):
    """What one measuring job holds."""

    device: str
    nodes: int

    def __str__(self) -> str:
        return f"{self.device}-{self.nodes}"


@dataclass(frozen=True)
class Build:
    """What makes a case's program. Cases with an equal folder share it."""

    script: str
    recipe: str  # the script without this machine's paths
    folder: Path
    sources: tuple[Path, ...]
    product: str  # stands for what it writes: no other build may have the same


def spelled(factors: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in factors.items())


@dataclass(frozen=True)
class Case:
    program: str
    settings: Experiment
    layout: Layout
    argv: tuple[str, ...]
    work: Mapping[str, str] = field(default_factory=dict)  # cases that differ here never compete
    alternatives: Mapping[str, str] = field(default_factory=dict)
    knobs: Mapping[str, float] = field(default_factory=dict)
    mpi: str | None = None  # None: started without a launcher
    wait: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    before: str = ""  # these two are filled bash scripts
    after: str = ""
    inputs: tuple[Path, ...] = ()  # all the files that the result depends on
    builtin: bool = False
    ranked: bool = True
    guess_s: float | None = None
    weak_series: str | None = None  # the group of the smallest work, where the work grows
    bind: str | None = None
    tuning: str | None = None  # the one setting of the MPI that it tries, such as `bcast:binomial`
    build: Build | None = None
    is_building: bool = False  # this launch makes the program, and does not run it
    is_current: bool = False  # how the program is run today; savings are set against it

    @cached_property
    def factors(self) -> dict[str, object]:
        named_mpi = {"mpi": self.mpi} if self.mpi not in (None, DEFAULT_MPI) else {}
        knobs = {**self.knobs, **({"wait": self.wait} if self.wait else {})}
        ways = {name: value for name in ("bind", "tuning") if (value := getattr(self, name))}
        return {**self.work, **self.alternatives, **vars(self.layout), **ways, **named_mpi, **knobs}

    @cached_property
    def case_id(self) -> str:
        return digest([self.program, self.factors])

    @cached_property
    def untuned_id(self) -> str:
        """The id of the same case with the MPI's default settings."""
        return replace(self, tuning=None).case_id if self.tuning else self.case_id

    @property
    def allocation(self) -> Allocation:
        return Allocation(self.layout.device, self.layout.nodes)

    @property
    def policy(self) -> str | None:
        """The policy of the low-power library, or None if it is not loaded."""
        return None if self.wait == "stock" else self.wait

    @property
    def variant(self) -> str:
        """What sets this case apart from its rivals, other than the layout."""
        own = {"bind": self.bind, "mpi": self.factors.get("mpi"), "tuning": self.tuning}
        mpi = {name: value for name, value in (own | {"wait": self.wait}).items() if value}
        knobs = {name: f"{value:g}" for name, value in self.knobs.items()}
        chosen = self.settings.model_fields_set  # a benchmark's own defaults go without saying
        ways = {k: v for k, v in self.alternatives.items() if k in chosen or not self.builtin}
        return spelled({**ways, **mpi, **knobs})

    @property
    def label(self) -> str:
        return ", ".join(filter(None, [str(self.layout), self.variant]))

    @property
    def group(self) -> str:
        """The program and its work. The cases of a group are rivals."""
        return f"{self.program} ({spelled(self.work)})" if self.work else self.program

    def __str__(self) -> str:
        return f"{self.group}, {self.label}"
