"""Measure streaming bandwidth, the peak rate of multiply-adds, or transfers to a GPU."""

import sys

from joulefront.errors import BadInput
from joulefront.workloads.ceilings.measure import DEVICES, KERNELS, ceilings, check_choice
from joulefront.workloads.command_line import bench_parser
from joulefront.workloads.ranks import Alone, default_threads, launched_ranks
from joulefront.workloads.result import Result, conclude


def main(argv: list[str] | None = None) -> int:
    parser = bench_parser("", __doc__, {}, threads=True)
    parser.add_argument("kernel", type=str.lower, choices=KERNELS)
    parser.add_argument("--device", type=str.lower, choices=DEVICES, default="cpu")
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
