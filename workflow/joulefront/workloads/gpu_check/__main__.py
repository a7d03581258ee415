"""Check joulefront's GPU kernels against their NumPy oracles, on one GPU."""

import argparse
import sys

from joulefront.errors import BadInput, suggestion
from joulefront.native.gpu import discovery
from joulefront.workloads.command_line import add_shared_options
from joulefront.workloads.ranks import launched_ranks, quieten_blas
from joulefront.workloads.result import Result, aligned, conclude


class _Verdicts(Result):
    def as_text(self) -> str:
        rows = [
            (check["name"], "passed" if check["passed"] else f"FAILED: {check['reason']}")
            for check in self.details["checks"]
        ]
        where = self.details.get("gpu_name", self.details["device"])
        return "\n".join(
            aligned([*rows, (f"verified on {where}", "yes" if self.verified else "NO")])
        )


def _chosen(words: list[str], names: list[str]) -> list[str]:
    """A word is a check's name, or what comes before its colon."""
    known = [*dict.fromkeys(name.partition(":")[0] for name in names), *names]
    for word in words:
        if word not in known:
            raise BadInput(f"unknown check '{word}'; {suggestion(word, known)}")
    return [name for name in names if not words or {name, name.partition(":")[0]} & {*words}]


def _work(words: list[str]) -> Result:
    if launched_ranks() > 1:
        raise BadInput("the GPU check runs in one process, on one GPU")
    quieten_blas()
    discovery.visible_uuids()  # which makes no context, so the GPU stays free for the worker
    from joulefront.workloads.gpu_check import checks, worker  # they import NumPy

    device, verdicts = worker.run_checks(_chosen(words, list(checks.CHECKS)))
    verified = all(verdict["passed"] for verdict in verdicts)
    return _Verdicts(verified, {}, {"checks": verdicts, **device})


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help="such as qcd; default: all")
    add_shared_options(parser, threads=False)
    options = parser.parse_args(argv)
    return conclude(lambda: _work(options.checks), as_json=options.json)


if __name__ == "__main__":
    sys.exit(main())
