"""A launch that leaves the cards that it is charged for fails. NVML is a stand-in."""

import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from energy.fake_nvml import FakeGpu, FakeNvml
from joulefront.config.site import Site
from joulefront.energy.sampler import SensorSettings
from joulefront.launch.command import Command
from joulefront.launch.node_group import this_computer
from joulefront.launch.observe import observe
from joulefront.machine import topology
from joulefront.machine.layout import Layout
from joulefront.schedulers import detect


def failure(script, sysfs, **variables):
    with this_computer(SensorSettings(sysfs)) as group:
        command = Command(["sh", "-c", script], variables, Layout(gpus=1))
        return observe(command, group, 60).reason


@pytest.mark.parametrize(("card", "reason"), [("GPU-a", ""), ("GPU-b", "used GPU GPU-b, which")])
def test_a_program_that_picks_another_card(tmp_path, monkeypatch, card, reason):
    class Nvml(FakeNvml):
        def nvmlDeviceGetComputeRunningProcesses(self, handle):
            """Beside the program, a process that is none of the launch's uses every card."""
            pids = [os.getpid(), *(int(path.name) for path in Path(handle.uuid).glob("*"))]
            if any(tmp_path.glob("GPU-*/*")):
                Path("seen").touch()
            return [SimpleNamespace(pid=pid) for pid in pids]

    monkeypatch.chdir(tmp_path)
    Nvml(FakeGpu("GPU-a"), FakeGpu("GPU-b")).install(monkeypatch, tmp_path)
    wait = "until test -e seen; do sleep 0.02; done"
    said = failure(f"mkdir {card}; touch {card}/$$; {wait}; rm seen; {wait}", tmp_path)
    assert reason in said
    assert bool(said) == bool(reason)


def test_a_list_of_cards_beyond_the_sensed_ones(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
    assert failure('test "$CUDA_VISIBLE_DEVICES" = 2', tmp_path) == ""
    assert failure("true", tmp_path, CUDA_VISIBLE_DEVICES="3") == ""
    assert "used GPU 0, which was not" in failure("true", tmp_path, CUDA_VISIBLE_DEVICES="0,3")


def test_a_computer_without_nvml_gives_a_launch_only_its_cards(tmp_path, monkeypatch):
    for name in ("nvidia0", "nvidia1", "nvidiactl"):
        (tmp_path / name).touch()
    monkeypatch.setattr(topology, "_DEVICES", tmp_path)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert failure('test "$CUDA_VISIBLE_DEVICES" = 0', tmp_path) == ""
    assert detect(Site(), tmp_path).pool("gpu").gpus == 2
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")  # two ranks would have to share it
    assert detect(Site(), tmp_path).pool("gpu").gpus == 1
