"""A program that goes wrong is a row with its reason, and leaves nothing behind."""

import shutil
from pathlib import Path

import pytest

from studies import ONCE
from support import extra_mpi, tool


def _is_alive(pid_file):
    status = Path(f"/proc/{pid_file.read_text().strip()}/stat")
    return status.exists() and ") Z " not in status.read_text()


@pytest.mark.parametrize(
    ("script", "keys", "status", "reason"),
    [
        ("echo 'Error: no mesh'; exit 3", {}, "failed", "exit status 3: Error: no mesh"),
        ("kill -SEGV $$", {}, "failed", "signal 11"),
        ("echo diverged", {"check": "converged"}, "invalid", "does not match the check"),
        ("""echo '{"verified": false}'""", {}, "invalid", "its own answer wrong"),
        ("trap '' TERM; sleep 500", {"timeout": "0.3s"}, "timeout", "still running after"),
        ("exit 4", {"ranks": 2, "oversubscribe": True}, "failed", "exit status 4"),
    ],
)
def test_a_failure_is_a_row_and_the_others_go_on(study, script, keys, status, reason):
    study.script("bad", f"setsid sleep 500 >/dev/null 2>&1 & echo $! > child; {script}")
    study.configure(programs={"bad": {"run": "./bad"} | keys, "good": {"run": "true"}})
    launches = study.measure()
    (bad,) = (row for row in launches if row["program"] == "bad")
    assert bad["status"] == status
    assert reason in bad["reason"]
    assert not _is_alive(study.folder / "child")
    assert {c["program"]: c["status"] for c in study.rows("cases")} == {"bad": status, "good": "ok"}
    assert [row["program"] for row in study.rows("recommendations")] == ["good"]
    assert study.measure() == []


def test_failed_cases_are_tried_again_on_request(study):
    programs = {"late": {"run": "test -e ready"}, "good": {"run": "true"}}
    study.configure(programs=programs).measure()
    study.write("ready", "")
    again = study.measure(remeasure="failed")
    assert [(row["program"], row["status"]) for row in again] == [("late", "ok")] * 2


def test_a_flood_of_invalid_text_is_cut_but_its_end_is_read(study):
    study.script("loud", r"printf '\377\376'; head -c 100000000 /dev/zero; echo; echo converged")
    study.configure(programs={"p": {"run": "./loud", "check": "^converged"}}, repeats=ONCE)
    assert study.measure()[0]["status"] == "ok"
    assert sum(path.stat().st_size for path in study.results.glob("journal/*")) < 10**6


def test_ranks_are_counted_for_a_program_of_any_mpi(study):
    mpich = extra_mpi("mpich")
    study.compile_mpi_program(mpich / "bin/mpicc")
    shutil.move(study.folder / "hello", study.folder / "hello-mpich")
    study.compile_mpi_program(tool("mpicc.openmpi"))
    study.site(mpis={"mpich": f"{mpich}/bin/mpiexec", "openmpi": tool("mpiexec.openmpi")})
    two = {"ranks": 2, "oversubscribe": True}
    programs = {
        "mpich": two | {"run": "./hello-mpich", "mpi": "mpich"},
        "openmpi": two | {"run": "./hello", "mpi": "openmpi"},
        "mixed": two | {"run": "./hello", "mpi": "mpich"},
    }
    rows = {row["program"]: row for row in study.configure(programs=programs).measure()}
    for name in ("mpich", "openmpi"):
        assert (rows[name]["status"], rows[name]["ranks"]) == ("ok", 2)
        assert not any("MPI_Init" in warning for warning in rows[name]["warnings"])
    assert rows["mixed"]["status"] == "failed"
    assert "separate one-rank jobs" in rows["mixed"]["reason"]
