"""Time MPI collectives over message sizes, or with one rank late. Start it with mpiexec."""

import sys

from joulefront.workloads.collectives.benchmark import OPTIONS, WAYS, chosen_work
from joulefront.workloads.command_line import bench_parser, given
from joulefront.workloads.ranks import conclude_on_ranks


def main(argv: list[str] | None = None) -> int:
    parser = bench_parser("collectives", __doc__, WAYS, threads=False)
    for name, description in OPTIONS.items():
        parser.add_argument(f"--{name}", nargs="+", action="extend", help=description)
    options = parser.parse_args(argv)
    texts = {name: " ".join(words) for name in OPTIONS if (words := getattr(options, name))}
    texts |= given(options, WAYS)
    return conclude_on_ranks(
        lambda ranks: chosen_work(texts, ranks.size).run(ranks), as_json=options.json
    )


if __name__ == "__main__":
    sys.exit(main())
