"""What joulefront makes of each release's answers, with and without a site's banner."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from joulefront import schedulers
from joulefront.cases.case import Case
from joulefront.cases.target import Target
from joulefront.config.programs import Program
from joulefront.config.site import Site
from joulefront.machine.launchers import Request
from joulefront.machine.launchers.srun import Srun
from joulefront.machine.layout import Layout
from joulefront.machine.mpi import identify
from joulefront.schedulers.base import JobRequest
from joulefront.schedulers.slurm import commands
from joulefront.schedulers.slurm.for_tuning import node_memory_mb
from slurm.releases import BANNER, RELEASES, StandIn

EACH_RELEASE = pytest.mark.parametrize("version", RELEASES)
CLOCKS = {"cpu_mhz": 1500, "gpu_mhz": 1005}


def slurm(**site):
    return schedulers.detect(Site(**site), Path("/sys"), "slurm")


@EACH_RELEASE
@pytest.mark.parametrize(("option", "is_alone"), [("node", True), ("user", False), ("", False)])
def test_a_job_knows_whether_it_has_its_nodes_alone(monkeypatch, version, option, is_alone):
    StandIn(version, exclusive=option).install(monkeypatch)
    assert slurm().current_job().exclusive == is_alone


@EACH_RELEASE
@pytest.mark.parametrize("banner", ["", BANNER], ids=["plain", "banner"])
def test_every_answer_is_read(monkeypatch, version, banner):
    stand_in = StandIn(version, banner=banner).install(monkeypatch)
    scheduler = slurm()
    job, pool = scheduler.current_job(), scheduler.pool("gpu")
    assert (job.nodes, job.gpus_by_node) == (["n1", "n2"], {"n1": 2, "n2": 1})
    assert job.asked_for_gpus
    assert [job.gpu_option(job.nodes[:n]) for n in (1, 2)] == [("gres", "gpu:2"), ("gpus", "3")]
    assert (pool.nodes, pool.shape, pool.account, pool.longest_s) == (2, (4, 4, 4), "physics", 1800)
    assert commands.accounts() == (["physics"], "physics")
    assert (scheduler.default_launcher("openmpi"), scheduler.default_launcher("mpich")) == (
        None,
        "srun --mpi=pmi2",
    )
    assert identify.__wrapped__("srun") == Srun("srun", version)
    assert node_memory_mb("work", None, 1000) == 7200
    assert scheduler.unfinished_jobs("joulefront-1") == ["8"]
    stand_in.hides_details = True
    assert scheduler.current_job().gpus_by_node == {"n1": 1, "n2": 1}


def test_an_error_is_told_without_the_banner():
    said = "Welcome\n\nsbatch: error: No such QOS\nallocation failure: Invalid qos\n"
    assert commands.complaint(said) == "sbatch: error: No such QOS; allocation failure: Invalid qos"


def accounted(scheduler):
    accountant = scheduler.accountant(scheduler.current_job())
    accountant.expect(SimpleNamespace(launch_id="1", step="7.0", hosts=["n1", "n2"]))
    (row,) = accountant.settle().energy
    return row


@EACH_RELEASE
def test_rapls_figure_is_flagged_where_it_is_wrong(monkeypatch, version):
    StandIn(version, exclusive="node", banner=BANNER).install(monkeypatch)
    row, is_wrong = accounted(slurm()), version.startswith(("22", "23", "24"))
    assert (row.energy_j, row.flags) == (90_000, ("inflated",) * is_wrong)


def test_rapl_is_judged_by_the_oldest_node_and_not_by_the_controller(monkeypatch):
    StandIn("25.05.8", exclusive="node", node_versions={"n2": "24.11.7"}).install(monkeypatch)
    assert accounted(slurm()).flags == ("inflated",)


@pytest.mark.parametrize(
    ("governors", "value"),
    [
        ("OnDemand,Performance,UserSpace", "1500000"),
        ("OnDemand,Performance", "1500000-1500000:Performance"),
        ("SchedUtil", "1500000-1500000:SchedUtil"),
        ("No Governors defined", "1500000"),
    ],
)
def test_a_script_names_clocks_as_slurm_takes_them(monkeypatch, study, governors, value):
    StandIn("23.11.11", governors=governors).install(monkeypatch)
    scheduler = slurm()
    case = Case("p", Program(run="true"), Layout(gpus=1), ("true",), bind="none", knobs=CLOCKS)
    script = study.write("job.sh", Target(scheduler, {}).to_paste(case, None))
    assert f" --cpu-freq={value} --gpu-freq=1005,memory=high " in script.read_text()
    monkeypatch.undo()
    identify.cache_clear()
    layout = schedulers.read_script(script).layout
    assert {name: getattr(layout, name) for name in CLOCKS} == CLOCKS


def test_tune_gives_an_older_request_its_memory_clock(study):
    path = study.write("job.sh", "#!/bin/sh\n#SBATCH --gpus=1 --gpu-freq=1410\nsrun ./a\n")
    options = Srun.arguments(Request(Layout(gpus=1), False, clocks={"gpu_mhz": 1005}))
    text = schedulers.read_script(path).rewritten(Layout(gpus=1), options)
    assert "#SBATCH --gpus=1 --gpu-freq=1005,memory=high\n" in text
    kept = schedulers.read_script(path).rewritten(Layout(gpus=1))
    assert kept == path.read_text().replace("1410", "1410,memory=high")


@pytest.mark.parametrize(("ranks", "asked"), [(4, "--gpus-per-node=a100:2"), (8, "--gpus=a100:8")])
def test_tune_asks_for_a_part_of_each_nodes_gpus_by_node(study, ranks, asked):
    path = study.write("job.sh", "#!/bin/sh\n#SBATCH -N4 -n16 --gpus=a100:16\nsrun ./a\n")
    text = schedulers.read_script(path).rewritten(Layout(2, ranks, 1, 1), node_gpus=4)
    assert [word for word in text.split() if "gpus" in word] == [asked]


@pytest.mark.parametrize(
    ("kind", "gres", "extra"),
    [("a100", "gpu:a100:1", ""), ("a100-80gb", None, " --gpus-per-node=a100-80gb:1")],
)
def test_a_gpu_type_with_a_hyphen_goes_past_the_plugin(kind, gres, extra):
    pool = {"title": "", "nodes": 1, "cpus": 1, "gpus": 1}
    facts = {"submits": True, "pools": {"gpu": pool}, "has_accounting": True}
    scheduler = schedulers.restore(facts, Site(partitions={"gpu": {"gpu_type": kind}}), Path())
    resources = scheduler.resources(JobRequest([Layout(gpus=1)], 5))
    assert (resources["gres"], resources["slurm_extra"]) == (
        gres,
        f"--exclusive --mincpus=1{extra}",
    )
