import json
import os
import sys
import time
from pathlib import Path

import pytest

from joulefront.energy.marks import read_regions
from joulefront.machine.mpi import own_tool
from joulefront.workloads.benchmark import Point
from joulefront.workloads.collectives.benchmark import BENCHMARK
from joulefront.workloads.collectives.cases import OPERATIONS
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

    def launch(fault, *arguments):
        preloaded = ("env", f"LD_PRELOAD={library}", f"FAULT={fault}")
        done = run(*mpiexec(2), *preloaded, *COMMAND, *SMALL, *arguments)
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
    assert not any(option.default for option in BENCHMARK.options.values())
    arguments = BENCHMARK.arguments(Point({}, ranks=2, threads=1))
    done = run(*mpiexec(2), *COMMAND, *arguments, env={"JOULEFRONT_MARKS": str(tmp_path / "marks")})
    result = json.loads(done.stdout)
    assert (done.returncode, result["verified"]) == (0, True)
    assert (result["ranks"], result["threads"]) == (2, 1)
    sizes = (8, 64, 512, 4096, 32768, 262144, 1048576)
    operations = ("bcast", "reduce", "allreduce", "gather", "allgather", "scatter", "alltoall")
    cases = ["barrier.0", *(f"{name}.{size}" for name in operations for size in sizes)]
    names = [f"{kind}.{case}" for kind in ("latency", "emulated") for case in cases]
    assert result["units"] == dict.fromkeys(names, "us") | {"least_calls": "", "oversubscribed": ""}
    assert all(result[name] > 0 for name in names)
    assert (tmp_path / "marks").read_text().count("end timed") == 2


def test_one_rank_without_a_launcher():
    result = json.loads(run(*COMMAND, *SMALL).stdout)
    assert (result["ranks"], result["verified"], result["oversubscribed"]) == (1, True, False)


def test_three_ranks_on_one_cpu():
    cpu = min(os.sched_getaffinity(0))
    arguments = ("--sizes", "8,4024", "--json")
    done = run(*mpiexec(3), "taskset", "-c", cpu, *COMMAND, *arguments)
    result = json.loads(done.stdout)
    assert (result["ranks"], result["verified"], result["oversubscribed"]) == (3, True, True)


def test_a_wrong_result_on_any_rank_is_named(faulty):
    status, result = faulty("results")
    assert (status, result["verified"]) == (1, False)
    own = {"barrier.0", "bcast.4096", "reduce.8", "allreduce.4096"}
    own |= {"gather.4096", "allgather.8", "scatter.8", "alltoall.4096"}
    built_on_them = {"allreduce.8", "allgather.4096", "gather.8", "alltoall.8"}
    expected = own | {f"emulated.{case}" for case in built_on_them}
    assert set(result["wrong"].split(", ")) == expected


def test_a_wrong_result_under_imbalance_is_named(faulty):
    status, result = faulty("results", "--imbalance", "10us", "--calls", "3")
    assert (status, result["wrong"]) == (1, "allreduce.4096")


def test_a_call_takes_as_long_as_on_its_slowest_rank_and_may_lose_to_its_emulation(faulty):
    status, result = faulty(
        "slow", "--operations", "bcast"
    )  # rank 1 sleeps after the root has left
    assert status == 0
    assert result["latency.bcast.4096"] >= 60_000
    assert ("bcast.4096" in result.get("loses_to_emulation", "")) != result["oversubscribed"]


def test_an_imbalance_is_a_marked_region_of_fixed_calls(tmp_path):
    options = {"operations": ",".join(OPERATIONS), "imbalance": "2ms..6ms", "calls": "5"}
    arguments = BENCHMARK.arguments(Point(options, ranks=2, threads=1))
    done = run(*mpiexec(2), *COMMAND, *arguments, env={"JOULEFRONT_MARKS": str(tmp_path / "marks")})
    result = json.loads(done.stdout)
    assert (done.returncode, result["verified"], result["calls"]) == (0, True, 5)
    assert 2000 < result["mean_delay_us"] < 6000
    excesses_us = [result[name] for name in result["units"] if name.startswith("excess.")]
    assert len(excesses_us) == len(OPERATIONS)
    assert min(excesses_us) > 0
    (timed,), warnings = read_regions([(tmp_path / "marks").read_text()], 0, time.time())
    assert (timed.name, warnings) == ("timed", [])
    assert timed.time_s >= 0.99 * result["kernel_s"] >= len(OPERATIONS) * 5 * 0.002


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
