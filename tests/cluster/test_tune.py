"""A batch script of LAMMPS is tuned as it is, and the new script is submitted."""

import json

from applications import MELT, melt
from studies import succeeded
from support import run
from user_files import user_files

SCRIPT = """#!/bin/bash
#SBATCH --job-name={melt}
#SBATCH --account=bench
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --mem=1G
#SBATCH --time=0:30:00

STEPS=20000
mkdir run && cp in.melt potential.in run && cd run
srun --mpi=pmix lmp -in in.melt -var steps $STEPS > melt.out
echo finished > ../done
"""


def test_a_script_of_lammps_is_tuned_and_submitted(cluster, study):
    """Each node draws 100 W, and 864 atoms are too few to gain from a second one."""
    melt(study)
    study.write(
        "in.melt", MELT.replace("restart 50 melt.a melt.b\nrun 200", "thermo 50\nrun ${steps}")
    )
    study.write("job.sh", SCRIPT)
    before = user_files(study)
    command = cluster.submitting(study)[:-2]
    done = succeeded(run(*command, "tune", "--json", "job.sh", timeout=900))
    data = json.loads(done.stdout)
    assert (data["steps"], data["current"]["nodes"], data["recommended"]["nodes"]) == (20000, 2, 1)
    assert data["recommended"]["energy_j"] < data["current"]["energy_j"]
    assert {job["Account"] for job in cluster.jobs(study)} == {"bench"}
    after = user_files(study)
    assert {path: after[path] for path in before} == before
    added = {path.name for path in after.keys() - before.keys() if path.parent == study.folder}
    assert added == {"job.tuned.sh", data["study"].partition("/")[0]}

    new = (study.folder / data["script"]).read_text()
    assert "-#SBATCH --nodes=2\n" in done.stderr
    assert all(
        line.startswith(("#SBATCH", "srun")) for line in {*SCRIPT.split("\n")} - {*new.split("\n")}
    )
    succeeded(run(*cluster.prefix(study.folder), "sbatch", "--wait", data["script"]))
    job = cluster.jobs(study)[-1]
    assert (job["JobName"], job["NumNodes"], job["TimeLimit"][:4]) == ("{melt}", "1", "00:0")
    ranks = data["recommended"]["ranks"]
    assert f"on {ranks} procs for 20000 steps" in (study.folder / "run/melt.out").read_text()
    assert (study.folder / "done").exists()
