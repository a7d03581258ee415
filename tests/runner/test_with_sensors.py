"""Studies and single commands on constructed sensors and knobs, which stand in for hardware."""

import json
import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from energy.fake_nvml import FakeGpu, FakeNvml
from energy.fake_sysfs import LiveCounters, rapl_tree
from joulefront.config.study import EnergySettings
from joulefront.energy.calibration import RestReading, save_rest_readings
from joulefront.machine.topology import this_node
from joulefront.runner.single import measure_once
from knobs import kernel
from studies import ONCE, await_that, succeeded
from support import joulefront


@pytest.fixture
def sysfs(study):
    (study.folder / "sys").mkdir()
    return study.folder / "sys"


@pytest.fixture
def rapl(sysfs, monkeypatch, quiet_node):
    """80 W of package and 20 W of memory."""
    monkeypatch.setenv("JOULEFRONT_CACHE", str(sysfs.parent / "cache"))  # for the calibration
    zones = rapl_tree(sysfs, sockets=1)
    with LiveCounters({zones["package-0"]: 80, zones["package-0/dram"]: 20}):
        yield


@pytest.mark.alone
def test_a_study_has_measured_energy_and_a_power_curve(study, rapl):
    mark = 'echo {} timed $(date +%s.%N) >> "$JOULEFRONT_MARKS"'
    study.script("work", f"sleep 1; {mark.format('begin')}; sleep 3; {mark.format('end')}")
    energy = {"sysfs": "sys", "price_per_kwh": 0.36, "co2_g_per_kwh": 360, "rest_w": 50}
    study.configure(programs={"p": {"run": "./work"}}, energy=energy, repeats=ONCE).measure()
    study.report("Power over time")
    (launch,), (choice,) = study.rows("launches"), study.rows("recommendations")
    assert (launch["energy_method"], launch["energy_boundary"]) == ("counter", "package+dram")
    assert launch["energy_j"] == pytest.approx(100 * launch["time_s"], rel=0.05)
    assert (choice["region"], choice["time_s"] < launch["time_s"] - 0.9) == ("timed", True)
    assert choice["measured_energy_j"] == pytest.approx(100 * choice["time_s"], rel=0.05)
    assert choice["energy_j"] == pytest.approx(150 * choice["time_s"], rel=0.05)
    assert choice["cost"] == pytest.approx(choice["energy_j"] * 1e-7)
    assert choice["co2_g"] == pytest.approx(choice["energy_j"] * 1e-4)
    assert {row["name"] for row in study.rows("power")} >= {"powercap package-0", "timed"}
    assert list(study.results.glob("figures/power*.png"))


@pytest.mark.alone
def test_measure_prints_one_object(sysfs, rapl):
    earlier = RestReading(rest_w=60, measured_w=100, load=0, source="ipmi")
    save_rest_readings(this_node().node_type, {"package+dram": earlier})
    command = ["--sysfs", sysfs, "--json", "--", "sh", "-c", "echo noise; sleep 3"]
    done = succeeded(joulefront("measure", *command))
    result = json.loads(done.stdout)
    assert "noise" in done.stderr
    assert result["cpu_s"] < 1 < 3 < result["time_s"]
    assert result["energy_j"] == pytest.approx(100 * result["time_s"], rel=0.05)
    assert (result["energy_method"], result["energy_boundary"]) == ("counter", "package+dram")
    assert result["node_energy_j"] == pytest.approx(160 * result["time_s"], rel=0.05)


def test_the_model_is_not_below_a_socket_that_survives(sysfs, quiet_node):
    zones = rapl_tree(sysfs, sockets=2)  # the second socket's counter stands still
    with LiveCounters({zones["package-0"]: 400}):
        settings = EnergySettings(sysfs=sysfs, idle_w=20, full_w=30)
        result = measure_once(["sleep", "1"], settings, output_to=2).as_json()
    measured_j = next(row["energy_j"] for row in result["sensors"] if row["energy_j"])
    assert (result["energy_method"], result["energy_flags"]) == ("modelled", ["raised"])
    assert measured_j <= result["energy_systematic_j"][0] < result["energy_j"] == 2 * measured_j


def test_a_stuck_sensor_gives_way_to_the_marked_model(sysfs):
    rapl_tree(sysfs, sockets=1)
    watts = ["--idle-w", "50", "--full-w", "50"]
    done = joulefront("measure", "--sysfs", sysfs, *watts, "--json", "--", "sleep", "0.5")
    result = json.loads(done.stdout)
    assert result["energy_method"] == "modelled"
    assert result["energy_j"] == pytest.approx(50 * result["time_s"])
    assert [row["energy_j"] for row in result["sensors"]] == [None, None]
    assert result["warnings"]


@pytest.mark.slow
@pytest.mark.parametrize(("command", "status"), [("false", 1), ("no-such-program", 2)])
def test_measure_tells_a_failure_from_bad_input(command, status):
    done = joulefront("measure", "--", command)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)


def test_a_meters_log_is_applied_afterwards(study, quiet_node):
    config = {"programs": {"p": {"run": "sleep 0.5"}}, "repeats": ONCE}
    meter = {"meter_trace": "meter.csv", "meter_column": "b_w"}
    (launch,) = study.configure(**config, energy=meter).measure()
    assert launch["energy_method"] == "modelled"
    assert "meter.csv" in study.rows("notes")[0]["text"]
    start = launch["started"].timestamp()
    lines = (f"{start + step / 100:.3f};1;250" for step in range(-100, 6000))
    study.write("meter.csv", "\n".join(["time;a_w;b_w", *lines]))
    assert study.measure() == []
    (launch,) = study.rows("launches")
    assert launch["energy_source"] == "trace"
    assert launch["energy_j"] == pytest.approx(250 * launch["time_s"])


@pytest.mark.alone
def test_a_case_is_charged_only_for_the_gpus_that_it_asks_for(study, sysfs, rapl, monkeypatch):
    FakeNvml(FakeGpu("GPU-a", 60), FakeGpu("GPU-b", 300)).install(monkeypatch, sysfs)
    script = "echo cards: $CUDA_VISIBLE_DEVICES; sleep 2"
    program = {"run": script, "shell": True, "gpus": [0, 1], "check": "^cards:( GPU-a)?$"}
    monkeypatch.setattr("joulefront.energy.idle.LONGEST_S", 0)
    energy = {"sysfs": "sys", "rest_w": 10}
    study.configure(programs={"p": program}, energy=energy, repeats=ONCE).measure()
    cpu, gpu = study.rows("cases")
    measured_w = [case["measured_energy_j"] / case["time_s"] for case in (cpu, gpu)]
    assert measured_w == pytest.approx([100, 160], rel=0.1)
    # A card at 300 W is not idle, so it is charged as a hungry idle one.
    assert (cpu["rest_w"], gpu["rest_w"]) == pytest.approx((10 + 60 + 150, 10 + 150), rel=0.1)
    assert cpu["group"] == gpu["group"] and None not in (cpu["on_front"], gpu["on_front"])
    assert "CUDA_VISIBLE_DEVICES=0 " in gpu["command"]
    assert "GPU GPU-a drew no more than at idle: was it used?" in gpu["warnings"]


def test_knobs_hold_during_a_launch_and_one_without_effect_is_dropped(study, sysfs):
    limit = kernel.node(sysfs)[0] / "scaling_max_freq"
    before = kernel.snapshot(sysfs)
    knobs = {"cpu_mhz": [1200, 2400, 9000]}
    program = {"run": ["cat", str(limit)], "knobs": knobs, "metrics": {"khz": r"(\d+)"}}
    launches = study.configure(
        programs={"p": program}, energy={"sysfs": "sys"}, repeats=ONCE
    ).measure()
    khz = {row["launch_id"]: row["value"] for row in study.rows("metrics")}
    seen = {json.loads(row["knobs"]).get("cpu_mhz"): khz[row["launch_id"]] for row in launches}
    assert seen == {1200: 1.2e6, 2400: 2.4e6, None: 3.5e6}
    assert "cpu_mhz=9000 is dropped" in study.rows("notes")[0]["text"]
    assert kernel.snapshot(sysfs) == before
    # The counters stand still, so the energy is modelled, and the model cannot judge clocks.
    assert [case["cpu_mhz"] for case in study.rows("cases") if case["on_front"] is not None] == [
        None
    ]


def _watchdog_of(pid):
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if f" (sh) S {pid} " in path.read_text():
                return int(path.parent.name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "by"),
    [(signal.SIGINT, "the runner"), (signal.SIGKILL, "its watchdog"), (signal.SIGKILL, "the next")],
)
def test_knobs_are_restored_after_a_stop(study, sysfs, how, by):
    kernel.node(sysfs)
    before = kernel.snapshot(sysfs)
    began = study.beside("began")
    study.script("work", f"test -e {began} && exit; touch {began}; sleep 500")
    program = {"run": "./work", "knobs": {"cpu_mhz": 1200}}
    study.configure(programs={"p": program}, energy={"sysfs": "sys"}, repeats=ONCE)
    with study.start(study.measuring()) as runner:
        await_that(began.exists, runner)
        assert kernel.snapshot(sysfs) != before
        if by == "the next":
            os.kill(_watchdog_of(runner.pid), signal.SIGKILL)
        os.killpg(runner.pid, how)
    if by == "its watchdog":
        await_that(lambda: "Restored cpu_mhz" in (study.folder / "output.txt").read_text())
    if by == "the next":
        assert kernel.snapshot(sysfs) != before
        assert "Restored cpu_mhz" in joulefront("measure", "--", "true").stderr
    assert kernel.snapshot(sysfs) == before
