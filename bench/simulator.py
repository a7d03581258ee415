"""The bag simulator and the table reader on a million tasks."""

import csv
import heapq
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench import Figure
from joulefront.bags.runtimes import read_runtimes
from joulefront.bags.simulate import SimulatedNode, simulate

TASKS, NODES = 1_000_000, 1000


def _cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def _plain_heap(runtimes: list[float], slots: int) -> None:
    free = [(0.0, slot) for slot in range(slots)]
    for runtime in runtimes:
        heapq.heapreplace(free, (free[0][0] + runtime, free[0][1]))


def _plain_read(path: Path) -> list[float]:
    with path.open() as file:
        return [float(row["runtime_s"]) for row in csv.DictReader(file)]


def figures() -> Iterator[Figure]:
    rng = random.Random(1)
    runtimes = [rng.lognormvariate(3, 1) for _ in range(TASKS)]
    for slots in (1, 32):
        nodes = [
            SimulatedNode(slots, range(100, 101 + slots), 1 - i % 2 * 0.3) for i in range(NODES)
        ]
        ours = _cpu_seconds(partial(simulate, runtimes, nodes))
        plain = _cpu_seconds(partial(_plain_heap, runtimes, slots * NODES))
        name = f"simulator, 1,000 nodes x {slots} slots"
        yield Figure(f"{name}: seconds", ours, at_most=2)
        yield Figure(f"{name}: over a bare heap", ours / plain, at_most=1.5)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "bag.csv")
        rows = (f"task{i},{runtime:.4f},ok\n" for i, runtime in enumerate(runtimes))
        path.write_text("task_id,runtime_s,status\n" + "".join(rows))
        ours = _cpu_seconds(partial(read_runtimes, path))
        plain = _cpu_seconds(partial(_plain_read, path))
    yield Figure(
        "1,000,000 rows: over csv.DictReader", ours / plain, at_most=3, note=f"{ours:.1f} s"
    )
