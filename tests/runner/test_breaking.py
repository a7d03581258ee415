"""What goes wrong around a study loses no launch, fails no case and leaves no process."""

import os
import shlex
import signal

import pytest

from joulefront.errors import JoulefrontError
from joulefront.files import cache_folder, private_temp_folder
from joulefront.machine import disks
from joulefront.pipeline.jobs import command_line
from studies import ONCE, await_end, await_that

HANG = "test -e $MARK && exit; sleep 500 & echo $! > $MARK.new; mv $MARK.new $MARK; wait"
# As the profiler leaves a rank that it has paused.
PAUSED = (
    'test -z "$JOULEFRONT_THREADS" || test -e $MARK && exec sleep 0.11\n'
    "echo $$ > $MARK; kill -STOP $$"
)


@pytest.fixture(autouse=True)
def mark(study, monkeypatch):
    monkeypatch.setenv("MARK", str(study.beside("pid")))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "kept", "rest"),
    [
        ({"run": HANG}, 0, ["measure"]),
        ({"run": "true", "build": HANG}, 0, ["build", "measure"]),
        ({"run": PAUSED, "repeats": {"profile": 1}}, 1, ["measure", "profile"]),
    ],
)
def test_ctrl_c(study, program, kept, rest):
    study.configure(programs={"p": program | {"shell": True}}, repeats=ONCE)
    with study.start(study.measuring()) as runner:
        await_that(study.beside("pid").exists, runner)
        os.killpg(runner.pid, signal.SIGINT)
    await_end(study.beside("pid"))
    assert (study.folder / "output.txt").read_text().endswith("run again for the rest.\n")
    assert len(study.journalled()) == kept
    assert [(row["phase"], row["status"]) for row in study.measure()] == [(p, "ok") for p in rest]


def test_a_job_ends_with_the_snakemake_that_started_it(study):
    study.configure(programs={"p": {"run": HANG, "shell": True}})
    job = f"{command_line(conda=False)} {shlex.join(study.measuring()[3:])} | cat"
    with study.start(["sh", "-c", 'bash -c "$0"; true', job]) as stand_in:
        await_that(study.beside("pid").exists, stand_in)
        stand_in.kill()
    await_end(study.beside("pid"))


def _stopped_once(study, how, whom):
    """The program answers with status 0, as one does that saves a checkpoint."""
    stop = f"sleep 500 & echo $! > $MARK; setsid sh -c 'kill -{how} '{whom}; wait"
    study.script("work", f"test -e $MARK && exit; trap 'exit 0' TERM; {stop}")
    return study.configure(programs={"p": {"run": "./work"}})


@pytest.mark.parametrize("how", ["KILL", "TERM"])
def test_a_launch_that_is_stopped_from_outside_is_repeated(study, how):
    grandparent = "$(cut -d ' ' -f 4 /proc/$PPID/stat)"
    with pytest.raises(JoulefrontError, match="run again for the rest"):
        _stopped_once(study, how, grandparent).measure()
    await_end(study.beside("pid"))
    assert [row["status"] for row in study.measure()] == ["ok", "ok"]


@pytest.mark.parametrize("how", ["KILL", "TERM"])
def test_a_rank_that_is_stopped_from_outside_never_counts(study, how):
    (row,) = _stopped_once(study, how, "$PPID").measure()
    assert (row["status"], "signal" in row["reason"]) == ("failed", True)
    await_end(study.beside("pid"))


def test_a_script_may_signal_its_own_group_at_its_end(study):
    study.script("work", "trap '' TERM; kill 0")
    launches = study.configure(programs={"p": {"run": "./work"}}).measure()
    assert [row["status"] for row in launches] == ["ok", "ok"]


def test_a_full_disk_is_not_held_against_the_program(study, monkeypatch):
    """A flag stands in for the disk, since a test may not mount one."""
    full = study.write("full", "")
    monkeypatch.setattr(disks, "_is_full", lambda folder: full.exists())
    study.configure(programs={"p": {"run": "test ! -e full"}})
    with pytest.raises(JoulefrontError, match=r"of results is full\. Make room, and run again"):
        study.measure()
    full.unlink()
    assert [row["status"] for row in study.measure()] == ["ok", "ok"]


@pytest.mark.parametrize(
    ("kind", "lost"), [("session", 2), ("case", 0), ("launch", 1), ("closed", 0), ("ended", 0)]
)
def test_what_a_damaged_line_loses_is_measured_again(study, kind, lost):
    study.configure(programs={"p": {"run": "true"}}).measure()
    (path,) = study.results.glob("journal/*.jsonl")
    path.write_text(path.read_text().replace(f'"kind":"{kind}"', "\0", 1))
    assert len(study.measure()) == lost
    assert (study.rows("cases")[0]["n"], len(study.rows("launches"))) == (2, 2)
    assert "is damaged" in study.rows("notes")[0]["text"]
    assert not study.plan().open_cases()


def test_a_cache_that_cannot_be_written_gives_way_to_a_private_one(monkeypatch):
    monkeypatch.setenv("JOULEFRONT_CACHE", "/proc/not-even-for-root")
    assert cache_folder("a/b") == private_temp_folder() / "a/b"
    assert cache_folder("a/b").is_dir()
