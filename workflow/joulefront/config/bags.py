"""Bags of independent tasks."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from joulefront.config.fields import Count, Duration, Identifier, Joules, Levels, Model, Name, Text
from joulefront.config.programs import Knobs, Limits

_NodeCount = Annotated[int, Field(ge=1, le=100_000)]
_SOURCES = ("tasks", "run", "runtimes")
_OF_TEMPLATES = {"shell", "sweep", "parameters"}
_OF_SIMULATIONS = {"kind", "program", "count"}
_OF_COMMANDS = {"at_once", "threads", "gpus", "knobs", "alternatives", "repeatable", "search"}
_OF_COMMANDS |= {"sample", "retries", "timeout", "execute"}


class Switching(Model):
    """What it costs to switch a node on and off. It enters predictions; no node is switched."""

    boot_time: Duration | None = None
    """From switching on to the first task. Default: nodes are already up."""
    boot_energy: Joules | None = None
    """What a node uses in that time."""
    off_w: Annotated[float, Field(ge=0)] | None = None
    """The power of a node that is off; 0 if it is handed back. Default: drained nodes idle."""
    shutdown_time: Duration | None = None
    """From a node's last task until it is off."""
    shutdown_energy: Joules | None = None
    """What it uses in that time."""

    def of_a_node(self, times: int = 1) -> dict[str, float]:
        """By the simulator's names, for a node that stands for so many."""
        drawn = {
            "boot_j": self.boot_energy,
            "off_w": self.off_w,
            "shutdown_j": self.shutdown_energy,
        }
        figures = {name: times * figure for name, figure in drawn.items() if figure is not None}
        return figures | {"boot_s": self.boot_time or 0, "shutdown_s": self.shutdown_time or 0}


class Bag(Limits):
    """Independent tasks. With `tasks` or `run` they are planned and run; else only simulated."""

    tasks: Path | None = None
    """A file with one shell command a line."""
    run: Text | list[Text] | None = None
    """Or a template: it is split into arguments, then each `{parameter}` is filled."""
    shell: bool = False
    """Run the template through bash. Filled values are quoted."""
    sweep: dict[Identifier, Levels[Text]] = Field(default={})
    """The template's parameters. Each combination of values is a task."""
    parameters: Path | None = None
    """A table with a column for each parameter, and a row for each task."""
    at_once: Levels[Count] | None = None
    """Numbers of tasks on one node to choose from. Default: doublings, up to a full node."""
    threads: Levels[Count] = Field(default=[1])
    """Threads for each task to choose from, passed as `OMP_NUM_THREADS` and `{threads}`."""
    gpus: Annotated[int, Field(ge=0, le=64)] = 0
    """GPUs for each task."""
    knobs: Knobs = Knobs()
    """Clocks and power caps to choose from. They need an energy sensor."""
    alternatives: dict[Identifier, Levels[Text]] = Field(default={})
    """Values of `{factor}` to choose from, which do the same work. List your usual one first."""
    repeatable: bool = False
    """Your word that a task is safe to run again. Configurations then run the same tasks."""
    search: Literal["model", "none", "ebats", "exhaustive"] = "model"
    """What picks the configurations to try. `ebats` is our reconstruction of that method."""
    sample: Annotated[float, Field(gt=0, le=1)] = 0.1
    """The most of the bag to sample for the estimate. Sampled tasks count as done."""
    retries: Annotated[int, Field(ge=0, le=100)] = 0
    """How often a task that fails or times out is started again."""
    timeout: Duration | None = None
    """When a task counts as hung. Default: never."""
    execute: bool = True
    """Run the rest of the bag once it is planned."""
    runtimes: Path | None = None
    """Recorded task times to simulate. Without it, tasks take the times measured for `program`."""
    kind: Name | None = None
    """Of `runtimes`, only the tasks of this program or job name."""
    program: Name | None = None
    """The program or benchmark whose configurations are simulated. Default: each in turn."""
    count: Annotated[int, Field(ge=1, le=10**6)] = 1000
    """The number of simulated tasks, where there is no `runtimes`."""
    max_nodes: _NodeCount = 1
    """Node counts up to this are considered: the powers of two, and this one."""
    nodes: Levels[_NodeCount] | None = None
    """The node counts to consider, in place of `max_nodes`."""
    switching: Switching = Switching()
    """Boot, shutdown and switch-off."""

    @property
    def has_commands(self) -> bool:
        return bool(self.tasks or self.run)

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        given = self.model_fields_set
        if len(sources := [key for key in _SOURCES if key in given]) > 1:
            raise ValueError(f"give `{sources[0]}` or `{sources[1]}`, not both")
        for keys, applies, owner in (
            (_OF_TEMPLATES, self.run, "`run`"),
            (_OF_COMMANDS, self.has_commands, "`tasks` or `run`"),
            (_OF_SIMULATIONS, not self.has_commands, "a simulated bag"),
        ):
            if not applies and (stray := keys & given):
                raise ValueError(f"`{min(stray)}` goes only with {owner}")
        names = ["threads", *self.sweep, *self.alternatives]
        if taken := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"'{taken[0]}' is already a factor; give this one another name")
        if self.knobs.wait:
            raise ValueError("the knob `wait` is for MPI programs, and not for a bag's tasks")
        return self
