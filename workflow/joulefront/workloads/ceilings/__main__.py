"""Measure this node's streaming bandwidth, its peak rate of multiply-adds, or both."""

import argparse
import sys

from joulefront.errors import BadInput
from joulefront.workloads.ceilings.measure import KERNELS, ceilings
from joulefront.workloads.ranks import Alone, default_threads, launched_ranks
from joulefront.workloads.result import Result, add_json_flag, conclude, positive_int


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="joulefront bench", description=__doc__)
    parser.add_argument("kernel", type=str.lower, choices=KERNELS)
    parser.add_argument(
        "--threads", type=positive_int, help="default: $OMP_NUM_THREADS, else all usable cores"
    )
    add_json_flag(parser)
    options = parser.parse_args(argv)

    def work() -> Result:
        if launched_ranks() > 1:
            raise BadInput("the ceilings are measured by one process: use --threads, not ranks")
        return ceilings(options.kernel, options.threads or default_threads(Alone()))

    return conclude(work, as_json=options.json)


if __name__ == "__main__":
    sys.exit(main())
