"""Synthetic readings whose true energy is known."""

import json
import math
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from energy.properties import FEW
from energy.readings import between, energy_of, series_of
from joulefront.energy.account import account
from joulefront.energy.channel import Channel, power_channel
from joulefront.energy.marks import Region
from joulefront.energy.sensors.powercap import rapl_channel
from joulefront.energy.totals import totals
from joulefront.energy.trace import MAX_FOLDED_STEPS, MAX_READINGS, TimeSeries, Trace, power_series

RANGE = 262_144 * 10**6
PACKAGE = rapl_channel("powercap", "package-0", "package", 1e-6, RANGE)
METER = power_channel("meter", "meter", "node", 1.0, update_s=1.0)


def counter(watts, seconds, first_uj=10**9, step_s=0.1, range_uj=RANGE):
    times = [index * step_s for index in range(round(seconds / step_s) + 1)]
    return [(t, (first_uj + round(watts * t * 1e6)) % range_uj) for t in times]


def altered(readings, first, last, value):
    return [(t, value if first <= i <= last else v) for i, (t, v) in enumerate(readings)]


def test_sampling_throughout_sees_the_wrap_that_two_readings_miss():
    readings = counter(292_955 / 1795, 1795)
    row = energy_of(PACKAGE, readings)
    assert (row.energy_j, row.flags) == (approx(292_955), ())
    ends = [readings[0], readings[-1]]
    assert (ends[1][1] - ends[0][1]) / 1e6 == approx(30_811)
    row = energy_of(PACKAGE, ends)
    assert (row.energy_j, row.flags) == (None, ("gap",))


def test_a_fall_with_no_known_range_is_a_gap_and_never_negative():
    rangeless = replace(PACKAGE, wraps_at=None)
    row = energy_of(rangeless, [(0.0, 4_000_000_000), (0.1, 10_000)])
    assert (row.energy_j, row.flags) == (None, ("gap",))
    row = energy_of(rangeless, counter(100, 10, first_uj=RANGE - 555 * 10**6))
    assert (row.energy_j, row.flags) == (approx(1000), ("gap",))


def test_each_zone_is_unwrapped_by_its_own_range():
    dram_range = 65_712_999_613
    dram = rapl_channel("powercap", "package-0/dram", "dram", 1e-6, dram_range)
    series = (
        series_of(PACKAGE, counter(100, 2)),
        series_of(dram, counter(20, 2, dram_range - 10**7, range_uj=dram_range)),
    )
    trace = Trace("a", 0, 2, series)
    assert totals(account(trace, [between(0, 2)]), ["a"])[0].energy_j == approx(240)
    assert power_series(trace)["powercap package-0/dram"][1] == approx([20] * 20)


@pytest.mark.parametrize("bad", [None, 0, 17, RANGE - 1, 2**64 - 1, -5])
def test_one_bad_reading_is_skipped(bad):
    row = energy_of(PACKAGE, altered(counter(100, 5), 20, 20, bad))
    assert (row.energy_j, row.flags) == (approx(500), ("skipped",))


def test_a_zero_that_looks_like_a_plausible_wrap_adds_no_range():
    small = replace(PACKAGE, wraps_at=10**8)
    row = energy_of(small, altered(counter(100, 5, 5 * 10**6, range_uj=10**8), 23, 23, 0))
    assert row.energy_j == approx(500)


def test_a_reset_is_no_spike():
    readings = counter(100, 5, 10**11)[:25] + counter(100, 5, 0)[25:]
    row = energy_of(PACKAGE, readings)
    assert (row.energy_j, row.flags) == (approx(500), ("gap",))


def test_a_falling_gpu_counter_is_not_a_wrap_and_power_takes_its_place():
    gpu = replace(PACKAGE, name="0", boundary="gpu", unit=15.3e-6, wraps_at=None)
    power = replace(METER, source=gpu.source, name="0", boundary="gpu")
    falling = series_of(gpu, [(0.0, 4_750_896_266), (20.0, 4_736_943_791)])
    series = falling, series_of(power, [(float(t), 90) for t in range(21)])
    rows = account(Trace("a", 0, 20, series), [between(0, 20)])
    assert [row.energy_j for row in rows] == [None, approx(1800)]
    assert [(t.method, t.energy_j) for t in totals(rows, ["a"])] == [("integrated", approx(1800))]


def test_a_counter_that_power_contradicts_is_flagged():
    power = replace(METER, source=PACKAGE.source, name=PACKAGE.name, boundary="package")
    series = series_of(PACKAGE, counter(9, 20)), series_of(power, [(t, 90) for t in range(21)])
    rows = account(Trace("a", 0, 20, series), [between(0, 20)])
    assert [row.flags for row in rows] == [("disagrees",), ()]
    assert totals(rows, ["a"])[0].energy_j == approx(1800)


@pytest.mark.parametrize("value", [0, 10**9])
@pytest.mark.parametrize("seconds", [0.2, 5])
def test_a_counter_that_never_moves_gives_null(value, seconds):
    row = energy_of(PACKAGE, counter(0, seconds, value))
    assert (row.energy_j, row.flags) == (None, ("stuck",))
    assert "counter" in row.reason


@pytest.mark.parametrize(("frozen_from", "joules"), [(90, approx(1000)), (40, None)])
def test_a_counter_that_freezes_is_filled_in_only_for_a_short_time(frozen_from, joules):
    readings = counter(100, 10)
    row = energy_of(PACKAGE, altered(readings, frozen_from, 100, readings[frozen_from][1]))
    assert (row.energy_j, row.flags) == (joules, ("stuck",))


def test_a_pause_is_a_fault_only_if_the_counter_does_not_catch_up():
    readings = counter(100, 10)
    paused = altered(readings, 40, 55, readings[40][1])
    row = energy_of(PACKAGE, paused)
    assert (row.energy_j, row.flags) == (approx(1000), ())
    row = energy_of(PACKAGE, paused[:56] + [(t, v - 150 * 10**6) for t, v in readings[56:]])
    assert (row.energy_j, row.flags) == (approx(1000), ("stuck",))


@pytest.mark.parametrize(
    ("gone_from", "joules", "flag"),
    [(100, approx(1000), "skipped"), (90, approx(1000), "gap"), (30, None, "gap")],
)
def test_a_sensor_that_vanishes(gone_from, joules, flag):
    row = energy_of(PACKAGE, altered(counter(100, 10), gone_from, 100, None))
    assert row.energy_j == joules
    assert flag in row.flags


def test_bursts_between_readings_are_counted():
    readings = [(t / 10, 10**9 + t * 10**5 + (t // 10) * 5 * 10**7) for t in range(151)]
    assert energy_of(PACKAGE, readings).energy_j == approx(15 + 15 * 50)


def test_a_region_is_charged_its_own_stretches():
    readings = [(t / 10, 10**9 + 10**6 * (t + 19 * max(t - 50, 0))) for t in range(101)]
    region = Region("timed", ((1.05, 3.05), (6.0, 9.0)), None)
    row = energy_of(PACKAGE, readings, region)
    assert (row.time_s, row.energy_j, row.flags) == (approx(5), approx(2 * 10 + 3 * 200), ())


@pytest.mark.parametrize("interval", [(1.0, 1.01), (1.05, 1.25)])
def test_a_region_too_short_for_the_sensor_or_its_sampling_is_flagged(interval):
    assert energy_of(PACKAGE, counter(100, 5), between(*interval)).flags == ("short",)


def test_power_is_integrated_without_zeros_and_spikes():
    ramp = [(float(t), 100.0 + t) for t in range(21)]
    assert energy_of(METER, ramp).energy_j == approx(2200)
    for bad in (0, -3, 9000, 65535):
        row = energy_of(METER, altered(ramp, 7, 7, bad))
        assert (row.energy_j, row.flags) == (approx(2200), ("skipped",))
    assert energy_of(METER, altered(ramp, 0, 20, 0)).energy_j is None


def test_power_that_never_changes_is_flagged():
    row = energy_of(METER, [(float(t), 100.0) for t in range(301)])
    assert (row.energy_j, row.flags) == (approx(30_000), ("stuck",))


@pytest.mark.parametrize(("busy_s", "flags"), [(40.5, ()), (80.0, ("shared",))])
def test_other_work_on_the_node_is_flagged_in_every_region(busy_s, flags):
    trace = Trace("a", 0, 10, (series_of(PACKAGE, counter(100, 10)),), busy_s)
    rows = account(trace, [between(0, 10, cpu_s=40.0), between(2, 8, "timed")])
    assert [row.flags for row in rows] == [flags, flags]


def test_a_long_run_stays_small_and_keeps_its_energy_and_faults():
    seconds = 3 * 86400
    channel = replace(PACKAGE, interval_s=10.0)
    readings = altered(counter(300, seconds, step_s=10), 5000, 5100, None)
    series = series_of(channel, readings)
    assert len(series.readings) <= MAX_READINGS
    assert len(series.folded) <= MAX_FOLDED_STEPS + 1
    trace = Trace("a", 0, seconds, (series,), 1.5)
    assert Trace.from_json(json.loads(json.dumps(trace.to_json()))) == trace
    whole, late = account(trace, [between(0, seconds), between(86400, 2 * 86400, "day")])
    assert (whole.energy_j, whole.flags) == (approx(300 * seconds), ("gap",))
    assert (late.energy_j, late.flags) == (approx(300 * 86400), ())


@settings(FEW, max_examples=100)
@given(
    st.lists(st.none() | st.integers(-5, 2**64) | st.integers(0, 10**8), min_size=2, max_size=30),
    st.sampled_from([PACKAGE, METER, replace(PACKAGE, wraps_at=10**8)]),
)
def test_no_readings_give_zero_a_negative_or_a_spike(values, channel):
    row = energy_of(channel, [(index / 10, value) for index, value in enumerate(values)])
    if row.energy_j is None:
        assert row.reason and row.flags
    else:
        assert math.isfinite(row.energy_j)
        assert 0 < row.energy_j / row.time_s < 2 * channel.max_w


def test_a_large_node_may_have_more_work_of_its_own():
    def is_shared(cpus):
        readings = [(second, 100.0 * second) for second in range(11)]
        channel = Channel("powercap", "package-0", "package", "counter", 1, 1000, 0.001, 1, 0.05)
        trace = Trace("a", 0, 10, (TimeSeries(channel, readings),), busy_cpu_s=20, cpus=cpus)
        return "shared" in account(trace, [Region("launch", ((0, 10),), 10)])[0].flags

    assert (is_shared(16), is_shared(256)) == (True, False)
