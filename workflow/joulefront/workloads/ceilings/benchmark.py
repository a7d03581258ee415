"""The ceilings as a benchmark of a study."""

from joulefront.errors import BadInput
from joulefront.workloads.benchmark import Benchmark, ConfigKey, Point
from joulefront.workloads.ceilings.measure import DEVICES, KERNELS, check_choice


def _arguments(point: Point) -> list[str]:
    if point.ranks != 1:
        raise BadInput(f"the ceilings run on one rank, not {point.ranks}: vary the threads")
    kernel, device = point.options["kernel"], point.options["device"]
    check_choice(kernel, device)
    return [kernel, "--device", device, "--threads", str(point.threads), "--json"]


def _guess_s(point: Point) -> float:
    if point.options["device"] == "gpu":
        return 4.0  # mostly CUDA's start
    return {"bandwidth": 1.2, "fma": 0.4, "all": 1.5}[point.options["kernel"]]


BENCHMARK = Benchmark(
    module="joulefront.workloads.ceilings",
    options={
        "kernel": ConfigKey(
            "Streaming bandwidth, the FMA peak, transfers to and from a GPU, or all of them.",
            ("all",),
            KERNELS,
        ),
        "device": ConfigKey("Whose ceilings.", ("cpu",), DEVICES),
    },
    arguments=_arguments,
    guess_s=_guess_s,
    fixed_work=False,
    uses_mpi=False,
    builds_on=("joulefront.native.gpu",),
)
