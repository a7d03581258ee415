import json
import platform
import sys

import pytest

from joulefront.workloads.benchmark import Point
from joulefront.workloads.catalogue import BENCHMARKS
from npb.several import results
from support import joulefront, mpiexec, run

KERNELS = ("mg", "cg", "ep", "ft", "is")


def unverified(found):
    return [line for line, result in found.items() if not result["verified"]]


def test_class_s_without_mpi_gives_the_official_answers_and_counts():
    found = results([], "npb", *KERNELS)
    assert not unverified(found)
    assert found["mg"]["residual"] == pytest.approx(0.5307707005734e-4, rel=1e-11, abs=0)
    assert found["cg"]["zeta"] == pytest.approx(8.5971775078648, rel=1e-12)
    assert sum(found["ep"]["pairs_by_ring"]) == 13_176_389
    assert found["ft"]["last_checksum"] == pytest.approx(
        [554.2683411902, 493.2597244941], rel=1e-12
    )
    assert (found["is"]["right_probes"], found["is"]["sorted"]) == (50, True)
    millions = [result["mops"] * result["kernel_s"] for result in found.values()]
    assert millions == pytest.approx([7.602176, 66.654, 33.554432, 177.1665, 0.65536], rel=1e-5)


def test_class_w_on_three_threads():
    found = results([], "npb", *(f"{kernel} --class W --threads 3" for kernel in KERNELS))
    assert not unverified(found)
    assert {result["threads"] for result in found.values()} == {3}


@pytest.mark.parametrize(("ranks", "threads"), [(2, 2), (3, 1), (6, 1)])
def test_class_s_on_even_and_uneven_shares(ranks, threads):
    kernels = KERNELS if ranks == 3 else [k for k in KERNELS if k != "cg"]  # 1,200 collectives
    found = results(mpiexec(ranks), "npb", *(f"{k} --threads {threads}" for k in kernels))
    assert not unverified(found)
    assert {(result["ranks"], result["threads"]) for result in found.values()} == {(ranks, threads)}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the flag is for x86")
def test_the_oldest_vector_instructions_give_the_same_answers():
    assert not unverified(
        results([], "npb", "ep", "ft", env={"JOULEFRONT_CFLAGS": "-march=x86-64"})
    )


@pytest.mark.parametrize(
    ("what", "kernels"), [("data", ["mg", "cg", "ft", "is"]), ("sums", ["ep"])]
)
def test_one_wrong_number_on_one_rank_fails_the_check(what, kernels):
    assert unverified(results(mpiexec(2), "npb", *kernels, env={"SPOIL": what})) == kernels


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
