"""Time and verify a kernel of the NAS Parallel Benchmarks, in joulefront's own implementation."""

import argparse
import importlib
import sys
from functools import partial

from joulefront.workloads.command_line import bench_parser
from joulefront.workloads.npb.problems import CLASSES, PROBLEMS
from joulefront.workloads.ranks import World, conclude_on_ranks, quieten_blas, require_memory
from joulefront.workloads.result import Result

_MODULES = {"is": "sort"}  # `is` is a keyword


def _work(options: argparse.Namespace, ranks: World) -> Result:
    problem = PROBLEMS[options.kernel][options.size]
    problem.check_ranks(ranks.size)
    name = f"{options.kernel.upper()} class {options.size}"
    require_memory(ranks, problem.rank_bytes(ranks.size), name, "use more nodes or a smaller class")
    quieten_blas()
    from joulefront.workloads.npb.team import Team

    team = Team(ranks, options.threads)
    module = _MODULES.get(options.kernel, options.kernel)
    outcome = importlib.import_module(f"{__package__}.{module}").run(team, problem)
    details = {"kernel": options.kernel, "class": options.size, "implementation": "joulefront"}
    return team.result(outcome, problem.operations, details)


def main(argv: list[str] | None = None) -> int:
    parser = bench_parser("npb", __doc__, {}, threads=True)
    parser.add_argument("kernel", type=str.lower, choices=tuple(PROBLEMS))
    parser.add_argument(
        "--class", dest="size", type=str.upper, choices=CLASSES, default="S", help="default: S"
    )
    options = parser.parse_args(argv)
    return conclude_on_ranks(partial(_work, options), as_json=options.json)


if __name__ == "__main__":
    sys.exit(main())
