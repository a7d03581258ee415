"""A program that goes wrong is a row with its reason, and leaves nothing behind."""

import shutil

import pytest

from studies import ONCE, is_alive
from support import extra_mpi, tool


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
    child = study.beside("child")
    leaves_one = f"setsid sleep 500 >/dev/null 2>&1 & echo $! > {child}"
    tidies_up = "kill $!" if status == "invalid" else "true"  # else that is a failure by itself
    study.script("bad", f"{leaves_one}; {tidies_up}; {script}")
    study.configure(programs={"bad": {"run": "./bad"} | keys, "good": {"run": "true"}})
    launches = study.measure()
    (bad,) = (row for row in launches if row["program"] == "bad")
    assert bad["status"] == status
    assert reason in bad["reason"]
    assert child.exists()
    assert not is_alive(child)
    (case,) = (case for case in study.rows("cases") if case["program"] == "bad")
    log = study.folder / case["reason"].rpartition("(see ")[2].rstrip(")")
    assert log.read_text().startswith("$ ")
    assert {c["program"]: c["status"] for c in study.rows("cases")} == {"bad": status, "good": "ok"}
    assert [row["program"] for row in study.rows("recommendations")] == ["good"]
    assert study.measure() == []


@pytest.mark.parametrize("family", ["openmpi", "openmpi5", "mpich"])
def test_the_reason_is_the_programs_line_and_not_its_launchers(study, family):
    two = {"ranks": 2, "oversubscribe": True, "mpi": "it"}
    programs = {"mute": two | {"run": "false"}, "crash": two | {"run": "./crash"}}
    expected = {"mute": "exit status 1", "crash": "signal 11 (Segmentation fault): step 7"}
    study.script("crash", "echo step 7; sleep 0.1; kill -SEGV $$")
    if family == "openmpi":
        study.site(mpis={"it": tool("mpiexec.openmpi")})
        programs["lammps"] = two | {"run": [tool("lmp"), "-in", "nope"]}
        expected["lammps"] = "exit status 1: ERROR on proc 0: Cannot open input script nope"
    else:
        study.site(mpis={"it": f"{extra_mpi(family)}/bin/mpiexec"})
    rows = study.configure(programs=programs).measure()
    assert {row["program"]: row["reason"].split(": No such")[0] for row in rows} == expected


def test_failed_cases_are_tried_again_on_request(study):
    programs = {"late": {"run": "test -e ready"}, "good": {"run": "true"}}
    study.configure(programs=programs).measure()
    study.write("ready", "")
    again = study.measure(remeasure="failed")
    assert [(row["program"], row["status"]) for row in again] == [("late", "ok")] * 2


def test_a_flood_of_invalid_text_is_cut_but_its_end_is_read(study):
    flood = r"printf '\377\376\n'; yes n = 123456 | head -c 100000000"
    study.script("loud", f"echo first = 1; {flood}; echo; echo converged")
    loud = {"run": "./loud", "check": "^converged", "metrics": {"first": r"^first = (\d+)"}}
    assert study.configure(programs={"p": loud}, repeats=ONCE).measure()[0]["status"] == "ok"
    assert any("'first' may not be the last" in text for text in study.rows("cases")[0]["warnings"])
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
