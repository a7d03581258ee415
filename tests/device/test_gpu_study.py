"""The GPU script's study, on the emulator and a stand-in for NVML, and the readings that it keeps.

A file of the script that is copied to the folder `recorded` is replayed as well.
"""

import json
import os
import sys
from pathlib import Path

import pytest

from device.emulator import environment
from device.replay import assert_replayed
from support import ROOT, run

UUID, WATTS = "GPU-01000000-0000-0000-0000-000000000000", 300
PYNVML = f"""
import sys
from types import SimpleNamespace
sys.path.remove(__file__.rpartition("/")[0])
del sys.modules["pynvml"]
import pynvml
from energy.fake_nvml import FakeGpu, FakeNvml

class Busy(FakeNvml):
    __spec__ = None

    def nvmlDeviceGetUtilizationRates(self, handle):
        return SimpleNamespace(gpu=97)

    def __getattr__(self, name):
        def unsupported(*_):
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return unsupported if name.startswith("nvml") else super().__getattr__(name)

sys.modules["pynvml"] = Busy(FakeGpu("{UUID}", {WATTS}))
"""


@pytest.mark.slow
def test_the_study_runs_through_the_pipeline_and_kept_readings_replay(tmp_path):
    (tmp_path / "pynvml.py").write_text(PYNVML)
    variables = environment()
    variables["PYTHONPATH"] = os.pathsep.join([str(tmp_path), variables["PYTHONPATH"]])
    small = "--lattice=4x4x4x4", "--iterations=400", "--threads=1"
    done = run(sys.executable, "-m", "gpu_checks.parts.study", *small, cwd=ROOT, env=variables)
    assert done.returncode == 0, done.stderr or json.loads(done.stdout)["fault"]
    result = json.loads(done.stdout)
    assert result["device"] == "emulator"  # for which the script fails the step
    assert ([card["uuid"] for card in result["cards"]], len(result["readings"])) == ([UUID], 3)
    launch = result["readings"][0]
    (whole, *_) = (row for row in launch["energy"] if row["region"] == "launch")
    assert whole["energy_j"] == pytest.approx(WATTS * whole["time_s"], rel=0.1)

    results = [result]
    for path in Path(__file__).parent.glob("recorded/*.json"):
        results += [step["result"] or {} for step in json.loads(path.read_text())["steps"].values()]
    for each in results:
        for kept in each.get("readings", ()):
            assert_replayed(kept)

    for row in launch["energy"]:
        row["energy_j"] = row["energy_j"] and 1.01 * row["energy_j"]
    with pytest.raises(AssertionError):
        assert_replayed(launch)
