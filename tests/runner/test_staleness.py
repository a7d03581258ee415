"""A result is current only while all that its launches read is unchanged."""

import contextlib
import os
import sys
from pathlib import Path

import pytest

from joulefront.cases import staleness
from joulefront.launch import dependencies
from joulefront.store.dependencies import FileState
from studies import ONCE, measure_around
from support import run, tool


def _measured(study, **program):
    (launch,) = study.configure(repeats=ONCE, programs={"p": program}).measure()[-1:]
    assert launch["status"] == "ok", launch["reason"]
    assert study.measure() == []
    return study


def _why(study):
    with contextlib.chdir(study.folder):
        return " ".join(staleness.sentences(study.plan()))


def _is_measured_again(study, cause):
    assert cause in _why(study)
    launches = study.measure()
    assert [row["status"] for row in launches if row["phase"] != "build"] == ["ok"]
    assert (_why(study), study.measure()) == ("", [])


def _compile(study, *arguments):
    done = run(tool("cc"), *arguments, cwd=study.folder)
    assert done.returncode == 0, done.stderr


def test_a_nested_input_counts_by_its_content(study):
    study.write("deck.in", "data/mesh.dat")
    study.write("data/mesh.dat", "1")
    study.write("notes.txt", "1")
    study.script("solver", 'cat "$(cat "$1")"')
    _measured(study, run="./solver deck.in")
    study.write("notes.txt", "2")
    study.write("slurm-1.out", "")
    study.write("data/mesh.dat", "1")
    assert study.measure() == []
    times = (study.folder / "data/mesh.dat").stat()
    os.utime(study.write("data/mesh.dat", "2"), ns=(times.st_atime_ns, times.st_mtime_ns))
    _is_measured_again(study, "data/mesh.dat has changed")
    study.write("data/mesh.dat", "1")
    assert study.measure() == []
    assert [row["current"] for row in study.rows("launches")] == [True, False]


@pytest.mark.parametrize(
    "script",
    [
        "ln -s data/in INPUT; cat INPUT",
        'cd "$(mktemp -d)"; ln -s "$OLDPWD/data/in" INPUT; cat INPUT; rm -r "$PWD"',
        "mv data work; cat work/in",
        "chmod +x data/in; data/in",
        "echo true >> data/in; cat data/in",
        "cat ../alias/data/in; echo > ../alias/data/in",
    ],
)
def test_an_input_that_is_staged_or_touched_before_it_is_read(study, script):
    study.beside("alias").symlink_to(study.folder)
    study.write("data/in", "true\n")
    study.script("p", f"set -e; {script}")
    _measured(study, run="./p")
    study.write("data/in", "true; true\n")
    _is_measured_again(study, "data/in has changed")


def test_a_program_that_walks_the_folder_is_not_outdated_by_the_results(study):
    study.write("data/in_1.dat", "")
    study.write("data/reference.dat", "")
    study.script("p", "mkdir -p data; find . -name 'in_*.dat' -exec cat {} +")
    study.write("results/logs/study.log", "")
    _measured(study, run="./p")
    study.write("results/logs/report.log", "")
    assert study.measure() == []
    study.write("data/in_2.dat", "")
    _is_measured_again(study, "the files in data/ are others")


def test_defaults_that_a_launch_writes_give_way_to_the_users_file(study):
    study.script("p", "test -f settings || echo 1 > settings; cat settings")
    _measured(study, run="./p")
    study.write("settings", "2")
    _is_measured_again(study, "settings is new")


def test_a_library_and_the_input_of_a_static_program(study, tmp_path):
    library = tmp_path / "libw.so"
    _compile(study, "-shared", "-fPIC", study.write("l.c", "int w(void){return 0;}"), "-o", library)
    _compile(study, study.write("m.c", "int w(void); int main(){return w();}"), library, "-o", "m")
    reader = '#include <stdio.h>\nint main(){return !fopen("in", "r");}'
    _compile(study, "-static", study.write("s.c", reader), "-o", "s")
    study.write("in", "1")
    study.script("both", "./m && env -i ./s")
    _measured(study, run="./both", ranks=1)
    _compile(study, "-O2", "-shared", "-fPIC", "l.c", "-o", library)
    _is_measured_again(study, "libw.so has changed")
    study.write("in", "2")
    _is_measured_again(study, "in has changed")
    study.script("both", "./m")
    _is_measured_again(study, "both has changed")


def test_an_imported_module_but_no_other_script(study):
    study.write("main.py", "import package.model")
    study.write("package/model.py", "x = 1")
    assert run(sys.executable, "-m", "compileall", study.folder).returncode == 0
    _measured(study, run=[sys.executable, "main.py"])
    study.write("plot.py", "")
    study.write("job.out", "")
    assert study.measure() == []
    study.write("package/model.py", "x = 22")
    _is_measured_again(study, "package/model.py has changed")


def test_a_file_that_was_looked_for_and_one_that_a_pattern_would_match(study):
    study.write("a.dat", "")
    study.script("p", "test -e options; cat *.dat")
    _measured(study, run="./p")
    study.write("options", "")
    _is_measured_again(study, "options is new")
    study.write("b.dat", "")
    _is_measured_again(study, "are others")


def test_an_input_that_is_edited_during_the_job_fails_its_launches(study):
    """The user's edit comes while the first launch waits."""
    study.write("in", "1")
    (launch,) = measure_around(study, "cat in", lambda: study.write("in", "22"), repeats=ONCE)
    assert launch["reason"].endswith("changed while it was measured: in has changed")
    _is_measured_again(study, "in has changed")


def test_a_failure_is_tried_again_once_its_input_is_there(study):
    study.configure(repeats=ONCE, programs={"p": {"run": "cat in"}}).measure()
    assert study.measure() == []
    study.write("in", "")
    _is_measured_again(study, "in is new")


def test_a_file_elsewhere_that_is_opened_for_update_is_an_input_and_a_log_is_none(study, tmp_path):
    (mesh := tmp_path / "mesh").write_text("1")
    study.script("p", f"cat <> {mesh}; echo x >> {tmp_path}/log; cat {tmp_path}/log")
    _measured(study, run="./p")
    (tmp_path / "log").write_text("other")
    assert study.measure() == []
    mesh.write_text("2")
    _is_measured_again(study, f"{mesh} has changed")


def test_outputs_of_the_users_own_run_neither_outdate_nor_speed_up_a_case(study):
    study.script("p", "cat in; test ! -e $1 && touch $1")
    study.write("in", "1")
    _measured(study, run="./p restart.chk")
    study.write("restart.chk", "")
    assert study.measure() == []
    assert "write restart.chk, so they start without your copies" in _why(study)
    study.write("in", "2")
    assert [row["status"] for row in study.measure()] == ["ok"]
    assert study.measure() == []
    assert [row["status"] for row in study.measure(remeasure=True)] == ["failed"]


def test_variables_that_a_program_could_read(study, monkeypatch):
    study.script("p", 'echo $GRID_SIZE $SLURM_JOB_NAME; printenv "SOLVER_${1:-X}" || true')
    monkeypatch.setenv("GRID_SIZE", "1")
    _measured(study, run="./p", env={"OMP_STACKSIZE": "8M"})
    login = ("SSH_CONNECTION", "TERM", "SHLVL", "XDG_SESSION_ID", "SLURM_JOB_NAME", "OURSITE_LOGIN")
    for name in (*login, "LANG", "OMP_STACKSIZE"):
        monkeypatch.setenv(name, "7")
    monkeypatch.setenv("PATH", f"/nowhere:{os.environ['PATH']}")
    assert study.measure() == []
    monkeypatch.setenv("GRID_SIZE", "2")
    _is_measured_again(study, "the variable GRID_SIZE has changed")
    for name in ("SOLVER_X", "OMPI_MCA_btl"):
        monkeypatch.setenv(name, "self")
        _is_measured_again(study, f"the variable {name} is new")


def test_another_program_behind_a_wrapper(study, monkeypatch):
    for version in ("v1", "v2"):
        study.script(f"{version}/solver", "true")
    study.script("wrapper", "exec solver")
    path = os.environ["PATH"]
    monkeypatch.setenv("PATH", f"{study.folder}/v1:{path}")
    _measured(study, run="./wrapper")
    monkeypatch.setenv("PATH", f"{study.folder}/v2:{study.folder}/v1:{path}")
    _is_measured_again(study, "v2/solver")


def test_a_header_that_only_the_compiler_knows_of(study):
    study.write("main.c", '#include "deep/n.h"\n#include <stdio.h>\nint main(){printf("n=%d",N);}')
    study.write("deep/n.h", "#define N 1")
    _measured(study, build="cc main.c -o {build}/m", run="{build}/m", metrics={"n": r"n=(\d)"})
    study.write("deep/n.h", "#define N 2")
    _is_measured_again(study, "deep/n.h has changed")
    assert [row["value"] for row in study.rows("metrics")] == [1, 2]


@pytest.mark.parametrize(
    ("host", "since", "is_changed"), [("", 1e10, True), ("node", 1e10, False), ("node", 0, True)]
)
def test_a_compute_nodes_system_file_counts_only_once_it_is_updated(host, since, is_changed):
    state = FileState("/usr/bin/env", "x", 1, digest="of another build")
    assert bool(dependencies.change(state, Path(), host, since)) == is_changed
