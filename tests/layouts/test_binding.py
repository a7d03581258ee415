"""Bindings and derived layouts on this computer, with its real launchers."""

import os

import pytest

from joulefront.errors import BadInput
from joulefront.machine.topology import cores_of, format_cpu_list, this_node, usable_cpus
from joulefront.schedulers.local import Local
from studies import ONCE, succeeded
from support import extra_mpi, run, tool

CORES = cores_of(usable_cpus())
pytestmark = pytest.mark.skipif(
    len(CORES) < 2 or len(usable_cpus()) < this_node().hardware_threads,
    reason="binding needs a whole computer of two cores or more",
)
WHERE = "grep Cpus_allowed_list /proc/self/status"


def _cpus(cores):
    return format_cpu_list(sorted(cpu for core in cores for cpu in core.cpus))


def _reported(launch):
    return [place.partition(":")[2] for place in launch["binding"].split()]


@pytest.mark.parametrize("family", ["openmpi", "openmpi5", "mpich", "intel"])
def test_each_launcher_binds_as_asked(study, family):
    launcher = tool("mpiexec.openmpi") if family == "openmpi" else extra_mpi(family) / "bin/mpiexec"
    study.site(mpis={"it": str(launcher)})
    binds = ["compact", "spread", "compact-smt", "none"]
    program = {"run": WHERE, "mpi": "it", "ranks": 1, "bind": binds}
    launches = study.configure(programs={"p": program}, repeats=ONCE).measure()
    cases = {case["case_id"]: case for case in study.rows("cases")}
    assert {
        cases[row["case_id"]]["bind"]: (*_reported(row), *row["warnings"]) for row in launches
    } == {
        "compact": (_cpus(CORES[:1]),),
        "spread": (_cpus(CORES),),
        "compact-smt": (str(CORES[0].cpus[0]),),
        "none": (_cpus(CORES),),
    }
    pasted = next(case["command"] for case in cases.values() if case["bind"] == "compact")
    assert "OMP_PLACES=cores OMP_PROC_BIND=close" in pasted
    assert succeeded(run("sh", "-c", pasted)).stdout.split()[-1] == _cpus(CORES[:1])


def test_ranks_are_bound_within_a_cpuset(study, monkeypatch):
    monkeypatch.setattr(Local, "launchers_may_bind", False)
    program = {"run": WHERE, "ranks": 2, "bind": "compact"}
    (launch,) = study.configure(programs={"p": program}, repeats=ONCE).measure()
    assert _reported(launch) == [_cpus(CORES[:1]), _cpus(CORES[1:2])]
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, CORES[-1].cpus)
    try:
        (launch,) = study.configure(programs={"p": program | {"ranks": 1}}, repeats=ONCE).measure()
    finally:
        os.sched_setaffinity(0, before)
    assert (_reported(launch), launch["warnings"]) == ([_cpus(CORES[-1:])], [])


def test_a_launcher_that_ignores_the_binding_is_found_out(study):
    study.script("lazy", 'test $1 = --version && echo "(Open MPI) 4" && exit; shift 6\n'
                 'test $1 = --allow-run-as-root && shift; exec "$@"')  # fmt: skip
    study.site(mpis={"lazy": f"'{study.folder}/lazy'"})
    program = {"run": "true", "mpi": "lazy", "ranks": 1, "bind": "compact"}
    (launch,) = study.configure(programs={"p": program}, repeats=ONCE).measure()
    assert launch["warnings"][0].startswith("bind=compact was not enforced")


def test_auto_varies_what_the_program_uses(study):
    study.compile_mpi_program()
    study.write("omp.c", "int main(void) {\n#pragma omp parallel\n;}")
    succeeded(run("cc", "-fopenmp", "omp.c", "-o", "omp", cwd=study.folder))
    study.script("script", "true")
    runs = {"mpi": "nice ./hello", "omp": "./omp", "serial": "true", "script": "./script"}
    study.configure(programs={name: {"run": run, "layout": "auto"} for name, run in runs.items()})
    plan = study.plan()

    def varied(name):
        layouts = [case.layout for case in plan.cases.values() if case.program == name]
        return [key for key in ("ranks", "threads") if {getattr(x, key) for x in layouts} != {1}]

    assert [varied(name) for name in runs] == [["ranks"], ["threads"], [], ["ranks", "threads"]]
    assert {case.mpi for case in plan.cases.values() if case.program == "omp"} == {None}
    assert len(plan.skipped) == 3


def test_a_benchmark_gets_only_the_layouts_that_it_can_run(study):
    plan = study.configure(benchmarks={"collectives": {"layout": "auto"}}).plan()
    assert {case.layout.threads for case in plan.cases.values()} == {1}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"layout": "auto", "ranks": 2}, "leave out `ranks`"),
        ({"layout": "hybrid", "nodes": 2}, "2 nodes are asked for"),
        ({"bind": "compact", "threads": 4096, "oversubscribe": True}, "needs 4096 cores"),
    ],
)
def test_mistakes(study, keys, words):
    with pytest.raises(BadInput, match=words):
        study.configure(programs={"p": {"run": "true"} | keys}).plan()
