import json
import subprocess
from copy import deepcopy
from importlib.machinery import ModuleSpec

import pytest

from energy.fake_nvml import FakeGpu, FakeNvml
from joulefront import lowpower
from joulefront.verify import kernels, nodes, probe, waiting
from joulefront.verify.evidence import ProbeLaunch
from verify.checking import by_name, states


@pytest.mark.slow
def test_a_library_that_spins_fails_and_so_does_each_wrong_result(checker, monkeypatch):
    cpus, environment = checker.nodes(), lowpower.environment
    monkeypatch.setattr(
        lowpower,
        "environment",
        lambda library, _, *rest, **options: environment(library, "spin", *rest, **options),
    )
    monkeypatch.setattr(waiting, "MOST_CPU_SHARE", 0.05)  # a busy machine gives a spinner little
    evidence = checker.measure(waiting.programs(cpus))
    checks = by_name(waiting.judge(cpus, evidence))
    assert (checks["MPI"].state, checks["low-power waiting"].state) == ("passed", "failed")

    def verdict(policy, name="low-power waiting", **changes):
        """With the times of a quiet machine and a sound library, and then the changes."""
        found = deepcopy(evidence)
        for each in found.launches:
            is_stock = each.entry.factors["wait"] == "stock"
            for record in each.records:
                record |= {"step_s": 1, "cpu_share": 1 if is_stock else 0.02}
                record |= changes if each.entry.factors["wait"] == policy else {}
        check = by_name(waiting.judge(cpus, found))[name]
        return f"{check.state}: {check.text}"

    assert verdict("") == (
        "passed: on one node: the same answer, and 2% of a core, against 100% without it"
    )
    assert "still used 90% of a core" in verdict("lowpower", cpu_share=0.9)
    assert verdict("lowpower", answer="0x1p0").startswith("failed: the answer has other bits")
    assert verdict("lowpower", step_s=1.5).startswith("failed: a step took")
    assert verdict("stock", cpu_share=0.03).startswith("skipped: this MPI rests by itself")
    assert verdict("stock", "MPI", is_right=False) == "failed: rank 0 got a wrong answer"
    assert verdict("stock", "MPI", size=1) == "failed: 2 ranks ran as jobs of 1"


def test_a_wrong_gpu_kernel_is_named(checker, monkeypatch, capfd):
    FakeNvml(FakeGpu("GPU-aa11")).install(monkeypatch, checker.sysfs)
    gpus = checker.nodes("gpu")
    monkeypatch.setattr(nodes, "find_spec", lambda name: ModuleSpec(name, None))
    checker.set({"CUDA_VISIBLE_DEVICES": "0", "PYTHONPATH": str(checker.study.beside("broken"))})
    checker.study.write("../broken/cupy.py", "raise ImportError('libnvrtc.so is not found')")
    evidence = checker.measure(kernels.programs(gpus))
    (check,) = kernels.judge(gpus, evidence)
    assert check.state == "failed" and "libnvrtc.so is not found" in check.text

    def verdict(*reasons):
        """The command's own tests plant faults in the kernels. Here it only gives its answer."""
        checks = [{"name": "qcd: cg", "passed": not each, "reason": each} for each in reasons]
        done = subprocess.CompletedProcess([], 0, json.dumps({"checks": checks}))
        with monkeypatch.context() as patch:
            patch.setattr(subprocess, "run", lambda *_, **__: done)
            probe.gpu_check(None)
        (real,) = evidence.launches
        real.launch.outcome = "ok"
        evidence.launches = [ProbeLaunch(real.entry, real.launch, capfd.readouterr().out, {})]
        (check,) = kernels.judge(gpus, evidence)
        return check.state, check.text

    assert verdict("", "") == ("passed", "2 checks agree with NumPy, on 1 card")
    state, text = verdict("", "the residual is 1")
    assert (state, text[:8], text[-17:]) == ("failed", "qcd: cg ", "the residual is 1")
    monkeypatch.setattr(nodes, "find_spec", lambda _: None)
    evidence.launches = []
    assert states(kernels.judge(gpus, evidence)) == {"GPU kernels": "skipped"}
