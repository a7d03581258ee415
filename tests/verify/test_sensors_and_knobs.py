"""Real launches, on constructed sysfs trees and a stand-in for NVML that follow their load."""

import threading
import time
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from importlib.machinery import ModuleSpec

import pytest

from device import emulator
from energy.fake_sysfs import write_files
from joulefront.energy.knobs import base, gpu_mhz, nvidia
from joulefront.energy.knobs import sysfs as sysfs_knobs
from joulefront.energy.knobs.control import Controls
from joulefront.store.records import DeadKnob
from joulefront.verify import knobs, nodes, sensors
from knobs.kernel import Kernel, node, snapshot
from knobs.test_gpu_knobs import Card, Driver
from verify.checking import by_name, states

# At rest, and under load.
WATTS = {"package-0": (40, 120), "package-1": (40, 120), "energy": (400, 800)}
WATTS["cpu_energy"] = (85, 250)


@contextmanager
def drawing(checker, watts):
    """Two RAPL packages, and a Cray node's counters for itself and its processors."""
    cray = write_files(checker.sysfs / "cray/pm_counters", raw_scan_hz=200)
    joules, stop = dict.fromkeys(watts, 1000.0), threading.Event()

    def advance(seconds):
        for name, (rest_w, load_w) in watts.items():
            joules[name] += seconds * (load_w if checker.is_loaded("cpu") else rest_w)
            if name.startswith("package"):
                zone = checker.sysfs / f"class/powercap/intel-rapl:{name[-1]}"
                write_files(zone, energy_uj=round(joules[name] * 1e6))
            else:
                write_files(cray, **{name: f"{round(joules[name])} J"})

    def run():
        last = time.monotonic()
        while not stop.wait(0.004):
            advance((now := time.monotonic()) - last)
            last = now

    advance(0)
    (thread := threading.Thread(target=run)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def conclusive(evidence):
    """As on a quiet node and after a long load, which a test cannot wait for."""
    evidence = deepcopy(evidence)
    for each in evidence.launches:
        each.busy_cpus = {}
        for row in each.launch.energy:
            row.flags = tuple(flag for flag in row.flags if flag != "short")
    return evidence


def changed(evidence, program, channel, factor):
    """With one channel of one launch off by a factor, or without a figure for None."""
    evidence = deepcopy(evidence)
    for row in evidence.of(program)[0].launch.energy:
        if row.channel == channel:
            row.energy_j = factor and factor * row.energy_j
    return evidence


@pytest.fixture
def kernel(checker, monkeypatch):
    """Its clock and its cap set the probe's speed, unless they are among its `inert` files."""
    kernel = Kernel()
    kernel.inert = set()
    limits = {"scaling_max_freq": 3_500_000, "constraint_1_power_limit_uw": 150_000_000}

    def set_speed(path, value):
        if path.name in limits.keys() - kernel.inert:
            checker.set_speed(value / limits[path.name])

    kernel.before_write = set_speed
    monkeypatch.setattr(sysfs_knobs, "write_file", kernel.write)
    monkeypatch.setattr(base, "SETTLE_S", 1e-3)
    monkeypatch.setattr(knobs, "REPEATS", 1)
    node(checker.sysfs)
    checker.on_the_stand_in()
    return kernel


@pytest.mark.slow
def test_sound_sensors_pass_and_each_fault_in_their_figures_fails(checker, kernel):
    cpus = checker.nodes(load_s=1.5)
    with drawing(checker, WATTS):
        evidence = conclusive(checker.measure(sensors.programs(cpus) | knobs.survey(cpus)))
    checks = by_name(sensors.judge(cpus, evidence))
    assert {name: check.state for name, check in checks.items()} == dict.fromkeys(
        ("cray, CPU load", "powercap, CPU load", "sensors agree"), "passed"
    ), checks
    assert checks["sensors agree"].text.startswith("1 pair of one boundary within 15%; no part")
    rest_s, load_s = (evidence.of(name)[0].launch.regions[1][3] for name in ("rest", "cpu-load"))
    assert load_s > 10 * rest_s  # of CPU time
    clock, cap = sorted(knobs.choose(cpus, evidence)[0], key=lambda each: -each.value)
    assert (clock.value, cap.value) == (800, pytest.approx(72, abs=10))

    def fault(evidence, name="sensors agree", state="failed"):
        check = by_name(sensors.judge(cpus, evidence))[name]
        assert (check.state, bool(check.cure)) == (state, state != "passed"), check
        return check.text

    assert " is not " in fault(changed(evidence, "cpu-load", "cpu_energy", 1.4))
    assert "above its whole" in fault(changed(evidence, "cpu-load", "energy", 0.2))
    silent = changed(evidence, "rest", "package-1", None)
    assert "package-1 on" in fault(silent, "powercap, CPU load")
    elsewhere = deepcopy(evidence)
    elsewhere.of("cpu-load")[0].launch.hosts.append("n2")
    assert "other nodes" in fault(elsewhere, "sensors, CPU load", "skipped")
    elsewhere.of("rest")[0].launch.hosts.append("n2")
    assert "n2 has no such sensor" in fault(elsewhere, "cray, CPU load")

    def accounted(load_share, method="counter"):
        found = deepcopy(evidence)
        for name, share in (("rest", 1), ("cpu-load", load_share)):
            launch = (probe := found.of(name)[0]).launch
            own = next(row for row in launch.energy if row.channel == "energy")
            probe.accounted = replace(own, source="sacct", method=method, channel="plugin")
            probe.accounted.energy_j = share and share * own.energy_j
        return found

    fault(accounted(1), "sacct, CPU load", "passed")
    assert "2 pairs of one boundary" in fault(accounted(1), state="passed")
    assert "by sacct" in fault(accounted(2))
    assert "did not rise" in fault(accounted(0.3), "sacct, CPU load")
    assert "too brief" in fault(accounted(2, "integrated"), state="skipped")
    assert "too brief" in fault(accounted(None), "sacct, CPU load", "skipped")


def test_a_flat_and_a_frozen_counter_fail(checker, kernel):
    cpus = checker.nodes(load_s=1)
    with drawing(checker, WATTS | {"package-1": (80, 50), "energy": (0, 0)}):
        evidence = conclusive(checker.measure(sensors.programs(cpus)))
    checks = by_name(sensors.judge(cpus, evidence))
    flat, frozen = checks["powercap, CPU load"], checks["cray, CPU load"]
    assert (flat.state, frozen.state) == ("failed", "failed")
    assert flat.text.startswith("package-1 on ") and "did not rise" in flat.text
    assert frozen.text.startswith("energy on ") and "gave no energy" in frozen.text
    evidence.of("rest")[0].busy_cpus = {"host": 1.5}
    busy = by_name(sensors.judge(cpus, evidence))
    assert busy["powercap, CPU load"].state == "skipped"
    assert busy["cray, CPU load"] == frozen

    powercap = next(each for each in evidence.sessions[0].sensors if each["source"] == "powercap")
    powercap |= {"state": "denied", "fix": "chmod"}
    for row in (row for each in evidence.launches for row in each.launch.energy):
        row.energy_j = None if row.source == "powercap" else row.energy_j
    denied = by_name(sensors.judge(cpus, evidence))
    assert "powercap, CPU load" not in denied
    assert (denied["sensor powercap"].state, denied["sensor powercap"].command) == (
        "skipped",
        "chmod",
    )


def tried(checker, on):
    first = checker.measure(knobs.survey(on))
    settings, _ = knobs.choose(on, first)
    return settings, checker.measure(knobs.programs(on, settings, first))


@pytest.mark.slow
def test_a_cpu_knob_must_slow_the_load(checker, kernel):
    cpus, before = checker.nodes(load_s=0.1), snapshot(checker.sysfs)
    kernel.inert = {"constraint_1_power_limit_uw"}
    settings, evidence = tried(checker, cpus)
    checks = by_name(knobs.judge(cpus, settings, evidence))
    assert (checks["cpu_mhz"].state, checks["cpu_cap_w"].state) == ("passed", "failed")
    assert checks["cpu_mhz"].text == "at 800 MHz the load ran at 23% of its speed"
    assert checks["cpu_cap_w"].text.endswith("ran at 100% of its speed")
    assert snapshot(checker.sysfs) == before

    disturbed = deepcopy(evidence.of("cpu_mhz-unset")[0])
    disturbed.records[0]["speed"] = 0.2
    evidence.launches.append(disturbed)
    assert states(knobs.judge(cpus, settings, evidence))["cpu_mhz"] == "skipped"


@pytest.mark.slow
def test_a_clock_that_does_not_take_fails_and_a_sound_cap_passes(checker, kernel):
    cpus = checker.nodes(load_s=0.1)
    kernel.inert = {"scaling_max_freq"}
    kernel.ignored = set(checker.sysfs.glob("devices/system/cpu/cpufreq/policy*"))
    settings, evidence = tried(checker, cpus)
    checks = by_name(knobs.judge(cpus, settings, evidence))
    assert (checks["cpu_mhz"].state, checks["cpu_cap_w"].state) == ("failed", "passed")
    assert "did not take" in checks["cpu_mhz"].text

    # With no permission of our own, only a launcher could set it, and nothing said that it may.
    (clock,) = (each for each in settings if each.status.name == "cpu_mhz")
    unsure = replace(clock, status=replace(clock.status, state="denied"))
    assert states(knobs.judge(cpus, [unsure], evidence)) == {"cpu_mhz": "skipped"}


@pytest.mark.slow
def test_a_card_must_rise_and_its_knobs_must_slow_it(checker, monkeypatch):
    """The emulator runs the load. The card's clock sets its speed, and its cap does nothing."""

    class LoadedCard(Card):
        def answer(self, supported=True):
            self.watts = 500.0 if checker.is_loaded("gpu") else 80.0
            super().answer(supported)

        def set(self, **values):
            super().set(**values)
            checker.set_speed((self.lock_mhz or 1980) / 1980)

    checker.on_the_stand_in()
    checker.set(emulator.environment() | {"STANDIN_GPU_KNOBS": "1", nvidia.UNLOCKED_VARIABLE: "1"})
    card = LoadedCard("GPU-aa11", has_counter=False, busy_file=checker.state / "busy")
    Driver(card).install(monkeypatch, checker.sysfs)
    monkeypatch.setattr(nvidia, "REAL_SYSFS", checker.sysfs)
    monkeypatch.setattr(nvidia, "is_administrator", lambda: True)
    monkeypatch.setattr(knobs, "REPEATS", 1)
    gpus = checker.nodes("gpu")
    monkeypatch.setattr(nodes, "find_spec", lambda _: None)
    assert sensors.programs(gpus) == {}
    monkeypatch.setattr(nodes, "find_spec", lambda name: ModuleSpec(name, None))
    first = checker.measure(sensors.programs(gpus) | knobs.survey(replace(gpus, sysfs="/sys")))
    assert states(sensors.judge(gpus, first))["nvml, GPU load"] == "passed"
    flat = changed(first, "gpu-load", "GPU-aa11", 0.1)
    assert states(sensors.judge(gpus, flat))["nvml, GPU load"] == "skipped"  # as too brief
    assert states(sensors.judge(gpus, conclusive(flat)))["nvml, GPU load"] == "failed"

    settings, _ = knobs.choose(gpus, changed(first, "gpu-load", "GPU-aa11", 0.5))
    assert [each.status.name for each in settings] == ["gpu_mhz"]  # no cap is below such a load
    settings, _ = knobs.choose(gpus, first)
    second = checker.measure(knobs.programs(replace(gpus, load_s=0.1), settings, first))
    assert states(knobs.judge(gpus, settings, second)) == {
        "gpu_mhz": "passed",
        "gpu_cap_w": "failed",
    }

    monkeypatch.delenv(nvidia.UNLOCKED_VARIABLE)
    monkeypatch.setattr(gpu_mhz, "_WATCH_S", 0.01)
    with Controls(checker.sysfs).applied({"gpu_mhz": 345}) as refused:  # it may have a site's lock
        second.dead_knobs.append(DeadKnob("", "gpu_mhz", 345, refused["gpu_mhz"].reason, 0))
    assert states(knobs.judge(gpus, settings, second))["gpu_mhz"] == "skipped"
