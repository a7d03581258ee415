"""Ways to get energies in tests: from made-up readings, or by sampling a tree."""

import time

from energy.fake_sysfs import write_files
from joulefront.energy.account import account
from joulefront.energy.marks import WHOLE_LAUNCH, Region
from joulefront.energy.sampler import Sampler, SensorSettings
from joulefront.energy.sensors.base import works
from joulefront.energy.sensors.kinds import discover
from joulefront.energy.totals import totals
from joulefront.energy.trace import TimeSeries, Trace


def series_of(channel, readings):
    series = TimeSeries(channel)
    for when, value in readings:
        series.add(when, value)
    return series


def between(start, end, name=WHOLE_LAUNCH, cpu_s=None):
    return Region(name, ((start, end),), cpu_s)


def energy_of(channel, readings, region=None):
    start, end = readings[0][0], readings[-1][0]
    trace = Trace("a", start, end, (series_of(channel, readings),))
    (row,) = account(trace, [region or between(start, end)])
    return row


def sample(sysfs, during, **settings):
    """The rows and statuses of a launch that calls `during`, or sleeps that many seconds."""
    with Sampler(SensorSettings(sysfs, **settings)) as sampler:
        sampler.begin()
        start = time.time()
        during() if callable(during) else time.sleep(during)
        launch = between(start, time.time())
        return account(sampler.end(), [launch]), {s.source: s for s in sampler.statuses}


def replay(sysfs, watts_by_zone=None, seconds=4, gpus=()):
    """The rows of a launch on a made-up clock, in which zones and `gpus` draw constant power."""
    probes = [probe for each in discover(SensorSettings(sysfs)) for probe in each.probes]
    series = [TimeSeries(probe.channel) for probe in probes]
    for second in range(seconds + 1):
        for probe, one in zip(probes, series, strict=True):
            one.add(second, probe.read() if works(probe) else None)
        for gpu in gpus:
            gpu.counter_mj += round((gpu.module_watts or gpu.watts) * 1e3)
        for zone, watts in (watts_by_zone or {}).items():
            write_files(zone, energy_uj=int((zone / "energy_uj").read_text()) + watts * 10**6)
    return account(Trace("a", 0, seconds, tuple(series)), [between(0, seconds)])


def watts_by_boundary(rows):
    return {t.boundary: t.energy_j / rows[0].time_s for t in totals(rows, [rows[0].host])}


def found(sysfs, source, **settings):
    return next(f for f in discover(SensorSettings(sysfs, **settings)) if f.status.source == source)


def present_values(sysfs, source):
    """Each channel's boundary, and its reading in joules or watts."""
    return {
        probe.channel.name: (probe.channel.boundary, round(probe.read() * probe.channel.unit, 6))
        for probe in found(sysfs, source).probes
    }
