"""The GPU script's own logic, with the emulator and with stand-ins for NVML and the sanitizer."""

import importlib
import json
import os
import sys
from types import SimpleNamespace

import pytest

from device.emulator import emulated, environment
from energy.fake_nvml import FakeGpu, FakeNvml
from joulefront.energy.sampler import SensorSettings
from joulefront.errors import JoulefrontError
from support import ROOT, run

STEP = """
import json, sys, time
time.sleep(float(sys.argv[3]))
print("noise", json.dumps({"device": sys.argv[1], "verified": sys.argv[2] == "right", "gbs": 80}),
      sep="\\n")
"""
SANITIZER = """#!/bin/sh
tool=$2 status=${7#*=}
shift 7
"$@" || exit
[ "$tool" != racecheck ] || { echo "========= RACECHECK SUMMARY: 1 hazard"; exit "$status"; }
"""


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return importlib.import_module


@pytest.fixture
def check(module, tmp_path, monkeypatch):
    """Runs steps, each given as its name, its arguments, and optionally more of its fields."""
    (tmp_path / "step.py").write_text(STEP)
    (tmp_path / "compute-sanitizer").write_text(SANITIZER)
    (tmp_path / "compute-sanitizer").chmod(0o755)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    def checked(*rows, least=0.5, budget_s=100):
        def share(results):
            return module("bench").Figure("share", results["good"]["gbs"] / 100, at_least=least)

        def step(name, words, limit_s=60, *more):
            return module("gpu_checks").Step(name, ("step", *words.split()), limit_s, *more)

        part = SimpleNamespace(STEPS=[step(*row) for row in rows], TARGETS=[share])
        passed = module("gpu_checks.session").check([part], {}, tmp_path / "out.json", budget_s)
        document = json.loads((tmp_path / "out.json").read_text())
        assert document["passed"] == passed
        return document

    return checked


@pytest.mark.parametrize(("least", "passed"), [(0.8, True), (0.85, False)])
def test_a_target_decides(check, least, passed):
    document = check(("clean", "gpu right 0", 60, "memcheck"), ("good", "gpu right 0"), least=least)
    assert (document["passed"], document["targets"][0]["value"]) == (passed, 0.8)
    assert list(document["steps"]) == ["good", "clean"]
    assert document["steps"]["clean"]["result"] is None  # its times are the sanitizer's


def test_each_failure_has_its_reason_and_stops_no_other_step(check):
    document = check(
        ("slow", "gpu right 100", 0.2),
        ("good", "gpu wrong 0"),
        ("fallback", "host right 0"),
        ("crash", "gpu"),
        ("race", "gpu right 0", 60, "racecheck"),
    )
    assert [step["reason"] for step in document["steps"].values()] == [
        "it took more than 0 s",
        "its answer is wrong",
        "its device was 'host'",
        "exit status 1",
        "compute-sanitizer found errors",
    ]
    assert "IndexError" in document["steps"]["crash"]["output"]
    assert document["targets"] == [
        {"name": "a target that needs 'good'", "value": None, "met": False}
    ]


def test_what_needs_more_than_one_gpu_or_nccl_is_skipped_with_the_reason(check):
    with emulated():
        rows = ("two", "gpu right 0", 60, "", 2), ("nccl", "gpu right 0", 60, "", 1, True)
        document = check(("good", "gpu right 0"), *rows)
    reasons = [step["reason"] for step in document["steps"].values()]
    assert (document["passed"], reasons) == (True, ["", "it needs 2 GPUs", "it needs NCCL"])


def test_the_qcd_targets_count_compulsory_bytes(module):
    qcd = module("gpu_checks.parts.qcd")
    results = {"ceilings": {"gpu_copy_gbs": 1000}}
    results["Dslash, double"] = {"best_gflops": 500, "flop_per_byte": 570 / 864}
    results["Dslash, 8 right-hand sides"] = {"best_gflops": 1500}
    share, gain = qcd.TARGETS[0](results), qcd.gain_of_eight(results)
    assert (share.value, share.met, gain.value) == (pytest.approx(0.864 / 1.14), False, 3)


def test_the_budget_holds(check):
    document = check(("slow", "gpu right 100"), ("good", "gpu right 0"), budget_s=0.3)
    assert [step["status"] for step in document["steps"].values()] == ["failed", "not run"]
    assert not document["passed"]


def test_every_step_has_its_own_name(module):
    names = [
        step.name for part in module("gpu_checks.session").chosen_parts([]) for step in part.STEPS
    ]
    assert len(names) == len(set(names)) > 3


def test_the_emulator_does_not_pass_for_a_gpu(tmp_path):
    command = sys.executable, "-m", "gpu_checks", "ceilings", "--output", tmp_path / "out.json"
    assert run(*command, cwd=ROOT, env=environment()).returncode == 1
    steps = json.loads((tmp_path / "out.json").read_text())["steps"]
    assert steps["ceilings"]["reason"] == "its device was 'emulator'"
    done = run(*command, cwd=ROOT, env=environment(gpus=0))
    assert done.returncode == 2 and done.stderr.startswith("error: no GPU is visible")


@pytest.mark.parametrize("has_counter", [True, False])
def test_the_energy_of_our_own_card_is_compared(module, monkeypatch, tmp_path, has_counter):
    energy = module("gpu_checks.parts.energy")
    monkeypatch.setattr(energy, "LOAD_S", 0.6)
    monkeypatch.setattr(energy, "WARM_UP_S", 0.2)
    with emulated() as device:
        ours = FakeGpu(device.uuid, watts=300, has_counter=has_counter)
        FakeNvml(ours, FakeGpu("GPU-other", watts=50)).install(monkeypatch, tmp_path)
        device.emulated = False  # the energy is the stand-in's
        if not has_counter:
            with pytest.raises(JoulefrontError, match="NVML gave no counter energy"):
                energy.measure(device, SensorSettings(sysfs=tmp_path))
            return
        result = json.loads(energy.measure(device, SensorSettings(sysfs=tmp_path)).as_json())
    assert result["integrated_j"] == pytest.approx(300 * result["time_s"])
    assert (
        energy.agreement({"energy": result}).value == result["counter_j"] / result["integrated_j"]
    )
    assert not energy.agreement({"energy": {"counter_j": 111, "integrated_j": 100}}).met
