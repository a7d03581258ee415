import json
import platform
import sys

import pytest

from joulefront.workloads.benchmark import Point
from joulefront.workloads.catalogue import BENCHMARKS
from npb.several import results
from support import joulefront, mpiexec, run

KERNELS = ("mg", "cg", "ep", "ft", "is")


def lines(kernels, options="", before=""):
    return [f"{before} npb {kernel} {options}" for kernel in kernels]


QUICK = [kernel for kernel in KERNELS if kernel != "cg"]  # which makes 1,200 collectives
CLASS_S, CLASS_W = lines(KERNELS), lines(KERNELS, "--class W --threads 3")
ON_TWO_THREADS = lines(QUICK, "--threads 2")
SPOILT = lines(["mg", "cg", "ft", "is"], before="SPOIL=data") + lines(["ep"], before="SPOIL=sums")


@pytest.fixture(scope="module")
def alone():
    return results([], *CLASS_S, *CLASS_W)


@pytest.fixture(scope="module")
def on_two_ranks():
    return results(mpiexec(2), *ON_TWO_THREADS, *SPOILT)


def outcomes(found, chosen):
    return {tuple(found[line][key] for key in ("verified", "ranks", "threads")) for line in chosen}


def test_class_s_without_mpi_gives_the_official_answers_and_counts(alone):
    assert outcomes(alone, CLASS_S) == {(True, 1, 1)}
    found = {alone[line]["kernel"]: alone[line] for line in CLASS_S}
    assert found["mg"]["residual"] == pytest.approx(0.5307707005734e-4, rel=1e-11, abs=0)
    assert found["cg"]["zeta"] == pytest.approx(8.5971775078648, rel=1e-12)
    assert sum(found["ep"]["pairs_by_ring"]) == 13_176_389
    assert found["ft"]["last_checksum"] == pytest.approx(
        [554.2683411902, 493.2597244941], rel=1e-12
    )
    assert (found["is"]["right_probes"], found["is"]["sorted"]) == (50, True)
    millions = [result["mops"] * result["kernel_s"] for result in found.values()]
    assert millions == pytest.approx([7.602176, 66.654, 33.554432, 177.1665, 0.65536], rel=1e-5)


def test_class_w_on_three_threads(alone):
    assert outcomes(alone, CLASS_W) == {(True, 1, 3)}


@pytest.mark.slow
def test_class_s_on_ranks_with_threads(on_two_ranks):
    assert outcomes(on_two_ranks, ON_TWO_THREADS) == {(True, 2, 2)}


@pytest.mark.slow
@pytest.mark.parametrize(("ranks", "chosen"), [(3, CLASS_S), (6, lines(QUICK))])
def test_class_s_on_uneven_shares(ranks, chosen):
    assert outcomes(results(mpiexec(ranks), *chosen), chosen) == {(True, ranks, 1)}


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the flag is for x86")
def test_the_oldest_vector_instructions_give_the_same_answers():
    found = results([], *lines(["ep", "ft"]), env={"JOULEFRONT_CFLAGS": "-march=x86-64"})
    assert outcomes(found, found) == {(True, 1, 1)}


@pytest.mark.slow
def test_one_wrong_number_on_one_rank_fails_the_check(on_two_ranks):
    assert outcomes(on_two_ranks, SPOILT) == {(False, 2, 1)}


def test_a_studys_launch_marks_its_timed_region(tmp_path):
    benchmark, marks = BENCHMARKS["npb"], tmp_path / "marks"
    arguments = benchmark.arguments(Point({"kernel": "ft", "class": "s"}, 2, 1))
    command = (*mpiexec(2), sys.executable, "-m", benchmark.module, *arguments)
    done = run(*command, env={"JOULEFRONT_MARKS": str(marks)})
    assert (done.returncode, json.loads(done.stdout)["class"]) == (0, "S")
    assert marks.read_text().count("end timed") == 2


def test_names_in_any_case():
    done = joulefront("bench", "NPB", "Is", "--class", "s", "--threads", "1", "--json")
    result = json.loads(done.stdout)
    assert (result["kernel"], result["class"], result["verified"]) == ("is", "S", True)
