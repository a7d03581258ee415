"""The collectives as a benchmark of a study."""

from collections.abc import Mapping

from joulefront.errors import BadInput
from joulefront.workloads.benchmark import Benchmark, ConfigKey, Point
from joulefront.workloads.collectives.cases import DEFAULT_SIZES, OPERATIONS, parse_cases
from joulefront.workloads.collectives.imbalance import DEFAULT_OPERATION, DEFAULT_SIZE, Imbalanced
from joulefront.workloads.collectives.measure import GpuLatencies, Latencies

_START_SECONDS = 0.5

OPTIONS = {
    "operations": f"The collectives of one launch, separated by commas: {', '.join(OPERATIONS)}. "
    f"Default: all, or with an imbalance {DEFAULT_OPERATION}.",
    "sizes": "The message sizes of one launch, separated by commas. "
    f"Default: {DEFAULT_SIZES}, or with an imbalance {DEFAULT_SIZE}.",
    "imbalance": "How late one rank comes to each call: 0, 100us, or at random 0..2ms. "
    "It makes the work fixed, so that ways of waiting can be compared.",
    "calls": "With an imbalance, the calls of each collective and size. Default: about 1 s in all.",
}
WAYS = {
    "device": ConfigKey(
        "Whose memory holds the buffers. Default: cpu.", (), ("cpu", "gpu"), "alternative"
    ),
    "library": ConfigKey(
        "On GPUs, who moves them. Default: mpi.", (), ("mpi", "nccl"), "alternative"
    ),
}


def _on_gpus(texts: Mapping[str, str], ranks: int) -> GpuLatencies:
    for name in texts.keys() & {"imbalance", "calls"}:
        raise BadInput(f"{name}: on GPUs only latencies are timed; leave it out, or use device cpu")
    cases = parse_cases(texts.get("operations"), texts.get("sizes"), ranks)
    with_buffers = [case for case in cases if case.size_bytes]
    if "operations" in texts and with_buffers != cases:
        raise BadInput("operations: a barrier has no buffer on a GPU; leave it out")
    return GpuLatencies(with_buffers, texts.get("library", "mpi"))


def _lacks_gpus(texts: Mapping[str, str]) -> str | None:
    lacks = texts.get("library") == "nccl" and texts.get("device") != "gpu"
    return "library nccl runs only with device gpu" if lacks else None


def chosen_work(texts: Mapping[str, str], ranks: int) -> Latencies | GpuLatencies | Imbalanced:
    if reason := _lacks_gpus(texts):
        raise BadInput(reason)
    if texts.get("device") == "gpu":
        return _on_gpus(texts, ranks)
    if "imbalance" in texts:
        return Imbalanced.parse(texts, ranks)
    if "calls" in texts:
        raise BadInput("calls: latencies are timed for a set time; for fixed calls, set imbalance")
    return Latencies(parse_cases(texts.get("operations"), texts.get("sizes"), ranks))


def _arguments(point: Point) -> list[str]:
    if point.threads != 1:
        raise BadInput(
            f"the collectives use one thread a rank, not {point.threads}: vary the ranks"
        )
    chosen_work(point.options, point.ranks)
    return [*(f"--{name}={text}" for name, text in point.options.items()), "--json"]


BENCHMARK = Benchmark(
    module="joulefront.workloads.collectives",
    options={name: ConfigKey(description) for name, description in OPTIONS.items()} | WAYS,
    arguments=_arguments,
    guess_s=lambda point: _START_SECONDS + chosen_work(point.options, point.ranks).guess_s(),
    fixed_work=False,
    fixed_by="imbalance",
    uses_mpi=True,
    builds_on=("joulefront.native.gpu",),
    skip=lambda point: _lacks_gpus(point.options) if "device" in point.options else None,
)
