import sys

import pytest

from joulefront.errors import BadInput
from joulefront.workloads import ranks
from support import mpiexec, run

PRELUDE = """
import os, sys
from joulefront.errors import BadInput
from joulefront.workloads.ranks import *
from joulefront.workloads.result import Result
"""


def python(code, count=None, **options):
    launcher = mpiexec(count) if count else []
    return run(*launcher, sys.executable, "-c", PRELUDE + code, timeout=60, **options)


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ("", 0),
        ("SLURM_NTASKS=8 SLURM_PROCID=0", 0),  # a batch script
        ("SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=1", 0),
        ("SLURM_STEP_NUM_TASKS=1 PMI_SIZE=1 PMI_RANK=0", 0),
        ("SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0", 0),
        ("SLURM_STEP_NUM_TASKS=4", 4),
        ("SLURM_STEP_NUM_TASKS=4 PMIX_RANK=1", 4),
        ("SLURM_STEP_NUM_TASKS=1 PMI_SIZE=8", 8),  # mpiexec inside Slurm
        ("SLURM_STEP_NUM_TASKS=3 OMPI_COMM_WORLD_SIZE=2", 2),
        ("OMPI_COMM_WORLD_SIZE=1", 1),
        ("PMIX_RANK=0", 1),
        ("PMIX_RANK=5", 6),
        ("PALS_RANKID=0 PALS_LOCAL_SIZE=4", 4),
        ("PMI_SIZE=", 0),
    ],
)
def test_the_launchers_count(environment, expected):
    variables = dict(pair.split("=") for pair in environment.split())
    assert ranks.launched_ranks(variables) == expected


@pytest.mark.parametrize(
    ("count", "expected"), [(None, "1 1 r0 [0] False"), (3, "3 6 r0 [0, 1, 2] True")]
)
def test_the_same_methods_with_and_without_mpi(count, expected):
    code = """
w = world()
w.Barrier()
said = w.size, w.allreduce(w.rank + 1), w.bcast(f"r{w.rank}"), w.allgather(w.rank)
if w.rank == w.size - 1:
    print(*said, "mpi4py" in sys.modules)
"""
    assert python(code, count).stdout.strip() == expected


def test_mpi_is_funneled():
    done = python("world(); print(mpi().Query_thread() == mpi().THREAD_FUNNELED)", 1)
    assert done.stdout.strip() == "True"


def test_ranks_that_start_as_separate_jobs_fail():
    # What each task of an srun without MPI support sees.
    code = "os.environ['SLURM_STEP_NUM_TASKS'] = '2'\n"
    code += "sys.exit(conclude_on_ranks(lambda w: Result(True), as_json=True))"
    done = python(code)
    assert (done.returncode, done.stdout) == (1, "")
    assert "separate jobs: the launcher started 2, but MPI sees 1 rank" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(("size", "status"), [("1", 0), ("2", 1)])
def test_only_several_ranks_need_a_library(size, status):
    code = "sys.modules['mpi4py'] = None\n"
    code += "sys.exit(conclude_on_ranks(lambda w: Result(True), as_json=True))"
    done = python(code, env={"PMI_SIZE": size})
    assert done.returncode == status
    assert ("no MPI library" in done.stderr) == bool(status)


def test_an_exception_on_one_rank_ends_all():
    done = python("w = world(); 1 / (w.rank - 1); w.Barrier()", 2)
    assert done.returncode != 0
    assert "ZeroDivisionError" in done.stderr


def test_an_error_of_one_rank_is_told_once():
    code = """
def step():
    if world().rank == 1:
        raise BadInput("no such file here")
sys.exit(conclude_on_ranks(lambda w: on_every_rank(w, step), as_json=True))
"""
    done = python(code, 2)
    assert done.returncode == 2
    assert done.stderr.count("error: no such file here") == 1


@pytest.mark.parametrize(("text", "threads"), [("3", 3), (" 4,2", 4)])
def test_threads_from_the_environment(monkeypatch, text, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", text)
    assert ranks.default_threads(ranks.Alone()) == threads


@pytest.mark.parametrize("text", ["0", "-1", "many"])
def test_a_bad_thread_count(monkeypatch, text):
    monkeypatch.setenv("OMP_NUM_THREADS", text)
    with pytest.raises(BadInput, match="OMP_NUM_THREADS"):
        ranks.default_threads(ranks.Alone())


@pytest.mark.parametrize(
    ("other", "threads"),
    [(("here", range(8)), 4), (("here", range(8, 16)), 8), (("elsewhere", range(8)), 8)],
)
def test_cores_are_shared_only_with_ranks_that_may_use_them(monkeypatch, other, threads):
    class Pair(ranks.Alone):  # stands in for a larger cluster than the tests have
        def allgather(self, value):
            return [value, (other[0], set(other[1])) if isinstance(value, tuple) else value]

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(ranks.socket, "gethostname", lambda: "here")
    monkeypatch.setattr(ranks, "usable_cpus", lambda: list(range(8)))
    monkeypatch.setattr(ranks, "usable_cores", lambda: 8)
    assert ranks.default_threads(Pair()) == threads
