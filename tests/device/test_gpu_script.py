"""The GPU script's own logic, with the emulator and with stand-ins for NVML and the sanitizer."""

import importlib
import json
import os
import sys

import pytest

from device.emulator import emulated, environment
from device.replay import assert_replayed
from energy.fake_nvml import FakeGpu, FakeNvml
from joulefront.energy.sampler import SensorSettings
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
[ "$tool" != initcheck ] || { echo "========= Error: Device not supported."; exit 1; }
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
        share = module("gpu_checks").Target("share", lambda all: all["good"]["gbs"] / 100, least)

        def step(name, words, limit_s=60, *more):
            return module("gpu_checks").Step(name, ("step", *words.split()), limit_s, *more)

        part = module("gpu_checks.session").Part([step(*row) for row in rows], [share])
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
    assert document["steps"]["good"]["result"]["gbs"] == 80  # which is kept, and counts for nothing
    (target,) = document["targets"]
    assert (target["name"], target["value"], target["status"]) == ("share", None, "unmeasured")


def test_a_sanitizer_that_refuses_the_gpu_is_not_taken_for_a_fault_of_ours(check):
    document = check(("good", "gpu right 0"), ("refused", "gpu right 0", 60, "initcheck"))
    assert document["steps"]["refused"]["status"] == "not run" and not document["passed"]


def test_a_part_that_cannot_be_imported_hides_no_other(module, monkeypatch):
    monkeypatch.setitem(sys.modules, "gpu_checks.parts.energy", None)
    chosen = module("gpu_checks.session").chosen_parts(["energy", "kernels"])
    assert [part.steps[0].name for part in chosen] == ["ceilings", "importing energy", "kernels"]


def test_what_needs_more_than_one_gpu_or_nccl_is_skipped_with_the_reason(check):
    with emulated():
        rows = ("two", "gpu right 0", 60, "", 2), ("nccl", "gpu right 0", 60, "", 1, True)
        document = check(("good", "gpu right 0"), *rows)
    reasons = [step["reason"] for step in document["steps"].values()]
    assert (document["passed"], reasons) == (True, ["", "it needs 2 GPUs", "it needs NCCL"])


def test_the_qcd_targets_count_the_bytes_of_eight_reals_a_link(module):
    session = module("gpu_checks.session")
    results = {
        "ceilings": {"gpu_copy_gbs": 1000},
        "Dslash, double": {"best_gflops": 1.4 * 570},  # 1.4e9 sites a second
        "Dslash, single": {"best_gflops": 2.7 * 570},
        "Dslash, 8 right-hand sides": {"best_gflops": 2.4 * 1.4 * 570},
        "CG, double": {"best_gflops": 606},
        "CG, single": {"best_gflops": None},
        "solve, double": {"kernel_s": 1.3},
        "solve, mixed": {"kernel_s": 0.5},
    }
    targets = session.judge_targets(session.chosen_parts(["qcd"]), results)
    assert [each["value"] for each in targets] == pytest.approx(
        [0.8512, 0.8208, 0.776, None, 2.4, 2.6]
    )
    statuses = "met missed met unmeasured missed met"
    assert [each["status"] for each in targets] == statuses.split()


def test_a_step_that_hangs_leaves_time_for_the_next_and_the_budget_holds(check):
    document = check(("slow", "gpu right 100"), ("good", "gpu right 0", 40), budget_s=4.2)
    assert [step["status"] for step in document["steps"].values()] == ["failed", "passed"]
    assert document["time_s"] < 4.2
    assert check(("good", "gpu right 0"), budget_s=0)["steps"]["good"]["status"] == "not run"


def test_every_step_has_its_own_name(module):
    names = [
        step.name for part in module("gpu_checks.session").chosen_parts([]) for step in part.steps
    ]
    assert len(names) == len(set(names)) > 3


def test_the_emulator_does_not_pass_for_a_gpu(tmp_path):
    command = sys.executable, "-m", "gpu_checks", "ceilings", "--output", tmp_path / "out.json"
    assert run(*command, cwd=ROOT, env=environment()).returncode == 1
    steps = json.loads((tmp_path / "out.json").read_text())["steps"]
    assert steps["ceilings"]["reason"] == "its device was 'emulator'"
    done = run(*command[:3], "qcd", cwd=ROOT, env=environment(gpus=0))
    assert done.returncode == 2 and done.stderr.startswith("error: no GPU is visible")
    assert done.stderr.count("unmeasured\n") == 6


@pytest.mark.parametrize("has_counter", [True, False])
def test_the_energy_of_our_own_card_is_compared(module, monkeypatch, tmp_path, has_counter):
    energy = module("gpu_checks.parts.energy")
    monkeypatch.setattr(energy, "LOAD_S", 0.6)
    monkeypatch.setattr(energy, "WARM_UP_S", 0.2)
    with emulated() as device:
        ours = FakeGpu(device.uuid, watts=300, has_counter=has_counter)
        FakeNvml(ours, FakeGpu("GPU-other", watts=50)).install(monkeypatch, tmp_path)
        device.emulated = False  # the energy is the stand-in's
        result = json.loads(energy.measure(device, SensorSettings(sysfs=tmp_path)).as_json())
    assert result["verified"] == has_counter
    assert result["integrated_j"] == pytest.approx(300 * result["time_s"])
    assert_replayed(*result["readings"])
    if has_counter:
        assert energy.agreement({"energy": result}) == result["counter_j"] / result["integrated_j"]
    else:
        assert result["fault"].startswith("NVML gave no counter energy")
