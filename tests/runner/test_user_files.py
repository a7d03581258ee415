"""Launches leave the user's files alone, and each starts from the same state."""

import os
import shutil
import sys

import pytest

from joulefront.errors import JoulefrontError
from joulefront.launch import mirror, process
from joulefront.launch.file_trace import FileTrace
from studies import ONCE
from support import run, tool
from user_files import user_files

THRICE = {"warmup": 1, "min": 2, "max": 2, "profile": 0}
LARGE = mirror.LARGEST_COPY_BYTES + 1

# It fails unless it finds the first state, and then changes files in every way that it can.
VANDAL = """
set -e
cd "${1:-.}"
test "$(cat result.dat)" = precious
test "$(head -c 4 large.dat)$(head -c 4 large.log)" = headhead
test "$(stat -L -c %s large.log)" -lt 67108870
test "$(find old -type f)" = old/a
test "$(tar cf - large.ref | wc -c)" -gt 1000000
test -e old/a -a -e moved -a ! -e restart.chk -a ! -e made -a -x tool
echo new > result.dat; echo new > large.dat; echo more >> large.log; touch restart.chk
mkdir -p made/deep; echo x > made/deep/file; chmod 500 made/deep
rm -r old; mv moved elsewhere; chmod -x tool; ln -s result.dat link
ln large.ref hard; echo x > hard
test "$(cat result.dat large.dat link made/deep/file)" = "$(printf 'new\\nnew\\nnew\\nx')"
test ! -e moved -a -e elsewhere
"""


def _large(path, size=LARGE):
    path.parent.mkdir(exist_ok=True)
    path.write_text("head")
    os.truncate(path, size)


def _furnish(study):
    study.script("vandal", VANDAL)
    study.script("tool", "true")
    for name in ("result.dat", "old/a", "moved"):
        study.write(name, "precious")
    for name in ("large.dat", "large.log", "large.ref"):
        _large(study.folder / name)


def _all_ok(launches, count):
    assert [(row["status"], row["reason"]) for row in launches] == [("ok", None)] * count


@pytest.fixture
def untraceable(monkeypatch, tmp_path):
    """A stand-in for an old kernel: the supervisor is told that the release is 2.6."""
    script = tmp_path / "supervisor"
    script.write_text(
        f'#!/bin/sh\nexec {tool("setarch")} --uname-2.6 {process.supervisor()} "$@"\n'
    )
    script.chmod(0o755)
    monkeypatch.setattr(process, "supervisor", lambda: script)


@pytest.mark.parametrize("way", ["relative", "absolute", "linked folders"])
def test_each_launch_finds_the_first_state_and_leaves_it(study, monkeypatch, way):
    _furnish(study)
    study.script("wrapper", f"exec ./vandal '{study.folder}'")
    if way == "linked folders":
        monkeypatch.setattr(mirror, "MOST_ENTRIES", 9)
        for number in range(10):
            (study.folder / f"old/{number}").mkdir()
    program = {"run": "./wrapper" if way == "absolute" else "./vandal"}
    before = user_files(study.configure(repeats=THRICE, programs={"p": program}))
    _all_ok(study.measure(), 3)
    assert user_files(study) == before
    (kept,) = study.results.glob("outputs/p-*/files")
    assert (kept / "result.dat").read_text() == "new\n"
    assert (kept / "made/deep/file").exists()
    assert not (kept / "vandal").exists()
    assert not list(study.results.glob("work/*"))


@pytest.mark.slow
def test_without_the_tracer_files_are_as_safe_and_any_of_them_is_an_input(study, untraceable):
    _furnish(study)
    study.write("notes.txt", "a")
    before = user_files(study.configure(repeats=THRICE, programs={"p": {"run": "./vandal"}}))
    launches = study.measure()
    _all_ok(launches, 3)
    assert "Linux 5.14" in launches[0]["warnings"][0]
    assert user_files(study) == before
    assert study.measure() == []
    study.write("notes.txt", "b")
    assert len(study.measure()) == 3


def test_a_static_program_cannot_write_through_a_link(study):
    code = """#include <stdio.h>
    int main(void) { FILE *f = fopen("large.dat", "r+"); if (getc(f) != 'h') return 1;
                     rewind(f); fputs("oops", f); return fclose(f); }"""
    built = run(tool("cc"), "-static", study.write("s.c", code), "-o", study.folder / "s")
    assert built.returncode == 0, built.stderr
    _large(study.folder / "large.dat")
    before = user_files(study.configure(repeats=THRICE, programs={"p": {"run": "./s", "ranks": 1}}))
    _all_ok(study.measure(), 3)
    assert user_files(study) == before


def test_a_huge_input_is_not_copied_and_one_opened_for_update_only_once(study, tmp_path):
    _large(study.folder / "huge.dat", 50 * 10**9)
    _large(study.folder / "data/mesh.dat")
    log = tmp_path / "inodes"
    study.script(
        "p",
        "set -e; head -c 4 huge.dat; gzip -c data/mesh.dat | head -c 1\n"
        "head -c 4 <> data/mesh.dat\n"
        f"stat -L -c '%i %z' huge.dat data/mesh.dat | xargs >> {log}",
    )
    _all_ok(study.configure(repeats=THRICE, programs={"p": {"run": "./p"}}).measure(), 3)
    (seen,) = set(log.read_text().splitlines())
    assert int(seen.split()[0]) == (study.folder / "huge.dat").stat().st_ino
    assert not list(study.results.glob("outputs/*/files"))


def test_paths_above_the_study_and_the_users_links_work_as_before(study, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    (shared / "mesh").write_text("mesh")
    (shared / "out").write_text("precious")
    (study.folder / "scratch").symlink_to(shared)
    (study.folder / "alias").symlink_to(study.write("real", "old"))
    study.script(
        "p",
        "set -e\n"
        'test "$(cat ../shared/mesh scratch/mesh ../shared/out real)" = meshmeshpreciousold\n'
        'echo x > ../shared/out; echo x > scratch/out; echo x > alias; test "$(cat real)" = x\n'
        "cd ../shared; touch new ../beside",
    )
    before = user_files(study.configure(repeats=THRICE, programs={"p": {"run": "./p"}}))
    _all_ok(study.measure(), 3)
    assert user_files(study) == before
    assert {path.name: path.read_text() for path in shared.iterdir()} == {
        "mesh": "mesh",
        "out": "precious",
    }
    assert not (tmp_path / "beside").exists()


@pytest.mark.parametrize(
    "script",
    [
        'out=$(realpath ../shared); echo x > "$out/a"; rm "$out/b"',
        'echo x > "$(readlink -f scratch)/a"',
        "cp -l ../shared/a .; echo x >> a",
        'test "$(find ../shared -type f | wc -l)" = 2; find ../shared -name a -delete',
        'cd "$(cat place)"; ln -s "$PWD/mine" link; echo x > link; test "$(cat mine)" = x',
        'cd "$(cat place)"; ln -sf /dev/null mine; echo x > mine',
        'mkdir "$(cat place)/new"; cp mine "$(cat place)/new/"; test -f new/mine',
        "cd 'STUDY'; mkdir run; cd run; cp /bin/true new; ./new; cp new ../tool; ../tool",
        'cd "$PROJECT"; mkfifo pipe; cat pipe & echo x > pipe; wait',
    ],
)
def test_other_ways_to_name_a_file_stay_in_the_mirror(study, tmp_path, monkeypatch, script):
    (shared := tmp_path / "shared").mkdir()
    for path in (shared / "a", shared / "b", study.folder / "mine"):
        path.write_text("precious")
    (study.folder / "scratch").symlink_to(shared)
    study.write("place", str(study.folder))
    study.script("tool", "false")
    study.script("p", "set -e; " + script.replace("STUDY", str(study.folder)))
    monkeypatch.setenv("PROJECT", str(study.folder))
    before = user_files(study.configure(programs={"p": {"run": "./p"}}))
    _all_ok(study.measure(), 2)
    assert user_files(study) == before
    assert [path.read_text() for path in shared.iterdir()] == ["precious"] * 2


def test_the_users_old_program_never_runs_in_place_of_a_new_one(study):
    study.write("place", str(study.folder))
    study.script("tool", "true")
    study.script("p", 'cd "$(cat place)"; cp /bin/false tool; ./tool')
    study.configure(programs={"p": {"run": "./p"}}).measure()
    assert study.rows("cases")[0]["status"] == "failed"
    assert "Use a relative path" in next(study.results.glob("outputs/*/failure.log")).read_text()


def test_ranks_share_one_folder(study):
    _large(study.folder / "large.log")
    study.script(
        "p",
        'echo x >> large.log; for n in $(seq 300); do [ "$(tail -c 4 large.log | xargs)" = "x x" ] '
        "2>/dev/null && exit; sleep 0.1; done; exit 1",
    )
    program = {"run": "./p", "ranks": 2, "oversubscribe": True}
    before = user_files(study.configure(repeats=THRICE, programs={"p": program}))
    _all_ok(study.measure(), 3)
    assert user_files(study) == before
    (kept,) = study.results.glob("outputs/*/files/large.log")
    assert kept.stat().st_size == LARGE + 4


def test_pythons_cache_lasts_for_the_job_and_stays_out_of_the_study(study):
    study.write("helper.py", "x = 1")
    log = study.beside("compiled")
    note = f"print(os.stat(helper.__cached__).st_mtime_ns, file=open({str(log)!r}, 'a'))"
    study.write("main.py", f"import os, helper; {note}")
    program = {"run": [sys.executable, "main.py"], "env": {"PYTHONDONTWRITEBYTECODE": ""}}
    before = user_files(study.configure(programs={"p": program}))
    _all_ok(study.measure(), 2)
    assert user_files(study) == before
    assert len(set(log.read_text().split())) == 1, "the second launch compiled it again"


def test_only_the_last_outputs_are_kept_beside_what_the_user_put_there(study):
    study.script("p", "echo said; touch out.$$")
    study.configure(programs={"p": {"run": "./p"}}).measure()
    (folder,) = study.results.glob("outputs/p-*")
    assert (folder / "output.log").read_text().endswith("./p\nsaid\n")
    (first,) = folder.glob("files/out.*")
    (folder / "files/mine").write_text("precious")
    study.measure(remeasure=True)
    (second,) = folder.glob("files/out.*")
    assert second != first
    assert (folder / "files/mine").read_text() == "precious"


def test_a_work_folder_of_the_users_is_left_alone(study):
    mine = study.write("results/work/cpu-1/mine", "precious")
    with pytest.raises(JoulefrontError, match="move your files"):
        study.configure(programs={"p": {"run": "true"}}).measure()
    assert mine.read_text() == "precious"


def test_a_checkpoint_outside_the_study_does_not_pass_for_speed(study, tmp_path):
    study.script("p", f"test -e {tmp_path}/restart || {{ sleep 3; touch {tmp_path}/restart; }}")
    study.configure(repeats=THRICE, programs={"p": {"run": "./p"}}).measure()
    (case,) = study.rows("cases")
    assert case["status"] == "failed"
    assert f"resumed from {tmp_path}/restart" in case["reason"]


def test_work_that_is_cut_off_is_a_failure_but_a_daemon_of_mpi_is_none(study):
    study.compile_mpi_program()
    study.script("detaches", "setsid sleep 60 > /dev/null 2>&1 &")
    programs = {"detaches": {"run": "./detaches"}, "singleton": {"run": "./hello"}}
    rows = {
        row["program"]: row for row in study.configure(repeats=ONCE, programs=programs).measure()
    }
    assert "still running" in rows["detaches"]["reason"]
    assert rows["singleton"]["status"] == "ok"


@pytest.mark.skipif(os.getuid() != 0, reason="only root can make another user's program")
def test_a_set_user_id_program_is_reported_before_it_runs_without_its_rights(tmp_path):
    """Without root, the tracer must give up the right to gain privileges."""
    shutil.copy(tool("id"), program := tmp_path / "id")
    os.chown(program, 1, 1)
    program.chmod(0o4755)
    unprivileged = [tool("setpriv"), "--bounding-set=-sys_admin", process.supervisor(), "launch"]
    record = tmp_path / "record"
    assert run(*unprivileged, record, "id", env={"JOULEFRONT_TRACE": "all"}).returncode == 0
    assert not FileTrace.read(tmp_path / "record.files").stopped
    assert run(*unprivileged, record, program, env={"JOULEFRONT_TRACE": "all"}).stdout == ""
    assert "set-user-ID" in FileTrace.read(tmp_path / "record.files").stopped
