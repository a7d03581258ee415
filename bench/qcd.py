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


def _launch(workload: str, *arguments: str) -> dict[str, float]:
    command = [sys.executable, "-m", f"joulefront.workloads.{workload}", *arguments]
    options = ["--threads", str(usable_cores()), "--json"]
    # A workload whose answer is wrong exits with 1.
    done = subprocess.run([*command, *options], stdout=subprocess.PIPE, check=True)
    return dict(json.loads(done.stdout))


def figures() -> Iterator[Figure]:
    """The launches take turns. Each gives its fastest pass, and each side its median launch."""
    reads: list[float] = []
    launches: dict[str, list[dict[str, float]]] = {precision: [] for precision in TARGETS}
    for _ in range(ROUNDS):
        for precision, results in launches.items():
            reads.append(_launch("ceilings", "bandwidth")["read_gbs"])
            options = "--lattice", "32x32x32x32", "--precision", precision, "--iterations", "20"
            results.append(_launch("qcd", "dslash", *options))
    read = median(reads)
    for precision, results in launches.items():
        best, mean = (median(r[name] for r in results) for name in ("best_gflops", "gflops"))
        yield Figure(
            f"Dslash on 32^4, {precision}: Gflop/s over read GB/s",
            best / read,
            at_least=TARGETS[precision],
            note=f"{best:.1f} Gflop/s, {read:.1f} GB/s; {mean / read:.2f} with Dslash's mean",
        )
