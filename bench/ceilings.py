"""The ceilings over the fastest of many plain OpenMP loops, launched in turn on all cores."""

import json
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import median

from bench import Figure
from joulefront.machine.topology import usable_cores
from joulefront.native.build import build, tuned_flags

ROUNDS = 6
# A good plain loop fills the FMA pipes too, so there the best is a tie, and the clock wanders.
TIE = 0.98
BUILDS = {"-O3": [], "-ffast-math": ["-ffast-math", "-funroll-loops"]}


def _output(*command: object, **environment: str) -> str:
    variables = os.environ | {"OMP_NUM_THREADS": str(usable_cores())} | environment
    return subprocess.check_output(list(map(str, command)), env=variables, text=True)


def figures() -> Iterator[Figure]:
    source = Path(__file__).with_name("ceilings_plain.c")
    programs = {name: build(source, [*tuned_flags(), *flags]) for name, flags in BUILDS.items()}
    launches = []
    plain: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _, name in product(range(ROUNDS), programs):
        ours = _output(sys.executable, "-m", "joulefront.workloads.ceilings", "all", "--json")
        launches.append(json.loads(ours))
        size = round(launches[-1]["arrays_mib"])
        for pages in ("huge", "small"):
            lines = _output(programs[name], size, pages, OMP_PLACES="cores", OMP_PROC_BIND="spread")
            for metric, loop, rate in map(str.split, lines.splitlines()):
                plain[metric][f"{loop}, {name}, {pages} pages"].append(float(rate))
    for metric, loops in plain.items():
        ceiling = median(launch[metric] for launch in launches)
        best, loop = max((median(rates), loop) for loop, rates in loops.items())
        note = f"{ceiling:.1f} over {best:.1f} ({loop})"
        least = TIE if metric.startswith("peak") else 1
        yield Figure(f"{metric} / best plain loop", ceiling / best, at_least=least, note=note)
