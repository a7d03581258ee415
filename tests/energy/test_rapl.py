import errno
import os
import shutil
import time

import pytest
from pytest import approx

from energy.fake_sysfs import LiveCounters, captured_tree, rapl_tree, rapl_zone, write_files
from energy.readings import found, replay, sample, watts_by_boundary
from joulefront.energy.idle import measure_idle
from joulefront.energy.model import known_tdp_w
from joulefront.energy.sampler import Sampler, SensorSettings
from joulefront.energy.sensors import perf

LOOSELY = 0.2  # tells one count of a zone from none or two, in a brief launch on a busy machine


@pytest.mark.alone
def test_a_live_counter_that_wraps_several_times_is_read_within_two_percent(tmp_path):
    zones = rapl_tree(tmp_path, range_uj=100 * 10**6)
    watts = {folder: 25 if "dram" in name else 120 for name, folder in zones.items()}
    with LiveCounters(watts):
        rows, _ = sample(tmp_path, 4.0)
    assert rows[0].energy_j > 4 * 100
    expected = {"package+dram": 290, "package": 240, "dram": 50}
    assert watts_by_boundary(rows) == approx(expected, rel=0.02)


@pytest.mark.parametrize("name", ["procfs", "node_exporter"])
def test_captured_desktop(name, tmp_path):
    sysfs = captured_tree(name, tmp_path)
    package, core, other = found(sysfs, "powercap").probes
    assert (package.channel.name, package.read()) == ("package-0", 240422366267)
    assert (core.channel.name, core.channel.boundary) == ("package-0/core", "core")
    assert package.channel.wraps_at == 262143328850
    if name == "procfs":  # in the hexadecimal zone `a`
        assert (other.channel.name, other.read()) == ("package-10", 240422366267)
    else:  # this tree's CPUs are in two sockets
        with pytest.raises(ValueError, match="no RAPL zone for package-1"):
            other.read()
    assert known_tdp_w(sysfs) == 95  # the limit in force is 4090 W


def test_captured_server_lists_each_dram_twice_and_has_four_counters(tmp_path):
    probes = found(captured_tree("ceems", tmp_path, "powercap"), "powercap").probes
    assert [(probe.channel.name, probe.channel.wraps_at) for probe in probes] == [
        ("package-0", 262143328850),
        ("package-0/dram", 65712999613),
        ("package-1", 262143328850),
        ("package-1/dram", 65712999613),
    ]


def test_a_zone_that_is_listed_twice_counts_once_and_each_has_its_own_range(tmp_path):
    for socket in (0, 10):  # the kernel numbers zones in hexadecimal
        package = rapl_zone(tmp_path, f"{socket:x}", f"package-{socket}", 100 + socket, 9000)
        for number, part in enumerate(["core", "dram"]):
            listed = rapl_zone(tmp_path, f"{socket:x}:{number}", part, 1 + number + socket, 500)
            listed.symlink_to(listed.rename(package / listed.name))
    channels = [(probe.channel, probe.read()) for probe in found(tmp_path, "powercap").probes]
    assert [(c.name, c.boundary, c.wraps_at, count) for c, count in channels] == [
        ("package-0", "package", 9000, 100),
        ("package-0/core", "core", 500, 1),
        ("package-0/dram", "dram", 500, 2),
        ("package-10", "package", 9000, 110),
        ("package-10/core", "core", 500, 11),
        ("package-10/dram", "dram", 500, 12),
    ]


def test_the_tdp_is_the_rated_power_and_not_the_limit_in_force(tmp_path):
    write_files(rapl_zone(tmp_path, "0", "package-0", tdp_w=65), constraint_0_power_limit_uw=10**9)
    assert known_tdp_w(tmp_path) == 65


def test_mmio_counts_only_in_place_of_an_unreadable_zone(tmp_path):
    msr = rapl_zone(tmp_path, "0", "package-0", 5_000_000)
    rapl_zone(tmp_path, "mmio:0", "package-0", 7_000_000)
    assert [probe.read() for probe in found(tmp_path, "powercap").probes] == [5_000_000]
    (msr / "energy_uj").unlink()
    assert [probe.read() for probe in found(tmp_path, "powercap").probes] == [7_000_000]


def test_psys_between_the_sockets_hides_neither_and_is_not_added(tmp_path):
    names = {"package-0": 100, "psys": 500, "package-1": 60}
    zones = {rapl_zone(tmp_path, str(i), name): names[name] for i, name in enumerate(names)}
    assert watts_by_boundary(replay(tmp_path, zones)) == approx({"package": 160})


@pytest.mark.parametrize(("second_uj", "watts"), [(10**6, 68), (9 * 10**9, 136)])
def test_dies_add_unless_they_mirror_one_counter(second_uj, watts, tmp_path):
    first = rapl_zone(tmp_path, "0", "package-0-die-0", 10**6)
    second = rapl_zone(tmp_path, "1", "package-0-die-1", second_uj)
    assert watts_by_boundary(replay(tmp_path, {first: 68, second: 68})) == approx(
        {"package": watts}
    )


def test_the_dies_of_a_second_socket_are_numbered_on_and_count_once(tmp_path):
    names = [f"package-{die // 4}-die-{die}" for die in range(8)]  # as on first-generation EPYC
    zones = {
        rapl_zone(tmp_path, str(die), name, 10**6 + die // 4 * 10**10): 100
        for die, name in enumerate(names)
    }
    assert watts_by_boundary(replay(tmp_path, zones)) == approx({"package": 200})


def test_a_socket_s_rated_power_is_that_of_all_its_dies(tmp_path):
    for die in range(4):
        rapl_zone(tmp_path, str(die), f"package-{die // 2}-die-{die % 2}", tdp_w=175)
    assert known_tdp_w(tmp_path) == 350


def test_a_socket_without_a_zone_spoils_the_sum(tmp_path):
    zones = rapl_tree(tmp_path, dram=False)
    shutil.rmtree(zones["package-1"])
    with LiveCounters({zones["package-0"]: 100}):
        rows, _ = sample(tmp_path, 0.1)
    assert rows[0].energy_j > 0
    assert rows[1].reason == "there is no RAPL zone for package-1"
    assert watts_by_boundary(rows) == {}


def test_denied_is_told_from_absent_and_comes_with_the_fix(tmp_path, monkeypatch):
    assert found(tmp_path, "powercap").status.state == "absent"
    rapl_tree(tmp_path)
    real_open = os.open

    def as_a_user(path, *arguments, **options):  # mode 0400 would not stop tests run as root
        if str(path).endswith("energy_uj"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return real_open(path, *arguments, **options)

    monkeypatch.setattr(os, "open", as_a_user)
    rows, statuses = sample(tmp_path, 0)
    assert statuses["powercap"].state == "denied"
    assert "chmod a+r" in statuses["powercap"].fix
    assert [(row.energy_j, row.flags) for row in rows] == [(None, ("unreadable",))] * 4
    assert rows[0].reason.endswith("energy_uj: permission denied")


@pytest.mark.parametrize("damage", ["text", "empty", "gone", "pipe", "folder"])
def test_a_sensor_that_breaks_during_a_launch_gives_null_and_the_reason(damage, tmp_path):
    counter = rapl_zone(tmp_path, "0", "package-0") / "energy_uj"

    def launch():
        counter.unlink()
        {
            "text": lambda: counter.write_bytes(b"\xff12x"),
            "empty": counter.touch,
            "gone": lambda: None,
            "pipe": lambda: os.mkfifo(counter),
            "folder": counter.mkdir,
        }[damage]()
        time.sleep(0.01)

    (row,), _ = sample(tmp_path, launch)
    assert (row.energy_j, row.flags) == (None, ("unreadable",))
    assert row.reason
    assert row.time_s >= 0.01


def test_a_launch_ends_when_it_ends_and_not_at_the_next_sample(tmp_path):
    with LiveCounters({rapl_zone(tmp_path, "0", "package-0"): 100}):
        (row,), _ = sample(tmp_path, 0.4, interval_s=3600)
    assert row.energy_j / row.time_s == approx(100, rel=LOOSELY)


def test_a_long_interval_is_cut_to_what_the_counter_allows(tmp_path):
    rapl_zone(tmp_path, "0", "package-0")
    with Sampler(SensorSettings(tmp_path, interval_s=3600)) as sampler:
        assert sampler.channels[0].interval_s < 262143 / 1000 / 2


def test_each_launch_has_its_own_trace(tmp_path):
    rapl_zone(tmp_path, "0", "package-0")
    with Sampler(SensorSettings(tmp_path, interval_s=0.01)) as sampler:
        sampler.begin()
        first = sampler.end()
        kept = first.to_json()
        sampler.begin()
        time.sleep(0.1)
        second = sampler.end()
    assert first.to_json() == kept
    assert all(second.start - 1e-5 <= t <= second.end + 1e-5 for t, _ in second.series[0].readings)
    assert len(second.series[0].readings) > 2


def test_idle_power_and_whether_the_node_was_idle(tmp_path, monkeypatch):
    with Sampler(SensorSettings(tmp_path)) as sampler:
        assert measure_idle(sampler, 3600) == []
    busy_s = iter([0.0, 0.01, 1.0, 9.0])
    monkeypatch.setattr("joulefront.energy.sampler.busy_cpu_s", lambda: next(busy_s))
    zone = rapl_zone(tmp_path, "0", "package-0")
    with LiveCounters({zone: 40}), Sampler(SensorSettings(tmp_path)) as sampler:
        quiet, busy = measure_idle(sampler, 0.5), measure_idle(sampler, 0)
    assert watts_by_boundary(quiet) == approx({"package": 40}, rel=LOOSELY)
    assert "shared" not in quiet[0].flags
    assert "shared" in busy[0].flags
    assert busy[0].time_s >= sampler.channels[0].shortest_s


def power_pmu(sysfs):
    """The kernel's software clock, scaled to 50 W, stands in for the energy event."""
    pmu = write_files(sysfs / "bus/event_source/devices/power", type=1, cpumask=0)
    write_files(pmu / "events", **{"energy-pkg": "event=0x00", "energy-pkg.scale": "5e-8"})


def test_perf_events_through_the_real_system_call(tmp_path):
    power_pmu(tmp_path)
    rows, statuses = sample(tmp_path, 0.5)
    if statuses["perf"].state != "ok":
        pytest.skip(f"perf events: {statuses['perf'].reason}")
    assert watts_by_boundary(rows) == approx({"package": 50}, rel=LOOSELY)
    rapl_zone(tmp_path, "0", "package-0")
    assert [row.source for row in sample(tmp_path, 0)[0]] == ["powercap"]


def test_perf_events_that_are_not_permitted(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EACCES, "Permission denied")

    power_pmu(tmp_path)
    monkeypatch.setattr(perf, "open_event", refuse)
    status = found(tmp_path, "perf").status
    assert status.state == "denied"
    assert "perf_event_paranoid=0" in status.fix
