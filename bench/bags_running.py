"""Real bags on this computer: what a task costs to dispatch, and a run against its bound."""

import os
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench import Figure
from joulefront.bags.folder import BagFolder
from joulefront.bags.rows import outcome_row
from joulefront.bags.runner import BagRunner
from joulefront.config.bags import Bag
from joulefront.config.site import Site
from joulefront.config.study import EnergySettings
from joulefront.store.parquet import Row

TASKS = 1000


def _run(**keys: object) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        runner = BagRunner(
            Bag.model_validate(keys), BagFolder(Path(folder)), EnergySettings(), Site()
        )
        runner.run()
        return outcome_row(runner, runner.stored_survey(), None)


def figures() -> Iterator[Figure]:
    before = sum(os.times()[:4])
    row = _run(run="true {n}", sweep={"n": list(range(TASKS))}, at_once=1)
    cpu_s = (sum(os.times()[:4]) - before) / TASKS
    ours = row["actual_makespan_s"] / row["run_tasks"]
    start = time.perf_counter()
    subprocess.run(["xargs", "-n1", "true"], input=b"1\n" * TASKS, check=True)
    plain = (time.perf_counter() - start) / TASKS
    yield Figure("dispatch: ms for a task that does nothing", 1000 * ours, at_most=5)
    yield Figure("dispatch: ms of CPU, with the task's own", 1000 * cpu_s, at_most=5)
    yield Figure("dispatch: over xargs", ours / plain, note=f"xargs: {1000 * plain:.2f} ms")

    rng = random.Random(1)
    sizes = {round(3e5 * rng.lognormvariate(0, 0.5)) for _ in range(300)}
    loop = ["awk", "BEGIN { for (i = 0; i < {n}; i++) s += sin(i) }"]
    row = _run(run=loop, sweep={"n": sorted(sizes)}, search="none")
    note = f"over the estimate: {row['actual_makespan_s'] / row['makespan_s']:.2f}"
    share = row["actual_makespan_s"] / row["makespan_upper_s"]
    yield Figure("a real bag's makespan, over its bound", share, at_most=1, note=note)
