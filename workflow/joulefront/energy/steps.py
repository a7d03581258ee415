"""Turn raw readings into steps of energy, allowing for wraps, resets, spikes and gaps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from joulefront.energy.channel import COUNTER, Channel
from joulefront.energy.flags import GAP, SKIPPED, STUCK

TimedValue = tuple[float, float | None]  # unix time, and the value unless the read failed

MISSED_READINGS = 10  # a longer silence can hide a wrap, or a change of power
_TIMING_SLACK_S = 0.05  # the reader may be descheduled between the value and its time
_SPIKE_RATIO = 20
_FROZEN_POWER_S = 120.0


class Step(NamedTuple):
    """`joules` were used in `known_s` of the time from start to end. The rest is unknown."""

    start: float
    end: float
    joules: float
    known_s: float
    flags: tuple[str, ...] = ()


@dataclass
class _Plateau:
    """Successive readings of one value."""

    first: float
    last: float
    value: float
    after_bad_reading: bool = False


def _known(start: float, end: float, joules: float, skipped: bool = False) -> Step:
    return Step(start, end, joules, end - start, (SKIPPED,) if skipped else ())


def _unknown(start: float, end: float, flag: str) -> Step:
    return Step(start, end, 0.0, 0.0, (flag,))


def steps_of(channel: Channel, readings: Sequence[TimedValue]) -> list[Step]:
    """Steps that follow one another without a break, from the first good reading to the last."""
    if channel.method == COUNTER:
        return _counter_steps(channel, readings)
    return _power_steps(channel, readings)


def _plateaus(readings: Iterable[TimedValue]) -> list[_Plateau]:
    plateaus: list[_Plateau] = []
    failed = False
    for time, value in readings:
        if value is None:
            failed = True
        elif plateaus and plateaus[-1].value == value:
            plateaus[-1].last = time
        else:
            plateaus.append(_Plateau(time, time, value, failed))
            failed = False
    return plateaus


def _rise_j(channel: Channel, old: _Plateau, new: _Plateau) -> float | None:
    """The energy between two values of a counter, or None if they cannot tell it."""
    rise = new.value - old.value
    if channel.wraps_at and channel.wrap_s:
        if new.first - old.last > max(channel.wrap_s, MISSED_READINGS * channel.interval_s):
            return None
        if rise < 0:
            rise += channel.wraps_at
    most_j = channel.max_w * (new.first - old.first + channel.update_s + _TIMING_SLACK_S)
    return rise * channel.unit if 0 <= rise * channel.unit <= most_j else None


def _is_glitch(channel: Channel, before: _Plateau, middle: _Plateau, after: _Plateau) -> bool:
    """Whether the counter makes sense without the middle value, and none with it."""
    direct = _rise_j(channel, before, after)
    if direct is None:
        return False
    up, on = _rise_j(channel, before, middle), _rise_j(channel, middle, after)
    if up is None or on is None:
        return True
    return bool(channel.wraps_at and up + on - direct > channel.wraps_at * channel.unit / 2)


def _without_glitches(channel: Channel, plateaus: list[_Plateau]) -> list[_Plateau]:
    kept = plateaus[:1]
    for middle, after in pairwise(plateaus[1:]):
        if _is_glitch(channel, kept[-1], middle, after):
            after.after_bad_reading = True
        else:
            kept.append(middle)
    return kept + plateaus[1:][-1:]


def _counter_steps(channel: Channel, readings: Sequence[TimedValue]) -> list[Step]:
    plateaus = _without_glitches(channel, _plateaus(readings))
    if not plateaus:
        return []
    pairs = [(old, new, _rise_j(channel, old, new)) for old, new in pairwise(plateaus)]
    rises = [(joules, new.first - old.first) for old, new, joules in pairs if joules]
    usual_w = median(joules / seconds for joules, seconds in rises) if rises else 0.0
    longest_pause_s = max(0.5, 5 * channel.update_s)
    steps = []
    for old, new, joules in pairs:
        paused = old.last - old.first > longest_pause_s
        if joules is None:
            steps.append(_unknown(old.first, new.first, STUCK if paused else GAP))
        elif paused and joules < 0.8 * usual_w * (new.first - old.first):  # it never caught up
            steps.append(_unknown(old.first, new.first, STUCK))
        else:
            steps.append(_known(old.first, new.first, joules, new.after_bad_reading))
    final = plateaus[-1]
    if final.last - final.first > longest_pause_s:
        steps.append(_unknown(final.first, final.last, STUCK))
    elif final.last > final.first:
        steps.append(_known(final.first, final.last, 0.0))
    return steps


def _plausible_watts(channel: Channel, readings: Sequence[TimedValue]) -> list[tuple[int, float]]:
    """The index and watts of each plausible reading. A sensor gives 0 W for "unknown"."""
    scaled = ((index, (value or 0) * channel.unit) for index, (_, value) in enumerate(readings))
    good = [(index, watts) for index, watts in scaled if 0 < watts <= channel.max_w]
    if len(good) < 3:
        return good
    watts = [good[1][1], *(watts for _, watts in good), good[-2][1]]
    beside = map(max, watts, watts[2:])
    return [kept for kept, most in zip(good, beside, strict=True) if kept[1] < _SPIKE_RATIO * most]


def _power_steps(channel: Channel, readings: Sequence[TimedValue]) -> list[Step]:
    good = _plausible_watts(channel, readings)
    if len(good) == 1:
        time = readings[good[0][0]][0]
        end = time + 1e-3
        return [_known(time, end, good[0][1] * (end - time))]
    steps = []
    changed = readings[0][0] if readings else 0.0
    for (old_index, old_w), (new_index, new_w) in pairwise(good):
        start, end = readings[old_index][0], readings[new_index][0]
        changed = changed if new_w == old_w else end
        skipped = new_index > old_index + 1
        step = _known(start, end, (old_w + new_w) / 2 * (end - start), skipped)
        if end - start > MISSED_READINGS * max(channel.interval_s, channel.update_s):
            step = _unknown(start, end, GAP)
        elif end - changed > _FROZEN_POWER_S:  # it may be true, so the figure stays
            step = step._replace(flags=(STUCK,))
        steps.append(step)
    return steps


def coarsened(steps: Sequence[Step], count: int) -> list[Step]:
    """The same energy, unknown time and flags in at most about `count` steps."""
    if len(steps) <= count:
        return list(steps)
    longest_s = 2 * (steps[-1].end - steps[0].start) / count
    merged = [steps[0]]
    for step in steps[1:]:
        last = merged[-1]
        if step.end - last.start > longest_s:
            merged.append(step)
        else:
            flags = tuple(sorted({*last.flags, *step.flags}))
            joules, known_s = last.joules + step.joules, last.known_s + step.known_s
            merged[-1] = Step(last.start, step.end, joules, known_s, flags)
    return merged
