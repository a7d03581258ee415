"""Time MPI collectives over message sizes, or with one rank late. Start it with mpiexec."""

import argparse
import sys

from joulefront.workloads.collectives.benchmark import OPTIONS, WAYS, chosen_work
from joulefront.workloads.ranks import conclude_on_ranks
from joulefront.workloads.result import add_json_flag


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="joulefront bench collectives", description=__doc__)
    for name, description in OPTIONS.items():
        parser.add_argument(f"--{name}", nargs="+", action="extend", help=description)
    for name, way in WAYS.items():
        parser.add_argument(f"--{name}", type=str.lower, choices=way.choices, help=way.description)
    add_json_flag(parser)
    options = parser.parse_args(argv)
    texts = {name: " ".join(words) for name in OPTIONS if (words := getattr(options, name))}
    texts |= {name: word for name in WAYS if (word := getattr(options, name))}
    return conclude_on_ranks(
        lambda ranks: chosen_work(texts, ranks.size).run(ranks), as_json=options.json
    )


if __name__ == "__main__":
    sys.exit(main())
