"""The elements of a job array find their own nodes and their own steps' energy."""

import json
import sys

from studies import succeeded
from support import run

ELEMENT = """
import json, os, socket, subprocess, time
from types import SimpleNamespace
from joulefront.schedulers.slurm import sacct
from joulefront.schedulers.slurm.job import current_job

job, host = current_job(), socket.gethostname()
step = subprocess.check_output(["srun", "sh", "-c", "sleep 2; echo $SLURM_JOB_ID.$SLURM_STEP_ID"])
# Until the database has the job's start, it does not know that the job is of an array.
own = "{SLURM_ARRAY_JOB_ID}_{SLURM_ARRAY_TASK_ID}.0".format_map(os.environ)
while own not in subprocess.getoutput("sacct -nP -o JobID"):
    time.sleep(0.3)
launch = SimpleNamespace(step=step.decode().strip(), hosts=[host])
(row,) = sacct.step_energies(job, "pm_counters", "", [launch])
print(json.dumps([host, job.nodes, job.gpus_by_node, row.energy_j, sacct.oldest_version([host])]))
"""
NAME = "a|b\n   JOB_GRES=gpu:9\n     Nodes=n9 CPU_IDs=0 Mem=0 GRES=gpu:9\n"


def test_each_element_finds_itself(cluster, study):
    study.write("element.py", ELEMENT)
    cluster.await_empty_queue()
    array = ["--array=1-2", "--exclusive", "-t2", "--output=%a.json", f"--job-name={NAME}"]
    wrap = f"--wrap={sys.executable} element.py"
    succeeded(run(*cluster.prefix(study.folder), "sbatch", "--wait", *array, wrap))
    found = sorted(json.loads((study.folder / f"{n}.json").read_text()) for n in (1, 2))
    assert [each[:3] for each in found] == [[host, [host], {host: 2}] for host in ("n1", "n2")]
    for *_, energy_j, version in found:
        assert energy_j > 0.95 * 2 * 100
        assert cluster.ask("srun", "--version").split()[-1] == version
