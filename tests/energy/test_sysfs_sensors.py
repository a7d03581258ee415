"""hwmon, Cray and batteries. Trees are synthetic unless they are called captured."""

import errno
import threading
from unittest.mock import Mock

import pytest
from hypothesis import given
from pytest import approx

from energy.fake_sysfs import captured_tree, cray_counters, rapl_tree, write_files
from energy.properties import FEW, texts_of
from energy.readings import energy_of, found, present_values, replay, sample, watts_by_boundary
from joulefront.energy.sampler import SensorSettings
from joulefront.energy.sensors import acpi, amdgpu, cray, kinds, occ, powercap
from joulefront.energy.sensors import battery as batteries
from joulefront.energy.sensors.base import works


@pytest.fixture(autouse=True)
def every_gpu_is_visible(monkeypatch):
    for maker in ("CUDA", "ROCR", "HIP"):
        monkeypatch.delenv(f"{maker}_VISIBLE_DEVICES", raising=False)


def chip(sysfs, number, name, **files):
    return write_files(sysfs / f"class/hwmon/hwmon{number}", name=name, **files)


def test_an_empty_root_has_no_sensors_whatever_this_machine_has(tmp_path):
    rows, statuses = sample(tmp_path, 0)
    assert rows == []
    assert tuple(statuses) == kinds.KINDS
    assert all(status.state == "absent" and status.reason for status in statuses.values())


def test_a_driver_that_raises_or_hangs_is_only_absent(tmp_path, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(kinds, "PATIENCE_S", 0.2)
    monkeypatch.setattr(cray, "discover", lambda _: release.wait())
    monkeypatch.setattr(occ, "discover", lambda _: 1 / 0)
    _, statuses = sample(tmp_path, 0)
    release.set()
    assert "did not answer" in statuses["cray"].reason
    assert statuses["occ"].reason == "division by zero"


@pytest.mark.parametrize(
    ("name", "sources"),
    [("ceems", {"powercap", "cray"}), ("node_exporter", {"powercap", "battery"})],
)
def test_other_hwmon_chips_are_left_alone(name, sources, tmp_path):
    _, statuses = sample(captured_tree(name, tmp_path), 0)
    assert {source for source, status in statuses.items() if status.state == "ok"} == sources


def test_chips_of_other_kinds_are_no_sensors_whatever_their_files_are_called(tmp_path):
    rapl_tree(cray_counters(tmp_path))
    chip(tmp_path, 0, "coretemp", temp1_input=41_000)
    chip(tmp_path, 1, "ina226", power1_average=10**7, energy1_input=5, energy1_label="Esocket0")
    write_files(tmp_path / "class/hwmon/hwmon2", power1_average=10**7)  # it has no name
    _, statuses = sample(tmp_path, 0)
    assert {source for source, s in statuses.items() if s.state == "ok"} == {"powercap", "cray"}


def test_a_cray_node_and_its_parts(tmp_path):
    assert present_values(cray_counters(tmp_path), "cray") == {
        "energy": ("node", 9000),
        "cpu_energy": ("package", 2000),
        "memory_energy": ("dram", 700),
        **{f"accel{n}_energy": ("gpu", 1000 + n) for n in range(4)},
    }


def test_captured_cray_node_and_its_parts(tmp_path):
    values = present_values(captured_tree("ceems", tmp_path, "cray"), "cray")
    assert values.pop("energy") == ("node", 1360621494)
    assert sorted(boundary for boundary, _ in values.values()) == ["dram", *["gpu"] * 4, "package"]
    assert sum(joules for _, joules in values.values()) == 1244556727


@pytest.mark.parametrize(
    ("dies", "visible", "shared_parts"),
    [(0, "0", {"node", "gpu"}), (8, "0,1,2,3", {"node", "gpu"}), (8, "0,1,2,3,4,5,6,7", set())],
)
def test_cray_counters_cover_gpus_that_are_not_ours(
    dies, visible, shared_parts, tmp_path, monkeypatch
):
    sysfs = cray_counters(tmp_path)
    amd_gpus(sysfs, [90] * dies, pci_id="0x7408")
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", visible)
    rows = [row for row in replay(sysfs) if row.source == "cray"]
    assert len(rows) == 7
    assert {row.boundary for row in rows if "shared" in row.flags} == shared_parts


def test_cray_is_read_again_if_an_update_came_between(tmp_path, monkeypatch):
    write_files(tmp_path / "cray/pm_counters", energy="598732067 J", freshness=1)
    (probe,) = found(tmp_path, "cray").probes
    assert probe.read() == 598732067
    freshness, texts = iter("1222"), iter(["5 J", "598732099 J"])
    monkeypatch.setattr(cray, "text_or_empty", lambda _: next(freshness))
    monkeypatch.setattr(cray, "read_file", lambda _: next(texts))
    assert probe.read() == 598732099


@pytest.mark.parametrize(("joules", "gpus"), [(0, {}), (77, {"accel_energy": ("gpu", 77)})])
def test_cray_s_one_counter_for_all_accelerators(joules, gpus, tmp_path):
    write_files(tmp_path / "cray/pm_counters", energy="99 J", accel_energy=f"{joules} J 17 us")
    assert present_values(tmp_path, "cray") == {"energy": ("node", 99)} | gpus


def test_cray_s_mi300a_is_not_added_to_the_cpu(tmp_path):
    write_files(tmp_path / "cray/pm_counters", accel0_energy="77 J 17 us")
    amd_gpus(tmp_path, [300], pci_id="0x74a0")
    assert present_values(tmp_path, "cray") == {"accel0_energy": ("apu", 77)}


@pytest.mark.parametrize("drivers", [["amd_energy"], ["zenergy"], ["zenergy", "amd_energy"]])
def test_amd_energy_takes_each_socket_once_and_no_cores(drivers, tmp_path):
    labels = {"energy1_label": "Ecore000", "energy65_label": "Esocket0"}
    for number, driver in enumerate(drivers):
        chip(tmp_path, number, driver, energy1_input=10**6, energy65_input=9 * 10**6, **labels)
    assert present_values(tmp_path, "amd_energy") == {"Esocket0": ("package", 9)}
    (probe,) = found(tmp_path, "amd_energy").probes
    as_the_driver = [
        (count * 10**6 % 2**64) >> 16 for count in (2**64 // 10**6 - 5, 2**64 // 10**6 + 2**16 - 5)
    ]
    assert energy_of(probe.channel, list(enumerate(as_the_driver))).energy_j == approx(1, rel=1e-4)


@pytest.mark.parametrize(
    ("driver", "packages", "numa_nodes", "is_whole"),
    [
        ("zenergy", "0011", ["0-1", "2-3"], True),
        ("zenergy", "0011", ["0", "1", "2", "3"], False),
        ("amd_energy", "0011", ["0", "1", "2", "3"], True),
        ("amd_energy", "0101", ["0,2", "1,3"], False),
    ],
)
def test_a_socket_that_amd_s_driver_reads_twice_makes_no_total(
    driver, packages, numa_nodes, is_whole, tmp_path
):
    labels = ["Ecore000", "Ecore001", "Ecore002", "Ecore003", "Esocket0", "Esocket1"]
    for number, label in enumerate(labels, 1):
        chip(tmp_path, 0, driver, **{f"energy{number}_label": label, f"energy{number}_input": 5})
    for cpu, package in enumerate(packages):
        write_files(tmp_path / f"devices/system/cpu/cpu{cpu}/topology", physical_package_id=package)
    for node, cpus in enumerate(numa_nodes):
        write_files(tmp_path / f"devices/system/node/node{node}", cpulist=cpus)
    assert list(map(works, found(tmp_path, "amd_energy").probes)) == [True, is_whole]


def test_an_acpi_meter_is_the_node_s_only_if_there_is_no_other(tmp_path):
    write_files(
        tmp_path / "class/hwmon/hwmon0/device", name="power_meter", power1_average=312 * 10**6
    )
    assert watts_by_boundary(replay(tmp_path)) == approx({"node": 312})
    chip(tmp_path, 1, "power_meter", power1_average=150 * 10**6)
    rows = replay(tmp_path)
    assert [row.energy_j / row.time_s for row in rows] == approx([312, 150])
    assert watts_by_boundary(rows) == {}


def test_acpi_all_ones_is_unknown(tmp_path):
    chip(tmp_path, 0, "power_meter", power1_average=0xFFFFFFFF * 1000)
    assert "does not know" in found(tmp_path, "acpi").status.reason


def test_grace_parts_are_not_added_to_their_module(tmp_path):
    for number, (part, watts) in enumerate({"Module": 600, "Grace": 90, "CPU": 70}.items()):
        info = f"{part} Power Socket 0"
        chip(tmp_path, number, "power_meter", power1_average=watts * 10**6, power1_oem_info=info)
    assert watts_by_boundary(replay(tmp_path)) == approx({"module": 600, "package": 90})


def test_power_system_input_of_the_master_controller(tmp_path):
    chip(tmp_path, 0, "occ", power1_label="1_proc", power1_input=90 * 10**6)
    chip(tmp_path, 1, "occ", power4_label="0_system", power4_input=640 * 10**6)
    assert present_values(tmp_path, "occ") == {"system": ("node", 640)}


def amd_gpus(sysfs, watts, pci_id="0x738c", **files):
    for index, power in enumerate(watts):
        device = write_files(sysfs / f"devices/0000:c{index}:00.0", device=pci_id, unique_id=index)
        (device / f"drm/renderD{128 + index}").mkdir(parents=True)
        average = {} if power is None else {"power1_average": round(power * 1e6)}
        (chip(sysfs, 9 - index, "amdgpu", **average, **files) / "device").symlink_to(device)


def gpu_watts(sysfs):
    return [watts for _, watts in present_values(sysfs, "amdgpu").values()]


def test_only_allocated_amd_gpus_are_read(tmp_path, monkeypatch):
    amd_gpus(tmp_path, [30, 70, 50, 20])
    assert gpu_watts(tmp_path) == [30, 70, 50, 20]
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "1,GPU-3")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,3")
    assert gpu_watts(tmp_path) == [70, 20]
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "1")
    assert gpu_watts(tmp_path) == [20]


@pytest.mark.parametrize(
    ("visible", "watts"), [("gpu-AB1", [10]), ("GPU-c,GPU-ab", [30]), ("0,0,1", [10]), ("GPU-", [])]
)
def test_rocm_s_list_takes_the_start_of_a_uuid_and_ends_at_a_repeat(
    visible, watts, tmp_path, monkeypatch
):
    amd_gpus(tmp_path, [10, 20, 30])
    for card, start in enumerate(["ab1", "ab2", "c"]):
        write_files(tmp_path / f"devices/0000:c{card}:00.0", unique_id=start.ljust(16, "0"))
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", visible)
    assert gpu_watts(tmp_path) == watts


def test_an_amd_gpu_that_is_being_reset_is_no_matter_of_permission(tmp_path, monkeypatch):
    amd_gpus(tmp_path, [10])
    monkeypatch.setattr(amdgpu, "read_integer", Mock(side_effect=OSError(errno.EPERM, "")))
    status = found(tmp_path, "amdgpu").status
    assert (status.state, status.fix, "being reset" in status.reason) == ("absent", "", True)


def test_amd_indices_follow_the_compute_driver(tmp_path, monkeypatch):
    amd_gpus(tmp_path, [10, 20, 30])
    for node, minor in enumerate([0, 130, 128]):
        folder = tmp_path / f"class/kfd/kfd/topology/nodes/{node}"
        write_files(folder, properties=f"simd_count 4\ndrm_render_minor {minor}")
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "0")
    assert gpu_watts(tmp_path) == [30]


def test_an_index_among_partitions_names_the_partition_s_card(tmp_path, monkeypatch):
    amd_gpus(tmp_path, [300, 700], pci_id="0x74a1")
    for node, (card, part, minor) in enumerate(
        [(0, 0, 128), (0, 1, 140), (1, 0, 129), (1, 1, 141)]
    ):
        write_files(tmp_path / f"devices/0000:c{card}:00.0", current_compute_partition="DPX")
        properties = f"location_id {(0xC0 + card) << 8 | part}\ndomain 0\ndrm_render_minor {minor}"
        write_files(tmp_path / f"class/kfd/kfd/topology/nodes/{node}", properties=properties)
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "1")
    (row,) = replay(tmp_path)
    assert (row.energy_j / row.time_s, row.flags) == (approx(300), ("shared",))


def test_one_die_of_an_mi250_reports_for_both(tmp_path, monkeypatch):
    amd_gpus(tmp_path, [400, None, 500, 0], pci_id="0x7408")
    assert gpu_watts(tmp_path) == [400, 500]
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "3")
    rows = replay(tmp_path)
    assert watts_by_boundary(rows) == approx({"gpu": 500}, rel=1e-3)
    assert "shared" in rows[0].flags


@pytest.mark.parametrize(
    "sign", [{"in1_label": "vddnb"}, {"pci_id": "0x74a0"}, {"pci_id": "0x74b4"}]
)
def test_an_apu_is_not_a_gpu_to_add_to_the_package(sign, tmp_path):
    amd_gpus(tmp_path, [12], **sign)
    assert list(present_values(tmp_path, "amdgpu").values()) == [("apu", 12)]


def battery(sysfs, name="BAT0", status="Discharging", **files):
    return write_files(sysfs / "class/power_supply" / name, type="Battery", status=status, **files)


@pytest.mark.parametrize(("name", "watts"), [("procfs", 4.83), ("node_exporter", 5.002)])
def test_captured_batteries(name, watts, tmp_path):
    assert present_values(captured_tree(name, tmp_path, "power_supply"), "battery") == {
        "BAT0": ("node", watts)
    }


def test_a_battery_behind_a_link_is_read_by_its_power_before_its_other_files(tmp_path):
    files = {"power_now": 7_250_000, "energy_now": 4 * 10**7, "voltage_now": 12_000_000}
    link = battery(tmp_path, **files)
    link.symlink_to(link.rename(tmp_path / "device"))
    write_files(link.with_name("AC"), type="Mains", online=0)
    assert present_values(tmp_path, "battery") == {"BAT0": ("node", 7.25)}


def test_battery_by_current_and_voltage_beside_a_spare_and_a_mouse(tmp_path):
    battery(tmp_path, current_now=-1_500_000, voltage_now=12_000_000)
    battery(tmp_path, "BAT1", "Not charging", power_now=0)
    battery(tmp_path, "hidpp_battery_0", scope="Device", power_now=5)
    assert present_values(tmp_path, "battery") == {"BAT0+BAT1": ("node", 18)}


def test_battery_with_no_current_is_read_by_its_charge(tmp_path):
    folder = battery(tmp_path, current_now="", charge_now=4_000_000, voltage_now=12_000_000)
    (probe,) = found(tmp_path, "battery").probes
    before = probe.read()
    write_files(folder, charge_now=3_750_000, voltage_now=11_000_000)
    row = energy_of(probe.channel, [(0.0, before), (900.0, probe.read())])
    assert row.energy_j == approx(0.25 * 12 * 3600)


def test_battery_counts_only_while_it_discharges(tmp_path):
    folder = battery(tmp_path, power_now=9_000_000)
    (probe,) = found(tmp_path, "battery").probes
    write_files(folder, status="Charging")
    with pytest.raises(ValueError, match="unplug"):
        probe.read()
    rows, statuses = sample(tmp_path, 0)
    assert (rows, statuses["battery"].state) == ([], "absent")


def test_a_battery_that_helps_a_weak_charger_does_not_measure_the_machine(tmp_path):
    battery(tmp_path, power_now=9_000_000)
    charger = write_files(tmp_path / "class/power_supply/ucsi", type="USB", online=0)
    assert present_values(tmp_path, "battery") == {"BAT0": ("node", 9)}
    write_files(charger, online=1)
    assert "plugged in" in found(tmp_path, "battery").status.reason


@FEW
@given(texts_of("0", "75", "9" * 30, " J", " us", "-", ".", " ", "\n", "\0", "\N{SUPERSCRIPT TWO}"))
def test_whatever_a_sensor_s_files_hold_gives_energy_or_a_reason(tmp_path_factory, text):
    sysfs = tmp_path_factory.getbasetemp() / "garbled"
    zone = sysfs / "class/powercap/intel-rapl:0"
    write_files(zone, name="package-0", energy_uj=text, max_energy_range_uj=text)
    write_files(sysfs / "cray/pm_counters", energy=text, raw_scan_hz=text)
    chip(sysfs, 0, "power_meter", power1_average=text, power1_average_interval=text)
    battery(sysfs, power_now=text, energy_now=text)
    for kind in (powercap, cray, acpi, batteries):
        assert kind.discover(SensorSettings(sysfs)).status.reason
    for row in replay(sysfs):
        assert row.reason if row.energy_j is None else 0 < row.energy_j <= 30_000 * row.time_s
