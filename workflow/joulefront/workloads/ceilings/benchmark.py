"""The ceilings as a benchmark of a study."""

from joulefront.errors import BadInput
from joulefront.workloads.benchmark import Benchmark, Option, Point
from joulefront.workloads.ceilings.measure import KERNELS


def _arguments(point: Point) -> list[str]:
    if point.ranks != 1:
        raise BadInput(f"the ceilings run on one rank, not {point.ranks}: vary the threads")
    return [point.options["kernel"], "--threads", str(point.threads), "--json"]


BENCHMARK = Benchmark(
    module="joulefront.workloads.ceilings",
    options={
        "kernel": Option(
            "Streaming read and triad bandwidth, the FMA peak, or both.", ("all",), KERNELS
        )
    },
    arguments=_arguments,
    guess_s=lambda point: {"bandwidth": 1.2, "fma": 0.4, "all": 1.5}[point.options["kernel"]],
    fixed_work=False,
    uses_mpi=False,
)
