from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from energy.properties import FEW
from energy.readings import between
from joulefront.energy.account import account
from joulefront.energy.meter_trace import excerpt, read_meter_trace
from joulefront.errors import BadInput
from support import shared

START = 1_740_830_400


@pytest.mark.parametrize(
    ("name", "meter_j", "nvidia_smi_j"),
    [
        ("a100_square", 1025, 1025),
        ("a100_step", 1580, 1491),
        ("rtx3090_square", 2392, 2252),
        ("rtx3090_step", 3439, 3259),
    ],
)
def test_captured_gpu_traces(name, meter_j, nvidia_smi_j):
    marks = np.loadtxt(shared(f"energy/gpu_traces/{name}_load_marks.csv"), skiprows=1) / 1e6
    load = between(marks[0], marks[-1])
    meter = read_meter_trace(shared(f"energy/gpu_traces/{name}_meter_1ms.csv"), "a", "gpu")
    (row,) = account(meter, [load])
    assert (row.energy_j, row.flags) == (approx(meter_j, abs=1), ())
    assert account(excerpt(meter, "a", marks[0], marks[-1]), [load]) == [row]
    log = shared(f"energy/gpu_traces/{name}_nvidia_smi.csv")
    smi = read_meter_trace(log, "a", "gpu", column="power.draw.instant [W]", time_zone="+01:00")
    assert account(smi, [load])[0].energy_j == approx(nvidia_smi_j, abs=1)


@pytest.mark.parametrize(("part", "joules"), [("PACKAGE", 15.456), ("DRAM", 5.312)])
def test_captured_cumulative_joules(part, joules):
    path = shared("energy/rapl_trace/energibridge.csv")
    trace = read_meter_trace(path, "a", column=f"{part}_ENERGY (J)")
    (row,) = account(trace, [between(trace.start, trace.end)])
    assert (row.time_s, row.energy_j) == approx((3.211, joules), abs=1e-3)


def stamp(second, form):
    return datetime.fromtimestamp(START + second, UTC).strftime(form)


def read(tmp_path, text, **options):
    (tmp_path / "log.csv").write_text(text)
    return read_meter_trace(tmp_path / "log.csv", "a", **options)


FORMS = {
    "time,watts": lambda s: f"{START + s},250.5",
    "Timestamp;Power (kW)": lambda s: f"{START + s}000;0,2505",
    "unix_us,volts,power_mw_meter [mW]": lambda s: f"{START + s}000000,230,250500",
    "time,power": lambda s: f"{stamp(s, '%Y-%m-%dT%H:%M:%SZ')},250.5 W",
    "when,W": lambda s: f"{stamp(s + 7200, '%Y-%m-%d %H:%M:%S+02:00')},250.5",
    "Date,Time,Power,Power factor": lambda s: f"{stamp(s, '%Y-%m-%d,%H:%M:%SZ')},250.5,0.9",
    "time,energy_j": lambda s: f"{START + s},{1000 + 250.5 * s}",
    "time,kWh": lambda s: f"{START + s},{7 + 250.5 * s / 3.6e6:.12f}",
    "time,node_power_uw,power.limit [W]": lambda s: f"{START + s},250500000,700",
    "time,Power factor,Watt hours": lambda s: f"{START + s},0.9,{7 + 250.5 * s / 3600:.9f}",
    "index,time,kilowatts": lambda s: f"{s},{START + s},0.2505",
    "Date,Time,Watts": lambda s: f"2025/3/1,9:00:{s:02}-03:00,250.5",
    "time,power,unit": lambda s: f"{START + s},{'250.5 W' if s % 2 else '0.2505 kW'},x",
    "Datum Zeit;W": lambda s: f"{stamp(s, '%d.%m.%Y %H:%M:%S')} UTC;250,5",
    "date;time;W": lambda s: f"1 Mar 2025;1:00:{s:02} PM +01:00;250.5",
    "Date,Time,W\n,,-": lambda s: f"2025-03-01,12:00:{s:02} am-12:00,250.5",
    "Meter 4\n\ntime\twatts": lambda s: f"{START + 30 - s}\t250.5",
}


@pytest.mark.parametrize("header", FORMS)
def test_logs_as_meters_write_them(header, tmp_path):
    trace = read(tmp_path, "\n".join([header, *map(FORMS[header], range(31))]))
    (row,) = account(trace, [between(START + 5, START + 25)])
    assert (row.energy_j, row.flags) == (approx(20 * 250.5), ())


def test_one_column_of_nvidia_smi_s_log_and_an_excerpt_give_the_area_under_a_ramp(tmp_path):
    rows = [
        f"{stamp(3600 + n / 20, '%Y/%m/%d %H:%M:%S.%f')[:-3]}, 99, P0, 70.00, {100 + n:.2f}"
        for n in range(200)
    ]
    header = "timestamp, utilization.gpu [%], pstate, power.draw [W], power.draw.instant [W]"
    options = {"boundary": "gpu", "column": "power.draw.instant [W]", "time_zone": "+01:00"}
    trace = read(tmp_path, "\n".join([header, *rows]), **options)
    ends = START + 2.125, START + 7.875  # each lies between two readings
    (row,) = account(trace, [between(*ends)])
    assert (row.energy_j, row.boundary, row.flags) == (approx(5.75 * 200), "gpu", ())
    assert account(excerpt(trace, "a", *ends), [between(*ends)]) == [row]


@pytest.mark.parametrize(("part", "watts"), [("PACKAGE", 40), ("DRAM", 6)])
def test_one_of_several_counters_is_chosen_by_its_name(part, watts, tmp_path):
    header = "Delta,Time,DRAM_ENERGY (J),PACKAGE_ENERGY (J),USED_MEMORY"
    rows = [f"500,{1000 * START + 500 * n},{800 + 3 * n},{5000 + 20 * n},4096" for n in range(9)]
    trace = read(tmp_path, "\n".join([header, *rows]), column=f"{part}_ENERGY (J)")
    (row,) = account(trace, [between(trace.start, trace.end)])
    assert (row.time_s, row.energy_j) == approx((4, 4 * watts))


def test_stamps_without_a_zone_need_one(tmp_path):
    text = "time,watts\n2025-03-01 13:00:00,5\n2025-03-01 13:00:01,5\n"
    assert read(tmp_path, text, time_zone="+01:00").start == START
    with pytest.raises(BadInput, match=r"line 2: .* has no time zone"):
        read(tmp_path, text)
    with pytest.raises(BadInput, match="not a time zone"):
        read(tmp_path, text, time_zone="Nowhere")


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%Y, %I:%M %p"])
def test_one_thirteenth_tells_the_day_from_the_month(form, tmp_path):
    seconds = [0, 12 * 86400 + 3600]
    text = "time;watts\n" + "".join(f"{stamp(second, form)};5\n" for second in seconds)
    trace = read(tmp_path, text, time_zone="UTC")
    assert [trace.start - START, trace.end - START] == seconds


def test_a_launch_that_the_log_misses_has_no_energy(tmp_path):
    trace = read(tmp_path, f"time,watts\n{START},5\n{START + 1},5\n")
    for part in (trace, excerpt(trace, "a", START + 3600, START + 3660)):
        (row,) = account(part, [between(START + 3600, START + 3660)])
        assert (row.energy_j, row.flags) == (None, ("gap",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,watts\n0,5\n1,5", "line 2: 0 is not unix time"),
        ("time,watts\n01/02/2025 10:00,5\n01/02/2025 10:01,5", "line 2: .* month may come first"),
        ("time,watts\n01.02.2025 10:00Z,5\n01.22.2025 10:01Z,5", "line 3: .* neither unix time"),
        (f"time,watts\n{START},5\n,5\n{START + 2},5", "line 3: the time is missing"),
        (f"time,watts\n{START},5\n{START + 1},high", "line 3: 'high'"),
        (f"time,volts\n{START},5\n{START + 1},5", "no column of watts"),
        (f"time,a_w,b_w\n{START},5,6\n{START + 1},5,6", "several columns"),
        (f"time,Power (VA)\n{START},5\n{START + 1},5", "no column of watts"),
        (
            "timestamp,index,power.draw [W]\n"
            + "".join(f"{START + s},{gpu},90 W\n" for s in range(3) for gpu in range(4)),
            "4 parts, by column 'index'",
        ),
        (f"time,watts\n{START},0\n{START + 1},0", "above 0"),
        ("time,joules\n" + "\n".join(f"{START + s},{5 + s % 2}" for s in range(9)), "cumulative"),
    ],
)
def test_bad_logs(text, message, tmp_path):
    with pytest.raises(BadInput, match=message):
        read(tmp_path, text)


def test_the_hour_that_comes_twice_is_a_gap_and_never_a_mean_of_both(tmp_path):
    night = 1_761_433_200  # 01:00 in Berlin, two hours before its clocks go back
    moments = [
        datetime.fromtimestamp(night + 60 * n, ZoneInfo("Europe/Berlin")) for n in range(240)
    ]
    rows = [f"{moment:%Y-%m-%d %H:%M:%S},{100 + n}" for n, moment in enumerate(moments)]
    trace = read(tmp_path, "\n".join(["time,watts", *rows]), time_zone="Europe/Berlin")
    before, twice = account(trace, [between(night + t, night + t + 1200) for t in (0, 4800)])
    assert before.energy_j == approx(110 * 1200)
    assert (twice.energy_j, twice.flags) == (None, ("gap",))


@FEW
@given(
    st.lists(st.integers(50, 900), min_size=2, max_size=8),
    st.sampled_from([("power_w", 1), ("total_power_mW", 1000), ("Power [uW]", 10**6)]),
    st.sampled_from([1, 1000, 10**9]),
    st.randoms(use_true_random=False),
)
def test_a_log_in_any_units_and_order_gives_the_integral(tmp_path_factory, watts, unit, ticks, rng):
    rows = [f"{(START + s) * ticks},{w * unit[1]}" for s, w in enumerate(watts)]
    rng.shuffle(rows)
    trace = read(tmp_path_factory.getbasetemp(), "\n".join([f"time,{unit[0]}", *rows]))
    (row,) = account(trace, [between(START, START + len(watts) - 1)])
    assert row.energy_j == approx(np.trapezoid(watts), rel=1e-5)
