"""The energy of each channel of a trace over each region of a launch."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from joulefront.energy.channel import COUNTER, INTEGRATED
from joulefront.energy.flags import (
    DISAGREES,
    DUPLICATE,
    GAP,
    SHARED,
    SHORT,
    SKIPPED,
    STUCK,
    UNREADABLE,
)
from joulefront.energy.marks import WHOLE_LAUNCH, Region
from joulefront.energy.steps import Step
from joulefront.energy.trace import TimeSeries, Trace
from joulefront.units import format_duration

MOST_UNKNOWN = 0.25  # of a region's time; up to this is filled in at the mean power of the rest
MOST_BLUR = 0.1  # of a region's time, between its edges and the nearest readings
MOST_DISAGREEMENT = 0.15  # between a counter and the integrated power of the same part


@dataclass(slots=True)
class Energy:
    host: str
    source: str
    channel: str
    boundary: str
    method: str
    region: str
    time_s: float
    energy_j: float | None
    flags: tuple[str, ...]
    reason: str = ""
    systematic: tuple[float, float] | None = None  # true / stated lies between these


@dataclass
class _Tally:
    joules: float = 0.0
    known_s: float = 0.0
    blur_s: float = 0.0
    flags: set[str] = field(default_factory=set)


class _Curve:
    """A channel's steps, which may be continued a little beyond the first and last reading."""

    def __init__(self, series: TimeSeries) -> None:
        self.steps = series.steps()
        self.edges = [step.start for step in self.steps] + [step.end for step in self.steps[-1:]]
        if self.steps:
            reach_s = 2 * series.channel.interval_s + series.channel.update_s
            first, last = self.edges[0], self.edges[-1]
            failed = [time for time, value in series.readings if value is None]
            before = _continued(self.steps[:3], first - reach_s, first, failed)
            after = _continued(self.steps[-3:], last, last + reach_s, failed)
            self.steps = [before, *self.steps, after]

    def tally(self, region: Region) -> _Tally:
        tally = _Tally()
        for start, end in region.intervals:
            first = bisect_right(self.steps, start, key=lambda step: step.end)
            last = bisect_left(self.steps, end, key=lambda step: step.start)
            for step in self.steps[first:last]:
                share = (min(end, step.end) - max(start, step.start)) / (step.end - step.start)
                tally.joules += share * step.joules
                tally.known_s += share * step.known_s
                tally.flags.update(step.flags)
            tally.blur_s += self._distance_to_reading(start) + self._distance_to_reading(end)
        return tally

    def _distance_to_reading(self, time: float) -> float:
        """The power within a step is unknown, so this distance is the uncertainty of an edge."""
        index = bisect_left(self.edges, time)
        return min(abs(time - edge) for edge in self.edges[max(index - 1, 0) : index + 1])


def _continued(nearest: Sequence[Step], start: float, end: float, failed: list[float]) -> Step:
    known_s = sum(step.known_s for step in nearest)
    if not known_s:
        return Step(start, end, 0.0, 0.0)
    watts = sum(step.joules for step in nearest) / known_s
    flags = (SKIPPED,) if any(start <= time <= end for time in failed) else ()
    return Step(start, end, watts * (end - start), end - start, flags)


def _measure(
    series: TimeSeries, curve: _Curve, region: Region
) -> tuple[float | None, set[str], str]:
    """The region's energy on one channel, its flags, and the reason for those flags."""
    channel, time_s = series.channel, region.time_s
    too_short = f"{format_duration(time_s)} is too short for this sensor"
    if not curve.steps:
        if series.problem:
            return None, {UNREADABLE}, series.problem
        if time_s < channel.shortest_s:
            return None, {SHORT}, too_short
        return None, {UNREADABLE}, "the sensor gave no plausible reading"
    if time_s <= 0:
        return None, {SHORT}, too_short
    tally = curve.tally(region)
    flags, reasons = tally.flags, []
    unknown = 1 - tally.known_s / time_s
    if unknown > 1e-6:
        cause = "the counter stood still" if STUCK in flags else "no valid readings"
        reasons.append(f"{cause} for {format_duration(unknown * time_s)}")
        flags.add(STUCK if STUCK in flags else GAP)
    elif STUCK in flags:
        reasons.append("the power reading did not change for minutes")
    if SKIPPED in flags:
        reasons.append("bad readings were skipped")
    if flags and series.problem:
        reasons.append(series.problem)
    if unknown > MOST_UNKNOWN:
        return None, flags, "; ".join(reasons)
    if time_s < channel.shortest_s or (tally.blur_s > MOST_BLUR * time_s and GAP not in flags):
        flags.add(SHORT)
        reasons.append(too_short)
    if tally.joules <= 0:
        return None, flags or {STUCK}, "; ".join([*reasons, "the counter did not advance"])
    return tally.joules / (1 - unknown), flags, "; ".join(reasons)


def _mirrors(series: TimeSeries, trace: Trace) -> bool:
    """Whether this counter always shows the same value as the one named in `may_mirror`."""
    channel = series.channel
    twins = [
        (time, value)
        for other in trace.series
        if (other.channel.source, other.channel.name) == (channel.source, channel.may_mirror)
        for time, value in other.readings
        if value is not None
    ]
    excess_j = []
    for time, value in series.readings if twins else ():
        twin_time, twin_value = twins[max(bisect_right(twins, (time, float("inf"))) - 1, 0)]
        if value is not None:
            drift_j = channel.max_w * (abs(time - twin_time) + channel.update_s)
            excess_j.append(abs(value - twin_value) * channel.unit - drift_j)
    return bool(excess_j) and median(excess_j) <= 0


def _other_cpu_s(trace: Trace, own_cpu_s: float | None) -> float:
    """CPU time of other work on the node; 0 if no more than daemons and rounding explain."""
    if trace.busy_cpu_s is None or own_cpu_s is None:
        return 0.0
    other_s = trace.busy_cpu_s - own_cpu_s
    allowed_cpus = max(0.25, 0.01 * trace.cpus)  # the file system's threads, on a large node
    allowed_s = 0.1 + allowed_cpus * (trace.end - trace.start) + 0.05 * own_cpu_s
    return other_s if other_s > allowed_s else 0.0


def flagged(row: Energy, flag: str, reason: str) -> Energy:
    flags = tuple(sorted({*row.flags, flag}))
    return replace(row, flags=flags, reason="; ".join(filter(None, [row.reason, reason])))


def beside_other_work(rows: list[Energy], trace: Trace, own_cpu_s: float | None) -> list[Energy]:
    """Flag the rows that cover the CPUs, if the trace shows that other work used them."""
    if not (other_s := _other_cpu_s(trace, own_cpu_s)):
        return rows
    reason = f"other work used {format_duration(other_s)} of CPU"
    return [row if row.boundary == "gpu" else flagged(row, SHARED, reason) for row in rows]


def _cross_checked(rows: list[Energy]) -> list[Energy]:
    """Flag a counter that the power readings of the same part contradict."""
    integrals = {
        (row.source, row.channel, row.region): row.energy_j
        for row in rows
        if row.method == INTEGRATED and not {SHORT, GAP, STUCK}.intersection(row.flags)
    }
    checked = []
    for row in rows:
        integral_j = integrals.get((row.source, row.channel, row.region))
        if row.method == COUNTER and row.energy_j and integral_j:
            ratio = row.energy_j / integral_j
            if abs(ratio - 1) > MOST_DISAGREEMENT:
                row = flagged(row, DISAGREES, f"{ratio:.2f} times the integrated power")
        checked.append(row)
    return checked


def account(trace: Trace, regions: Sequence[Region]) -> list[Energy]:
    """One row for each channel and region."""
    own_cpu_s = next((region.cpu_s for region in regions if region.name == WHOLE_LAUNCH), None)
    rows = []
    for series in trace.series:
        channel, curve = series.channel, _Curve(series)
        mirrors = _mirrors(series, trace)
        for region in regions:
            joules, flags, reason = _measure(series, curve, region)
            row = Energy(
                host=trace.host,
                source=channel.source,
                channel=channel.name,
                boundary=channel.boundary,
                method=channel.method,
                region=region.name,
                time_s=region.time_s,
                energy_j=joules,
                flags=tuple(sorted(flags)),
                reason=reason,
                systematic=channel.systematic,
            )
            if channel.shared_with:
                row = flagged(row, SHARED, f"the sensor also covers {channel.shared_with}")
            if mirrors:
                row = flagged(row, DUPLICATE, f"the same counter as {channel.may_mirror}")
            rows.append(row)
    return _cross_checked(beside_other_work(rows, trace, own_cpu_s))
