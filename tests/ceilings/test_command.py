import json
import sys

import pytest

from joulefront.errors import BadInput
from joulefront.workloads.benchmark import Point
from joulefront.workloads.ceilings.__main__ import main
from joulefront.workloads.ceilings.benchmark import BENCHMARK
from support import refusal, run

COMMAND = (sys.executable, "-m", BENCHMARK.module)


@pytest.mark.slow
def test_a_studys_launch(tmp_path):
    arguments = BENCHMARK.arguments(Point({"kernel": "all", "device": "cpu"}, ranks=1, threads=2))
    variables = {"JOULEFRONT_MARKS": str(tmp_path / "marks"), "OMP_WAIT_POLICY": "passive"}
    done = run(*COMMAND, *arguments, env=variables)
    result = json.loads(done.stdout)
    assert (done.returncode, result["verified"]) == (0, True)
    assert (result["ranks"], result["threads"]) == (1, 2)
    assert result["units"] == {
        "read_gbs": "GB/s",
        "triad_gbs": "GB/s",
        "arrays_mib": "MiB",
        "peak_double_gflops": "Gflop/s",
        "peak_single_gflops": "Gflop/s",
    }
    assert all(result[name] > 0 for name in result["units"])
    marks = [line.split()[:2] for line in (tmp_path / "marks").read_text().splitlines()]
    assert marks == [["begin", "timed"], ["end", "timed"]]


def test_threads_are_those_that_openmp_gave():
    done = run(*COMMAND, "FMA", "--threads", 4, "--json", env={"OMP_THREAD_LIMIT": "1"})
    result = json.loads(done.stdout)
    assert (result["threads"], result["verified"]) == (1, True)
    assert "read_gbs" not in result


@pytest.mark.parametrize(
    ("arguments", "environment", "message"),
    [
        (["fma", "--threads", "0"], {}, "'0' is not a whole number above 0"),
        (["fma", "--threads", "99999999999"], {}, "99,999,999,999 threads are too many"),
        (["transfer"], {}, "choose the device gpu"),
        (["all", "--device", "gpu"], {"CUDA_VISIBLE_DEVICES": ""}, "no GPU"),
        (["bandwith"], {}, "invalid choice"),
        (["fma"], {"PMI_SIZE": "2"}, "use --threads, not ranks"),
    ],
)
def test_bad_input(arguments, environment, message, capsys):
    assert message in refusal(main, arguments, environment, capsys)


def test_a_study_cannot_ask_for_ranks():
    with pytest.raises(BadInput, match="one rank, not 2"):
        BENCHMARK.arguments(Point({"kernel": "all", "device": "cpu"}, ranks=2, threads=1))
