"""Measure streaming bandwidth, the peak rate of multiply-adds, or transfers to a GPU."""

import argparse
import sys

from joulefront.errors import BadInput
from joulefront.workloads.ceilings.measure import DEVICES, KERNELS, ceilings, check_choice
from joulefront.workloads.ranks import Alone, default_threads, launched_ranks
from joulefront.workloads.result import Result, add_json_flag, conclude, positive_int


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="joulefront bench", description=__doc__)
    parser.add_argument("kernel", type=str.lower, choices=KERNELS)
    parser.add_argument(
        "--threads", type=positive_int, help="default: $OMP_NUM_THREADS, else all usable cores"
    )
    parser.add_argument("--device", type=str.lower, choices=DEVICES, default="cpu")
    add_json_flag(parser)
    options = parser.parse_args(argv)

    def work() -> Result:
        if launched_ranks() > 1:
            raise BadInput("the ceilings are measured by one process: use --threads, not ranks")
        check_choice(options.kernel, options.device)
        if options.device == "gpu":
            from joulefront.workloads.ceilings import gpu  # it imports NumPy

            return gpu.ceilings(options.kernel)
        return ceilings(options.kernel, options.threads or default_threads(Alone()))

    return conclude(work, as_json=options.json)


if __name__ == "__main__":
    sys.exit(main())
