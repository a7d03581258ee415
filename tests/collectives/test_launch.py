import json
import os
import sys
from pathlib import Path

import pytest

from joulefront.machine.mpi import own_tool
from joulefront.workloads.benchmark import Point
from joulefront.workloads.collectives.benchmark import BENCHMARK
from support import missing, mpiexec, run

COMMAND = (sys.executable, "-m", BENCHMARK.module)
SMALL = ("--sizes", "8", "4KiB", "--json")


@pytest.fixture(scope="module")
def mpicc():
    return own_tool("mpicc") or missing("mpicc is not installed")


@pytest.fixture(scope="module")
def faulty(mpicc, tmp_path_factory):
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    run(mpicc, "-shared", "-fPIC", Path(__file__).with_name("faults.c"), "-o", library, check=True)

    def launch(fault):
        done = run(*mpiexec(2), "env", f"LD_PRELOAD={library}", f"FAULT={fault}", *COMMAND, *SMALL)
        return done.returncode, json.loads(done.stdout)

    return launch


def with_mpicc(path):
    """One rank, for which `path` is the MPI's compiler."""
    code = f"""
import sys
from joulefront.workloads.collectives import __main__, timing
timing.own_tool = lambda name: {path and str(path)!r}
sys.exit(__main__.main(["--operations", "barrier"]))
"""
    return run(sys.executable, "-c", code)


def test_a_studys_default_launch(tmp_path):
    defaults = {name: option.default[0] for name, option in BENCHMARK.options.items()}
    arguments = BENCHMARK.arguments(Point(defaults, ranks=2, threads=1))
    done = run(*mpiexec(2), *COMMAND, *arguments, env={"JOULEFRONT_MARKS": str(tmp_path / "marks")})
    result = json.loads(done.stdout)
    assert (done.returncode, result["verified"]) == (0, True)
    assert (result["ranks"], result["threads"]) == (2, 1)
    sizes = (8, 64, 512, 4096, 32768, 262144, 1048576)
    names = [f"latency.{op}.{size}" for op in ("bcast", "reduce", "allreduce") for size in sizes]
    assert result["units"] == dict.fromkeys(["latency.barrier.0", *names], "us")
    assert all(result[name] > 0 for name in result["units"])
    assert (tmp_path / "marks").read_text().count("end timed") == 2


def test_one_rank_without_a_launcher():
    result = json.loads(run(*COMMAND, *SMALL).stdout)
    assert (result["ranks"], result["verified"], result["oversubscribed"]) == (1, True, False)


def test_three_ranks_on_one_cpu():
    cpu = min(os.sched_getaffinity(0))
    arguments = ("--operations", "barrier,allreduce", "--sizes", "24", "--json")
    done = run(*mpiexec(3), "taskset", "-c", cpu, *COMMAND, *arguments)
    result = json.loads(done.stdout)
    assert (result["ranks"], result["verified"], result["oversubscribed"]) == (3, True, True)


@pytest.mark.parametrize("case", ["barrier.0", "bcast.4096", "reduce.8", "allreduce.4096"])
def test_a_wrong_result_on_any_rank_is_named(faulty, case):
    status, result = faulty(case.partition(".")[0])
    assert (status, result["verified"], result["wrong"]) == (1, False, case)


def test_a_call_takes_as_long_as_on_its_slowest_rank(faulty):
    status, result = faulty("slow")  # rank 1 sleeps for 20 ms once the root has left
    assert status == 0
    assert result["latency.bcast.4096"] >= 20_000


def test_bad_input_is_told_once():
    done = run(*mpiexec(2), *COMMAND, "--operations", "allreduse")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.count("did you mean 'allreduce'?") == 1


def test_no_mpicc():
    done = with_mpicc(None)
    assert done.returncode == 1
    assert done.stderr.startswith("error: the collectives need mpicc")


def test_a_wrapper_that_turns_to_another_mpi_is_noticed(mpicc, tmp_path):
    wrapper, other = tmp_path / "mpicc", tmp_path / "other.h"
    wrapper.write_text(f'#!/bin/sh\nexec "{mpicc}" "$@"\n')
    wrapper.chmod(0o755)
    assert with_mpicc(wrapper).returncode == 0
    # Stands in for a second MPI: its handles differ, but the wrapper's path and version do not.
    other.write_text("#include <mpi.h>\n#undef MPI_COMM_WORLD\n#define MPI_COMM_WORLD 0\n")
    wrapper.write_text(f'#!/bin/sh\nexec "{mpicc}" -include "{other}" "$@"\n')
    done = with_mpicc(wrapper)
    assert done.returncode == 1
    assert "belongs to another MPI" in done.stderr
