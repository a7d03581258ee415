"""A long run is tuned on one and two nodes, through Snakemake's Slurm plugin."""

import re

import pytest

from studies import TABLES, succeeded
from support import run


def test_a_search_queues_in_waves_and_stops_its_probes_on_all_nodes(cluster, study):
    """The sandbox's counters give each node 100 W, so one node needs less energy than two."""
    study.compile_mpi_program(name="stepper")
    study.script("work", 'exec ./stepper $((SLURM_NTASKS == 1 ? 30 : 20)) "$1"')
    program = {"run": "./work {steps}", "nodes": [1, 2], "current": {"nodes": 2}, "steps": 4000}
    study.configure(programs={"p": program | {"progress": r"step (?P<step>\d+)", "check": "DONE"}})
    study.site("slurm", account="bench", max_walltime="5min")
    assert "in up to 3 waves" in succeeded(cluster.run(study, "-n")).stderr
    succeeded(cluster.run(study, TABLES))
    assert not run("pgrep", "--full", "stepper [23]0 4000").stdout

    launches = study.rows("launches")
    assert {(row["status"], row["nodes"], row["ranks"]) for row in launches} == {
        ("stopped", 1, 1),
        ("stopped", 2, 2),
    }
    (row,) = study.rows("recommendations")
    assert (row["label"][:6], row["confirmation"]) == ("1 rank", "confirmed")
    assert row["time_s"] == pytest.approx(122, rel=0.05)
    assert row["slowdown"] == pytest.approx(0.5, abs=0.1)
    assert "./work 4000" in row["command"]
    assert 60 * int(re.search(r"--time=(\d+)", row["command"])[1]) > row["time_high_s"] + 240
    jobs = cluster.jobs(study)
    assert sorted(job["NumNodes"] for job in jobs[:2]) == ["1", "2"]
    assert len(jobs) <= 4

    succeeded(cluster.run(study, TABLES))
    assert len(cluster.jobs(study)) == len(jobs)
