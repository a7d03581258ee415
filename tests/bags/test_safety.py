"""A bag loses no task, counts only finished work, and spares the user's files and secrets."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from joulefront import secrets
from joulefront.bags import journal, rows
from joulefront.bags.array import write_array
from joulefront.bags.folder import BagFolder
from joulefront.bags.runner import BagRunner
from joulefront.bags.slots import Slot, SlotSettings, Task
from joulefront.bags.survey import NothingFinished
from joulefront.cli import bag as cli
from joulefront.config.bags import Bag
from joulefront.config.site import Site
from joulefront.config.study import EnergySettings
from joulefront.errors import BadInput
from joulefront.launch.file_trace import FileTrace
from support import run

TOKEN = "tok-5f1e0c77ab93d2"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "prepare_to_launch", lambda: None)
    monkeypatch.setenv(secrets.VARIABLE, "{}")
    Path("sys").mkdir()


def runner(lines, **keys):
    Path("tasks.txt").write_text("\n".join(lines))
    bag = Bag(tasks="tasks.txt", **{"at_once": 2} | keys)
    return BagRunner(bag, BagFolder(Path("bag")), EnergySettings(sysfs="sys"), Site())


def finished(lines, **keys):
    (bag := runner(lines, **keys)).run()
    return bag


def command(*words):
    return CliRunner().invoke(cli.app, [*words, "--sysfs=sys"], catch_exceptions=False)


def write(name, text, mode=0o644):
    """As if a minute ago."""
    (path := Path(name)).parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    os.utime(path, (earlier := path.stat().st_mtime - 60, earlier))


def changed(bag):
    return {task.number: cause for task, cause in bag.changes().causes}


def attempt(script):
    slot = Slot(SlotSettings(1, {}, dict(os.environ), [[]], None, Path("logs").absolute()), 0)
    cpus = os.sched_getaffinity(0)
    try:
        return slot.run(Task(1, "key", script, None))
    finally:
        slot.close()
        os.sched_setaffinity(0, cpus)


def by_array(bag):
    bag.survey()
    left = bag.unfinished()
    write_array(Path("a.sh"), bag, bag.plan(bag.stored_survey(), len(left)).choice, left)
    return run("bash", "a.sh", env={"SLURM_ARRAY_TASK_ID": "1"})


def test_a_task_keeps_its_number_and_a_number_is_never_given_again():
    def lines(words):
        return [f"echo {word} | tee out.$JOULEFRONT_TASK" for word in words]

    finished(lines("abc"))
    finished(lines("dba"))
    bag = finished(lines("ecd"))
    assert [task.number for task in bag.tasks] == [5, 3, 4]
    for number, word in enumerate("abcde", 1):
        assert Path(f"out.{number}").read_text() == f"{word}\n"
        assert Path(f"bag/logs/000/{number}.log").read_text() == f"{word}\n"


def test_a_bag_without_a_list_of_numbers_gets_them_from_its_journal_and_its_array():
    lines = [f"echo {n}" for n in range(1, 13)]
    by_array(bag := runner(lines))
    bag.folder.numbers.unlink()
    again = runner(["echo new", *reversed(lines)])
    assert [task.number for task in again.tasks] == [13, *range(12, 0, -1)]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("sh -c 'kill -SEGV $$' | gzip > out.gz", "139"),
        ("sh -c 'exit 5'; echo copied", "exit status 5"),
        ("sh -c 'sleep 0.1; exit 6' &", "exit status 6"),
        ("setsid -f sleep 500", "left processes running"),
        ("sh -c 'nohup sleep 500 > /dev/null &'", "left processes running"),
        ("echo 'Error: no mesh'; echo bye; exit 2", "exit status 2: Error: no mesh"),
    ],
)
def test_work_that_crashed_or_was_killed_is_not_done(script, cause):
    record = attempt(script)
    assert record["status"] == "failed" and cause in record["cause"]


@pytest.mark.parametrize(
    "script",
    [
        "sh -c 'sleep 0.4; echo y' &> out",
        "nohup sh -c 'sleep 0.4; echo y' > out &",
        "yes | head -1 > out",
        "echo y > >(cat > out)",
    ],
)
def test_work_that_bash_can_wait_for_is_done(script):
    assert (attempt(script)["status"], Path("out").read_text()) == ("ok", "y\n")


def test_a_task_that_hides_being_stopped_from_outside_is_still_to_do():
    bag = runner(["trap 'exit 0' TERM; setsid kill $PPID; while :; do sleep 0.05; done"])
    with pytest.raises(NothingFinished):
        bag.run()
    assert (bag.unfinished(), bag.failures()) == (bag.tasks, [])


def test_an_array_waits_for_background_work_and_sees_crashes():
    late = "test -e armed || exit 0; setsid -f sh -c 'sleep 0.3; echo >> late' &> /dev/null"
    crash = "test -e armed || exit 0; sh -c 'kill -SEGV $$' | cat"
    bag = runner([late, crash] * 6)
    bag.survey()
    Path("armed").touch()
    left = [task.command for task in bag.unfinished()]
    assert by_array(bag).returncode
    assert [task.command for task in bag.unfinished()] == [crash] * left.count(crash)
    assert Path("late").read_text() == "\n" * left.count(late)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "out", "outputs"),
    [("", "disk/bag", "disk/bag/logs/000/*"), ("> disk/$JOULEFRONT_TASK", "bag", "disk/*")],
)
def test_output_that_a_full_disk_cut_is_made_again(task, out, outputs):
    if run("unshare", "-rm", "true").returncode:
        pytest.skip("no mount namespace in which to make a small disk")
    write("careless", "#!/bin/sh\nhead -c 70000 /dev/zero 2> /dev/null\nexit 0\n", 0o755)
    Path("tasks.txt").write_text(f"./careless {task}\n" * 8)
    Path("disk").mkdir()
    bag = shlex.join([sys.executable, "-m", "joulefront", "bag", "run", "tasks.txt", "--out", out])
    script = f"""mount -t tmpfs -o size=300k tmpfs disk; {bag} > /dev/null; echo $?
        mount -o remount,size=5m disk; {bag} > /dev/null; echo $?; stat -c %s {outputs}"""
    done = run("unshare", "-rm", "sh", "-c", script)
    assert done.stdout.split() == ["1", "0", *["70000"] * 8]
    assert f"the disk or quota of {Path('disk').absolute()}" in done.stderr


def test_a_log_holds_the_last_attempt_and_earlier_ones_are_kept():
    finished(
        ["echo x >> tries; wc -l < tries; test $(wc -l < tries) = 2", *["true"] * 9], retries=1
    )
    logs = {path.name: path.read_text() for path in Path("bag/logs/000").glob("1.log*")}
    assert logs == {"1.log": "2\n", "1.log.1": "1\n"}


def test_a_bag_that_only_fails_quotes_a_cause():
    with pytest.raises(NothingFinished, match=r"task 1: exit status 1: cat: gone: .*/1\.log"):
        finished(["cat gone"])


@pytest.mark.parametrize("name", ["options.json", "survey.json", "logs/000/1.log", "journal/a.txt"])
def test_a_file_of_the_users_in_the_bags_folder_stays(name):
    (path := Path("mine", name)).parent.mkdir(parents=True)
    path.write_text('{"run": "mine"}')
    with pytest.raises(BadInput, match="was not made by joulefront"):
        command("run", "--run=true", "--out=mine")
    assert [each for each in Path("mine").rglob("*") if each.is_file()] == [path]
    assert path.read_text() == '{"run": "mine"}'


def test_a_bag_shares_a_folder_with_other_files_but_replaces_no_job_script():
    write("job.sh", "mine")
    write("in", "old")
    assert command("run", "--run=cat in", "--out=.").exit_code == 0
    write("in", "new")
    assert command("run", "--out=.").exit_code == 1
    with pytest.raises(BadInput, match="no array script of ours"):
        command("plan", "--out=.", "--array=job.sh")
    assert Path("job.sh").read_text() == "mine"


def test_secrets_reach_the_tasks_and_nothing_else(monkeypatch):
    values = [f"{TOKEN}-{each}" for each in ("argument", "variable", "sweep", "cell", "choice")]
    monkeypatch.setenv("SERVICE_TOKEN", values[1])
    script = 'echo "$2 $SERVICE_TOKEN $3 $4 $5" | tee seen; touch "out-$2"; exit $6'
    write("fetch", f"#!/bin/sh\n{script}\n", 0o755)
    write("p.csv", "password,code\n" + "".join(f"{values[3]},{n}\n" for n in (0, 0, 0, 0, 0, 3)))
    template = f"--run=./fetch --token {values[0]} {{api_key}} {{password}} {{secret}} {{code}}"
    options = [f"--sweep=api_key={values[2]}", f"--alternative=secret={values[4]}"]
    done = command("run", template, *options, "--parameters=p.csv", "--out=bag")
    assert Path("seen").read_text().split() == values
    assert "exit status 3: ${TOKEN} ${SERVICE_TOKEN}" in done.output
    stored = [path.read_text() for path in Path("bag").rglob("*") if path.is_file()]
    assert TOKEN not in "".join([done.output, *stored])

    monkeypatch.setenv(secrets.VARIABLE, "{}")
    with pytest.raises(BadInput, match=r"--run held a secret.* variable TOKEN"):
        command("run", "--out=bag")
    monkeypatch.setenv("TOKEN", values[0])
    assert json.loads(command("run", *options, "--out=bag", "--json").stdout)["done"] == 5


def test_a_rerun_names_changed_tasks_and_the_command_that_redoes_just_them():
    for name in "abc":
        write(f"{name}.in", "old")
    Path("tasks.txt").write_text("".join(f"cat {n}.in > {n}.out; echo {n} >> ran\n" for n in "abc"))
    assert command("run", "tasks.txt").exit_code == 0
    Path("a.in").touch()
    same = command("run", "tasks.txt")
    assert same.exit_code == 0 and "already done: 3 tasks (1-3)" in same.output
    Path("b.in").write_text("new")
    stale = command("run", "tasks.txt")
    assert stale.exit_code == 1 and "Since task 2 ran, b.in has changed." in stale.output
    redo = next(line for line in stale.output.splitlines() if line.startswith("To redo"))
    assert command(*shlex.split(redo.partition("joulefront bag")[2])).exit_code == 0
    assert (Path("b.out").read_text(), sorted(Path("ran").read_text().split())) == (
        "new",
        [*"abbc"],
    )


def test_inputs_are_found_without_being_declared(monkeypatch):
    write("wrapper", "#!/bin/sh\ncat nested\n", 0o755)
    write("sized", "#!/bin/sh\necho $MESH_SIZE\n", 0o755)
    for name in ("nested", "linked", "data/1.dat", "removed", "still"):
        write(name, "1")
    write("tool", "#!/bin/sh\n")
    monkeypatch.setenv("MESH_SIZE", "1")
    lines = ["./wrapper", "ln linked copy; cat copy", "cat data/*.dat", "chmod +x tool; ./tool"]
    bag = finished([*lines, "cat removed", "cat optional || true", "./sized", "cat still"])
    assert changed(bag) == {}
    for name in ("nested", "linked", "data/2.dat", "tool", "optional"):
        Path(name).write_text("22")
        os.utime(name, (later := Path(name).stat().st_mtime + 60, later))
    Path("removed").unlink()
    monkeypatch.setenv("MESH_SIZE", "2")
    assert changed(bag) == {
        1: "nested has changed",
        2: "linked has changed",
        3: "the files in data/ are others",
        4: "tool has changed",
        5: "removed is gone",
        6: "optional is new",
        7: "the variable MESH_SIZE has changed",
    }


def test_what_the_bag_wrote_and_a_new_login_or_place_change_nothing(monkeypatch, tmp_path_factory):
    write("counter", "0\n")
    write("out/first.dat", "0\n")
    Path("link").symlink_to("out")
    lines = [
        *(f"cat counter out/*.dat; cat late || true; ls link # {n}" for n in range(4)),
        *(f"echo {n} >> counter; echo {n} > out/{n}.dat; touch late" for n in range(4)),
        "mkdir work; echo 1 > work/x; mv work kept; cat kept/x",
        "t=$(mktemp); echo 1 > $t; cat $t; rm $t",
        "echo 1 > link/y.txt; cat out/y.txt",
        "cat counter > next; mv next counter",
    ]
    bag = finished(lines, at_once=1)
    assert (bag.unfinished(), changed(bag)) == ([], {})
    others = "SHELL", "OMP_PLACES", "RENEWED_TOKEN"
    for name in ("SSH_CONNECTION", "SLURM_JOB_ID", "XDG_SESSION_ID", "NOBODY_READS_THIS", *others):
        monkeypatch.setenv(name, "7")
    copy = tmp_path_factory.mktemp("elsewhere") / "copy"
    monkeypatch.chdir(shutil.copytree(Path.cwd(), copy, symlinks=True))
    assert changed(runner(lines)) == {}


def test_an_input_that_was_edited_while_its_task_ran_has_changed():
    write("in", "old")
    editor = "until test -e has-read; do sleep 0.01; done; sleep 0.05; echo new > in; touch edited"
    with subprocess.Popen(["sh", "-c", editor]):
        bag = finished(["cat in; touch has-read; until test -e edited; do sleep 0.01; done"])
    assert changed(bag) == {1: "in changed while the task ran"}


def test_a_file_that_many_tasks_read_is_stored_once_in_a_batch():
    write("shared.dat", "1")
    bag = finished([f"cat shared.dat # {n}" for n in range(12)])
    assert {path.read_text().count('"shared.dat"') for path in bag.folder.files()} == {1}
    assert max(len(each["read"]) for each in bag.folder.latest().values()) == 1


@pytest.mark.parametrize("trouble", ["stopped", "incomplete"])
def test_without_a_trace_the_files_that_a_command_names_are_watched(monkeypatch, trouble):
    """A constructed trace stands in for a set-user-ID program, and for an old kernel."""
    monkeypatch.setattr(FileTrace, "read", lambda _: FileTrace(**{trouble: "it cannot be traced"}))
    for n in range(6):
        write(f"{n}.in", "old")
    bag = finished([f"cat {n}.in > {n}.out; echo {n} >> ran" for n in range(6)], at_once=1)
    assert len(Path("ran").read_text().split()) == 6 + (trouble == "stopped")
    Path("4.in").write_text("new")
    assert changed(bag) == {5: "4.in has changed"}
    warnings = rows.outcome_row(bag, None, None)["warnings"]
    assert any("Of 6 tasks" in each and "it cannot be traced" in each for each in warnings)


def test_the_inputs_of_an_arrays_tasks_are_watched_and_they_can_be_redone():
    write("in", "old")
    write("ran", "")
    bag = runner([f"cat in > {n}.out; echo {n} >> ran" for n in range(12)])
    by_array(bag)
    assert (bag.unfinished(), changed(bag)) == ([], {})
    Path("in").write_text("new")
    os.utime("in", (later := Path("in").stat().st_mtime + 1, later))
    bag.redoes_changed = True
    bag.run()
    assert [path.read_text() for path in Path().glob("*.out")] == ["new"] * 12
    assert changed(bag) == {}


def test_tasks_whose_inputs_are_not_in_the_journal_stay_done_with_a_warning():
    bag = runner(["true"])
    with bag.locked():
        path = bag.folder.begin(journal.PROBE)
    journal.append(path, kind="attempt", task=1, key=bag.tasks[0].key, status="ok", code=0)
    row = rows.outcome_row(bag, None, None)
    assert (row["done"], row["changed"]) == (1, 0)
    assert "does not say what 1 finished task read" in row["warnings"][0]


def test_a_record_after_a_cut_one_on_the_same_line_counts():
    bag = runner(["true"])
    with bag.locked():
        path = bag.folder.begin(journal.PROBE)
    with path.open("a") as file:
        file.write('{"kind": "attempt", "task": 7, "ke')
    journal.append(path, kind="attempt", task=1, key=bag.tasks[0].key, status="ok", code=0)
    assert bag.unfinished() == []


def test_the_log_of_a_task_that_timed_out_has_its_last_words():
    script = "trap 'echo saved; exit' TERM; while :; do sleep 0.05 || true; done 2> /dev/null"
    with pytest.raises(NothingFinished, match="timed out"):
        finished([script], timeout=1.5)
    assert Path("bag/logs/000/1.log").read_text() == "saved\n"
