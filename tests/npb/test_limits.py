import pytest

from joulefront.errors import BadInput
from joulefront.workloads import ranks
from joulefront.workloads.benchmark import Point
from joulefront.workloads.npb.__main__ import main
from joulefront.workloads.npb.benchmark import BENCHMARK
from joulefront.workloads.npb.problems import CLASSES, PROBLEMS


@pytest.mark.parametrize(
    ("kernel", "size", "most", "too_many", "message"),
    [
        ("mg", "s", 1024, 37, "37 ranks make a grid of 1 x 37, which is too long for a side of 32"),
        ("cg", "s", 1400, 1401, "at most 1,400 ranks, not 1,401"),
        ("ep", "s", 16384, 16385, "at most 16,384 ranks"),
        ("ft", "w", 32, 33, "FT gives each rank a plane at least"),
        ("is", "c", 1024, 1025, "at most 1,024 ranks"),
    ],
)
def test_a_study_refuses_a_rank_count_that_cannot_work(kernel, size, most, too_many, message):
    options = {"kernel": kernel, "class": size}
    assert BENCHMARK.arguments(Point(options, most, 1))[0] == kernel
    with pytest.raises(BadInput, match=message):
        BENCHMARK.arguments(Point(options, too_many, 1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ft --class C", "error: FT class C needs 4,096 MiB on "),
        ("mg --class C", "which has 1,024 MiB available; use more nodes or a smaller class"),
        ("ep --threads 1000000", "error: 1,000,000 threads are too many for"),
    ],
)
def test_what_the_node_cannot_hold_is_refused(arguments, message, monkeypatch, capsys):
    monkeypatch.setattr(ranks, "available_bytes", lambda: 2**30)
    for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):  # to have them restored
        monkeypatch.setenv(name, "1")
    assert main(arguments.split()) == 2
    assert message in capsys.readouterr().err


def test_every_kernel_has_every_class_and_each_is_more_work():
    for classes in PROBLEMS.values():
        counts = [classes[name].operations for name in CLASSES]
        assert counts == sorted(set(counts))
