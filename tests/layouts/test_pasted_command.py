"""The command to paste is shorter than the one that was measured, and places its ranks alike."""

import os

import pytest

from support import run, tool

ROOT_MAY_RUN = ("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM")


@pytest.mark.parametrize("mpi", ["default", "debian"])
def test_its_ranks_get_the_same_cpus_and_threads(study, monkeypatch, mpi):
    for name in ROOT_MAY_RUN:
        monkeypatch.setenv(name, "1")
    study.site(mpis={"debian": tool("mpiexec.openmpi")})
    study.script("where", "echo $OMP_NUM_THREADS $(grep Cpus_allowed_list /proc/self/status)")
    program = {"run": "./where", "mpi": mpi, "ranks": [1, 2], "threads": [1, 2]}
    plan = study.configure(programs={"p": program | {"oversubscribe": True}}).plan()
    for case in plan.cases.values():
        pasted, measured = plan.target.to_paste(case, None), str(plan.target.command(case))
        assert len(pasted) < len(measured)
        ours, theirs = (run("sh", "-c", each, cwd=study.folder) for each in (pasted, measured))
        assert len(ours.stdout.splitlines()) == case.layout.ranks, ours.stderr
        assert sorted(ours.stdout.splitlines()) == sorted(theirs.stdout.splitlines())


def test_what_the_launcher_needs_stays(study, monkeypatch):
    monkeypatch.delenv(ROOT_MAY_RUN[0], raising=False)
    study.site(mpis={"debian": tool("mpiexec.openmpi")})
    program = {"run": "true", "mpi": "debian", "ranks": 1}
    plan = study.configure(programs={"p": program, "q": program | {"before": "PATH=/x"}}).plan()
    plain, moved = (plan.target.to_paste(case, None) for case in plan.cases.values())
    assert plain.startswith("OMP_NUM_THREADS=1 mpiexec.openmpi -n 1 --bind-to ")
    assert ("--allow-run-as-root" in plain) == (os.geteuid() == 0)
    assert tool("mpiexec.openmpi") in moved
