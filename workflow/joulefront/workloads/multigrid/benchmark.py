"""The uneven multigrid as a benchmark of a study."""

from joulefront.workloads.benchmark import Benchmark, Point
from joulefront.workloads.multigrid.settings import OPTIONS, Settings
from joulefront.workloads.npb import benchmark as npb


def _arguments(point: Point) -> list[str]:
    Settings.parse(point.options).partition(point.ranks)
    given = [f"--{name}={text}" for name, text in point.options.items()]
    return [*given, "--threads", str(point.threads), "--json"]


def _guess_s(point: Point) -> float:
    rate = npb.CORE_OPERATIONS_PER_S["mg"] * point.ranks * point.threads
    return npb.START_S + Settings.parse(point.options).operations / rate


BENCHMARK = Benchmark(
    module="joulefront.workloads.multigrid",
    options=OPTIONS,
    arguments=_arguments,
    guess_s=_guess_s,
    fixed_work=True,
    uses_mpi=True,
    builds_on=(npb.BENCHMARK.module,),
)
