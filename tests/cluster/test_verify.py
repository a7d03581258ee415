"""`doctor --verify` finds what is truly wrong with the test cluster, and passes the rest."""

import json
import os
import re

from joulefront.verify.verification import Verification
from support import ROOT, run
from verify.checking import STAND_INS, cuda_driver


def verified(cluster, study, *arguments):
    driver = [f"{name}={value}" for name, value in cuda_driver(study.beside("driver")).items()]
    *start, python, _, package, _, profile = cluster.submitting(study)
    start[-1] += f":{STAND_INS / 'nvml'}:{ROOT / 'tests'}"  # to PYTHONPATH
    command = [*start, *driver, python, "-m", package, "doctor", "--verify", profile, "--json"]
    done = run(*command, *arguments, timeout=900)
    assert done.returncode == 1, done.stderr
    found = json.loads(done.stdout)
    return found, {(check["device"], check["name"]): check for check in found["checks"]}


def test_it_checks_two_nodes_through_the_profile(cluster, study):
    """This Slurm binds nothing, and its nodes' stand-in counters always give 100 W.

    CUDA's driver and NVML are stand-ins, which follow the cards that Slurm hands out.
    """
    study.site("slurm", account="bench", sbatch_arguments="--mail-user=someone@lab.example")
    found, checks = verified(cluster, study, "--load=2")
    assert all("2 nodes: a job of" in cost and "node-hours" in cost for cost in found["cost"])
    states = {key: check["state"] for key, check in checks.items()}
    assert "task/affinity" in checks["cpu", "ranks on cores"]["cure"]
    assert checks["cpu", "MPI"]["text"].startswith("4 ranks on 2 nodes")
    for key, expected in {
        ("cpu", "ranks on cores"): {"failed"},
        ("cpu", "CPUs of a node"): {"failed" if len(os.sched_getaffinity(0)) < 4 else "passed"},
        ("cpu", "MPI"): {"passed"},
        ("cpu", "sensors agree"): {"passed"},  # Slurm's accounting, and the counters
        # Where other tests keep the cores busy, these three cannot be told.
        ("cpu", "low-power waiting"): {"passed", "skipped"},
        ("cpu", "cray, CPU load"): {"failed", "skipped"},
        ("cpu", "sacct, CPU load"): {"failed", "skipped"},
        ("gpu", "ranks on cards"): {"passed"},
        ("gpu", "cards and sensors"): {"passed"},
        ("gpu", "gpu_mhz"): {"skipped"},
    }.items():
        assert states[key] in expected, checks[key]
    text = (study.folder / found["file"]).read_text()
    assert "<node 2>" in text
    assert not re.search(rf"\b(bench|someone|n1|n2)\b|{re.escape(str(study.folder))}", text)
    assert {path.name for path in study.folder.iterdir()} == {"config", "profiles", found["file"]}


def test_a_refused_partition_leaves_the_other(plain_cluster, study, tmp_path, monkeypatch):
    study.site("slurm", partitions={"gpu": {"name": "gpu", "memory_mb": 10**7}})
    plain_cluster.lend_commands(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.chdir(study.folder)
    cpus, gpus = Verification.plan("slurm", None, 12).sections
    assert "2 nodes: a job of" in cpus.cost() and gpus.cost().endswith("refused.")
    assert [(check.state, check.text[:13]) for check in gpus.checks] == [
        ("failed", "Slurm refuses")
    ]
    assert {path.name for path in study.folder.iterdir()} == {"config", "profiles"}
