"""The commands, on one rank and on several."""

import json
import sys
from pathlib import Path

import pytest

from joulefront.workloads.qcd.__main__ import main
from joulefront.workloads.qcd.cpu.operator import CpuBackend
from support import mpiexec, run, shared

MODULE = [sys.executable, "-m", "joulefront.workloads.qcd"]
SMALL = ["--lattice", "4x4x4x8", "--threads", "1", "--json"]


@pytest.fixture(autouse=True)
def restored_blas_threads(monkeypatch):
    """`main` sets these, and other tests' programs should not inherit them."""
    for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.setenv(name, "1")


def answer(capsys, *arguments, status=0):
    assert main([str(word) for word in arguments]) == status
    return json.loads(capsys.readouterr().out)


def on_ranks(ranks, *arguments, **options):
    done = run(*mpiexec(ranks), *MODULE, *arguments, timeout=60, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_reference(found, name, stout, mass):
    expected = json.loads(shared("gauge/reference.json").read_text())[name][f"stout{stout}"]
    assert found["verified"]
    assert found["plaquette"] == pytest.approx(expected["plaq"], rel=1e-12)
    assert found["pion"] == pytest.approx(expected[f"m={mass}"]["C"], rel=1e-9)


@pytest.mark.parametrize("name", ["lat.sample.l4448", "lat.sample.l4444"])
@pytest.mark.parametrize(("stout", "mass"), [(0, 0.1), (0, 0.01), (2, 0.1), (2, 0.01)])
def test_measure_gives_the_reference_values(capsys, name, stout, mass):
    options = "--mass", mass, "--stout", stout, "--threads", 1, "--json"
    assert_reference(
        answer(capsys, "measure", shared(f"gauge/{name}"), *options), name, stout, mass
    )


@pytest.mark.parametrize(
    ("ranks", "name", "stout"),
    [(2, "lat.sample.l4448", 0), (4, "derived_l4448_reunit.3x3.nersc", 2)],
)
def test_measure_gives_them_on_several_ranks(ranks, name, stout):
    found = on_ranks(ranks, "measure", shared(f"gauge/{name}"), "--stout", stout, "--json")
    assert found["ranks"] == ranks
    assert_reference(found, "lat.sample.l4448", stout, 0.1)


def test_every_way_to_cut_a_lattice_agrees_with_the_twin():
    script = Path(__file__).with_name("on_every_grid.py")
    done = run(*mpiexec(4), sys.executable, script, timeout=120)
    assert (done.returncode, done.stdout) == (0, "7 grids agree\n"), done.stderr


def test_a_solve_is_the_same_work_on_three_ranks(capsys, tmp_path):
    arguments = "solve", "--lattice", "4x4x4x12", "--mass", "0.5", "--threads", "1", "--json"
    alone = answer(capsys, *arguments)
    split = on_ranks(3, *arguments, env={"JOULEFRONT_MARKS": str(tmp_path / "marks")})
    assert split["iterations"] == alone["iterations"]
    assert split["residual"] == pytest.approx(alone["residual"], rel=1e-4)
    marks = [line.split()[:2] for line in (tmp_path / "marks").read_text().splitlines()]
    for name in ("setup", "timed", "verify"):
        assert marks.count(["begin", name]) == marks.count(["end", name]) == 3


@pytest.mark.parametrize("precision", ["double", "single"])
@pytest.mark.parametrize(("kernel", "flops"), [("dslash", 570), ("CG", 606)])
def test_fixed_work_counts_its_flops(capsys, kernel, flops, precision):
    found = answer(capsys, kernel, *SMALL, "--precision", precision, "--iterations", 600)
    assert found["verified"]
    assert (found["ranks"], found["threads"], found["precision"]) == (1, 1, precision)
    assert found["gflops"] * 1e9 * found["kernel_s"] == pytest.approx(600 * 512 * flops)
    if kernel == "dslash":
        assert found["best_gflops"] >= found["gflops"]


def test_threads_are_those_that_openmp_gave():
    arguments = "cg", "--lattice", "4x4x4x8", "--iterations", 5, "--rhs", 3, "--json"
    done = run(*MODULE, *arguments, env={"OMP_NUM_THREADS": "5", "OMP_THREAD_LIMIT": "3"})
    found = json.loads(done.stdout)
    assert (found["threads"], found["verified"]) == (3, True)


@pytest.mark.parametrize("kernel", ["dslash", "cg", "solve"])
def test_a_wrong_operator_is_not_verified(capsys, monkeypatch, kernel):
    """With all links conjugated D is still antihermitian, so CG itself notices nothing."""
    pack = CpuBackend._pack
    monkeypatch.setattr(CpuBackend, "_pack", lambda self, links: pack(self, links.conj()))
    work = ["--mass", 1] if kernel == "solve" else ["--iterations", 5]
    assert not answer(capsys, kernel, *SMALL, *work, status=1)["verified"]


def test_a_wrong_update_is_not_verified(capsys, monkeypatch):
    advance = CpuBackend.advance
    monkeypatch.setattr(
        CpuBackend, "advance", lambda self, x, alpha, *rest: advance(self, x, 1.001 * alpha, *rest)
    )
    arguments = *SMALL, "--precision", "single", "--iterations", 20
    assert not answer(capsys, "cg", *arguments, status=1)["verified"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dslash --lattice 4x4x4", "expected four extents"),
        ("dslash --lattice 4x4x4x5", "must be even"),
        ("dslash --lattice 128x128x128x128 --rhs 16", "GiB are available"),
        ("dslash --device gpu", "use --device cpu"),
        ("dslash --rhs 99", "at most 16"),
        ("cg --mass 0", "--mass '0': expected a number"),
        ("cg --mass nan", "--mass 'nan': expected a number"),
        ("solve --precision single --tolerance 1e-12", "--tolerance '1e-12'"),
        ("measure nowhere.milc", "nowhere.milc: no such file"),
    ],
)
def test_bad_input_gets_one_message(capsys, arguments, message):
    assert main(arguments.split()) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


def test_a_rank_with_no_compiler_stops_the_others():
    command = [*MODULE, "dslash", *SMALL]
    done = run(*mpiexec(1), *command, ":", "-n", 1, "env", "CC=no-such-cc", *command, timeout=60)
    assert done.returncode != 0
    assert done.stderr.count("no C compiler") == 1
