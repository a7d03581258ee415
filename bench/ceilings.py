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
from joulefront.stats.intervals import ratio

ROUNDS = 12
BUILDS = {"-O3": [], "-ffast-math": ["-ffast-math", "-funroll-loops"]}


def _output(*command: object, **environment: str) -> str:
    variables = os.environ | {"OMP_NUM_THREADS": str(usable_cores())} | environment
    return subprocess.check_output(list(map(str, command)), env=variables, text=True)


def figures() -> Iterator[Figure]:
    source = Path(__file__).with_name("ceilings_plain.c")
    programs = {name: build(source, [*tuned_flags(), *flags]) for name, flags in BUILDS.items()}
    ceilings = []
    plain: dict[str, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    for turn in range(ROUNDS):
        ours = _output(sys.executable, "-m", "joulefront.workloads.ceilings", "all", "--json")
        ceilings.append(json.loads(ours))
        size = round(ceilings[-1]["arrays_mib"])
        for name, pages in product(programs, ("huge", "small")):
            lines = _output(programs[name], size, pages, OMP_PLACES="cores", OMP_PROC_BIND="spread")
            for metric, loop, rate in map(str.split, lines.splitlines()):
                plain[metric][f"{loop}, {name}, {pages} pages"][turn] = float(rate)
    for metric, loops in plain.items():
        yield _figure(metric, {turn: ours[metric] for turn, ours in enumerate(ceilings)}, loops)


def _figure(metric: str, ceiling: dict[int, float], loops: dict[str, dict[int, float]]) -> Figure:
    best, loop = max((median(rates.values()), loop) for loop, rates in loops.items())
    paired = ratio(ceiling, loops[loop])
    assert paired.high
    note = (
        f"{paired.value:.3f} (95%: {paired.low:.3f} to {paired.high:.3f}), "
        f"{median(ceiling.values()):.1f} over {best:.1f} ({loop})"
    )
    name = f"{metric} / best plain loop"
    if metric.startswith("peak"):
        # A good plain loop fills the FMA pipes too, and of two equals each wins half the time.
        return Figure(f"{name}, upper limit", paired.high, at_least=1, note=note)
    return Figure(name, paired.value, at_least=1, note=note)
