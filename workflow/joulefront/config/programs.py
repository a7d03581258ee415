"""What a study measures: the keys of a program, most of which a benchmark has too."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from joulefront.config.fields import (
    CapturingPattern,
    Count,
    Duration,
    Identifier,
    Joules,
    Levels,
    Many,
    Model,
    Name,
    Pattern,
    Positive,
    Steps,
    Text,
    Watts,
)
from joulefront.config.progress import Progress, ProgressSetting
from joulefront.config.rate import Rate
from joulefront.errors import suggestion
from joulefront.inputs.shell_words import PLACEHOLDER

LAYOUT_FACTORS = ("nodes", "ranks", "threads", "gpus")

Bind = Literal["compact", "spread", "compact-smt", "spread-smt", "none"]
Wait = Literal["stock", "spin", "lowpower", "dvfs"]
Topic = Literal[
    "allreduce", "reduce", "bcast", "barrier", "allgather", "alltoall", "gather", "scatter", "eager"
]


def _topics(value: Any) -> Any:
    return list(get_args(Topic)) if value == "all" else value


def whole_words(text: str) -> str:
    """A pattern for the text, where it is no part of a longer word or number."""
    return rf"(?<![\w.-]){re.escape(text)}(?![\w.])"


class Repeats(Model):
    """How often each case is launched."""

    warmup: Annotated[int, Field(ge=0, le=100)] = 1
    """Launches before the first that counts, in each job that measures the case."""
    min: Count = 6
    """Always launch this often. Fewer than 6 launches give no 95% interval."""
    max: Count = 30
    """Never launch more often. Raised to `min` if below it."""
    precision: Annotated[float, Field(gt=0, lt=1)] = 0.03
    """Stop once the 95% intervals of time and energy are within this share of the median."""
    max_time: Duration = 300.0
    """After `min` launches, stop a case that has used this much time."""
    profile: Annotated[int, Field(ge=0, le=100)] | None = None
    """Further launches for advice, of a few cases. Default: 3, and for a benchmark 0."""

    @model_validator(mode="after")
    def _max_is_not_below_min(self) -> Self:
        if "max" in self.model_fields_set and self.max < self.min:
            raise ValueError(f"max ({self.max}) is below min ({self.min}); set min too")
        return self


class Limits(Model):
    """What a recommendation must respect. Changing them measures nothing."""

    deadline: Duration | None = None
    """The longest acceptable time, such as `90s`, `10min` or `01:30:00`."""
    energy_budget: Joules | None = None
    """The most energy that may be used, such as `20kJ` or `1.5kWh`."""
    power_limit: Watts | None = None
    """The highest acceptable mean power, over all nodes, such as `400W`."""


class Knobs(Model):
    """Machine settings to try. They are turned only when listed, and always restored."""

    cpu_mhz: Levels[Positive] | None = None
    """CPU clocks."""
    cpu_cap_w: Levels[Positive] | None = None
    """Power caps for each CPU package."""
    gpu_mhz: Levels[Positive] | None = None
    """GPU core clocks."""
    gpu_cap_w: Levels[Positive] | None = None
    """Power caps for each GPU."""
    wait: Levels[Wait] | None = None
    """How ranks wait in MPI. `stock` leaves the library alone, and `spin` only counts."""


class Current(Model):
    """How the program is run today. An alternative may also stand here by its own name."""

    model_config = ConfigDict(json_schema_extra={"additionalProperties": True})

    nodes: Count | None = None
    """Default: the fewest that hold the ranks."""
    ranks: Count | None = None
    """In all. Default: the first listed that fits; with `layout` or `scaling`, full `nodes`."""
    threads: Count | None = None
    """For each rank. Default: the first listed, or 1."""
    gpus: Annotated[int, Field(ge=0, le=64)] | None = None
    """For each rank. Default: the first listed, or 0."""
    bind: Bind | None = None
    """Default: the usual binding, for which a listed `compact` can stand."""
    mpi: Name | None = None
    """Default: the first listed."""
    cpu_mhz: Positive | None = None
    """The CPU clock. Default: not set."""
    cpu_cap_w: Positive | None = None
    """The power cap of each CPU package. Default: not set."""
    gpu_mhz: Positive | None = None
    """The GPU core clock. Default: not set."""
    gpu_cap_w: Positive | None = None
    """The power cap of each GPU. Default: not set."""
    wait: Wait | None = None
    """How ranks wait in MPI. Default: `stock`."""
    alternatives: dict[Identifier, Text] = Field(default={})
    """A value for any of the program's `alternatives`. Default: the first listed."""

    @model_validator(mode="after")
    def _clock_is_set_once(self) -> Self:
        if self.wait == "dvfs" and self.cpu_mhz:
            raise ValueError("`dvfs` moves the clock, so it cannot go with `cpu_mhz`")
        return self

    @property
    def knobs(self) -> dict[str, float]:
        """The clocks and caps that are set."""
        return self.model_dump(include=Knobs.model_fields.keys() - {"wait"}, exclude_none=True)


def _sorted_factors(given: dict[str, Any], alternatives: list[str], sweep: list[str]) -> Any:
    """Put the factors of `current` where `Current` has them, whether they were nested or not."""
    flat: dict[str, Any] = {}
    for key, value in given.items():
        is_nested = key in ("knobs", "alternatives") and isinstance(value, dict)
        flat |= value if is_nested else {key: value}
    known = [*(name for name in Current.model_fields if name != "alternatives"), *alternatives]
    for name, value in flat.items():
        if name in sweep and name not in known:
            raise ValueError(
                f"'{name}' is in `sweep`, so it changes the work. Leave it out: `current` holds "
                "for each of its values"
            )
        if name not in known:
            context = {"key": str(name), "hint": suggestion(str(name), known)}
            raise PydanticCustomError("unknown_key", "unknown factor; {hint}", context)
        if isinstance(value, list):
            raise ValueError(f"give one value for `{name}`, the one that is used today")
    ways = {name: value for name in alternatives if (value := flat.pop(name, None)) is not None}
    return flat | {"alternatives": ways}


class Paste(Model):
    """How the command to paste differs from what is launched."""

    replace: dict[Name, Text] = Field(default={})
    """Texts of a shortened command, each with that of the real run: `{-maxh 0.1: -maxh 24}`."""
    time: Duration | None = None
    """How long the real run takes at most, for the time limit of its job script."""
    script: Text | None = None
    """A batch script that has more to do. No command is given then, since `tune` changes that."""


class Scaling(Model):
    """A scaling study, in place of lists of `nodes` and `ranks`. Counts double up to the most."""

    kind: Literal["strong", "weak"] = "strong"
    """`strong` keeps the work as it is; `weak` grows it with the layout."""
    max_nodes: Count | None = None
    """Scale over whole nodes, up to this many."""
    max_ranks: Count | None = None
    """Or scale over ranks, each count on as few nodes as hold it."""
    start: Count = 1
    """The smallest count of nodes or ranks."""
    ranks_per_node: Count | None = None
    """The ranks on a full node. Default: as many as its cores, or its GPUs, allow."""
    grow: Many[Identifier] = Field(default=[])
    """For `weak`: the factors that give the size, each like `1000` or `16x16x16x32`."""

    @model_validator(mode="after")
    def _is_one_ladder(self) -> Self:
        if (self.max_nodes is None) == (self.max_ranks is None):
            raise ValueError("give one of `max_nodes` and `max_ranks`")
        most = self.max_nodes or self.max_ranks or 0
        if most < self.start or (self.kind == "weak" and most % self.start):
            raise ValueError(f"{most} is no multiple of `start` ({self.start})")
        if bool(self.grow) != (self.kind == "weak"):
            raise ValueError("`grow` names the factors that grow, and goes with `kind: weak`")
        return self


class Experiment(Limits):
    """The keys that programs and benchmarks share. Every list is swept."""

    nodes: Levels[Count] | None = None
    """Node counts. Without `ranks`, one rank runs on each node."""
    ranks: Levels[Count] | None = None
    """MPI ranks in all. Without `ranks` or `nodes`, no MPI launcher is used."""
    scaling: Scaling | None = None
    """Strong or weak scaling, in place of `nodes` and `ranks`."""
    threads: Levels[Count] = Field(default=[1])
    """Threads for each rank, passed as `OMP_NUM_THREADS`."""
    gpus: Levels[Annotated[int, Field(ge=0, le=64)]] = Field(default=[0])
    """GPUs for each rank."""
    bind: Levels[Bind] | None = None
    """Where ranks and threads go. Default: each rank has cores of its own, where they suffice."""
    layout: Literal["auto", "hybrid", "ranks", "threads"] | None = None
    """Derive `ranks`, `threads` and `bind` from the nodes. `auto` varies what the program uses."""
    drop_losers: bool | None = None
    """Stop a case that a rival clearly beats in time and energy. Default: with `layout`, `tune`."""
    tune: Annotated[
        Levels[Topic] | None,
        BeforeValidator(
            _topics, json_schema_input_type=Literal["all"] | Topic | list[Topic] | None
        ),
    ] = None
    """Collectives whose MPI algorithms to try, and `eager` for the eager limit; or `all`."""
    oversubscribe: bool = False
    """Allow more ranks times threads than there are CPUs."""
    knobs: Knobs = Knobs()
    """Clocks, power caps and ways of waiting to try."""
    mpi: Levels[Name] | None = None
    """Which of the site's named MPIs launch it: `default` is joulefront's, `system` PATH's."""
    env: dict[Identifier, Text] = Field(default={})
    """Environment variables. Values may hold `{factor}`, `$NAME` and `~`."""
    inputs: Many[Text] = Field(default=[])
    """Files or folders that the results depend on although no launch reads them."""
    check: Pattern | None = None
    """A regular expression that the output must contain."""
    metrics: dict[Name, CapturingPattern] = Field(default={})
    """Figures to take from the output: the last match of each pattern's one group."""
    agree: dict[Name, Annotated[float, Field(ge=0)]] = Field(default={})
    """Metrics in which rivals must match the first of them, each with its relative tolerance."""
    region: Name | None = None
    """The marked region to rank on. Default: `timed` where marked, else the whole `launch`."""
    timeout: Duration | None = None
    """When a launch counts as hung. Default: the study's."""
    estimate: Duration | None = None
    """The rough time of one whole run, for the dry run, until one has been measured."""
    repeats: Repeats = Repeats()
    """Overrides of the study's `repeats`."""

    @model_validator(mode="after")
    def _layouts_are_given_once(self) -> Self:
        if self.scaling and (self.nodes or self.ranks):
            raise ValueError("`scaling` sets the nodes and ranks; leave out their lists")
        listed = self.model_fields_set & {"ranks", "threads", "bind", "scaling"}
        if self.layout and listed:
            raise ValueError(
                f"`layout` sets the ranks, threads and binding; leave out `{min(listed)}`. "
                "`layout: ranks` and `layout: threads` vary only the one"
            )
        return self

    @property
    def has_launcher(self) -> bool:
        return bool(self.nodes or self.ranks or self.scaling or self.layout in ("hybrid", "ranks"))

    @property
    def full_steps(self) -> int | None:
        """The full run's length, where probes stand in for it."""
        return None

    @property
    def followed(self) -> Progress | None:
        """The progress by which its probes are stopped."""
        return None

    @property
    def asks_for_steps(self) -> bool:
        """Whether the command holds `{steps}`, for the run's length."""
        return False

    @property
    def is_guided(self) -> bool:
        return False

    @property
    def is_searched(self) -> bool:
        """Whether the guided search chooses its launches. Otherwise they are made in rounds."""
        return bool(self.full_steps or self.is_guided)

    @property
    def ranked_rate(self) -> Rate | None:
        """The rate by which cases are compared for each unit of work; None compares launches."""
        return None


class Program(Experiment):
    """A user's own program."""

    run: Text | list[Text]
    """The command, without a launcher. It is split into arguments, then `{factor}` is filled."""
    shell: bool = False
    """Run the command as a bash script, in which any crash is a failure. Values are quoted."""
    before: Text | None = None
    """A bash script ahead of each launch, on one node and not timed. Its variables carry over."""
    after: Text | None = None
    """The same after each launch. Its output is read for `check` and `metrics`."""
    paste: Paste = Paste()
    """How the command to paste differs from what is launched."""
    build: Text | None = None
    """A bash script that makes the program. `{build}` is a folder of each variant's own."""
    sweep: dict[Identifier, Levels[Text]] = Field(default={})
    """Factors that change the work. Their cases are never ranked against each other."""
    alternatives: dict[Identifier, Levels[Text]] = Field(default={})
    """Factors that do the same work another way. Their cases are ranked."""
    steps: Steps | None = None
    """The full run's length, for which short probes stand in. It needs `progress` or `{steps}`."""
    progress: ProgressSetting | None = None
    """How it shows its steps: a known code, a pattern, or `{pattern: ..., file: run.log}`."""
    search: Literal["guided", "exhaustive"] | None = None
    """Whether every case is tried. Default: `guided` with `steps` and without `scaling`."""
    current: Current | None = None
    """How it is run today, such as `{ranks: 128}`. Always measured, and savings are against it."""
    rate: Rate | None = None
    """The metric that is its work over time. Cases are then ranked for each unit of work."""

    @property
    def ranked_rate(self) -> Rate | None:
        """All that ranks, races, validates or compares by the rate asks here, and not `rate`."""
        return None if self.steps else self.rate  # full runs all do the same work

    @field_validator("rate", mode="before", json_schema_input_type=str | Rate | None)
    @classmethod
    def _rate_is_a_metric(cls, given: Any, info: ValidationInfo) -> Any:
        is_name, metrics = isinstance(given, str), info.data.get("metrics", {})
        name = given if is_name else isinstance(given, dict) and given.get("metric")
        if isinstance(name, str) and name not in metrics:
            if metrics:
                raise ValueError(f"'{name}' is not in `metrics`; {suggestion(name, metrics)}")
            if is_name:
                raise ValueError(
                    f"'{name}' is not in `metrics`; give its pattern there. For a figure of the "
                    f"program's JSON line, write `rate: {{metric: {name}}}`"
                )
        return {"metric": given} if is_name else given

    @field_validator("current", mode="before")
    @classmethod
    def _current_names_factors(cls, given: Any, info: ValidationInfo) -> Any:
        if (scaling := info.data.get("scaling")) and scaling.grow:
            raise ValueError("weak scaling ranks no cases, so there is no saving; leave it out")
        if not isinstance(given, dict):
            return given
        names = (list(info.data.get(kind, ())) for kind in ("alternatives", "sweep"))
        return _sorted_factors(given, *names)

    @property
    def full_steps(self) -> int | None:
        return self.steps

    @property
    def followed(self) -> Progress | None:
        return self.progress

    @property
    def asks_for_steps(self) -> bool:
        return bool(self.steps) and self._holds_steps()

    @property
    def templates(self) -> list[str]:
        """The texts of a launch in which factors are filled."""
        run = [self.run] if isinstance(self.run, str) else self.run
        return [*run, *self.env.values(), self.before or "", self.after or ""]

    def _holds_steps(self) -> bool:
        return any(found[2] == "steps" for found in PLACEHOLDER.finditer("\n".join(self.templates)))

    @property
    def is_guided(self) -> bool:
        return self.search == "guided" if self.search else bool(self.steps and not self.scaling)

    @model_validator(mode="after")
    def _paste_replaces_what_is_there(self) -> Self:
        run = self.run if isinstance(self.run, str) else " ".join(self.run)
        for text in self.paste.replace:
            if not re.search(whole_words(text), "\n".join([run, self.before or ""])):
                raise ValueError(f"paste.replace: '{text}' is not in `run`")
        return self

    @model_validator(mode="after")
    def _can_be_probed(self) -> Self:
        has_factor = "steps" in self.sweep or "steps" in self.alternatives
        if not self.steps and (self.progress or (self._holds_steps() and not has_factor)):
            what = "`progress`" if self.progress else "{steps}"
            raise ValueError(f"{what} needs `steps`, the length of the full run")
        if self.steps and has_factor:
            raise ValueError("`steps` is both a key and a factor; give the factor another name")
        if self.steps and not (self.progress or self.asks_for_steps):
            raise ValueError(
                "a probe must end before the full run does: give `progress`, or put {steps} into "
                "the command"
            )
        if self.steps and self.region:
            raise ValueError("with `steps` the full run is ranked; leave out `region`")
        if self.is_searched and self.tune:
            raise ValueError(
                "`tune` compares many whole launches, so it cannot go with `steps` or a guided "
                "search. Give it a program of its own, with a short run"
            )
        if self.is_guided and self.scaling and self.scaling.grow:
            raise ValueError("weak scaling ranks no cases, so there is nothing to search for")
        return self

    @model_validator(mode="after")
    def _factors_have_their_own_names(self) -> Self:
        taken = {*LAYOUT_FACTORS, *Knobs.model_fields, "mpi"}
        taken |= {"bind"} if self.bind or self.layout else set()
        taken |= {"tuning"} if self.tune else set()
        taken |= {"build", "mpicc"} if self.build else set()
        for name in [*self.sweep, *self.alternatives]:
            if name in taken:
                raise ValueError(f"'{name}' is already a factor; give this one another name")
            taken.add(name)
        return self
