"""The raw readings of one host over one launch, from which energy can always be recomputed."""

from dataclasses import dataclass, field
from typing import Any

from joulefront.energy.channel import Channel
from joulefront.energy.steps import Step, TimedValue, coarsened, steps_of

MAX_READINGS = 2000
MAX_FOLDED_STEPS = 2000


@dataclass
class TimeSeries:
    """One channel's readings. In a long launch the older ones are folded into coarser steps."""

    channel: Channel
    readings: list[TimedValue] = field(default_factory=list)
    folded: list[Step] = field(default_factory=list)
    problem: str = ""  # why a read last failed

    def add(self, time: float, value: float | None) -> None:
        if self.readings:
            last_time, last_value = self.readings[-1]
            if time <= last_time or (value is None and last_value is None):
                return
        self.readings.append((time, value))
        if len(self.readings) >= MAX_READINGS and value is not None:
            steps = self.steps()
            reached = steps[-1].end if steps else time
            self.folded = coarsened(steps, MAX_FOLDED_STEPS)
            self.readings = [reading for reading in self.readings if reading[0] == reached]

    def steps(self) -> list[Step]:
        return self.folded + steps_of(self.channel, self.readings)


@dataclass(frozen=True)
class Trace:
    host: str
    start: float  # unix time, as are the readings
    end: float
    series: tuple[TimeSeries, ...] = ()
    busy_cpu_s: float | None = None  # of every process on the node, from start to end
    cpus: int = 0  # of the node

    def to_json(self) -> dict[str, Any]:
        """Not by `asdict`, which would copy thousands of readings number by number."""
        series = [
            vars(each) | {"channel": vars(each.channel), "readings": list(each.readings)}
            for each in self.series
        ]
        return vars(self) | {"series": series}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Trace":
        import msgspec  # the sampler also runs on a bare GPU machine, which has none

        return msgspec.convert(data, cls)


def power_series(trace: Trace) -> dict[str, tuple[list[float], list[float]]]:
    """Unix times and watts for each channel that gave any. Unknown stretches are NaN."""
    curves: dict[str, tuple[list[float], list[float]]] = {}
    for series in trace.series:
        channel = series.channel
        # Over a few of the sensor's updates or less, a step is mostly rounding.
        least_s = min(channel.interval_s / 2, (trace.end - trace.start) / 2)
        steps = [step for step in series.steps() if step.end - step.start >= least_s]
        if any(step.joules for step in steps):
            label = f"{channel.label} ({channel.method})" if channel.label in curves else None
            curves[label or channel.label] = (
                [(step.start + step.end) / 2 for step in steps],
                [step.joules / step.known_s if step.known_s else float("nan") for step in steps],
            )
    return curves
