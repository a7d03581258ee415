"""Run every reference chain, or those named, and compare its means with the other code's."""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from joulefront.errors import suggestion
from joulefront.machine.topology import usable_cores
from validate.references import MOST_SIGMAS, REFERENCES, Comparison, compare

_WARMUP = 100


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m validate", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(REFERENCES))
    names = list(dict.fromkeys(parser.parse_args().names or REFERENCES))
    for name in set(names) - set(REFERENCES):
        parser.error(f"no chain '{name}'; {suggestion(name, REFERENCES)}")
    failures = 0
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(usable_cores()) as pool:

        def run(name: str) -> list[Comparison]:
            return compare(name, Path(folder), REFERENCES[name].trajectories, _WARMUP)

        for name, comparisons in zip(names, pool.map(run, names), strict=True):
            reference = REFERENCES[name]
            print(f"{name}: {reference.trajectories:,} trajectories against {reference.source}")
            for each in comparisons:
                found, expected = (
                    "{:.5f} +- {:.5f}".format(*x) for x in (each.found, each.expected)
                )
                verdict = "agrees" if each.agrees else f"NOT WITHIN {MOST_SIGMAS} SIGMA"
                print(
                    f"  {each.name:<14} {found}  {expected}  {each.sigmas:+5.1f} sigma  {verdict}"
                )
                failures += not each.agrees
            sys.stdout.flush()
    return 1 if failures else 0


sys.exit(main())
