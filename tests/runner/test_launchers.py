"""Each launcher's arguments, held against the launcher itself."""

import os
from unittest import mock

import pytest

from joulefront.errors import BadInput
from joulefront.machine.topology import parse_cpu_list, this_node, usable_cores, usable_cpus
from joulefront.schedulers.local import Local
from studies import ONCE, succeeded
from support import extra_mpi, run, tool


@pytest.mark.slow
@pytest.mark.parametrize("family", ["openmpi", "openmpi5", "mpich", "intel"])
def test_ranks_get_cores_of_their_own(study, family):
    if usable_cores() < 2 or len(usable_cpus()) < this_node().hardware_threads:
        pytest.skip("binding needs a whole computer of two cores or more")
    if family == "openmpi":
        compiler, launcher = tool("mpicc.openmpi"), tool("mpiexec.openmpi")
    else:
        compiler, launcher = (extra_mpi(family) / "bin" / name for name in ("mpicc", "mpiexec"))
    study.compile_mpi_program(compiler)
    study.site(mpis={family: str(launcher)})
    shared = {"run": "./hello", "mpi": family}
    programs = {"ranks": shared | {"ranks": 2}, "threads": shared | {"ranks": 1, "threads": 2}}
    programs["one"] = shared | {"ranks": 1}
    rows = {
        row["program"]: row for row in study.configure(programs=programs, repeats=ONCE).measure()
    }
    assert [(row["reason"], row["warnings"]) for row in rows.values()] == [(None, [])] * 3
    first, second, both, single = (
        set(parse_cpu_list(place.partition(":")[2]))
        for name in ("ranks", "threads", "one")
        for place in rows[name]["binding"].split()
    )
    assert first.isdisjoint(second)
    assert len(both) == 2 * len(first) == 2 * len(single)
    facts = {row["name"]: row["value"] for row in study.rows("provenance")}
    assert facts[f"mpi.{family}"].startswith(family.rstrip("5"))
    (case,) = (case for case in study.rows("cases") if case["program"] == "ranks")
    assert "ranks = 2" in succeeded(run("sh", "-c", case["command"], cwd=study.folder)).stdout


@pytest.mark.parametrize(
    ("keys", "visible", "seen"),
    [
        ({}, "", ["0", "1"]),
        ({"gpus": 2}, "a,b,c,d", ["a,b", "c,d"]),
        ({"ranks": 3, "gpus": 2}, "a,b,c,d", ["a,b", "a,b", "c,d"]),
        ({"env": {"CUDA_VISIBLE_DEVICES": "0,1"}}, "", ["0,1", "0,1"]),
    ],
)
def test_ranks_see_gpus_of_their_own(study, monkeypatch, keys, visible, seen):
    monkeypatch.setattr(Local, "_gpus", 4)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    program = {"run": "printenv CUDA_VISIBLE_DEVICES", "ranks": 2, "gpus": 1, "oversubscribe": True}
    plan = study.configure(programs={"p": program | keys}).plan()
    (case,) = plan.cases.values()
    assert (
        sorted(succeeded(run("sh", "-c", plan.target.to_paste(case, None))).stdout.split()) == seen
    )


def test_each_mpi_runs_its_own_executable(study):
    mpich = extra_mpi("mpich") / "bin"
    for name, compiler in {"open": tool("mpicc.openmpi"), "mpich": mpich / "mpicc"}.items():
        study.compile_mpi_program(compiler)
        (study.folder / "hello").rename(study.folder / f"hello-{name}")
    (spaced := study.folder / "my mpi").symlink_to(mpich)
    study.site(mpis={"open": str(tool("mpiexec.openmpi")), "mpich": str(spaced / "mpiexec")})
    program = {"run": "./hello-{mpi}", "mpi": ["open", "mpich"], "ranks": 2, "oversubscribe": True}
    launches = study.configure(programs={"p": program}, repeats=ONCE).measure()
    assert [row["status"] for row in launches] == ["ok", "ok"]
    assert len({row["group"] for row in study.rows("cases")}) == 1


def test_modules_are_loaded_for_the_launches(study):
    study.configure(programs={"p": {"run": "mine"}}, repeats=ONCE)
    with mock.patch.dict(os.environ, study.module("mine", "true")):
        study.site(modules=["yours"])
        with pytest.raises(BadInput, match=r"site\.yaml:1: modules:"):
            study.plan()
        study.site(modules=["mine"])
        study.measure()
    (case,) = study.rows("cases")
    assert (case["status"], case["command"].splitlines()[0]) == ("ok", "module load mine")
