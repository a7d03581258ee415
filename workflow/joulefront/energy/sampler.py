"""The sampler of one node: it finds the sensors once, and records a trace for each launch."""

import os
import socket
import time
from contextlib import suppress
from dataclasses import replace
from typing import Self

from joulefront.energy.channel import Channel
from joulefront.energy.poller import Poller
from joulefront.energy.sensors.base import Discovery, Probe, SensorSettings, Status, read_file
from joulefront.energy.sensors.kinds import discover
from joulefront.energy.steps import MISSED_READINGS
from joulefront.energy.trace import Trace

__all__ = ["Sampler", "SensorSettings", "Status"]


def busy_cpu_s() -> float | None:
    """CPU time of all processes since boot. Interrupts are left out: no process is charged them."""
    try:
        user, nice, system = map(int, read_file("/proc/stat").split(maxsplit=4)[1:4])
    except (OSError, ValueError):
        return None
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def _paced(probe: Probe, interval_s: float | None) -> Probe:
    """Take the user's interval, unless it would let the counter wrap unseen."""
    channel = probe.channel
    if interval_s is None:
        return probe
    if channel.wrap_s:
        interval_s = min(interval_s, max(channel.interval_s, channel.wrap_s / MISSED_READINGS))
    return replace(probe, channel=replace(channel, interval_s=interval_s))


class Sampler:
    """Use as `with Sampler(settings) as sampler:`, and call `begin` and `end` around a launch."""

    def __init__(self, settings: SensorSettings) -> None:
        self.settings = settings
        self.host = socket.gethostname()
        self.statuses: list[Status] = []
        self.channels: list[Channel] = []
        self._found: list[Discovery] = []
        self._pollers: list[Poller] = []
        self._start = 0.0
        self._busy_at_start: float | None = None

    def __enter__(self) -> Self:
        self._found = discover(self.settings)
        self.statuses = [found.status for found in self._found]
        threads: dict[str | None, list[Probe]] = {}
        for found in self._found:
            for probe in found.probes:
                threads.setdefault(probe.thread, []).append(_paced(probe, self.settings.interval_s))
        self.channels = [probe.channel for probes in threads.values() for probe in probes]
        self._pollers = [Poller(probes) for probes in threads.values()]
        return self

    def __exit__(self, *_: object) -> None:
        for poller in self._pollers:
            poller.close()
        for found in self._found:
            with suppress(Exception):  # a sensor that is gone cannot be closed
                found.close()

    def begin(self) -> None:
        self._busy_at_start = busy_cpu_s()
        self._start = time.time()
        for poller in self._pollers:
            poller.begin()

    def so_far(self) -> Trace:
        """The readings since `begin`, while they go on."""
        series = tuple(one for poller in self._pollers for one in poller.so_far())
        return Trace(self.host, self._start, time.time(), series)

    def end(self) -> Trace:
        asked = time.monotonic()
        for poller in self._pollers:
            poller.ask_for_last_reading()
        end, before, after = time.time(), self._busy_at_start, busy_cpu_s()
        series = tuple(one for poller in self._pollers for one in poller.end(asked))
        busy = None if before is None or after is None else round(after - before, 3)
        return Trace(self.host, self._start, end, series, busy, os.cpu_count() or 0)
