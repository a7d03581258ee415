"""The NAS kernels as a benchmark of a study."""

from joulefront.workloads.benchmark import Benchmark, ConfigKey, Point
from joulefront.workloads.npb.problems import CLASSES, PROBLEMS, NasProblem

START_S = 0.5
CORE_OPERATIONS_PER_S = {"mg": 6e9, "cg": 2e9, "ep": 3e8, "ft": 8e9, "is": 2e8}


def _problem(point: Point) -> NasProblem:
    return PROBLEMS[point.options["kernel"]][point.options["class"].upper()]


def _arguments(point: Point) -> list[str]:
    _problem(point).check_ranks(point.ranks)
    kernel, size = point.options["kernel"], point.options["class"].upper()
    return [kernel, "--class", size, "--threads", str(point.threads), "--json"]


def _guess_s(point: Point) -> float:
    rate = CORE_OPERATIONS_PER_S[point.options["kernel"]] * point.ranks * point.threads
    return START_S + _problem(point).operations / rate


BENCHMARK = Benchmark(
    module="joulefront.workloads.npb",
    options={
        "kernel": ConfigKey(
            "The NAS kernel, in joulefront's own implementation.", tuple(PROBLEMS), tuple(PROBLEMS)
        ),
        "class": ConfigKey(
            "The problem's size, from S, the smallest, to C.", ("a",), tuple(CLASSES.lower())
        ),
    },
    arguments=_arguments,
    guess_s=_guess_s,
    fixed_work=True,
    uses_mpi=True,
)
