"""`before` and `after` surround each launch, once and outside its time."""

import time

import pytest

from studies import ONCE, TWICE, succeeded
from support import run
from user_files import user_files


def _cases(study):
    return {case["program"]: case for case in study.rows("cases")}


def test_they_run_once_a_launch_in_its_folder_and_are_not_timed(study):
    log = study.beside("log")
    study.write("inputs/data", "17\n")
    study.script("inputs/solver", f'echo "rank $(cat data) $SCALE $OMP_NUM_THREADS" >> {log}')
    before = f"""sleep 1; echo "before {{n}} $SLURM_NTASKS" >> {log}
        mkdir run && cp inputs/* run && cd run
        SCALE=3; export OMP_NUM_THREADS=9 PATH=$PWD:$PATH
        trap 'echo trap >> {log}' EXIT"""
    after = f"sleep 1; echo after >> {log}; echo result $(cat data) $SCALE"
    program = {"run": "solver", "before": before, "after": after, "ranks": 2, "oversubscribe": True}
    program |= {"sweep": {"n": ["a b"]}, "check": "result 17 3"}
    study.configure(programs={"p": program}, repeats=TWICE)
    files = user_files(study)
    launches = study.measure()
    assert [row["status"] for row in launches] == ["ok", "ok"]
    each = ["before a b 2", "rank 17 3 1", "rank 17 3 1", "after", "trap"]
    assert log.read_text().splitlines() == each * 2
    gap_s = (launches[1]["started"] - launches[0]["started"]).total_seconds()
    assert gap_s - launches[0]["time_s"] > 2
    assert user_files(study) == files
    assert study.measure() == []

    log.unlink()
    succeeded(run("bash", "-c", study.rows("cases")[0]["command"], cwd=study.folder))
    assert log.read_text().splitlines()[-2:] == ["after", "trap"]
    assert log.read_text().startswith("before a b 2\nrank 17 3 1\n")


def test_what_before_reads_is_an_input_and_what_it_stages_is_not(study):
    study.write("data", "1")
    scratch = study.beside("scratch")
    before = f"mkdir -p {scratch}/$$; cp data {scratch}/$$; cd {scratch}/$$"
    program = {"run": "cat data", "before": before, "after": f"rm -r {scratch}"}
    study.configure(programs={"p": program}, repeats=ONCE)
    assert [row["status"] for row in study.measure()] == ["ok"]
    assert study.measure() == []
    study.write("data", "2")
    assert len(study.measure()) == 1


def test_limits_modules_and_unset_variables_carry_over(study, monkeypatch):
    monkeypatch.setenv("GONE", "still here")
    for name, value in study.module("solver", "echo solved").items():
        monkeypatch.setenv(name, value)
    before = "ulimit -s 4321; umask 027; unset GONE; module load solver"
    command = 'echo "$(solver) $(ulimit -s) $(umask) ${GONE-unset}"'
    program = {"run": command, "shell": True, "before": before, "check": "^solved 4321 0027 unset$"}
    study.configure(programs={"p": program}, repeats=ONCE)
    assert [(row["status"], row["reason"]) for row in study.measure()] == [("ok", None)]


def test_failures_are_named(study):
    programs = {
        "before": {"run": "true", "before": "cp missing here"},
        "exits": {"run": "true", "before": "exit 0\ntrue"},
        "hangs": {"run": "true", "before": "sleep 500", "timeout": 0.5},
        "after": {"run": "true", "after": "cat result"},
        "goes on": {"run": "true", "before": "false; true"},
    }
    study.configure(programs=programs, repeats=ONCE).measure()
    found = {name: f"{case['status']}: {case['reason']}" for name, case in _cases(study).items()}
    assert found["before"].startswith("failed: `before` failed: exit status 1: cp: cannot stat")
    assert found["exits"].startswith("failed: `before` exited ahead of its end")
    assert found["hangs"].startswith("timeout: `before` failed: still running")
    assert found["after"].startswith("failed: `after` failed: exit status 1: cat: result")
    assert found["goes on"] == "ok: None"


def test_no_job_is_submitted(study, monkeypatch):
    submitted = study.beside("submitted")
    study.script("tools/sbatch", f'test "$SBATCH_RESERVATION" || touch {submitted}')
    monkeypatch.setenv("PATH", str(study.folder / "tools"), prepend=":")
    study.script("chain", "sbatch next.sh")
    before = (
        "set -e; sbatch next.sh; ./chain; tools/sbatch next.sh; PATH=$PWD/tools:$PATH; sbatch x"
    )
    program = {"run": "./chain", "before": before, "after": "sbatch next.sh"}
    study.configure(programs={"p": program}, repeats=ONCE)
    assert [row["status"] for row in study.measure()] == ["ok"]
    assert not submitted.exists()


@pytest.mark.parametrize("is_in_use", [True, False])
def test_a_folder_outside_the_study_is_used_only_if_nothing_there_can_be_lost(
    study, monkeypatch, is_in_use
):
    monkeypatch.setattr("joulefront.launch.untimed._CLOCK_SLACK_S", 0.02)
    (work := study.beside("work")).mkdir()
    if is_in_use:
        (work / "state.cpt").write_text("six hours")
    study.write("input", "1")
    command = "test ! -e state.cpt; mkdir out; echo probe | tee state.cpt out/log"
    program = {"run": command, "shell": True, "before": f"cp input {work}; cd {work}"}
    launches = study.configure(programs={"p": program}, repeats=TWICE).measure()
    if is_in_use:
        assert "could overwrite state.cpt" in launches[0]["reason"]
        assert (work / "state.cpt").read_text() == "six hours"
    else:
        assert [row["status"] for row in launches] == ["ok", "ok"]
        assert [path.name for path in work.iterdir()] == ["input"]


def test_no_file_of_the_users_outside_the_study_is_destroyed(study):
    (real := study.beside("production")).mkdir()
    (real / "state.cpt").write_text("six hours")
    time.sleep(0.05)
    scripts = {
        "removes": f"rm -rf {real}; mkdir -p {real}; cd {real}",
        "enters": f"cd {real}; rm -f state.cpt",
        "moves": f"mv {real}/state.cpt .",
        "renames": f"mv {real} {real}.old; true",
        "replaces": f"echo new > here; mv here {real}/state.cpt",
        "edits": f"sed -i s/six/no/ {real}/state.cpt",
        "empty variable": f"rm -rf {real}/$UNSET",
    }
    programs = {name: {"run": "true", "before": text} for name, text in scripts.items()}
    programs["after"] = {"run": "true", "after": f"echo probe > {real}/state.cpt"}
    probed = {"steps": 1000, "shell": True}
    programs["writes"] = {"run": f"echo {{steps}} > {real}/state.cpt; true"} | probed
    programs["updates"] = {"run": f"echo {{steps}} 1<> {real}/state.cpt"} | probed
    reads = f"cp {real}/state.cpt .; echo a > {real}/new; echo b > {real}/new; rm {real}/new"
    programs["reads"] = {"run": "cat state.cpt", "before": reads, "check": "six hours"}
    study.configure(programs=programs, repeats=ONCE).measure()
    assert [(path.name, path.read_text()) for path in real.iterdir()] == [
        ("state.cpt", "six hours")
    ]
    cases = _cases(study)
    assert cases.pop("reads")["status"] == "ok"
    for case in cases.values():
        assert f"it tried to change or remove {real}" in case["reason"], case["program"]


def test_a_jobs_own_folder_and_other_names_of_the_studys_work_every_time(study, monkeypatch):
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    (scratch := study.beside("scratch")).mkdir()
    study.beside("link").symlink_to(study.folder)
    study.write("data", "1")
    own = f"{scratch}/job${{SLURM_JOB_ID:?}}"
    run = {"run": "cat data; echo 2 > data; mkdir out", "shell": True, "check": "^1"}
    programs = {
        "own": run | {"before": f"set -e; mkdir {own}; cp data {own}; cd {own}"},
        "linked": run | {"before": f"cd {study.beside('link')}"},
    }
    study.configure(programs=programs, repeats=TWICE)
    files = user_files(study)
    assert [(row["status"], row["reason"]) for row in study.measure()] == [("ok", None)] * 4
    assert (list(scratch.iterdir()), user_files(study)) == ([], files)


def test_a_secret_in_them_is_not_stored(study):
    program = {
        "run": "true",
        "before": "export API_TOKEN=tok3n-9f8e7d6c5b4a; echo $API_TOKEN; false",
    }
    study.configure(programs={"p": program}, repeats=ONCE).measure()
    (log,) = study.results.glob("outputs/*/output.log")
    assert "tok3n" not in log.read_text() + study.rows("cases")[0]["command"]


def test_steps_can_be_written_into_the_input(study):
    program = {"run": "cat in", "before": "echo run {steps} > in", "steps": 1000}
    (case,) = study.configure(programs={"p": program}).plan().cases.values()
    assert (case.settings.asks_for_steps, case.before) == (True, "echo run 1000 > in")
