"""The command that checks the kernels for users, on the emulator."""

import json
import shutil
import sys

import pytest

from device.emulator import environment
from support import ROOT, run

COMMAND = sys.executable, "-m", "joulefront.workloads.gpu_check"
# A file of joulefront.workloads, a piece of it, and what is planted in its place.
FAULTS = [
    ("offload/algorithms/bfs.cu", "\n", "\nnonsense\n"),
    ("offload/algorithms/nn.h", "{", "{ *(volatile int *)0 = 1;"),
    ("offload/algorithms/pathfinder.h", "x - 1", "x"),
    ("qcd/gpu/hop.cu", "? -0.5 : 0.5", "? 0.5 : 0.5"),
]


@pytest.mark.slow
def test_every_kernel_passes():
    done = run(*COMMAND, "--json", env=environment("reverse"))
    assert (done.returncode, done.stderr) == (0, "")
    result = json.loads(done.stdout)
    assert (result["verified"], result["device"]) == (True, "emulator")
    assert {(check["passed"], check["reason"]) for check in result["checks"]} == {(True, "")}
    assert {check["name"].split(":")[0] for check in result["checks"]} == {
        "ceilings",
        "offload",
        "qcd",
    }


@pytest.mark.slow
def test_each_planted_fault_is_named_and_hides_no_other(tmp_path):
    shutil.copytree(ROOT / "workflow/joulefront", tmp_path / "joulefront")
    for name, right, wrong in FAULTS:
        path = tmp_path / "joulefront/workloads" / name
        path.write_text(path.read_text().replace(right, wrong, 1))
    expected = {
        "offload: bfs": "could not compile bfs.cu",
        "offload: nn": "its process ended with signal 11",
        "offload: pathfinder": "are wrong",
        "qcd: CG in double": "the field of 1 system is off by",
        "qcd: gauge force": "",
    }
    done = run(*COMMAND, *expected, "--json", env=environment(), cwd=tmp_path)
    result = json.loads(done.stdout)
    assert (done.returncode, result["verified"]) == (1, False)
    for check, (name, reason) in zip(result["checks"], expected.items(), strict=True):
        assert (check["name"], check["passed"]) == (name, not reason)
        assert reason in check["reason"]


@pytest.mark.parametrize(
    ("gpus", "word", "message"),
    [(0, "qcd", "no GPU is visible"), (1, "qdc", "did you mean 'qcd'?")],
)
def test_no_gpu_or_an_unknown_check_gets_one_message(gpus, word, message):
    done = run(*COMMAND, word, "--json", env=environment(gpus=gpus))
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
