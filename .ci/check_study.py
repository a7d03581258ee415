"""Hold the results of small.yaml, in this folder, to what they must be. Argument: the MPI."""

import sys
from pathlib import Path

import pandas as pd


def table(name):
    return pd.read_parquet(f"results/tables/{name}.parquet")


launches = table("launches")
assert list(launches.status) == ["ok"] * 3, list(launches.reason)
assert sorted(launches.ranks) == [1, 2, 2]
mpi = table("provenance").set_index("name").value["mpi.default"]
assert mpi.startswith(sys.argv[1]), mpi
assert len(table("works")) == 5
assert table("schedules").recommended.sum() == 1
assert "<svg" in Path("results/report.html").read_text()
