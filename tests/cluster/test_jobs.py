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

    study.write("job.sh", "#!/bin/sh\nsrun sleep 1\nsrun sleep 1\n")
    submissions = (
        ("--nodes=2", "--exclusive", "--job-name=steps", "job.sh"),
        ("--array=1-3", "--job-name=array", "--wrap=sleep 2"),
        (f"--job-name={NAME}", "--wrap=sleep 2; exit 3"),
    )
    ids = [ask("sbatch", "--parsable", "--account=bench", *words).strip() for words in submissions]
    cluster.await_empty_queue()
    sacct, deadline = ("sacct", f"--jobs={','.join(ids)}"), time.monotonic() + 30
    while True:  # until the database has every job's end
        states = ask(*sacct, "-nXP", "--format=State").split()
        if sorted(states) == ["COMPLETED"] * 4 + ["FAILED"]:
            break
        assert time.monotonic() < deadline, states
        time.sleep(0.3)

    command = (sys.executable, "-m", "joulefront", "jobs", "--account=bench", "--no-page", "--json")
    found = json.loads(ask(*command))
    groups = {group["name"]: group for group in found["groups"]}
    groups = {name: groups[name] for name in ("steps", "array", NAME)}  # other tests have jobs too
    counts = [(group["jobs"], group["unfinished_jobs"]) for group in groups.values()]
    assert counts == [(1, 0), (3, 0), (1, 1)]
    assert groups[NAME]["wasted_energy_j"] == groups[NAME]["total_energy_j"] > 0
    assert groups["steps"]["script"] == str(study.folder / "job.sh")
    joules = ask(*sacct, "-nXP", "--format=ConsumedEnergyRaw").split()[0]
    assert groups["steps"]["measured_energy_j"] == int(joules)
    core_s = sum(map(int, ask(*sacct, "-nXP", "--format=CPUTimeRAW").split()))
    assert round(sum(group["core_hours"] for group in groups.values()) * 3600) == core_s

    for form in (["-P", "--format=ALL"], ["--long"], ["--json"]):
        study.write("saved.txt", ask(*sacct, *form))
        saved = review(read_history(study.folder / "saved.txt"), Watts())
        assert (saved["jobs"], saved["unfinished_jobs"]) == (5, 1), form
        assert round(saved["core_hours"] * 3600) == core_s, form
