"""What is settled on the login node before any job, with the cluster asked from this process."""

from pathlib import Path

import pytest

from joulefront.config.reading import YamlDocument
from joulefront.errors import BadInput
from joulefront.machine.launchers import Request
from joulefront.machine.launchers.srun import Srun
from joulefront.machine.layout import Layout
from joulefront.pipeline.execution import dry_run
from joulefront.pipeline.jobs import Invocation, PlannedPipeline
from joulefront.schedulers.slurm import commands as slurm


@pytest.fixture(autouse=True)
def login_node(cluster, study, tmp_path, monkeypatch):
    cluster.lend_commands(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.chdir(study.folder)


@pytest.mark.parametrize(
    ("site", "config", "message"),
    [
        ({"account": "bnech"}, {}, "site.yaml:1: account: you have no Slurm account 'bnech'"),
        ({"partitions": {"cpu": "cpus"}}, {}, "no partition 'cpus'; did you mean 'cpu'?"),
        ({}, {"nodes": [1, 3]}, "3 nodes are asked for, and partition 'cpu' has 2"),
        ({}, {"run": "srun true"}, "leave 'srun' out: give `ranks`"),
        ({}, {"gpus": 3}, "needs 3 GPUs a node"),
        ({"sbatch_arguments": "--mem=0"}, {}, "--mem=0 follows from `account`, `partitions`"),
        ({"sbatch_arguments": "--export NONE"}, {}, "--export is set for each job"),
        ({}, {"scaling": {"max_ranks": 7}}, "7 ranks would fit on 2 nodes"),
        ({}, {"nodes": 2, "estimate": "1h"}, "budget: the study needs at least 4.01 node-hours"),
    ],
)
def test_a_dry_run_finds_the_mistake(study, site, config, message):
    study.configure(programs={"work": {"run": "true"} | config}, budget=3)
    study.write("site.yaml", site)
    documents = (YamlDocument.read([Path(name)]) for name in ("config/config.yaml", "site.yaml"))
    with (
        pytest.raises(BadInput) as refusal,
        dry_run(PlannedPipeline(Invocation(*documents, executor="slurm"))),
    ):
        pass
    assert message in str(refusal.value)


@pytest.mark.parametrize("nodes", ["n1", "n[08-11,7],gpu1", "r[1-2]n[001-002],x[9-10]", "a-1.b,c"])
def test_a_list_of_nodes_is_expanded_as_slurm_does(nodes):
    assert slurm.host_names(nodes) == slurm.ask("scontrol", "show", "hostnames", nodes).split()


def test_srun_takes_the_clocks_as_they_are_spelled():
    clocks = {"cpu_mhz": 1500, "gpu_mhz": 1005}
    options = Srun.arguments(Request(Layout(), False, clocks=clocks, governor="Performance"))
    said = slurm.ask("srun", "--gres=gpu:1", *options, "printenv", "SLURM_CPU_FREQ_REQ")
    assert said == "1500000-1500000:Performance\n"


def test_a_quality_of_service_overrules_the_limit_of_the_association():
    for change in (
        "add qos long MaxWall=2-00:00:00",
        "add account limited",
        "add user root account=limited MaxWall=30:00",
        "add user root account=limited partition=gpu MaxWall=10:00",
    ):
        slurm.ask("sacctmgr", "--immediate", *change.split())
    assert slurm.wall_limit_s("toy", "cpu", "limited", None) == 30 * 60
    assert slurm.wall_limit_s("toy", "gpu", "limited", None) == 10 * 60
    assert slurm.wall_limit_s("toy", "cpu", "limited", "long") == 48 * 3600
    assert slurm.wall_limit_s("toy", "cpu", "bench", None) is None
