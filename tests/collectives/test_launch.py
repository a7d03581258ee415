import json
import os
import shlex
import sys
import time
from pathlib import Path

import pytest

from joulefront.energy.marks import read_regions
from joulefront.machine.mpi import own_tool
from joulefront.native.build import build
from joulefront.workloads.benchmark import Point
from joulefront.workloads.collectives.benchmark import BENCHMARK
from joulefront.workloads.collectives.cases import OPERATIONS
from npb.several import results
from support import QUICK_MPI, missing, mpiexec, run

COMMAND = (sys.executable, "-m", BENCHMARK.module)
SMALL = ("--sizes", "8", "4KiB", "--json")


@pytest.fixture(scope="module")
def mpicc():
    return own_tool("mpicc") or missing("mpicc is not installed")


@pytest.fixture(scope="module")
def marks(tmp_path_factory):
    return tmp_path_factory.mktemp("imbalance") / "marks"


@pytest.fixture(scope="module")
def on_two_ranks(mpicc, marks):
    """Results by name, on an MPI that has the fault which FAULT names."""
    library = build(Path(__file__).with_name("faults.c"), shared=True, compiler=[mpicc])
    options = {"operations": ",".join(OPERATIONS), "imbalance": "2ms..6ms", "calls": "5"}
    imbalance = shlex.join(BENCHMARK.arguments(Point(options, ranks=2, threads=1)))
    small = f"collectives {shlex.join(SMALL)}"
    lines = {
        "wrong": f"FAULT=results {small}",
        "wrong and late": f"FAULT=results {small} --imbalance 10us --calls 3",
        "slow": f"FAULT=slow {small} --operations bcast",
        "late": f"'JOULEFRONT_MARKS={marks}' collectives {imbalance}",
        "misspelt": "collectives --operations allreduse",
    }
    found = results([*mpiexec(2), "env", f"LD_PRELOAD={library}"], *lines.values())
    return dict(zip(lines, found.values(), strict=True))


def with_mpicc(path):
    """One rank, for which `path` is the MPI's compiler."""
    code = f"""
import sys
from joulefront.workloads.collectives import __main__, timing
timing.own_tool = lambda name: {path and str(path)!r}
sys.exit(__main__.main(["--operations", "barrier"]))
"""
    return run(sys.executable, "-c", code, env=QUICK_MPI)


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
    result = json.loads(run(*COMMAND, *SMALL, env=QUICK_MPI).stdout)
    assert (result["ranks"], result["verified"], result["oversubscribed"]) == (1, True, False)


@pytest.mark.slow
def test_three_ranks_on_one_cpu():
    cpu = min(os.sched_getaffinity(0))
    arguments = ("--sizes", "8,4024", "--json")
    done = run(*mpiexec(3), "taskset", "-c", cpu, *COMMAND, *arguments)
    result = json.loads(done.stdout)
    assert (result["ranks"], result["verified"], result["oversubscribed"]) == (3, True, True)


@pytest.mark.slow
def test_a_wrong_result_on_any_rank_is_named(on_two_ranks):
    result = on_two_ranks["wrong"]
    assert (result["status"], result["verified"]) == (1, False)
    own = {"barrier.0", "bcast.4096", "reduce.8", "allreduce.4096"}
    own |= {"gather.4096", "allgather.8", "scatter.8", "alltoall.4096"}
    built_on_them = {"allreduce.8", "allgather.4096", "gather.8", "alltoall.8"}
    expected = own | {f"emulated.{case}" for case in built_on_them}
    assert set(result["wrong"].split(", ")) == expected


@pytest.mark.slow
def test_a_wrong_result_under_imbalance_is_named(on_two_ranks):
    result = on_two_ranks["wrong and late"]
    assert (result["status"], result["wrong"]) == (1, "allreduce.4096")


@pytest.mark.slow
def test_a_call_takes_as_long_as_on_its_slowest_rank_and_may_lose_to_its_emulation(on_two_ranks):
    result = on_two_ranks["slow"]  # rank 1 sleeps after the root has left
    assert result["status"] == 0
    assert result["latency.bcast.4096"] >= 60_000
    assert ("bcast.4096" in result.get("loses_to_emulation", "")) != result["oversubscribed"]


def test_an_imbalance_is_a_marked_region_of_fixed_calls(on_two_ranks, marks):
    result = on_two_ranks["late"]
    assert (result["status"], result["verified"], result["calls"]) == (0, True, 5)
    assert 2000 < result["mean_delay_us"] < 6000
    excesses_us = [result[name] for name in result["units"] if name.startswith("excess.")]
    assert len(excesses_us) == len(OPERATIONS)
    assert min(excesses_us) > 0
    (timed,), warnings = read_regions([marks.read_text()], 0, time.time())
    assert (timed.name, warnings) == ("timed", [])
    assert timed.time_s >= 0.99 * result["kernel_s"] >= len(OPERATIONS) * 5 * 0.002


def test_bad_input_is_told_once(on_two_ranks):
    result = on_two_ranks["misspelt"]
    assert (result["status"], "verified" in result) == (2, False)
    assert result["errors"].count("did you mean 'allreduce'?") == 1


def test_no_mpicc():
    done = with_mpicc(None)
    assert done.returncode == 1
    assert done.stderr.startswith("error: the collectives need mpicc")


def test_a_wrapper_that_turns_to_another_mpi_is_noticed(mpicc, tmp_path):
    wrapper, other = tmp_path / "mpicc", tmp_path / "other.h"
    wrapper.write_text(f'#!/bin/sh\nexec "{mpicc}" "$@" -O0\n')
    wrapper.chmod(0o755)
    assert with_mpicc(wrapper).returncode == 0
    # Stands in for a second MPI: its handles differ, but the wrapper's path and version do not.
    other.write_text("#include <mpi.h>\n#undef MPI_COMM_WORLD\n#define MPI_COMM_WORLD 0\n")
    wrapper.write_text(f'#!/bin/sh\nexec "{mpicc}" -include "{other}" "$@" -O0\n')
    done = with_mpicc(wrapper)
    assert done.returncode == 1
    assert "belongs to another MPI" in done.stderr
