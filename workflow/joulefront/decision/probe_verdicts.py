"""Whether a probe did its work. Having been stopped, or given fewer steps, is no fault.

Reference: rules, Probes

A probe is stopped by SIGTERM to every rank, and by SIGKILL 3 s later. GROMACS is given `-v`, so
that it prints its progress. A run that is nearly over is left to finish, and its figures are then
measured, not projected.

Stopped probes cannot use `check` or Slurm's own energy figure. `agree` compares the last value that
both cases printed at the same step. Among cases that tie, only those within 2% of the least energy
compete on time, and the current case is preferred. A case's metrics are those of its last probe.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from joulefront.cases.case import Case
from joulefront.store.records import STOPPED, Launch, Reading
from joulefront.units import format_duration

CHECK_NOT_APPLIED = "its probes were stopped before `check` could match, so that was not applied"
_LEAST_PACE, _LEAST_PACE_AFTER_FIRST = 0.65, 0.25
_TOO_MANY = 1.2  # a run may take a few steps before those that `steps` counts


def probe_reading(reading: Reading, launch: Launch, case: Case) -> Reading:
    """The reading of a probe's output, without complaints about what only a full run prints."""
    if launch.outcome == STOPPED:
        warnings = [text for text in reading.warnings if not text.endswith("found nothing")]
        warnings += [CHECK_NOT_APPLIED] * bool(reading.objection and case.settings.check)
        return replace(reading, objection="", warnings=warnings)
    if case.settings.followed or not (reading.objection and launch.progressed):
        return reading
    if launch.phase == "warmup":
        return replace(reading, objection="")
    steps = launch.progressed.steps[-1]
    return replace(reading, objection=f"with {steps:,.0f} steps, {reading.objection}")


def objection_to_length(launch: Launch, case: Case) -> str:
    """Of a followed probe: whether the run is as long as `steps` says, as far as it shows."""
    full, seen = case.settings.full_steps, launch.progressed
    if not (full and seen and case.settings.followed):
        return ""
    last = seen.steps[-1]
    gap = max(b - a for a, b in pairwise(seen.steps[-4:]))
    if launch.outcome == "ok" and last + min(gap, full / 2) < 0.98 * full:
        return (
            f"it ended at step {last:,.0f} of {full:,}, after {format_duration(launch.time_s)}. "
            "If that was its full run, correct `steps`"
        )
    return ""


def went_past(launch: Launch, case: Case) -> str:
    """If a followed probe shows that the run is longer than `steps`, no case's figures hold."""
    full, seen = case.settings.full_steps, launch.progressed
    if not (full and seen and case.settings.followed) or seen.steps[-2] <= _TOO_MANY * full:
        return ""
    return f"the program goes on to step {seen.steps[-1]:,.0f} or further, but `steps` is {full:,}"


def fell_behind(launches: Sequence[Launch]) -> str:
    """Of one case's launches with rising `{steps}`: whether the last has ended before its steps.

    A warm-up can make early steps slow, so the first interval is allowed to be much slower.
    """
    points = [(each.progressed.steps[-1], each.time_s) for each in launches if each.progressed]
    if len(points) < 3:
        return ""
    (first, first_s), (middle, middle_s), (last, last_s) = points[-3:]
    earlier_s = (0.97 * middle_s - first_s) / (middle - first)
    least = _LEAST_PACE if len(points) > 3 else _LEAST_PACE_AFTER_FIRST
    if (1.03 * last_s - middle_s) / (last - middle) >= least * earlier_s:
        return ""
    return no_growth(launches[-2], launches[-1])


def has_grown(earlier: Launch, launch: Launch) -> bool:
    """Whether more steps took more time, by more than start-up varies."""
    return launch.time_s > 1.1 * earlier.time_s + 0.05


def no_growth(earlier: Launch, launch: Launch) -> str:
    assert earlier.progressed and launch.progressed
    fewer, more = earlier.progressed.steps[-1], launch.progressed.steps[-1]
    return (
        f"it took {format_duration(launch.time_s)} for {more:,.0f} steps, and "
        f"{format_duration(earlier.time_s)} for {fewer:,.0f}, so it does not take all of {{steps}}"
    )
