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
        self.origin = 0.0  # the printed step at which the run began
        self.adds_up_steps = False  # its clock is a sum of `took`
        self._now = _Count()
        self._first = self._stride = 0.0
        self._first_run: _Count | None = None
        self._stray_step = math.inf
        self._has_copies = False
        self._burst_began_s = -math.inf
        self._is_stamped = True
        # The shifted step, the program's clock and the arrival. An unknown time is NaN.
        self._points: list[tuple[float, float, float]] = []

    @property
    def done(self) -> float:
        return self._now.step + self._now.shift - self.origin

    @property
    def last_run_began(self) -> float:
        """The steps that were done before the last run."""
        return max(0.0, self._now.run_began - self.origin)

    def add(self, mark: Mark) -> None:
        step = self._now.step + mark.lines if mark.step is None else mark.step
        if not self.marks:
            self._start(mark, step)
        elif mark.begins:
            self._begin_run(step)
            self._now.elapsed = mark.elapsed or 0.0
        else:
            is_behind = step < self._now.step or self._stray_step < step == self._now.step
            if is_behind and not self._has_copies:
                self._go_back(mark, step)
            if step > self._now.step:
                self._advance(mark, step)

    def _start(self, mark: Mark, step: float) -> None:
        clock_s = mark.took if mark.elapsed is None else mark.elapsed
        self._now = _Count(step, 0.0, mark.elapsed or 0.0, clock_s or 0.0)
        self._first, self.adds_up_steps = step, mark.took is not None
        self.origin = step if step > 1 or self.series.line.from_start else 0.0
        self._append(math.nan if clock_s is None else clock_s)

    def _advance(self, mark: Mark, step: float) -> None:
        now = self._now
        gained, now.step, self._stray_step = step - now.step, step, math.inf
        if not self._stride:
            self._learn_stride(gained)
        if mark.elapsed is not None:
            if mark.elapsed < now.elapsed / 2:  # the clock has restarted
                now.elapsed = 0.0
                if mark.step is None:
                    now.run_began, self.runs = step - gained, self.runs + 1
            now.clock_s += max(0.0, mark.elapsed - now.elapsed)
            # Among counted lines, a clock that is a little behind is another rank's.
            now.elapsed = max(mark.elapsed, now.elapsed) if mark.step is None else mark.elapsed
        elif mark.took is not None:
            # A step that took less than the pause before it cannot have included that pause.
            now.clock_s += mark.took * gained + (mark.pause if mark.pause > mark.took else 0.0)
        self._append(math.nan if mark.elapsed is None and mark.took is None else now.clock_s)

    def _append(self, clock_s: float) -> None:
        self.marks += 1
        self._is_stamped = False
        self._points.append((self._now.step + self._now.shift, clock_s, math.nan))
        if len(self._points) > 4 * self._most_points:
            self._points = list(map(tuple, self._thinned().tolist()))

    def _learn_stride(self, stride: float) -> None:
        """The first line came one stride after the start, unless its clock stood at zero."""
        self._stride = stride
        if self.series.line.from_start:
            return
        if self._first < 2 * stride:
            self.origin = 0.0
        elif self._points[0][1] != 0 and self.runs == 1:
            self.origin = self._first - stride

    def _begin_run(self, step: float) -> None:
        now = self._now
        now.run_began = now.step + now.shift
        now.step, now.shift = step, now.run_began - step
        self.runs += 1

    def _go_back(self, mark: Mark, step: float) -> None:
        """Follow a step that is lower than the last, unless it is only a stray line."""
        now, total = self._now, self.series.total
        clock_went_back = mark.elapsed is not None and mark.elapsed < now.elapsed
        if step <= max(self._first, self._stride):  # the count starts again, as in a new epoch
            self._first_run = self._first_run or replace(now)
            now.elapsed = 0.0 if clock_went_back else now.elapsed
            if total and now.step > total / 2:  # a bar may vanish before it shows its last steps
                now.step = max(now.step, total)
            counts_from_zero = step == 0 and self._stride == 1 and not self.series.line.from_start
            self._begin_run(-1 if counts_from_zero else self.origin * (step >= self.origin))
        elif mark.elapsed is not None and mark.elapsed < now.elapsed / 2 and not self._first_run:
            # The job was resumed from a checkpoint, so the steps since then are done again.
            steps, clock, _ = np.array(self._points).T
            now.step, now.elapsed = step, mark.elapsed
            now.clock_s = float(np.interp(step + now.shift, steps, clock))
            self._forget_from(step + now.shift)
            self._append(now.clock_s)
        elif self._first_run and step > self._stray_step:
            # Several ranks print the same steps, so what looked like a new run was another rank.
            self._now, self._has_copies, self.runs = self._first_run, True, 1
            self._forget_from(math.nextafter(self._now.step + self._now.shift, math.inf))
        else:
            self._stray_step = step

    def _forget_from(self, step: float) -> None:
        self._points[1:] = [point for point in self._points[1:] if point[0] < step]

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

    def skip_stamp(self) -> None:
        """Note that it is not known when the marks so far arrived."""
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
        return steps - self.origin, clock, arrivals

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
