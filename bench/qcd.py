"""Dslash on 32^4 with all cores, against the streaming read bandwidth of the same run."""

import json
import subprocess
import sys
from collections.abc import Iterator
from statistics import median

from bench import Figure
from joulefront.machine.topology import usable_cores

ROUNDS = 5
TARGETS = {"double": 0.45, "single": 0.95}


def _rate(name: str, workload: str, *arguments: str) -> float:
    command = [sys.executable, "-m", f"joulefront.workloads.{workload}", *arguments]
    options = ["--threads", str(usable_cores()), "--json"]
    # A workload whose answer is wrong exits with 1.
    done = subprocess.run([*command, *options], stdout=subprocess.PIPE, check=True)
    return float(json.loads(done.stdout)[name])


def figures() -> Iterator[Figure]:
    """The launches take turns, and both sides of a ratio are medians over the rounds."""
    reads: list[float] = []
    speeds: dict[str, list[float]] = {precision: [] for precision in TARGETS}
    for _ in range(ROUNDS):
        for precision, rates in speeds.items():
            reads.append(_rate("read_gbs", "ceilings", "bandwidth"))
            options = "--lattice", "32x32x32x32", "--precision", precision, "--iterations", "20"
            rates.append(_rate("gflops", "qcd", "dslash", *options))
    for precision, rates in speeds.items():
        yield Figure(
            f"Dslash on 32^4, {precision}: Gflop/s over read GB/s",
            median(rates) / median(reads),
            at_least=TARGETS[precision],
            note=f"{median(rates):.1f} Gflop/s, {median(reads):.1f} GB/s",
        )
