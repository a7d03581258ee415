"""CUDA against OpenACC as a benchmark of a study: each version is a case."""

from joulefront.errors import BadInput
from joulefront.workloads.benchmark import Benchmark, ConfigKey, Point
from joulefront.workloads.command_line import parse_count
from joulefront.workloads.offload import suite

_DURATION = "5s"  # what a GPU's energy sensor needs
_START_S = {"tiny": 1.5, "small": 1.5, "medium": 3.0, "large": 12.0}  # with inputs and oracle


def _arguments(point: Point) -> list[str]:
    if (point.ranks, point.threads) != (1, 1):
        raise BadInput("the offload benchmarks run on one rank with one thread")
    options = {"duration": _DURATION, **point.options}
    suite.duration_s(options["duration"])
    if "passes" in options:
        if options.get("device") != "gpu":
            raise BadInput(
                "`passes` ranks the versions, which only a GPU can do: set `device: gpu`"
            )
        parse_count("passes", options["passes"])
    return [options.pop("name"), *(f"--{key}={value}" for key, value in options.items()), "--json"]


def _skip(point: Point) -> str | None:
    has_no_gpu = point.options["model"] == "cuda" and not point.gpus
    return "the CUDA versions are skipped, as there is no GPU" if has_no_gpu else None


def _guess_s(point: Point) -> float:
    size = point.options.get("size", suite.DEFAULT_SIZE)
    return _START_S[size] + suite.duration_s(point.options.get("duration", _DURATION))


BENCHMARK = Benchmark(
    module="joulefront.workloads.offload",
    options={
        "name": ConfigKey("The benchmarks.", suite.NAMES, suite.NAMES),
        "size": ConfigKey("Of the data. Default: medium; with no GPU, tiny.", (), suite.SIZES),
        "model": ConfigKey("The ports.", suite.MODELS, suite.MODELS, role="alternative"),
        "version": ConfigKey("Of each port.", suite.VERSIONS, suite.VERSIONS, role="alternative"),
        "device": ConfigKey(
            "Default: auto, which with no GPU only verifies OpenACC.", (), suite.DEVICES
        ),
        "duration": ConfigKey(f"How long a launch repeats its work. Default: {_DURATION}."),
        "passes": ConfigKey(
            "Fixed work in place of a duration, so that the versions are ranked too."
        ),
    },
    arguments=_arguments,
    guess_s=_guess_s,
    fixed_work=False,  # every version runs equally long; the report compares them by the pass
    uses_mpi=False,
    builds_on=("joulefront.native.gpu", "joulefront.workloads.qcd"),
    fixed_by="passes",
    skip=_skip,
)
