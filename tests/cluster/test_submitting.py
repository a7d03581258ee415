"""Studies through Snakemake's Slurm plugin."""

import json
import os
import shlex
import signal

import pytest

from joulefront.machine.mpi import own_tool
from slurm.releases import BANNER
from studies import ONCE, TABLES, await_that, succeeded
from support import run, tool


def _with_banners(study):
    """A folder of Slurm's commands that greet the user on both streams, as at some sites."""
    greet = f"printf %s {shlex.quote(BANNER)}"
    for name in ("sbatch", "squeue", "sinfo", "scontrol", "sacct", "sacctmgr"):
        study.script(f"../greeting/{name}", f'{greet}; {greet} >&2; exec {tool(name)} "$@"')
    return study.folder.parent / "greeting"


def test_benchmarks_and_a_program_run_on_one_and_two_nodes(cluster, study, monkeypatch):
    study.compile_mpi_program()
    # `mpi: system` is the mpiexec on PATH, and that must belong to the MPI that built the program.
    study.script("loaded/mpiexec", f'exec {shlex.quote(own_tool("mpiexec"))} "$@"')
    monkeypatch.setenv("PATH", str(study.folder / "loaded"), prepend=os.pathsep)
    both = {"nodes": [1, 2]}
    study.configure(
        repeats=ONCE,
        benchmarks={
            "qcd": both | {"lattice": "4x4x4x8", "kernel": "solve"},
            "collectives": both | {"ranks": 2, "sizes": "8"},
        },
        programs={
            "hello": both | {"run": "./hello", "metrics": {"world": r"ranks = (\d+)"}},
            "own": {"run": "./hello", "nodes": 2, "mpi": "system", "check": "ranks = 2"},
            "meter": {"run": "sleep 6; echo part $SLURM_PROCID", "shell": True, "nodes": 2},
            "card": {"run": "printenv CUDA_VISIBLE_DEVICES", "gpus": 1, "check": r"^\d$"},
            "clock": {"run": "true", "knobs": {"cpu_mhz": [1500, 2000]}},
        },
    )
    study.site(
        "slurm", account="bench", partitions={"gpu": {"name": "gpu", "gpu_type": "fake-80gb"}}
    )
    assert "node-hours" in succeeded(cluster.run(study, "-n")).stderr
    assert not cluster.jobs(study)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(_with_banners(study)), prepend=os.pathsep)
        succeeded(cluster.run(study))
    assert not (study.folder / ".snakemake").exists()

    launches = study.rows("launches")
    assert [row["reason"] for row in launches if row["status"] != "ok"] == []
    for program in ("qcd", "collectives", "hello"):
        hosts = sorted(row["hosts"].split(",") for row in launches if row["program"] == program)
        assert sorted(map(len, hosts)) == [1, 2]
        assert ["n1", "n2"] in hosts
    worlds = [row["value"] for row in study.rows("metrics") if row["name"] == "world"]
    assert sorted(worlds) == [1, 2]

    jobs = cluster.jobs(study)
    asked = sorted((job["Partition"], job["NumNodes"], job.get("TresPerNode")) for job in jobs)
    assert asked == [("cpu", "1", None), ("cpu", "2", None), ("gpu", "1", "gres:gpu:fake-80gb:1")]
    assert {(job["Account"], job["OverSubscribe"]) for job in jobs} == {("bench", "NO")}
    (gpu_job,) = (job["JobId"] for job in jobs if job["Partition"] == "gpu")
    line = cluster.ask("sacct", "-nPX", "-o", "SubmitLine", "-j", gpu_job)
    assert (line.count("--gpus"), line.count("--gres"), line.count("per-gpu")) == (1, 0, 0), line

    (meter,) = (row for row in launches if row["program"] == "meter")
    rows = [row for row in study.rows("energy") if row["launch_id"] == meter["launch_id"]]
    (slurms,) = (row for row in rows if row["source"] == "sacct")
    assert (meter["energy_source"], meter["energy_boundary"]) == ("cray", "node")
    assert meter["energy_j"] == pytest.approx(200 * meter["time_s"], rel=0.05)
    assert 0.95 * 200 * 6 < slurms["energy_j"] < 1.05 * 200 * meter["time_s"]
    assert "disagrees" not in slurms["flags"]

    (clock,) = (row for row in launches if row["program"] == "clock")
    assert json.loads(clock["knobs"]) == {}
    notes = " ".join(row["text"] for row in study.rows("notes"))
    assert "cpu_mhz=1500 is dropped: it had no effect" in notes

    (pasted,) = (c for c in study.rows("cases") if (c["program"], c["nodes"]) == ("hello", 2))
    assert "#SBATCH --time=3\n" in pasted["command"]
    assert " --mem=0 " in pasted["command"]  # as it was measured
    study.write("paste.sh", pasted["command"])
    succeeded(run(*cluster.prefix(study.folder), "sbatch", "--wait", "-o", "out", "paste.sh"))
    assert "ranks = 2" in (study.folder / "out").read_text()

    assert "no launches" in succeeded(cluster.run(study)).stderr
    assert len(cluster.jobs(study)) == len(jobs) + 1
    assert len(study.rows("launches")) == len(launches)


def _stop(cluster, job, how):
    if how == "CANCELLED":
        cluster.ask("scancel", job)
    else:
        cluster.ask("scontrol", "update", f"JobId={job}", "TimeLimit=0:01", "EndTime=now+2")


def test_a_stopped_job_keeps_its_launches_and_a_rerun_does_the_rest(plain_cluster, study):
    """The second launch of each job hangs."""
    once = "mkdir began-$SLURM_JOB_ID && exit; touch hung-$SLURM_JOB_ID; sleep 500"
    study.script("work", f"cd {study.folder.parent}; {once}")
    thrice = ONCE | {"min": 3, "max": 3}
    study.configure(programs={"work": {"run": "./work", "nodes": 1}}, repeats=thrice)
    study.site("slurm", account="label")
    states = ["CANCELLED", "TIMEOUT"]
    for count, how in enumerate(states, 1):
        with study.start(plain_cluster.submitting(study)) as snakemake:
            hung = await_that(lambda: next(study.folder.parent.glob("hung-*"), None), snakemake)
            hung.unlink()
            _stop(plain_cluster, hung.name.removeprefix("hung-"), how)
            assert snakemake.wait(200) == 1
        assert [job["JobState"] for job in plain_cluster.jobs(study)] == states[:count]
        said = (study.folder / "output.txt").read_text()
        assert "so_far" in said
        (error,) = (line for line in said.splitlines() if line.startswith("error:"))
        assert error.startswith("error: the job measure-cpu-1-1 failed") and how in error
        assert (study.folder / error.split()[-1]).is_file()
        assert len(study.journalled()) == count

    succeeded(plain_cluster.run(study, "so_far"))
    kept = study.rows("launches")
    assert [row["status"] for row in kept] == ["ok", "ok"]
    assert "not finished" in (study.results / "report.html").read_text()

    succeeded(plain_cluster.run(study, TABLES))
    launches = study.rows("launches")
    assert [row["status"] for row in launches] == ["ok"] * 3
    assert [row["launch_id"] for row in launches[:2]] == [row["launch_id"] for row in kept]


def test_a_job_near_its_limit_hands_on_to_the_next(plain_cluster, study):
    study.script("work", f"mkdir {study.beside('began')} && sleep 24; true")
    study.configure(programs={"work": {"run": "./work", "estimate": "1h"}})
    study.site("slurm", max_walltime="1min")
    succeeded(plain_cluster.run(study, TABLES))
    jobs = plain_cluster.jobs(study)
    assert [(job["JobState"], job["TimeLimit"]) for job in jobs] == [("COMPLETED", "00:01:00")] * 2
    launches = study.rows("launches")
    assert [row["status"] for row in launches] == ["ok", "ok"]
    assert len({row["session_id"] for row in launches}) == 2


def test_ctrl_c_leaves_no_job_even_during_a_poll(plain_cluster, study, monkeypatch):
    study.script("work", f"touch {study.beside('hung')}; sleep 500")
    study.configure(programs={"work": {"run": "./work"}})
    slowly = "case $* in *--name*) test -e ../hung && trap '' INT && touch polls && sleep 3;; esac"
    study.script("squeue", f'{slowly}; exec {tool("squeue")} "$@"')
    monkeypatch.setenv("PATH", str(study.folder), prepend=os.pathsep)
    later = ["--parsable", "--begin=now+1hour", f"--chdir={study.folder}", "--wrap=true"]
    other = plain_cluster.ask("sbatch", "--comment=rule_measure_job_of_another", *later).strip()
    with study.start(plain_cluster.submitting(study)) as snakemake:
        await_that((study.folder / "polls").exists, snakemake)
        os.killpg(snakemake.pid, signal.SIGINT)
        snakemake.wait(100)
    waiting = [job["JobId"] for job in plain_cluster.jobs(study, "pending")]
    plain_cluster.ask("scancel", other)
    plain_cluster.await_empty_queue()
    assert waiting == [other]
    assert study.journalled() == []


def test_the_jobs_of_a_killed_run_are_not_doubled(plain_cluster, study):
    study.configure(programs={"work": {"run": "true"}})
    study.site("slurm", sbatch_arguments="--begin=now+1hour")
    with study.start(plain_cluster.submitting(study)) as snakemake:
        (job,) = await_that(lambda: plain_cluster.jobs(study), snakemake)
        os.killpg(snakemake.pid, signal.SIGKILL)
    again = plain_cluster.run(study)
    plain_cluster.ask("scancel", job["JobId"])
    assert again.returncode == 1
    assert again.stderr.endswith(f"scancel {job['JobId']}\n")


def test_a_mistake_gives_one_message_and_no_job(cluster, study):
    study.configure(programs={"work": {"run": "true"}})
    study.site("slurm", sbatch_arguments="--reservation=none")
    done = cluster.run(study)
    assert done.returncode == 2
    assert "Slurm refuses a job with" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    assert not cluster.jobs(study)
