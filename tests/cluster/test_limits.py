"""The lock and the budget of bags on a cluster."""

import json
import sys
from contextlib import chdir
from itertools import pairwise
from pathlib import Path

from joulefront.bags.rows import build_bag_tables
from joulefront.native.build import build
from joulefront.store import bag_usage
from joulefront.units import parse_duration
from studies import ONCE, await_that, succeeded
from support import run

BAG = [sys.executable, "-m", "joulefront", "bag", "run", "tasks.txt", "--at-once=1"]


def test_where_locks_hold_on_one_host_slurm_tells_whether_a_bag_still_runs(plain_cluster, study):
    """lockless.c stands in for Lustre's localflock. The login node gets a boot id of its own."""
    shim = build(Path(__file__).parents[1] / "lockless.c", [], shared=True)
    lockless = ["env", f"LD_PRELOAD={shim}", "FLOCK_ERRNO=0"]
    study.write("tasks.txt", "test -e resumed || { touch begun; sleep 500; }\n")
    study.write("boot", "another\n")
    # The reach of a lock is read from the mounts, so those are hidden too.
    apart = "mount --bind boot /proc/sys/kernel/random/boot_id"
    apart += '; mount --bind /dev/null /proc/$$/mountinfo; exec "$@"'
    inside = plain_cluster.prefix(study.folder)
    from_login = [*inside, "unshare", "--mount", "sh", "-c", apart, "sh", *lockless, *BAG]
    wrapped = f"--wrap=exec {' '.join([*lockless, *BAG])}"
    job = succeeded(run(*inside, "sbatch", "--parsable", wrapped)).stdout.strip()
    await_that((study.folder / "begun").exists)
    refused = run(*from_login)
    assert refused.returncode == 1 and f"on n1, in job {job} of toy)" in refused.stderr
    (holder,) = study.folder.glob("tasks.txt.bag/lock.holder-*")
    plain_cluster.ask("kill", "-9", json.loads(holder.read_text())["pid"])
    plain_cluster.await_empty_queue()
    assert holder.exists()
    study.write("resumed", "")
    assert "1 of 1 task done" in succeeded(run(*from_login)).stdout


def test_under_a_budget_a_bags_jobs_come_last_and_ask_for_no_more_than_is_left(
    plain_cluster, study
):
    bag = {"run": "true {n}", "sweep": {"n": list(range(12))}, "at_once": 2}
    programs = {"p": {"run": "true"}}
    study.configure(programs=programs, repeats=ONCE, bags={"b": bag}, budget=5 / 60)
    succeeded(plain_cluster.run(study, "results/state/bag-b.run"))
    jobs = plain_cluster.jobs(study)
    assert len(jobs) == 3 and all(job["TimeLimit"] <= "00:04:00" for job in jobs)
    assert all(job["SubmitTime"] >= before["EndTime"] for before, job in pairwise(jobs))
    held_s = sum(parse_duration(job["RunTime"]) for job in jobs[1:])
    assert 0.5 * held_s - 2 < bag_usage.node_seconds(study.results) < held_s + 4
    with chdir(study.folder):
        study.results.joinpath("tables").mkdir(exist_ok=True)
        build_bag_tables(study.plan().study)
    assert study.rows("bags")[0]["done"] == 12
