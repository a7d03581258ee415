"""The commands, on one rank and on several."""

import json
import platform
import sys
from pathlib import Path

import pytest

from joulefront.workloads.qcd.__main__ import main
from joulefront.workloads.qcd.cpu.gauge import CpuGauge
from joulefront.workloads.qcd.cpu.operator import CpuBackend
from qcd.fields import answer, assert_loops, assert_reference, reference
from support import ROOT, missing, mpiexec, run, shared

MODULE = [sys.executable, "-m", "joulefront.workloads.qcd"]
SMALL = ["--lattice", "4x4x4x8", "--threads", "1", "--json"]


def on_ranks(ranks, *arguments, **options):
    done = run(*mpiexec(ranks), *MODULE, *arguments, timeout=60, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", ["lat.sample.l4448", "lat.sample.l4444"])
@pytest.mark.parametrize(("stout", "mass"), [(0, 0.1), (0, 0.01), (1, 0.1), (2, 0.1), (2, 0.01)])
def test_measure_gives_the_reference_values(capsys, name, stout, mass):
    options = "--mass", mass, "--stout", stout, "--threads", 1, "--json"
    assert_reference(
        answer(capsys, "measure", shared(f"gauge/{name}"), *options), name, stout, mass
    )


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [2, 4])
def test_every_file_gives_them_on_several_ranks(capsys, ranks):
    script = Path(__file__).with_name("on_every_file.py")
    done = run(*mpiexec(ranks), sys.executable, script, shared("gauge"), timeout=200)
    assert done.returncode == 0, done.stderr
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert len({found["gauge"] for found in results}) == 7
    (split,) = [found for found in results if found["sources"]]
    options = "--stout", split["stout"], "--sources", split["sources"], *SMALL
    alone = answer(capsys, "measure", split["gauge"], *options)
    for name in ("condensate", "condensate_error"):  # the noise is the same
        assert split[name] == pytest.approx(alone[name], abs=1e-9)
    for found in results:
        name = Path(found["gauge"]).name
        assert (found["ranks"], found["verified"]) == (ranks, True)
        if "l4448" in name or "sample.l4444" in name:
            original = "lat.sample.l4448" if "l4448" in name else "lat.sample.l4444"
            assert_reference(found, original, found["stout"], 0.1)
        elif not found["stout"]:  # doubles, which reunitarising moves by their own error at most
            known = reference(name)
            assert_loops(found, known["as_stored"], max(1e-12, known["max_unitarity_error"]))


@pytest.mark.slow
def test_the_avx2_build_gives_them_too():
    if platform.machine() != "x86_64":
        missing("not an x86 CPU")
    file, flags = shared("gauge/lat.sample.l4448"), {"JOULEFRONT_CFLAGS": "-march=x86-64-v3"}
    found = json.loads(run(*MODULE, "measure", file, "--stout", 2, *SMALL, env=flags).stdout)
    assert found["lanes"] == 4
    assert_reference(found, "lat.sample.l4448", 2, 0.1)


@pytest.mark.slow
def test_every_way_to_cut_a_lattice_agrees_with_the_twin():
    done = run(*mpiexec(4), sys.executable, "-m", "qcd.on_every_grid", cwd=ROOT / "tests")
    assert (done.returncode, done.stdout) == (0, "7 grids agree\n"), done.stderr


@pytest.mark.slow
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
    assert found["best_gflops"] >= found["gflops"]


def test_single_precisions_default_tolerance_is_within_reach_of_light_quarks(capsys):
    found = answer(capsys, "solve", *SMALL, "--precision", "single", "--mass", 0.01)
    assert found["verified"]
    assert found["residual"] <= 1e-3


@pytest.mark.slow
def test_a_trajectory_is_the_same_work_on_two_ranks_and_its_phases_add_up(capsys):
    arguments = "trajectory", *SMALL, "--mass", 4, "--iterations", 1
    alone, split = answer(capsys, *arguments), on_ranks(2, *arguments)
    assert split["dh"] == pytest.approx(alone["dh"], abs=1e-6)
    for count in ("iterations", "halo_exchanges", "global_sums"):
        assert split[count] == alone[count]
    phases = {name[6:]: value for name, value in alone.items() if name.startswith("phase.")}
    assert sum(phases.values()) == pytest.approx(alone["kernel_s"])
    assert set(phases) == {"interior", "vectors", "forces", "smearing", "links", "python"}
    assert all(split[f"phase.{name}"] > 0 for name in ("surface", "halo_wait", "reductions"))


@pytest.mark.parametrize("kernel", ["gauge_kick", "unsmear"])
def test_a_wrong_force_is_not_verified(capsys, monkeypatch, kernel):
    right = getattr(CpuGauge, kernel)
    monkeypatch.setattr(
        CpuGauge, kernel, lambda self, out, a, *rest: right(self, out, 1.02 * a, *rest)
    )
    arguments = "trajectory", *SMALL, "--mass", 4, "--iterations", 1
    assert not answer(capsys, *arguments, status=1)["verified"]


def test_threads_are_those_that_openmp_gave():
    arguments = "cg", "--lattice", "4x4x4x8", "--iterations", 5, "--rhs", 3, "--json"
    done = run(*MODULE, *arguments, env={"OMP_NUM_THREADS": "5", "OMP_THREAD_LIMIT": "3"})
    found = json.loads(done.stdout)
    assert (found["threads"], found["verified"]) == (3, True)


@pytest.mark.parametrize("kernel", ["dslash", "cg", "solve"])
def test_a_wrong_operator_is_not_verified(capsys, monkeypatch, kernel):
    """With all links conjugated D is still antihermitian, so CG itself notices nothing."""
    use = CpuBackend.use_links
    monkeypatch.setattr(CpuBackend, "use_links", lambda self, links: use(self, links.conj()))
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
        ("dslash --lattice 128x128x128x128 --rhs 16", "MiB available"),
        ("dslash --threads 1000000", "1,000,000 threads are too many"),
        ("dslash --rhs 99", "at most 16"),
        ("cg --precision mixed", "only a solve"),
        ("hmc nowhere.yaml", "nowhere.yaml: no such file"),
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
