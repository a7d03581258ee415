"""A thread that reads a group of probes while a launch runs."""

import math
import threading
import time
from collections.abc import Sequence
from dataclasses import replace

from joulefront.energy.channel import COUNTER
from joulefront.energy.sensors.base import Probe, describe
from joulefront.energy.trace import TimeSeries

_LAST_READING_WAIT_S = 0.02


class Poller:
    """Quick probes are also read by the caller, at both ends. Slow ones only by the thread."""

    def __init__(self, probes: Sequence[Probe]) -> None:
        self._probes = probes
        self._slow = probes[0].thread is not None
        self._interval_s = min(probe.channel.interval_s for probe in probes)
        self._series: list[TimeSeries] | None = None  # None between launches
        self._due = math.inf
        self._awaited = False
        self._is_complete = False  # the caller has made the last reading
        self._closed = False
        self._changed = threading.Condition()  # guards the five above
        self._reading = threading.Lock()  # keeps readings in the order of their times
        self._has_counter = any(probe.channel.method == COUNTER for probe in probes)
        self._read_s = math.inf  # how long the last reading took; infinite while one is under way
        self._read_until = 0.0
        self._thread = threading.Thread(target=self._run, name="joulefront-sampler", daemon=True)
        self._thread.start()

    def begin(self) -> None:
        series = [TimeSeries(probe.channel) for probe in self._probes]
        with self._changed:
            self._series, self._is_complete = series, False
            self._due = time.monotonic() + (0 if self._slow else self._interval_s)
            self._changed.notify_all()
        if not self._slow:
            self._read(series)

    def ask_for_last_reading(self) -> None:
        if not self._slow:
            self._read(self._series or [])
            with self._changed:
                self._is_complete = True
        elif self._has_counter and self._read_s < _LAST_READING_WAIT_S:
            with self._changed:
                self._due, self._awaited = 0.0, True
                self._changed.notify_all()

    def so_far(self) -> list[TimeSeries]:
        if not self._slow:
            self._read(self._series or [])
        with self._changed:
            return [replace(one, readings=[*one.readings]) for one in self._series or ()]

    def end(self, asked: float) -> list[TimeSeries]:
        """The readings. A thread is awaited only briefly, and only if it has been answering."""
        with self._changed:
            if self._awaited:
                self._awaited = False
                patience_s = asked + _LAST_READING_WAIT_S - time.monotonic()
                self._changed.wait_for(lambda: self._read_until >= asked, patience_s)
            series, self._series, self._due = self._series, None, math.inf
        return series or []

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join(_LAST_READING_WAIT_S if self._slow else 1.0)  # a driver may hold it

    def _run(self) -> None:
        while series := self._next_turn():
            self._read(series)

    def _next_turn(self) -> list[TimeSeries] | None:
        with self._changed:
            while not self._closed:
                now = time.monotonic()
                if self._series and now >= self._due:
                    self._due = now + self._interval_s
                    return self._series
                self._changed.wait(self._due - now if self._series else None)
        return None

    def _read(self, series: list[TimeSeries]) -> None:
        with self._reading:
            began, self._read_s = time.monotonic(), math.inf
            results = [_attempt(probe) for probe in self._probes]
            with self._changed:
                self._read_s, self._read_until = time.monotonic() - began, began
                if series is self._series and not self._is_complete:  # else its trace is final
                    for one, (when, value, problem) in zip(series, results, strict=True):
                        one.add(when, value)
                        one.problem = problem or one.problem
                if self._slow:
                    self._changed.notify_all()


def _attempt(probe: Probe) -> tuple[float, float | None, str]:
    before = time.time()
    try:
        value, problem = probe.read(), ""
        if not math.isfinite(value):
            raise ValueError(f"the sensor gave {value}")
    except Exception as error:  # whatever a driver does, the timing must go on
        return round(before, 6), None, describe(error)
    return round((before + time.time()) / 2, 6), value, problem
