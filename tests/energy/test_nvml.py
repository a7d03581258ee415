import inspect
import sys
import time

import pynvml
import pytest
from pytest import approx

from energy.fake_nvml import FakeGpu, FakeNvml
from energy.fake_sysfs import write_files
from energy.readings import found, replay, sample, watts_by_boundary
from joulefront.energy.sampler import SensorSettings
from joulefront.energy.sensors.base import Unavailable
from joulefront.energy.sensors.gpus import allocated_gpus
from joulefront.launch.command import Command
from joulefront.launch.node_monitor import NodeMonitor, NodeOrder
from joulefront.machine.layout import Layout


def test_the_stand_in_has_the_real_names_and_parameters():
    names = [name for name in vars(FakeNvml) if name.startswith("nvml")]
    assert len(names) > 10
    for name in names:
        assert inspect.signature(getattr(FakeNvml(), name)) == inspect.signature(
            getattr(pynvml, name)
        )


def selected(gpus, **environment):
    nvml = FakeNvml(*gpus)
    nvml.nvmlInit()
    return [gpu.uuid + "*" * gpu.sliced for gpu in allocated_gpus(nvml, environment)]


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        ("1", ["GPU-ab"]),
        ("1, 0", ["GPU-ab", "GPU-aa"]),
        ("GPU-ab", ["GPU-ab"]),
        ("GPU-c", ["GPU-cc*"]),
        ("GPU-a", []),
        ("MIG-2,MIG-1", ["GPU-cc*"]),
        ("MIG-GPU-cc/1/0", ["GPU-cc*"]),
        ("0,-1,1", ["GPU-aa"]),
        ("0,7,1", ["GPU-aa"]),
        ("", []),
        ("NoDevFiles", []),
    ],
)
def test_cuda_visible_devices(visible, expected):
    gpus = FakeGpu("GPU-aa"), FakeGpu("GPU-ab"), FakeGpu("GPU-cc", slices=("MIG-1", "MIG-2"))
    assert selected(gpus, CUDA_VISIBLE_DEVICES=visible) == expected


def test_an_index_among_unlike_gpus_is_not_guessed():
    gpus = FakeGpu("GPU-a", name="Quadro P400"), FakeGpu("GPU-b")
    with pytest.raises(Unavailable, match="fastest first"):
        selected(gpus, CUDA_VISIBLE_DEVICES="0")
    assert selected(gpus, CUDA_VISIBLE_DEVICES="0", CUDA_DEVICE_ORDER="PCI_BUS_ID") == ["GPU-a"]


@pytest.mark.alone
def test_one_gpu_of_eight_is_charged_and_known_by_its_uuid(tmp_path, monkeypatch):
    gpus = [FakeGpu(f"GPU-{index}", 100 * 2 ** (index % 4)) for index in range(8)]
    nvml = FakeNvml(*gpus).install(monkeypatch, tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5")
    rows, _ = sample(tmp_path, 0.5)
    assert [(row.channel, row.method) for row in rows] == [
        ("GPU-5", "counter"),
        ("GPU-5", "integrated"),
    ]
    assert watts_by_boundary(rows) == approx({"gpu": 200}, rel=0.2)
    assert nvml.users == 0


def test_index_zero_in_a_cgroup_is_that_job_s_card(tmp_path, monkeypatch):
    FakeNvml(FakeGpu("GPU-5")).install(monkeypatch, tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert {row.channel for row in sample(tmp_path, 0)[0]} == {"GPU-5"}


def test_a_mig_slice_reports_its_card_as_shared(tmp_path, monkeypatch):
    FakeNvml(FakeGpu("GPU-0", 432.21, slices=("MIG-0",))).install(monkeypatch, tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-0")
    rows = replay(tmp_path)
    assert rows[1].energy_j / rows[1].time_s == approx(432.21, rel=1e-3)
    assert all(row.channel == "GPU-0" and "shared" in row.flags for row in rows)


@pytest.mark.parametrize(
    "fault", [{"has_counter": False, "has_instant_power": False}, {"counter_mj": 0}]
)
def test_without_a_working_counter_power_is_integrated(fault, tmp_path, monkeypatch):
    FakeNvml(FakeGpu("GPU-0", 26.78, **fault)).install(monkeypatch, tmp_path)
    assert watts_by_boundary(replay(tmp_path)) == approx({"gpu": 26.78}, rel=1e-3)


def superchips(sysfs, monkeypatch, name, gpus):
    """Two modules of 500 W, each with a Grace of 90 W. A GPU draws 300 W."""
    for socket in range(2):
        write_files(sysfs / f"devices/system/cpu/cpu{socket}/topology", physical_package_id=socket)
        meter = {"power1_average": 90 * 10**6, "power1_oem_info": f"Grace Power Socket {socket}"}
        write_files(sysfs / f"class/hwmon/hwmon{socket}", name="power_meter", **meter)
    cards = [
        FakeGpu(f"GPU-{index}", 300, name, module_watts=500, counter_mj=1) for index in range(gpus)
    ]
    return FakeNvml(*cards).install(monkeypatch, sysfs).gpus


@pytest.mark.parametrize(
    ("name", "gpus", "module"),
    [
        ("NVIDIA GH200 480GB", 2, {"module": 1000}),
        ("NVIDIA GH200 120GB", 1, {}),  # the job's CPUs may be on the other module
        ("NVIDIA GB200", 4, {}),
    ],
)
def test_a_superchip_s_counter_is_not_its_gpu_s(name, gpus, module, tmp_path, monkeypatch):
    rows = replay(tmp_path, gpus=superchips(tmp_path, monkeypatch, name, gpus))
    parts = {"package": 180, "gpu": 300 * gpus, "package+gpu": 180 + 300 * gpus}
    assert watts_by_boundary(rows) == approx(parts | module)
    assert {row.boundary for row in rows if row.method == "counter"} == set(module)
    assert not any("disagrees" in row.flags for row in rows)


def test_a_launch_on_one_gh200_is_charged_its_gpu_or_all_modules(tmp_path, monkeypatch):
    superchips(tmp_path, monkeypatch, "NVIDIA GH200 120GB", 2)
    with NodeMonitor(SensorSettings(tmp_path)) as monitor:
        monitor.begin(NodeOrder(tmp_path / "launch", Command(("true",), {}, Layout(gpus=1))))
        channels = [series.channel for series in monitor.end().trace.series]
    names = {channel.name for channel in channels if channel.source == "nvml"}
    assert names == {"GPU-0", "GPU-0 module", "GPU-1 module"}


def test_a_card_that_tells_no_power_leaves_no_sum(tmp_path, monkeypatch):
    FakeNvml(FakeGpu("GPU-0"), FakeGpu("GPU-1", watts=None)).install(monkeypatch, tmp_path)
    rows, _ = sample(tmp_path, 0.2)
    assert (rows[-1].energy_j, rows[-1].reason) == (None, "NVML: Not Supported")
    assert watts_by_boundary(rows) == {}


def test_a_card_that_hangs_holds_up_neither_the_launch_nor_the_other(tmp_path, monkeypatch):
    healthy, hanging = FakeGpu("GPU-0"), FakeGpu("GPU-1")
    FakeNvml(healthy, hanging).install(monkeypatch, tmp_path)

    def launch():
        hanging.delay_s = 3600
        time.sleep(1)

    rows, _ = sample(tmp_path, launch)
    assert [row.energy_j is not None for row in rows] == [True, True, False, False]


def test_why_there_is_no_nvml(tmp_path, monkeypatch):
    FakeNvml(init_error=pynvml.NVML_ERROR_NO_PERMISSION).install(monkeypatch, tmp_path)
    assert found(tmp_path, "nvml").status.state == "denied"
    assert found(tmp_path / "other", "nvml").status.state == "absent"
    monkeypatch.setitem(sys.modules, "pynvml", None)
    assert found(tmp_path, "nvml").status.fix == "pip install nvidia-ml-py"
