"""Time and verify multigrid cycles on a cube that the ranks share unevenly."""

import argparse
import sys
from functools import partial

from joulefront.workloads.command_line import bench_parser, given
from joulefront.workloads.multigrid.settings import OPTIONS, Settings
from joulefront.workloads.ranks import World, conclude_on_ranks, quieten_blas, require_memory
from joulefront.workloads.result import Result


def _work(options: argparse.Namespace, ranks: World) -> Result:
    settings = Settings.parse(given(options, OPTIONS))
    partition = settings.partition(ranks.size)
    name, remedy = f"a side of {settings.side}", "use more nodes or a smaller side"
    require_memory(ranks, partition.rank_bytes(ranks.rank), name, remedy)
    quieten_blas()
    from joulefront.workloads.multigrid.solve import run
    from joulefront.workloads.npb.team import Team

    team = Team(ranks, options.threads)
    details = {"side": settings.side, "cycles": settings.cycles}
    result = team.result(run(team, partition, settings.cycles), settings.operations, details)
    result.metrics["imbalance"] = (partition.imbalance, "")  # as whole planes allow
    return result


def main(argv: list[str] | None = None) -> int:
    options = bench_parser("multigrid", __doc__, OPTIONS, threads=True).parse_args(argv)
    return conclude_on_ranks(partial(_work, options), as_json=options.json)


if __name__ == "__main__":
    sys.exit(main())
