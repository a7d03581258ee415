"""Run every module of this folder that has `figures()`, or those named as arguments."""

import importlib
import pkgutil
import sys

import bench
from joulefront.machine.topology import this_node, usable_cores


def target(figure: bench.Figure) -> str:
    limits = ((">=", figure.at_least), ("<=", figure.at_most))
    wanted = " ".join(f"{sign} {limit:g}" for sign, limit in limits if limit is not None)
    return f"{wanted} {'met' if figure.met else 'MISSED'}" if wanted else ""


def main(names: list[str]) -> int:
    known = [module.name for module in pkgutil.iter_modules(bench.__path__)]
    print(f"{this_node().cpu_model}, {usable_cores()} cores")
    missed = 0
    for name in names or [name for name in known if not name.startswith("_")]:
        for figure in importlib.import_module(f"bench.{name}").figures():
            print(f"{figure.name:<58} {figure.value:>9.4g}  {target(figure):<16} {figure.note}")
            missed += not figure.met
    return 1 if missed else 0


sys.exit(main(sys.argv[1:]))
