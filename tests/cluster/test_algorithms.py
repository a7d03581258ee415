"""Open MPI 5 across two nodes, where its component han would take the collectives."""

import sys
from pathlib import Path

import pytest

from studies import ONCE, succeeded
from support import QUICK_MPI, ROOT, installed_mpi, run

# Four ranks add up 4,096 numbers. By the textbook, each calls the operator with these lengths.
LENGTHS = {
    "basic_linear": "4096,4096,4096,|||",
    "recursive_doubling": "|".join(["4096,4096,"] * 4),
    "ring": "|".join(["1024,1024,1024,"] * 4),
    "rabenseifner": "|".join(["2048,1024,"] * 4),
}

# In one process, which starts sooner than the workflow's three.
MEASURE = f"""
import pathlib, sys
sys.path.insert(0, {str(ROOT / "tests")!r})
from studies import StudyFolder
StudyFolder(pathlib.Path.cwd()).measure()
"""


@pytest.fixture
def networked(plain_cluster):
    """The daemons of Open MPI 5 use no loopback interface. This one too leads nowhere."""
    plain_cluster.ask("ip", "link", "add", "card", "type", "veth")
    plain_cluster.ask("ip", "address", "add", "192.0.2.1/24", "dev", "card")
    plain_cluster.ask("ip", "link", "set", "card", "up")
    yield plain_cluster
    plain_cluster.ask("ip", "link", "delete", "card")


def test_the_named_algorithm_runs_across_nodes(networked, study):
    mpi, seen = installed_mpi("openmpi5"), study.beside("seen")
    effects = mpi.compile(Path(__file__).parents[1] / "tuning/effects.c")
    seen.mkdir()
    name = "${OMPI_MCA_coll_tuned_allreduce_algorithm:-default}"
    study.script("work", f"exec {effects} >> {seen}/{name}")
    program = {"run": "./work", "nodes": 2, "ranks": 4, "mpi": "five", "tune": ["allreduce"]}
    study.configure(repeats=ONCE, programs={"p": program | {"bind": "none"}})
    study.site(mpis={"five": str(mpi.launcher)})
    quickly = [f"{name}={value}" for name, value in QUICK_MPI.items() if name.startswith("HWLOC")]
    salloc = [*networked.prefix(study.folder), *quickly, "salloc", "--nodes=2", "--exclusive"]
    succeeded(run(*salloc, sys.executable, "-c", MEASURE, cwd=study.folder, timeout=600))
    assert {(row["status"], row["hosts"]) for row in study.rows("launches")} == {("ok", "n1,n2")}
    found = {
        path.name: dict(line.split(" = ") for line in path.read_text().splitlines())
        for path in seen.iterdir()
    }
    assert {name: found[name]["allreduce"] for name in LENGTHS} == LENGTHS
    assert found["default"]["allreduce"] not in LENGTHS.values()
    # A setting changes its own call alone.
    assert len({each["reduce"] for each in found.values()}) == 1
