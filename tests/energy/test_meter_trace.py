from datetime import UTC, datetime

import numpy as np
import pytest
from pytest import approx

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
    "Meter 4\n\ntime\twatts": lambda s: f"{START + 30 - s}\t250.5",
}


@pytest.mark.parametrize("header", FORMS)
def test_logs_as_meters_write_them(header, tmp_path):
    trace = read(tmp_path, "\n".join([header, *map(FORMS[header], range(31))]))
    (row,) = account(trace, [between(START + 5, START + 25)])
    assert (row.energy_j, row.flags) == (approx(20 * 250.5), ())


def test_stamps_without_a_zone_need_one(tmp_path):
    text = "time,watts\n2025-03-01 13:00:00,5\n2025-03-01 13:00:01,5\n"
    assert read(tmp_path, text, time_zone="+01:00").start == START
    with pytest.raises(BadInput, match=r"line 2: .* has no time zone"):
        read(tmp_path, text)
    with pytest.raises(BadInput, match="not a time zone"):
        read(tmp_path, text, time_zone="Nowhere")


def test_a_launch_that_the_log_misses_has_no_energy(tmp_path):
    trace = read(tmp_path, f"time,watts\n{START},5\n{START + 1},5\n")
    for part in (trace, excerpt(trace, "a", START + 3600, START + 3660)):
        (row,) = account(part, [between(START + 3600, START + 3660)])
        assert (row.energy_j, row.flags) == (None, ("gap",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,watts\n0,5\n1,5", "line 2: 0 is not unix time"),
        ("time,watts\n01/02/2025 10:00,5\n01/02/2025 10:01,5", "line 2: .* neither unix time"),
        (f"time,watts\n{START},5\n,5\n{START + 2},5", "line 3: the time is missing"),
        (f"time,watts\n{START},5\n{START + 1},high", "line 3: 'high'"),
        (f"time,volts\n{START},5\n{START + 1},5", "no column of watts"),
        (f"time,a_w,b_w\n{START},5,6\n{START + 1},5,6", "several columns"),
        (f"time,watts\n{START},0\n{START + 1},0", "above 0"),
        ("time,joules\n" + "\n".join(f"{START + s},{5 + s % 2}" for s in range(9)), "cumulative"),
    ],
)
def test_bad_logs(text, message, tmp_path):
    with pytest.raises(BadInput, match=message):
        read(tmp_path, text)
