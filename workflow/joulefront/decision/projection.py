"""When a run will end, from the curve of its first steps. See docs/methods/probes.md."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtr, stdtrit

from joulefront.decision.drift import Drift, drift
from joulefront.launch.progress_curve import Curve, Floats

_FEW = 8  # with fewer intervals than this, slow steps and drift cannot be told from noise
_BLOCKS = 8
_Z = 2.0  # standard errors to each end of the interval
# On 29 public logs, a straight line through the first 5% missed the whole by a median of 1.6%.
# This is the standard deviation that gives that median, for each factor of e still to come.
_UNSEEN = 0.016 / 0.6745 / math.sqrt(math.log(20))
_UNSEEN_Z_HIGH = 3.0  # six of the seven large misses among those logs were too low
_LAUNCH_NOISE = 0.02  # of a time that has no neighbours to be compared with
# Those logs tell what happens over 20 times the part seen. The worst took 1.8 times as long.
_LONGEST_WALK, _WIDEST = 20, math.log(1.8)
_LEAST_ERROR = 1e-4


class Projection(NamedTuple):
    total_s: float
    low_s: float
    high_s: float


class _Intervals(NamedTuple):
    """The stretches between a curve's points, with the time of slow steps set apart."""

    edges: Floats  # in steps
    usual: Floats  # seconds
    slow: Floats  # seconds beyond the usual

    @property
    def widths(self) -> Floats:
        return np.diff(self.edges)

    @property
    def length(self) -> float:
        return float(self.edges[-1] - self.edges[0])

    @property
    def pace(self) -> float:
        """The usual seconds a step."""
        return float(self.usual.sum()) / self.length

    def since(self, index: int) -> "_Intervals":
        return _Intervals(self.edges[index:], self.usual[index:], self.slow[index:])

    def block_paces(self, blocks: int) -> Floats:
        grid = np.linspace(self.edges[0], self.edges[-1], min(blocks, len(self.usual)) + 1)
        clock = np.concatenate([[0.0], np.cumsum(self.usual)])
        return np.asarray(np.diff(np.interp(grid, self.edges, clock)) / np.diff(grid))


def _arrays(curve: Curve) -> tuple[Floats, Floats]:
    return np.asarray(curve.steps, dtype=float), np.asarray(curve.times_s, dtype=float)


def _running_median(values: Floats, reach: int) -> Floats:
    padded = np.pad(values, reach, mode="reflect")
    return np.asarray(np.median(sliding_window_view(padded, 2 * reach + 1), axis=1))


def _intervals(steps: Floats, times: Floats) -> _Intervals:
    widths, spans = np.diff(steps), np.diff(times)
    if len(spans) < _FEW:
        return _Intervals(steps, spans, np.zeros_like(spans))
    expected = _running_median(spans / widths, min(5, len(spans) // 3)) * widths
    excess = spans - expected
    # The upper quartile, since a coarse clock makes most of the deviations zero.
    scatter = np.quantile(np.abs(excess), 0.75) / 1.15
    # In a thinned curve, most steps that are only a little slow lie hidden in the wide intervals.
    typical = np.average(expected, weights=widths)
    is_slow = (excess > 4 * scatter) & (excess > 0.25 * np.maximum(expected, typical))
    slow = np.where(is_slow, excess, 0.0)
    return _Intervals(steps, spans - slow, slow)


def steady_from(curve: Curve) -> int:
    """The index of the point at which start-up and warm-up are over."""
    steps, times = _arrays(curve)
    if len(steps) < 3:
        return 0
    if len(steps) <= _FEW:
        paces = np.diff(times) / np.diff(steps)
        index = 0
        while index < len(paces) / 2 and paces[index] > 1.25 * paces[index + 1 :].max() > 0:
            index += 1
            if index == len(paces) - 1:
                break
        return index
    intervals = _intervals(steps, times)
    return max(_end_of_other_pace(intervals), _end_of_early_slow_steps(intervals))


def _end_of_other_pace(intervals: _Intervals) -> int:
    """The cut that leaves the mean with the least standard error (the rule called MSER)."""
    widths, count = intervals.widths, len(intervals.usual)
    deviations = intervals.usual / widths - intervals.pace

    def from_each(values: Floats) -> Floats:
        return np.cumsum(values[::-1])[::-1]

    left, lengths = np.arange(count, 0, -1), from_each(widths)
    means = from_each(widths * deviations) / lengths
    variances = np.maximum(from_each(widths * deviations**2) - lengths * means**2, 0) / left
    errors = (variances / lengths) + (1e-4 * intervals.pace) ** 2 * lengths[0] / lengths
    for least_share, least_gain in ((0.25, 10.0), (0.5, 1.0)):
        allowed = (lengths >= least_share * lengths[0]) & (left >= 4)
        cut = int(np.argmin(errors[allowed]))
        by_half = errors[lengths >= 0.5 * lengths[0]].min()
        if errors[cut] * least_gain <= by_half:
            break
    # Of cuts that are about as good, the earliest keeps the most.
    cut = int(np.argmax(errors <= 1.1 * errors[cut]))
    if not cut:
        return 0
    head = lengths[0] - lengths[cut]
    difference = abs(means[cut]) * lengths[0] / head
    variance = max(variances[cut], _variance_of_step(intervals))
    chance = math.sqrt(variance * (1 / head + 1 / lengths[cut]))
    return cut if difference > max(3 * chance, 0.01 * intervals.pace) else 0


def _end_of_early_slow_steps(intervals: _Intervals) -> int:
    """Slow steps in the first fifth are warm-up if nothing like them comes later."""
    is_early = intervals.edges[:-1] < intervals.edges[0] + intervals.length / 5
    later = intervals.slow[~is_early].max(initial=0.0)
    once = np.flatnonzero(is_early & (intervals.slow > 3 * later))
    return int(once[-1]) + 1 if len(once) else 0


def _slow_steps(intervals: _Intervals) -> tuple[float, float]:
    """The seconds that slow steps add to the mean step, and the standard error of that."""
    sizes, places = intervals.slow, intervals.edges[1:]
    pace = variance = 0.0
    is_large = sizes > sizes.max() / 3
    gaps = np.diff(places[is_large])
    if len(gaps) >= 2 and gaps.std() <= 0.1 * gaps.mean():
        outside = max(places[is_large][0] - intervals.edges[0], places[-1] - places[is_large][-1])
        if outside <= 1.2 * gaps.mean():  # they come on a schedule, so their number is known
            pace = sizes[is_large].mean() / gaps.mean()
            variance = sizes[is_large].var(ddof=1) / is_large.sum() / gaps.mean() ** 2
            sizes = sizes[~is_large]
    pace += sizes.sum() / intervals.length
    return float(pace), math.sqrt(variance + (sizes**2).sum() / intervals.length**2)


def _noise(intervals: _Intervals) -> float:
    """The standard error of the usual pace, from the means of blocks and their correlation."""
    paces = intervals.block_paces(2 * _BLOCKS)
    deviations = paces - paces.mean()
    if len(paces) < 2 or not deviations.any():
        return 0.0
    correlation = float(
        np.clip(deviations[1:] @ deviations[:-1] / (deviations @ deviations), 0, 0.7)
    )
    return math.sqrt(paces.var(ddof=1) / len(paces) * (1 + correlation) / (1 - correlation))


def _variance_of_step(intervals: _Intervals) -> float:
    """The noise of one step's time, from neighbours, so that a changing pace hardly adds to it."""
    widths = intervals.widths
    changes = np.diff(intervals.usual / widths)
    return float(np.mean(changes**2 / (1 / widths[1:] + 1 / widths[:-1])))


def _wander(intervals: _Intervals, variance_of_blocks: float, ahead: float) -> float:
    """The standard deviation of the mean pace to come, from how it has wandered so far."""
    by_chance = _variance_of_step(intervals) * _BLOCKS / intervals.length
    variance = max(0.0, variance_of_blocks - 1.5 * by_chance)
    e_folds = _e_folds(intervals, ahead)
    # As much again for each factor of e in length, unless the pace moves like a random walk.
    spread = math.sqrt(variance * e_folds)
    paces = intervals.block_paces(4 * _BLOCKS)
    places = np.linspace(-1, 1, len(paces))
    rest = paces - np.polyval(np.polyfit(places, paces, 2), places)  # a smooth change is `drift`
    if not rest.any():
        return spread
    # The correlation of neighbours in standard errors. From 2 to 3 it is ever less due to chance.
    evidence = (1 - np.mean(np.diff(rest) ** 2) / (2 * rest.var())) * math.sqrt(len(rest))
    # A walk that spreads by 1 over the part seen has the variance 1/6 about its mean and 3/70
    # about a parabola. The mean of the next `a` such lengths then has the variance (1 + a) / 3.
    walk = min(6 * variance, 70 / 3 * float(rest.var()))
    lengths = min(ahead / intervals.length, _LONGEST_WALK)
    walked = math.sqrt(walk * (1 + lengths) / 3)
    return max(spread, float(np.clip(evidence - 2, 0, 1)) * walked)


def _student(blocks: int) -> float:
    """What stands for `_Z` where the standard error is estimated from so many blocks."""
    return float(stdtrit(blocks - 1, ndtr(_Z)))


def _e_folds(intervals: _Intervals, ahead: float) -> float:
    return math.log(math.e + ahead / intervals.length)


def _drift(whole: _Intervals, start: int, steps: float) -> Drift:
    """The drift of the steady part, judged with the warm-up too if one shape fits both."""

    def judged_on(part: _Intervals) -> Drift:
        edges = np.linspace(part.edges[0], part.edges[-1], _BLOCKS + 1)
        return drift(edges, part.block_paces(_BLOCKS), float(whole.edges[start]), steps)

    steady = judged_on(whole.since(start))
    first_tenth = int(np.searchsorted(whole.edges, whole.edges[0] + whole.length / 10))
    if start <= first_tenth:
        return steady
    longer = judged_on(whole.since(first_tenth))
    fits_as_well = longer.misfit <= 4.3 * steady.misfit  # the F test at 5%, for these blocks
    return longer._replace(misfit=steady.misfit) if fits_as_well else steady


def project(curve: Curve, steps: float) -> Projection:
    """When the run of `steps` steps ends, on the curve's clock. The curve needs a step done."""
    done, times = _arrays(curve)
    if not len(done) or done[-1] <= 0:
        raise ValueError("a projection needs a curve with at least one step done")
    now_s, ahead = float(times[-1]), steps - float(done[-1])
    if ahead <= 0:
        end_s = float(np.interp(steps, done, times))
        return Projection(end_s, end_s, end_s)
    start = steady_from(curve)
    whole = _intervals(done, times)
    steady = whole.since(start)
    if len(done) < 2 or times[-1] <= times[start]:
        # Start-up cannot be told from stepping, so the steps took anything up to the whole time.
        most_s = now_s / float(done[-1]) * ahead
        return Projection(now_s + most_s, now_s, now_s + 1.25 * most_s)
    slow_pace, slow_error = _slow_steps(steady)
    pace = steady.pace + slow_pace
    unseen = _UNSEEN * math.sqrt(_e_folds(steady, ahead))
    if len(steady.usual) < _FEW:
        noise, wander = _Z * _error_of_few(done[start:], times[start:]), 0.0
        trend = Drift(0.0, 0.0, 0.0, 0.0)
    else:
        trend = _drift(whole, start, steps)
        blocks = min(2 * _BLOCKS, len(steady.usual))
        noise = math.hypot(_student(blocks) * _noise(steady), _Z * slow_error) / pace
        noise *= math.sqrt(1 + steady.length / ahead)  # what is to come has noise of its own
        # A pace that falls smoothly is no sign that it may rise.
        variance = trend.misfit if trend.most < 0 else steady.block_paces(_BLOCKS).var(ddof=1)
        wander = min(_WIDEST, _student(_BLOCKS) * _wander(steady, float(variance), ahead) / pace)
    above = math.hypot(noise, math.expm1(wander), _UNSEEN_Z_HIGH * unseen)
    below = math.exp(-math.hypot(noise, wander, _Z * unseen))
    # Each end counts on only half of a change that would move it inwards.
    high = pace * (1 + above) + max(trend.most, trend.most / 2)
    low = (pace + min(trend.least, trend.least / 2)) * below
    paces = (pace + trend.likely, low, high)
    return Projection(*(now_s + ahead * max(0.0, each) for each in paces))


def remaining(curve: Curve, done: float, steps: float) -> tuple[float, float, float]:
    """The likely, least and most seconds from step `done`, which may lie after the last point."""
    if done >= steps:
        return 0.0, 0.0, 0.0
    share = (steps - done) / (steps - curve.steps[-1])
    likely_s, low_s, high_s = (share * (end - curve.times_s[-1]) for end in project(curve, steps))
    return likely_s, low_s, high_s


def _error_of_few(steps: Floats, times: Floats) -> float:
    """The relative error of the pace between a few points, which may be separate launches."""
    span_s = float(times[-1] - times[0])
    of_ends = _LAUNCH_NOISE * math.hypot(times[0], times[-1]) / span_s
    paces = np.diff(times) / np.diff(steps) / (span_s / (steps[-1] - steps[0]))
    if len(paces) < 2:
        return math.hypot(of_ends, 0.05)  # a single interval may hold a warm-up or a slow step
    shares = np.diff(steps) / (steps[-1] - steps[0])
    scatter = math.sqrt(shares @ (paces - 1) ** 2 / (len(paces) - 1))
    return math.hypot(of_ends if len(paces) < 4 else _LAUNCH_NOISE, scatter * (1 + 2 / len(paces)))


def rate_error(curve: Curve, first_step: float, last_step: float) -> float:
    """The standard error of the logarithm of the time from `first_step` to `last_step`.

    It is infinite if the curve does not show those steps taking any time.
    """
    steps, times = _arrays(curve)
    first = max(0, int(np.searchsorted(steps, first_step, side="right")) - 1)
    last = min(len(steps) - 1, int(np.searchsorted(steps, last_step)))
    if last <= first or last_step <= first_step or times[last] <= times[first]:
        return math.inf
    asked = min(last_step, steps[last]) - max(first_step, steps[first])
    if last - first < _FEW:  # the rest of the curve may tell how noisy its steps are
        start = min(first, steady_from(curve))
        if len(steps) - 1 - start < _FEW:
            return _error_of_few(steps[first : last + 1], times[first : last + 1])
        first, last = start, len(steps) - 1
    intervals = _intervals(steps[first : last + 1], times[first : last + 1])
    slow_pace, slow_error = _slow_steps(intervals)
    error = math.hypot(_noise(intervals), slow_error) / (intervals.pace + slow_pace)
    return max(_LEAST_ERROR, error * math.sqrt(intervals.length / asked))
