"""Join progress lines into a curve of steps against time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from joulefront.launch.progress_lines import Mark, Series

Floats = NDArray[np.float64]

_BURST_S = 0.02  # what arrives within this time was written at once


class Curve(NamedTuple):
    steps: Sequence[float]  # done since the run began, and rising
    times_s: Sequence[float]


@dataclass
class _Count:
    """How far a track has come."""

    step: float = 0.0  # the highest in this run, as printed
    shift: float = 0.0  # makes it continue the runs before
    elapsed: float = 0.0  # as printed
    clock_s: float = 0.0  # the program's time over all runs
    run_began: float = 0.0  # the shifted step


class Track:
    """One series of marks, counted on across new runs and restarted clocks."""

    def __init__(self, series: Series, most_points: int) -> None:
        self.series, self._most_points = series, most_points
        self.marks = self.bursts = 0
        self.runs = 1
        self.has_cpu_clock = self.adds_up_steps = False
        self._now = _Count()
        self._first: float | None = None
        self._stride = 0.0
        self._origin = 0.0
        self._first_run: _Count | None = None
        self._has_copies = False
        self._burst_began_s = -math.inf
        self._is_stamped = True
        # The shifted step, the program's clock and the arrival. An unknown time is NaN.
        self._points: list[tuple[float, float, float]] = []

    @property
    def origin(self) -> float:
        """The printed step at which the run began."""
        return self._origin

    @property
    def done(self) -> float:
        return self._now.step + self._now.shift - self._origin

    @property
    def last_run_began(self) -> float:
        return max(0.0, self._now.run_began - self._origin)

    def add(self, mark: Mark) -> None:
        now = self._now
        step = now.step + 1 if mark.step is None else mark.step
        if self._first is None:
            self._start(mark, step)
            return
        gained = step - now.step
        if mark.begins:
            self._begin_run(step)
            now.elapsed = mark.elapsed or 0.0
            return
        if gained < 0:
            gained = self._go_back(mark, step)
            now = self._now
        if gained <= 0:
            return
        if not self._stride:
            self._learn_stride(gained)
        now.step = step
        if mark.elapsed is not None:
            passed = mark.elapsed - now.elapsed
            if passed < 0:
                has_restarted = mark.elapsed < now.elapsed / 2
                passed = mark.elapsed if has_restarted else 0.0
                if has_restarted and mark.step is None:
                    now.run_began, self.runs = step - 1, self.runs + 1
                if has_restarted or mark.step is not None:
                    now.elapsed = mark.elapsed
            else:
                now.elapsed = mark.elapsed
            now.clock_s += passed
            clock_s = now.clock_s
        elif mark.took is not None:
            # A step that took less than the pause before it cannot have included that pause.
            now.clock_s += mark.took * gained + (mark.pause if mark.pause > mark.took else 0.0)
            clock_s = now.clock_s
        else:
            clock_s = math.nan
        self.marks += 1
        self._is_stamped = False
        self._points.append((step + now.shift, clock_s, math.nan))
        if len(self._points) > 4 * self._most_points:
            self._points = list(map(tuple, self._thinned().tolist()))

    def _start(self, mark: Mark, step: float) -> None:
        self._first = self._now.step = step
        is_known = step <= 1 and not self.series.line.from_start
        self._origin = 0.0 if is_known else step
        self.has_cpu_clock, self.adds_up_steps = mark.wall is not None, mark.took is not None
        clock_s = mark.took if mark.elapsed is None else mark.elapsed
        self._now.elapsed, self._now.clock_s = mark.elapsed or 0.0, clock_s or 0.0
        self._points.append((step, math.nan if clock_s is None else clock_s, math.nan))
        self.marks, self._is_stamped = 1, False

    def _learn_stride(self, stride: float) -> None:
        """The first line came one stride after the start, unless its clock stood at zero."""
        self._stride = stride
        if self._origin and not self.series.line.from_start and self._points[0][1] != 0:
            self._origin = self._origin - stride if self._origin >= 2 * stride else 0.0

    def _begin_run(self, step: float) -> None:
        now = self._now
        now.run_began = now.step + now.shift
        now.step, now.shift = step, now.run_began - step
        self.runs += 1

    def _go_back(self, mark: Mark, step: float) -> float:
        """Follow a step that is lower than the last, and return the steps that it adds."""
        now = self._now
        assert self._first is not None
        if self._has_copies:
            return 0.0
        if step <= min(self._first, self._origin + self._stride) or step <= self._stride:
            # The count starts again, as in a new epoch.
            self._first_run = self._first_run or replace(now)
            start = self._origin if step >= self._origin else 0.0
            if mark.elapsed is not None and mark.elapsed < now.elapsed:
                now.elapsed = 0.0
            if self.series.total:  # a bar may vanish before it has shown its last steps
                now.step = max(now.step, self.series.total * (now.step > self.series.total / 2))
            self._begin_run(start)
            return step - start
        if mark.elapsed is not None and mark.elapsed < now.elapsed / 2 and not self._first_run:
            # The job was resumed from a checkpoint, so the steps since then are done again.
            self._forget_after(step + now.shift - self._stride)
            last_step, last_clock_s, _ = self._points[-1]
            now.step, now.elapsed = last_step - now.shift, mark.elapsed
            now.clock_s = last_clock_s
            return 0.0
        if self._first_run:
            # Several ranks print the same steps, so what looked like a new run was another rank.
            self._now, self._has_copies, self.runs = self._first_run, True, 1
            self._forget_after(self._now.step + self._now.shift)
            return step - self._now.step
        return 0.0

    def _forget_after(self, step: float) -> None:
        self._points[1:] = [point for point in self._points[1:] if point[0] <= step]

    def stamp(self, arrival_s: float) -> None:
        """Note when the marks since the last call arrived. That dates only the last of them."""
        if self._is_stamped:
            return
        if arrival_s - self._burst_began_s < _BURST_S:
            for index in range(len(self._points) - 2, -1, -1):
                if not math.isnan(self._points[index][2]):
                    self._points[index] = (*self._points[index][:2], math.nan)
                    break
        else:
            self._burst_began_s = arrival_s
            self.bursts += 1
        self._points[-1] = (*self._points[-1][:2], arrival_s)
        self._is_stamped = True

    def _thinned(self) -> Floats:
        points = np.array(self._points)
        keep = np.zeros(len(points), dtype=bool)
        keep[[0, -1]] = True
        for column in (1, 2):
            timed = np.flatnonzero(~np.isnan(points[:, column]))
            keep[timed[thin(points[timed, 0], points[timed, column], self._most_points)]] = True
        return points[keep]

    def columns(self) -> tuple[Floats, Floats, Floats]:
        """The steps done, the program's clock and the arrivals. An unknown time is NaN."""
        steps, clock, arrivals = np.array(self._points).T
        return steps - self._origin, clock, arrivals

    def curve(self, times: Floats) -> Curve:
        """The points that have one of these times. A coarse clock is right when it ticks."""
        steps = self.columns()[0][~np.isnan(times)]
        times = times[~np.isnan(times)]
        ticks = np.diff(np.maximum.accumulate(times), prepend=-math.inf) > 0
        steps, times = steps[ticks], times[ticks]
        kept = thin(steps, times, self._most_points)
        return Curve(steps[kept].tolist(), times[kept].tolist())


def thin(steps: Floats, times: Floats, most: int) -> NDArray[np.intp]:
    """The indices of at most `most` points: the first ones, a grid, and the slowest intervals."""
    if len(steps) <= most:
        return np.arange(len(steps))
    grid = np.searchsorted(steps, np.linspace(steps[0], steps[-1], most * 6 // 10))
    widths, spans = np.diff(steps), np.diff(times)
    usual = np.diff(times[np.unique(grid)]) / np.diff(steps[np.unique(grid)])
    excess = spans - 1.5 * widths * np.median(usual)
    slowest = np.argsort(excess)[-(most * 17 // 100) :]
    slowest = slowest[excess[slowest] > 0]
    return np.unique(np.concatenate([np.arange(most // 20), grid, slowest, slowest + 1]))


def fits_run(track: Track, steps: float | None) -> int:
    """How well a bar's length fits the run's: 2 if it is the same, 1 if it may, and 0 if not."""
    total = track.series.total
    if not total or not steps:
        return 1
    if math.isclose(total, steps, rel_tol=0.005):
        return 2
    return int(total > steps / 2 or steps % total == 0 or track.runs > 1)
