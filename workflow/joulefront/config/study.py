"""A study: the whole of a config file."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from joulefront.config.bags import Bag
from joulefront.config.benchmarks import Benchmarks
from joulefront.config.fields import Duration, Many, Model, Name, Positive, Text, Watts, WattsOrZero
from joulefront.config.programs import Experiment, Limits, Program, Repeats
from joulefront.energy.model import Calibration, PowerModel, model_for
from joulefront.energy.sampler import SensorSettings
from joulefront.energy.totals import BOUNDARIES
from joulefront.errors import suggestion
from joulefront.inputs import shell_words
from joulefront.machine.topology import Node


def _known_boundary(name: str) -> str:
    if name.lower() not in BOUNDARIES:
        raise ValueError(f"'{name}' is no boundary; {suggestion(name, BOUNDARIES)}")
    return name.lower()


def _meter_arguments(command: str) -> list[str]:
    return shell_words.split(command, "put the command in a script")


class EnergySettings(Model):
    """Sensors, the fallback model, and the factors that turn joules into money and CO2."""

    sysfs: Path = Path("/sys")
    """Where sensors and knobs are looked for."""
    interval: Duration | None = None
    """The time between sensor readings. Default: what suits each sensor."""
    meter_command: Text | None = None
    """A command that prints the present watts of an external meter."""
    meter_trace: Path | None = None
    """A CSV log of an external meter, applied when the tables are built."""
    meter_column: Name | None = None
    """The log's column of watts or cumulative joules, where it has several."""
    meter_time_zone: Name | None = None
    """The zone of the log's times, where they name none: `Europe/Berlin` or `+01:00`."""
    meter_boundary: Annotated[str, AfterValidator(_known_boundary)] = "node"
    """What the external meter measures: `node`, `package`, `gpu` and so on."""
    tdp_w: Watts | None = None
    """The TDP of one socket, for the model."""
    idle_w: Watts | None = None
    """A node's idle power, for the model."""
    full_w: Watts | None = None
    """A node's power at full load, for the model."""
    rest_w: WattsOrZero | None = None
    """What a node draws beyond its measured parts and its cards. 0 ranks on those parts alone."""
    price_per_kwh: Annotated[float, Field(ge=0)] | None = None
    """Your price of a kWh. With it, the report shows cost."""
    price_per_node_hour: Annotated[float, Field(ge=0)] | None = None
    """What you are charged for a node-hour. With it, the report shows the charge for a run."""
    currency: Text = ""
    """The name of the currency of both prices."""
    co2_g_per_kwh: Annotated[float, Field(ge=0)] | None = None
    """Grams of CO2 for a kWh of your supply. With it, the report shows emissions."""

    @model_validator(mode="after")
    def _full_load_draws_more(self) -> Self:
        if self.idle_w and self.full_w and self.full_w < self.idle_w:
            raise ValueError(f"full_w ({self.full_w:g}) is below idle_w ({self.idle_w:g})")
        return self

    def model(self, node: Node, tdp_w: float | None, calibration: Calibration | None) -> PowerModel:
        """A node's power model. These settings overrule the TDP that was found on it."""
        given = {"tdp_w": self.tdp_w or tdp_w, "idle_w": self.idle_w, "full_w": self.full_w}
        return model_for(node, **given, calibration=calibration)

    def sensors(self) -> SensorSettings:
        command = tuple(_meter_arguments(self.meter_command or "")) or None
        return SensorSettings(self.sysfs, self.interval, command, self.meter_boundary)


class Study(Limits):
    """A config file. With none of `programs`, `benchmarks` and `bags`, the default study runs."""

    programs: dict[Name, Program] = Field(default={})
    """Your own programs, by name."""
    benchmarks: Benchmarks = Field(default_factory=Benchmarks)
    """Built-in benchmarks, by name."""
    bags: dict[Name, Bag] = Field(default={})
    """Bags of tasks to plan and run, or to simulate, by name."""
    literature: Many[Path] | None = None
    """Bibliographic files, or folders of them. Default: the five founding records."""
    claims: Many[Path] = Field(default=[])
    """Files of your own claims, to be judged beside those of the five founding works."""
    repeats: Repeats = Repeats()
    """How often each case is launched."""
    timeout: Duration | None = None
    """When a launch counts as hung. Default: 1 h, or 3 times `estimate` or `deadline` if more."""
    budget: Positive | None = None
    """The node-hours that this results folder may use in all, over every run."""
    energy: EnergySettings = EnergySettings()
    """Sensors, the fallback model, cost and CO2."""
    baseline: Many[Path] = Field(default=[])
    """Earlier results folders. The first is compared with; the others show how studies drift."""
    remeasure: bool | Many[Name] = Field(default=False, union_mode="left_to_right")
    """Measure again: `true`, `failed`, programs, or `changed` tasks of bags. For `--config`."""
    results: Path = Path("results")
    """The results folder."""

    @field_validator("benchmarks", mode="before")
    @classmethod
    def _names_in_any_case(cls, value: Any) -> Any:
        if isinstance(value, str | list):
            names = [value] if isinstance(value, str) else value
            return {str(name).lower(): None for name in names}
        if isinstance(value, dict):
            return {str(name).lower(): settings for name, settings in value.items()}
        return value

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        if clash := self.programs.keys() & self.benchmarks.chosen().keys():
            raise ValueError(f"'{clash.pop()}' names both a program and a benchmark")
        known = self.experiments()
        for name, bag in self.bags.items():
            if bag.program and bag.program not in known:
                hint = suggestion(bag.program, known)
                raise ValueError(f"bags.{name}.program: '{bag.program}' is not measured; {hint}")
            if not (bag.has_commands or bag.runtimes or known):
                raise ValueError(f"bags.{name}: give `tasks`, `run`, `runtimes` or a program")
        return self

    def experiments(self) -> dict[str, Experiment]:
        return {**self.programs, **self.benchmarks.chosen()}

    def repeats_of(self, experiment: Experiment) -> Repeats:
        merged = self.repeats.model_copy(update=experiment.repeats.model_dump(exclude_unset=True))
        if "max" in experiment.repeats.model_fields_set:
            return merged.model_copy(update={"min": min(merged.min, merged.max)})
        return merged.model_copy(update={"max": max(merged.min, merged.max)})

    def limits_of(self, experiment: Experiment) -> Limits:
        names = Limits.model_fields
        return Limits(**{name: getattr(experiment, name) or getattr(self, name) for name in names})

    def timeout_of(self, experiment: Experiment) -> float:
        longest = max(experiment.estimate or 0, self.limits_of(experiment).deadline or 0)
        return experiment.timeout or self.timeout or max(3600, 3 * longest)
