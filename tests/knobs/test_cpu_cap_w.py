import time
from itertools import accumulate

import pytest

from energy.fake_sysfs import LiveCounters, captured_tree, rapl_tree, write_files
from energy.readings import series_of
from joulefront.energy.knobs.control import Controls, commands
from joulefront.energy.sampler import SensorSettings
from joulefront.energy.sensors.powercap import rapl_channel
from joulefront.energy.trace import Trace
from joulefront.launch.command import Command
from joulefront.launch.node_monitor import NodeMonitor, NodeOrder
from knobs.kernel import file_modes_apply, number, package, snapshot
from support import run

LONG_TERM = "constraint_1_power_limit_uw"


def changed(sysfs, watts):
    """The result, and the files that differ during the block. All are restored after it."""
    before = snapshot(sysfs)
    with Controls(sysfs).applied({"cpu_cap_w": watts}) as found:
        during = snapshot(sysfs)
    assert snapshot(sysfs) == before
    return found["cpu_cap_w"], {p: int(text) for p, text in during.items() if text != before[p]}


def switched_off(sysfs, zone, name=None):
    """A package with only a long-term limit, which is off."""
    folder = package(sysfs, zone, name, enabled=0)
    (folder / "constraint_0_name").unlink()
    return folder


def test_each_package_gets_the_long_term_limit_and_is_enabled(sysfs, kernel):
    first, second = package(sysfs, 0), switched_off(sysfs, 2, "package-1")
    package(sysfs, 1, "psys")
    found, files = changed(sysfs, 100.2)
    assert (found.effective, found.asked, found.actual) == (True, 100.2, 100.125)
    assert "mean over 0.999 s" in found.reason
    limit = 100_125_000
    assert files == {first / LONG_TERM: limit, second / LONG_TERM: limit, second / "enabled": 1}
    assert first in kernel.clamped


@pytest.mark.parametrize(
    ("files", "state", "words"),
    [
        ({"enabled": 0}, "denied", "could remove its short-term limit"),
        ({"constraint_0_power_limit_uw": 0}, "absent", "short-term limit of 0 W"),
    ],
)
def test_a_short_term_limit_is_neither_removed_nor_made_to_bind(sysfs, kernel, files, state, words):
    write_files(package(sysfs, 0), **files)
    found, written = changed(sysfs, 100)
    assert (found.effective, written, words in found.reason) == (False, {}, True)
    assert kernel.clamped == kernel.short_term_off == set()
    assert Controls(sysfs).status("cpu_cap_w").state == state


def test_a_cap_that_the_site_sets_during_a_launch_stays(sysfs, kernel):
    first, second = package(sysfs, 0), package(sysfs, 1)
    with Controls(sysfs).applied({"cpu_cap_w": 100}):
        kernel.write(first / LONG_TERM, 80_000_000)
    assert (number(first / LONG_TERM), number(second / LONG_TERM)) == (80_000_000, 150_000_000)


@pytest.mark.parametrize(
    ("watts", "holds"),
    [([101] * 60, True), ([180] * 2, True), ([180] * 2 + [100] * 5, True), ([125] * 60, False)],
)
def test_measured_power_has_the_last_word(sysfs, kernel, watts, holds):
    for socket in range(2):
        package(sysfs, socket)
    joules = {"package-0": [30] * len(watts), "package-1": watts, "psys": [400] * len(watts)}
    series = tuple(
        series_of(
            rapl_channel("powercap", name, name.split("-")[0], 1), enumerate(accumulate([0, *used]))
        )
        for name, used in joules.items()
    )
    controls = Controls(sysfs)
    with controls.applied({"cpu_cap_w": 100}) as found:
        verdict = controls.checked(found, Trace("a", 0, len(watts), series))["cpu_cap_w"]
    assert verdict.effective == holds
    assert holds or "package-1 drew 125 W where 100 W" in verdict.reason


def test_a_launch_that_exceeds_its_cap_is_told_so(sysfs, tmp_path):
    zone = write_files(package(sysfs, 0), constraint_1_time_window_us=976)
    order = NodeOrder(tmp_path / "launch", Command(("true",), {}, knobs={"cpu_cap_w": 20}))
    with NodeMonitor(SensorSettings(sysfs)) as monitor, LiveCounters({zone: 150}):
        monitor.begin(order)
        time.sleep(0.3)
        assert "accepted, but package-0 drew" in monitor.end().knobs["cpu_cap_w"].reason


def test_dies_share_their_packages_cap(sysfs, kernel):
    dies = [package(sysfs, die, f"package-0-die-{die}") for die in (0, 1)]
    found, files = changed(sysfs, 200)
    assert found.actual == 200
    assert files == {die / LONG_TERM: 100_000_000 for die in dies}
    assert Controls(sysfs).status("cpu_cap_w").high == 300


@pytest.mark.parametrize(
    ("fault", "file", "watts", "words"),
    [
        ("refused", LONG_TERM, 100, "permission denied"),
        ("ignored", LONG_TERM, 100, "reads back 150 W for 100 W (1 of 2"),
        ("ignored", "enabled", 100, "stays disabled"),
        ("ignored", "name", 400, "above the highest setting, 150 W"),
    ],
)
def test_a_cap_that_does_not_hold_everywhere_is_undone(sysfs, kernel, fault, file, watts, words):
    package(sysfs, 0)
    getattr(kernel, fault).add(switched_off(sysfs, 1) / file)
    found, files = changed(sysfs, watts)
    assert (found.effective, files) == (False, {})
    assert words in found.reason


def test_an_ignored_write_is_no_rounding(sysfs, kernel):
    kernel.ignored.add(package(sysfs, 0))
    assert "unchanged" in changed(sysfs, 149.5)[0].reason
    assert changed(sysfs, 150)[0].effective


def test_amd_has_counters_but_no_cap(sysfs):
    rapl_tree(sysfs, tdp_w=None)
    status = Controls(sysfs).status("cpu_cap_w")
    assert (status.state, status.fix) == ("absent", "")
    assert "no long_term" in status.reason


def test_a_read_only_switch_denies(sysfs):
    (package(sysfs, 0) / "enabled").chmod(0o444)
    with file_modes_apply():
        status = Controls(sysfs).status("cpu_cap_w")
        found, files = changed(sysfs, 100)
    assert (status.state, found.effective, files) == ("denied", False, {})
    assert "/etc/udev/rules.d/" in status.fix


@pytest.mark.parametrize(
    ("name", "rated_w", "zones", "is_off"),
    [("procfs", 95, "0a", False), ("node_exporter", 95, "0", False), ("ceems", 150, "01", True)],
)
def test_captured_trees(tmp_path, name, rated_w, zones, is_off):
    sysfs = captured_tree(name, tmp_path / name, "powercap")
    if is_off:
        fix = Controls(sysfs).status("cpu_cap_w").fix
        assert run("sh", "-c", fix.replace("/sys/", f"{sysfs}/")).stdout == "1\n"
    assert Controls(sysfs).status("cpu_cap_w").high == rated_w
    folders = [sysfs / f"class/powercap/intel-rapl:{zone}" for zone in zones]
    expected = {folder / "constraint_0_power_limit_uw": 80_000_000 for folder in folders}
    assert changed(sysfs, 80)[1] == expected


def test_the_line_to_paste_makes_the_same_settings(sysfs):
    for zone, name in enumerate(["package-1-die-0", "package-1-die-1", "package-10", "psys"]):
        switched_off(sysfs, zone, name)
    with Controls(sysfs).applied({"cpu_cap_w": 90}):
        ours = snapshot(sysfs)
    (line,) = commands({"cpu_cap_w": 90})
    done = run("sh", "-c", line.replace("sudo ", "").replace("/sys/", f"{sysfs}/"))
    assert done.stderr == ""
    assert snapshot(sysfs) == ours
    assert number(sysfs / "class/powercap/intel-rapl:0" / LONG_TERM) == 45_000_000
