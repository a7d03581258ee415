"""A bag on mpi4py.futures, inside an allocation of two nodes."""

import json
import sys
from collections import Counter

from studies import succeeded
from support import run


def test_every_task_runs_once_on_both_nodes_and_within_the_bound(plain_cluster, study):
    # One slow task in four keeps the bound well above whatever a busy machine adds.
    pauses = [1.0 if n % 4 == 0 else 0.1 for n in range(48)]
    lines = (f"sleep {s}; echo {n} $(hostname) $PMIX_RANK >> ran" for n, s in enumerate(pauses))
    study.write("tasks.txt", "\n".join(lines))
    bag = [sys.executable, "-m", "joulefront", "bag", "run", "tasks.txt", "--at-once=2", "--json"]
    salloc = [*plain_cluster.prefix(study.folder), "salloc", "--nodes=2", "--exclusive"]
    row = json.loads(succeeded(run(*salloc, *bag)).stdout)
    tasks, hosts = zip(
        *map(str.split, (study.folder / "ran").read_text().splitlines()), strict=True
    )
    assert (Counter(tasks), set(hosts)) == (Counter(map(str, range(48))), {"n1", "n2"})
    assert (row["done"], row["label"]) == (48, "2 nodes, 2 tasks at once, 1 thread each")
    assert row["actual_makespan_s"] <= row["makespan_upper_s"]
