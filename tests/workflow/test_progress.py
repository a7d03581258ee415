"""What a run prints: on a terminal, in a pipe, and from jobs on other nodes."""

import io
import json
import os
import pty
import signal
import subprocess
import sys
import termios
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from joulefront.launch.terminal import plain_text
from joulefront.pipeline.run_progress import ComingWork, RunProgress
from joulefront.pipeline.snakemake_errors import failed_job
from joulefront.runner.status_line import StatusLine
from studies import ONCE, await_that, fell_short


def _report(path, **report):
    with path.open("a") as file:
        print(json.dumps(report), file=file)


@pytest.mark.slow
def test_a_piped_run_is_short_and_verbose_shows_the_rest(study):
    study.configure(programs={"good": {"run": "true"}, "bad": {"run": "false"}}, repeats=ONCE)
    done = fell_short(study.run())
    said = [line for line in done.stderr.split("\n")[:-1] if not line[0].isdigit()]
    assert said[0].startswith("To measure: 2 cases")
    assert "exit status 1 (see results/outputs/bad-" in said[1]
    assert said[2:] == ["error: bad has no usable case: 1 case failed."]
    assert "\x1b" not in done.stderr
    log = (study.results / "logs/snakemake.log").read_text()
    assert log.startswith("Using") and "Building DAG" in log and "(100%) done" in log
    assert "Nothing to be done" in fell_short(study.run("--verbose")).stderr
    wrong = study.run("no_such_target")
    assert wrong.returncode == 1 and "No rule to produce no_such_target" in wrong.stderr


@pytest.mark.slow
def test_a_killed_job_is_one_line_with_its_cause_and_log(study):
    began, job = study.beside("began"), "study measure"
    study.script("work", f"touch {began}; sleep 500")
    with study.configure(programs={"p": {"run": "./work"}}).start() as run:
        await_that(began.exists, run)
        listed = subprocess.check_output(["ps", "-ww", "-s", str(run.pid), "-o", "pid=,args="])
        lines = listed.decode().splitlines()
        os.kill(min(int(line.split()[0]) for line in lines if job in line), signal.SIGKILL)
    assert run.returncode == 1
    said = (study.folder / "output.txt").read_text()
    (error,) = (line for line in said.splitlines() if "error" in line.lower())
    assert error == (
        "error: the job measure-cpu-1-1 failed: it was ended by SIGKILL. "
        "See results/logs/snakemake.log"
    )


@pytest.mark.slow
def test_a_narrow_terminal_has_one_line_which_ctrl_c_clears(study):
    program = {"run": "sleep 500", "estimate": "500s"}
    study.configure(programs={"a_program_with_a_long_name": program}, repeats=ONCE)
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (24, 40))
    command = ["setsid", "--ctty", sys.executable, "-m", "joulefront", "run"]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    run = subprocess.Popen(command, cwd=study.folder, env=os.environ | {"TERM": "xterm"}, **streams)
    os.close(theirs)
    output = bytearray()

    def read():
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                output.extend(chunk)

    with ThreadPoolExecutor() as pool:
        pool.submit(read)
        try:
            await_that(lambda: b"about 8 min left | Measuring" in output, run)
        finally:
            os.write(ours, b"\x03")
    os.close(ours)
    assert run.wait() == 1
    drawn = [
        each.removesuffix("^C") for each in output.decode().split("\r\x1b[K") if each[:2] == "0:"
    ]
    assert max(map(len, drawn)) == 39
    left = plain_text(output.decode()).splitlines()
    assert left[1] == "Stopped. Finished launches are kept; run again for the rest."
    assert [line[:25] for line in left[2:] if line] == ["The study is not finished"]


def test_a_log_gets_few_plain_lines_but_no_long_silence():
    log, now = io.StringIO(), [0]
    line = StatusLine(log, lambda: now[0])
    for now[0] in range(2 * 3600):
        line.show("about 2 h left", "a\x1b[31m\nname", 0.5)
    times = ["0:00:15", "0:01:00", "0:04:00", "0:16:00", "0:46:00", "1:16:00", "1:46:00"]
    assert log.getvalue() == "".join(f"{each} about 2 h left | a [31m name\n" for each in times)


def test_submitted_jobs_wait_and_then_run_at_once(tmp_path):
    run = RunProgress(tmp_path, {"measure-cpu-1": ComingWork("x"), "wave1": ComingWork("a search")})
    run.begin(1, "measure-cpu-1-1", is_submitted=True)
    run.begin(2, "measure-cpu-2-1", is_submitted=True)

    def status(now):
        run.messages(now)
        return run.status(now)[:2]

    assert status(0) == ("", "2 jobs in the queue")
    _report(tmp_path / "measure-cpu-1-1", doing="one", left_s=600)
    assert status(10) == (
        "about 10 min left, then the queued jobs",
        "1 job running, 1 in the queue | one",
    )
    _report(tmp_path / "measure-cpu-2-1", doing="two", left_s=None)
    assert status(20)[0] == ""
    _report(tmp_path / "measure-cpu-2-1", doing="two", left_s=1200)
    assert status(30) == ("about 20 min left, then a search", "2 jobs running | two")
    assert status(330)[0] == "about 15 min left, then a search"
    assert run.status(330)[2] == pytest.approx(0.25)


def test_jobs_in_turn_add_up_and_a_hanging_launch_stops_the_count(tmp_path):
    coming = {"measure-cpu-1": ComingWork("x", 50), "measure-cpu-16": ComingWork("y", 600)}
    run = RunProgress(tmp_path, coming)
    run.begin(1, "measure-cpu-1-1")
    _report(tmp_path / "measure-cpu-1-1", doing="one", left_s=1200, next_s=25)
    run.messages(0)
    assert run.status(0)[0] == "about 30 min left"
    assert [run.status(now)[0] for now in range(1, 3000)][-1] == "about 29 min left"


def test_many_failures_are_cut_short_and_half_a_line_waits(tmp_path):
    run, path = RunProgress(tmp_path, {}), tmp_path / "job"
    run.begin(1, "job")
    for case in "aabcdef":
        _report(path, failure=case)
    with path.open("a", buffering=1) as file:
        print('{"message": "la', end="", file=file, flush=True)
        assert [text[:4] for text in run.messages(0)] == ["a", "b", "c", "More"]
        print('st"}', file=file)
    run.end(1, 1)
    assert run.messages(1) == ["last"]


def test_a_submitted_job_is_quoted_from_its_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (log := tmp_path / "7.log").write_text("Job stats:\nerror: no room\nWorkflowError: x\n")
    cause = "SLURM-job '7' failed, SLURM status is: 'FAILED'. Detailed failure reason unavailable."
    assert failed_job("j", cause, ["empty.log", str(log), "snakemake.log"], True) == (
        "error: the job j failed: SLURM-job '7' failed, SLURM status is: 'FAILED'. "
        "It said: no room. See 7.log"
    )
