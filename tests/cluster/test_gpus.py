"""Slurm is real here, and hands out fake GPUs. NVML is a stand-in, and no rank computes."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from studies import succeeded
from support import extra_mpi, run, tool

HERE = Path(__file__).parent
SAY = "echo $(hostname) uses $CUDA_VISIBLE_DEVICES"


def cards(*names):
    return [f"GPU-{name}" for name in names]


def launched(cluster, study, form, programs, **site):
    study.script("say", SAY)
    study.write("sys/module/nvidia/version", "")
    study.write("site.yaml", {"launcher": "srun --mpi=none"} | site)
    each = {"run": "./say", "gpus": 1}
    programs = {name: each | keys for name, keys in programs.items()}
    study.configure(programs=programs, energy={"sysfs": "sys"})
    cluster.await_empty_queue()  # so that the job gets the first nodes and cards
    path = os.pathsep.join(map(str, [HERE / "cards", HERE.parent]))
    salloc = [*cluster.prefix(study.folder), f"PYTHONPATH={path}", "salloc", *shlex.split(form)]
    return json.loads(succeeded(run(*salloc, sys.executable, HERE / "launch_each.py")).stdout)


def sound(*names):
    return {"failure": "", "used": cards(*names), "charged": sorted(set(cards(*names)))}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "form"),
    [
        ("cluster", "-N1 -n2 --gpus-per-task=1"),
        ("cluster", "-N1 --exclusive --gres=gpu:1"),
        ("cluster", "-N2 -n4 --ntasks-per-node=2 --gpus=4"),
        ("plain_cluster", "-N1 -n2 --ntasks-per-gpu=1"),  # it accounts no GPUs
    ],
)
def test_each_rank_has_a_card_of_its_own_that_is_measured(request, study, kind, form):
    seen = launched(request.getfixturevalue(kind), study, f"{form} -w n1", {"two": {"ranks": 2}})
    assert seen == {"two": sound("n1-0", "n1-1")}


def test_an_exclusive_job_that_asked_for_no_card(cluster, study):
    programs = {
        "two": {"ranks": 2},
        "one": {"ranks": 1},
        "hydra": {"ranks": 2, "mpi": "hydra"},
        "crowded": {"ranks": 3, "oversubscribe": True},
        "cpu": {"gpus": 0},
        "narrowed": {"ranks": 2, "mpi": "narrow"},
    }
    mpis = {
        "hydra": str(extra_mpi("mpich") / "bin/mpiexec"),
        "narrow": f"{tool('srun')} --mpi=none --gres=gpu:1",
    }
    seen = launched(cluster, study, "--exclusive -w n1", programs, mpis=mpis)
    assert seen["two"] == seen["hydra"] == sound("n1-0", "n1-1")
    assert seen["one"] == sound("n1-0")
    assert seen["crowded"] == sound("n1-0", "n1-0", "n1-1")
    assert (seen["cpu"]["failure"], seen["cpu"]["used"]) == ("", [])
    assert seen["narrowed"]["failure"].startswith("on n1 its ranks shared 1 GPU, not 2.")


def test_nodes_that_hold_unequal_cards(cluster, study):
    """Another job has the second node's first card, and MPICH hands on the first node's list."""
    form = "-w n2 --gres=gpu:1 sh -c 'unset $(env | grep -o ^SLURM_[A-Z_]*); exec \"$@\"' sh"
    form += " salloc -N2 --gpus=3"
    programs = {"srun": {"nodes": 2}, "hydra": {"nodes": 2, "mpi": "hydra"}}
    mpis = {"hydra": str(extra_mpi("mpich") / "bin/mpiexec")}
    seen = launched(cluster, study, form, programs, mpis=mpis)
    assert seen["srun"] == seen["hydra"] == sound("n1-0", "n2-1")
