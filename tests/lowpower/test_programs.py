"""Unmodified programs: they are intercepted, and their results keep every bit."""

import json
import re
import socket
import sys
from pathlib import Path

import pytest

import support
from joulefront.launch.process import supervisor, world_probe
from joulefront.lowpower import read_profile
from lowpower.launching import HERE, LOWPOWER, YIELDING, mix, output, verdicts
from support import installed_mpi


def under(policy, mpi, ranks, command, profile=None, **options):
    variables = YIELDING | {"OMP_WAIT_POLICY": "passive"}
    rank = mpi.under(policy, command, profile)
    return output(*mpi.mpiexec(ranks), *rank, env=variables, **options)


def stock_and_ours(*launch, **options):
    return [under(policy, *launch, **options) for policy in ("stock", "lowpower")]


@pytest.fixture(scope="module")
def stock_sums():
    """By MPI: its bindings all end in the same calls."""
    return {}


@pytest.mark.alone
def test_the_profile_of_an_mpi4py_program(mpi, tmp_path):
    library = mpi.prefix / f"lib/libmpi.so.{40 if mpi.family == 'openmpi' else 12}"
    chosen = {"MPI4PY_LIBMPI": str(library)} if library.exists() else {}
    rank = [*LOWPOWER, "--profile", tmp_path / "new", sys.executable, HERE / "known.py"]
    assert output(*mpi.mpiexec(2), *rank, env=chosen) == "late 8.0\n"

    profile = read_profile(tmp_path / "new")
    assert profile.intercepted and profile.complete
    late, early = profile.ranks
    assert (early.rank, early.host, early.policy) == (1, socket.gethostname(), "lowpower")
    assert {name: (call.count, call.bytes) for name, call in early.calls.items()} == {
        "Allreduce": (3, 2400),
        "Alltoall": (1, 800),
        "Isend": (1, 80),
        "Wait": (1, 0),
        "Mprobe": (1, 0),
        "Mrecv": (1, 0),
    }
    assert late.calls["Send"].count == late.calls["Recv"].count == 1
    assert 0.1 < early.asleep_s < early.waiting_s < early.mpi_s < early.wall_s
    assert early.cpu_s < early.wall_s - early.asleep_s / 2
    assert late.mpi_s < late.wall_s - 0.3


@pytest.mark.parametrize(
    ("family", "binding"),
    [
        *(("openmpi", binding) for binding in ("HEADER", "MODULE", "F08")),
        *((family, "HEADER") for family in ("intel", "openmpi5")),  # modules need their compiler
    ],
)
@pytest.mark.alone
def test_fortran(family, binding, stock_sums, tmp_path):
    mpi = installed_mpi(family)
    support.tool("gfortran")
    wrapper = mpi.launcher.with_name("mpif90")
    compiler = wrapper if wrapper.exists() else support.tool("mpif90.openmpi")
    program = tmp_path / "sums"
    flags = [f"-D{binding}", "-fallow-argument-mismatch"]
    output(*mpi.env(), compiler, *flags, HERE / "sums.F90", "-o", program)
    if family not in stock_sums:
        stock_sums[family] = under("stock", mpi, 3, [program])
    assert len(set(stock_sums[family].split())) == 50
    assert under("lowpower", mpi, 3, [program], tmp_path) == stock_sums[family]
    early = read_profile(tmp_path).ranks[1]
    assert {name: call.count for name, call in early.calls.items()} == {
        "Allreduce": 16,
        "Sendrecv_replace": 8,
    }
    assert early.asleep_s > 0


@pytest.mark.slow
def test_lammps(open_mpi, tmp_path):
    script = support.ROOT / "bench/lowpower/melt.lammps"
    variables = ["-v", "side", 5, "-v", "filled", "half", "-v", "steps", 100]
    command = [support.tool("lmp"), "-in", script, "-log", "none", *variables]
    stock, ours = (
        re.search(r"^ *Step.*?\n(.*?)^Loop time", text, re.M | re.S)[1].splitlines()
        for text in stock_and_ours(open_mpi, 3, command, tmp_path)
    )
    assert len(stock) == 11
    assert ours == stock
    assert {"Send", "Wait", "Allreduce"} <= read_profile(tmp_path).ranks[2].calls.keys()


@pytest.mark.slow
def test_hpcc(open_mpi, tmp_path):
    program = support.tool("hpcc")
    lines = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text().splitlines()
    lines[5], lines[10] = "200 Ns", "1 Ps"
    (tmp_path / "hpccinf.txt").write_text("\n".join(lines) + "\n")
    stock_and_ours(open_mpi, 2, [program], tmp_path, cwd=tmp_path)
    report = (tmp_path / "hpccoutf.txt").read_text()  # each run adds to it
    checks = re.findall(r"^(?:Success|HPL_[RABX]norm\w|\w+_Errors|MPIFFT_maxErr)=.*", report, re.M)
    stock, ours = checks[: len(checks) // 2], checks[len(checks) // 2 :]
    assert "Success=1" in stock and len(stock) > 6
    assert ours == stock
    assert {"Alltoall", "Testany", "Sendrecv"} <= read_profile(tmp_path).ranks[0].calls.keys()


@pytest.mark.slow
def test_our_kernels(open_mpi, tmp_path):
    kernels = """if True:
        from joulefront.workloads.multigrid.__main__ import main as multigrid
        from joulefront.workloads.npb.__main__ import main as npb
        for kernel in "mg", "cg", "ep", "ft", "is":
            npb([kernel, "--json", "--threads=1"])
        multigrid(["--side=32", "--cycles=4", "--json", "--threads=1"])
    """
    stock, ours = (
        [
            {name: value for name, value in result.items() if name not in result["units"]}
            for result in map(json.loads, text.splitlines())
        ]
        for text in stock_and_ours(open_mpi, 2, [sys.executable, "-c", kernels], tmp_path)
    )
    assert [result["verified"] for result in stock] == [True] * 6
    assert ours == stock
    assert read_profile(tmp_path).intercepted


def test_beside_the_runners_probe_and_another_tool(mpich, tmp_path):
    tool = mpich.compile(HERE / "tool.c", shared=True)
    *variables, program = mpich.under("lowpower", [mix(mpich)], tmp_path)
    variables = [f"{word}:{tool}" if word.startswith("LD_PRELOAD=") else word for word in variables]
    rank = [*variables, supervisor(), "rank", tmp_path, world_probe(), program, "each", 9000]
    seen = verdicts(output(*mpich.mpiexec(2), *rank))

    barriers = read_profile(tmp_path).ranks[0].calls["Barrier"].count
    assert seen.keys() == {"rested", f"1 {barriers}"}
    assert sorted(file.read_text() for file in tmp_path.glob("*.world")) == ["2 0\n", "2 1\n"]
