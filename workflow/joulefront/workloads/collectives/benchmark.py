"""The collectives as a benchmark of a study."""

from joulefront.errors import BadInput
from joulefront.workloads.benchmark import Benchmark, Option, Point
from joulefront.workloads.collectives.cases import DEFAULT_OPERATIONS, DEFAULT_SIZES, parse_cases
from joulefront.workloads.collectives.measure import BATCH_SECONDS, ROUNDS

_START_SECONDS = 0.5


def _arguments(point: Point) -> list[str]:
    if point.threads != 1:
        raise BadInput(
            f"the collectives use one thread a rank, not {point.threads}: vary the ranks"
        )
    operations, sizes = point.options["operations"], point.options["sizes"]
    parse_cases(operations, sizes)
    return ["--operations", operations, "--sizes", sizes, "--json"]


def _guess_s(point: Point) -> float:
    cases = parse_cases(point.options["operations"], point.options["sizes"])
    return _START_SECONDS + len(cases) * ROUNDS * BATCH_SECONDS


BENCHMARK = Benchmark(
    module="joulefront.workloads.collectives",
    options={
        "operations": Option(
            "The collectives of one launch, separated by commas.", (DEFAULT_OPERATIONS,)
        ),
        "sizes": Option(
            "The message sizes of one launch, separated by commas: 8, 4KiB, 1MiB.", (DEFAULT_SIZES,)
        ),
    },
    arguments=_arguments,
    guess_s=_guess_s,
    fixed_work=False,
    uses_mpi=True,
)
