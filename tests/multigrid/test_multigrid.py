import json
import sys

import numpy as np
import pytest

from joulefront.errors import BadInput
from joulefront.workloads.benchmark import Point
from joulefront.workloads.catalogue import BENCHMARKS
from joulefront.workloads.multigrid.settings import Settings
from joulefront.workloads.npb.partition import Y, Z
from npb.several import results
from support import mpiexec, run

BENCHMARK = BENCHMARKS["multigrid"]
SMALL = "multigrid --side 32 --cycles 3"
SMALLEST, SPOILT = "multigrid --side 4 --cycles 2 --imbalance 1", f"SPOIL=data {SMALL}"


@pytest.fixture(scope="module")
def alone():
    return results([], SMALL)[SMALL]


def test_one_rank_has_no_imbalance_and_converges(alone):
    assert (alone["verified"], alone["imbalance"]) == (True, 1)
    assert alone["residual"] < 0.5


@pytest.mark.slow
@pytest.mark.parametrize(("ranks", "imbalances"), [(2, [1, 3, 31]), (6, [2.5, 15])])
def test_any_cut_gives_the_result_of_one_rank_and_one_wrong_ghost_fails(alone, ranks, imbalances):
    lines = [f"{SMALL} --imbalance {imbalance}" for imbalance in imbalances]
    found = results(mpiexec(ranks), *lines, SMALLEST, SPOILT)
    assert [line for line, result in found.items() if not result["verified"]] == [SPOILT]
    for line, imbalance in zip(lines, imbalances, strict=True):
        assert found[line]["residual"] == pytest.approx(alone["residual"], rel=1e-12)
        assert found[line]["imbalance"] == pytest.approx(imbalance, rel=0.35)


def test_a_studys_launch(tmp_path):
    arguments = BENCHMARK.arguments(Point({"side": "64", "cycles": "2"}, 2, 1))
    command = (*mpiexec(2), sys.executable, "-m", BENCHMARK.module, *arguments)
    done = run(*command, env={"JOULEFRONT_MARKS": str(tmp_path / "marks")})
    result = json.loads(done.stdout)
    assert (done.returncode, result["side"], result["imbalance"]) == (0, 64, 43 / 21)
    assert (tmp_path / "marks").read_text().count("end timed") == 2


@pytest.mark.parametrize("ranks", [1, 5, 12, 64])
@pytest.mark.parametrize("imbalance", [1, 4])
def test_on_every_level_each_point_has_one_rank(ranks, imbalance):
    level = Settings(64, 1, imbalance).partition(ranks)
    while level.side >= 2:
        owners = np.zeros((level.side, level.side))
        for rank in range(ranks):
            zs, ys = level.span(rank, Z), level.span(rank, Y)
            owners[zs.start : zs.stop, ys.start : ys.stop] += 1
        assert (owners == 1).all()
        level = level.coarser()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"side": "100"}, "side: 100 is not a power of two from 4 to 4096"),
        ({"cycles": "-1"}, "cycles: '-1' is not a whole number"),
        ({"imbalance": "0.5"}, "imbalance: '0.5' is not a number from 1"),
        ({"imbalance": "nan"}, "imbalance: 'nan' is not a number from 1"),
        ({"imbalance": "20%"}, "the largest subdomain over the smallest"),
        ({"side": "16", "imbalance": "40"}, "leaves some rank none of the 16 planes"),
    ],
)
def test_a_study_refuses_what_cannot_run(options, message):
    with pytest.raises(BadInput, match=message):
        BENCHMARK.arguments(Point(options, 2, 1))
