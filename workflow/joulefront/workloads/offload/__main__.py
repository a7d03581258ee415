"""Compare CUDA with OpenACC on eleven benchmarks. With no GPU, verify OpenACC on the host."""

import argparse
import sys
from pathlib import Path

from joulefront.errors import BadInput
from joulefront.workloads.command_line import bench_parser, positive_int
from joulefront.workloads.offload import suite
from joulefront.workloads.ranks import launched_ranks
from joulefront.workloads.result import Result, conclude


def _parser() -> argparse.ArgumentParser:
    parser = bench_parser("offload", __doc__, {}, threads=False)
    add = parser.add_argument
    add("names", nargs="*", type=suite.benchmark_name, metavar="NAME", help=", ".join(suite.NAMES))
    add("--model", type=str.lower, choices=suite.MODELS, help="default: both")
    add("--version", type=str.lower, choices=suite.VERSIONS, help="default: both")
    add("--size", type=str.lower, choices=suite.SIZES, help="default: medium; with no GPU, tiny")
    add("--device", type=str.lower, choices=suite.DEVICES, default="auto")
    add("--duration", default="0.2s", help="how long each version repeats (default: %(default)s)")
    add("--passes", type=positive_int, help="repeat so many times, in place of a duration")
    add("--seed", type=positive_int, default=1, help="of the inputs")
    add("--pack", type=Path, metavar="FOLDER", help="only build the OpenACC program, to take along")
    add("--program", type=Path, metavar="FILE", help="run a packed OpenACC program")
    return parser


def _work(options: argparse.Namespace) -> Result:
    from joulefront.workloads.offload import compilers, measure, summary  # they import NumPy
    from joulefront.workloads.offload.tally import Length

    if launched_ranks() > 1:
        raise BadInput("the offload benchmarks run in one process, on one GPU")
    if options.pack:
        program = compilers.pack(options.pack)
        checked = measure.Suite("cpu", Length(), program.absolute())
        variants = [suite.Variant(name, suite.OPENACC, suite.OPTIMISED) for name in suite.NAMES]
        outcomes = checked.outcomes(variants, checked.default_size, options.seed)
        verified = all(outcome.status == measure.VERIFIED for outcome in outcomes)
        return Result(verified, {}, {"program": str(program), "device": "host"})
    variants = [
        suite.Variant(name, model, version)
        for name in dict.fromkeys(options.names or suite.NAMES)
        for version in suite.VERSIONS
        for model in suite.MODELS
        if options.model in (model, None) and options.version in (version, None)
    ]
    program = options.program and options.program.absolute()
    length = (
        Length(options.passes) if options.passes else Length(1, suite.duration_s(options.duration))
    )
    runner = measure.Suite(options.device, length, program)
    size = options.size or runner.default_size
    return summary.result(list(runner.outcomes(variants, size, options.seed)), size)


def main(argv: list[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    return conclude(lambda: _work(options), as_json=options.json)


if __name__ == "__main__":
    sys.exit(main())
