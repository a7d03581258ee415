"""Time MPI collectives over message sizes. Start it with mpiexec."""

import argparse
import sys

from joulefront.workloads.collectives.cases import DEFAULT_OPERATIONS, DEFAULT_SIZES, parse_cases
from joulefront.workloads.collectives.measure import latencies
from joulefront.workloads.ranks import World, conclude_on_ranks
from joulefront.workloads.result import Result, add_json_flag


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="joulefront bench collectives", description=__doc__)
    for flag, item, default in (
        ("--operations", "NAME", DEFAULT_OPERATIONS),
        ("--sizes", "SIZE", DEFAULT_SIZES),
    ):
        parser.add_argument(
            flag, nargs="+", action="extend", metavar=item, help=f"default: {default}"
        )
    add_json_flag(parser)
    options = parser.parse_args(argv)

    def work(ranks: World) -> Result:
        operations = ",".join(options.operations or [DEFAULT_OPERATIONS])
        return latencies(ranks, parse_cases(operations, " ".join(options.sizes or [DEFAULT_SIZES])))

    return conclude_on_ranks(work, as_json=options.json)


if __name__ == "__main__":
    sys.exit(main())
