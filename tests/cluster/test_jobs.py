"""`joulefront jobs` against the real sacct."""

import json
import sys
import time

from joulefront.jobs.energy import Watts
from joulefront.jobs.review import review
from joulefront.schedulers.history import read_history
from support import run

NAME = "a|b\n<i>$(id);x"


def test_steps_an_array_a_failure_and_a_hostile_name(cluster, study):
    def ask(*command):
        done = run(*cluster.prefix(study.folder), *command)
        assert done.returncode == 0, done.stderr
        return done.stdout

    ask("sacctmgr", "-i", "add", "account", "past")
    study.write("job.sh", "#!/bin/sh\nsrun sleep 1\nsrun sleep 1\n")
    sbatch = ("sbatch", "--account=past")
    ask(*sbatch, "--nodes=2", "--exclusive", "--job-name=steps", "job.sh")
    ask(*sbatch, "--array=1-3", "--job-name=array", "--wrap=sleep 2")
    ask(*sbatch, f"--job-name={NAME}", "--wrap=sleep 2; exit 3")
    cluster.await_empty_queue()
    sacct, deadline = ("sacct", "--accounts=past"), time.monotonic() + 30
    while True:  # until the database has every job's end
        states = ask(*sacct, "-nXP", "--format=State").split()
        if sorted(states) == ["COMPLETED"] * 4 + ["FAILED"]:
            break
        assert time.monotonic() < deadline, states
        time.sleep(0.3)

    command = (sys.executable, "-m", "joulefront", "jobs", "--account=past", "--no-page", "--json")
    found = json.loads(ask(*command))
    groups = {group["name"]: group for group in found["groups"]}
    assert {name: group["jobs"] for name, group in groups.items()} == {
        "steps": 1,
        "array": 3,
        NAME: 1,
    }
    assert found["unfinished_total_energy_j"] == groups[NAME]["total_energy_j"] > 0
    assert groups["steps"]["script"] == str(study.folder / "job.sh")
    joules = ask(*sacct, "-nXP", "--name=steps", "--format=ConsumedEnergyRaw")
    assert groups["steps"]["measured_energy_j"] == int(joules)
    core_s = sum(map(int, ask(*sacct, "-nXP", "--format=CPUTimeRAW").split()))
    assert round(found["core_hours"] * 3600) == core_s

    for form in (["-P", "--format=ALL"], ["--long"], ["--json"]):
        study.write("saved.txt", ask(*sacct, *form))
        saved = review(read_history(study.folder / "saved.txt"), Watts())
        assert (saved["jobs"], saved["unfinished_jobs"]) == (5, 1), form
        assert round(saved["core_hours"] * 3600) == core_s, form
