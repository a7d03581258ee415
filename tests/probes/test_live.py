"""Probes of real programs. They are kept shorter than they are in use, to spare the tests' time."""

import signal

import pytest

from applications import MELT, melt, water_box
from energy.fake_sysfs import LiveCounters, rapl_tree
from joulefront.launch import progress
from joulefront.search import probe_length
from studies import await_end, await_that, is_alive, succeeded
from support import run
from user_files import user_files

STEP = r"step (?P<step>\d+)"
COUNT = 'i=0; while i=$((i+1)); do sleep 0.02; echo "{} $i"; {} done'


@pytest.fixture(autouse=True)
def brief_probes(monkeypatch):
    for name, value in {"_LEAST_S": 1.0, "_USUAL_S": 1.0, "_MOST_S": 1.0, "_LONGER": 2}.items():
        monkeypatch.setattr(probe_length, name, value)
    monkeypatch.setattr(probe_length, "_LONGER_SHARES", (0, 0))


def _by_program(study, table="cases"):
    return {row["program"]: row for row in study.rows(table)}


@pytest.mark.slow
def test_buffered_ranks_are_followed_and_stopped(study):
    """The program keeps to its own schedule, so its full run takes 20,000 s on a busy host too."""
    study.compile_mpi_program(name="stepper")
    common = {"ranks": 2, "oversubscribe": True, "steps": 10**6, "check": "DONE"}
    programs = {
        "piped": {"run": "./stepper 20 {steps} | cat", "shell": True, "progress": STEP},
        "file": {
            "run": "./stepper 20 {steps} run.log",
            "progress": {"pattern": STEP, "file": "*.log"},
        },
    }
    study.write("run.log", "step 500000\nstep 600000\n")
    study.configure(programs={name: keys | common for name, keys in programs.items()})
    before = user_files(study)
    launches = study.measure()
    assert {(row["status"], row["ranks"]) for row in launches} == {("stopped", 2)}
    assert not run("pgrep", "--full", "stepper 20 1000000").stdout
    assert user_files(study) == before
    for row in _by_program(study, "recommendations").values():
        assert row["time_s"] == pytest.approx(20_000, rel=0.05)
        assert row["time_low_s"] < 20_000 < row["time_high_s"]
        assert row["probed_steps"] < 300  # a buffer of 4 KiB holds some 450 lines
        assert "stepper 20 1000000" in row["command"]
        assert row["confirmation"] == "confirmed"
        # Only the start-up computes, and the steady power must not include that.
        assert row["power_w"] < 1.1 * row["idle_w"]
    assert study.measure() == []


def test_counted_lines_of_all_ranks_and_of_other_runtimes_give_the_right_time(study):
    schedule = "use Time::HiRes qw(time sleep); $t = time;"
    loop = 'for (1 .. 1e6) { $d = $t + $_ * 0.02 - time; sleep $d if $d > 0; print "tick\\n" }'
    study.write("ticks.pl", f"{schedule} {loop} # $ENV{{PMI_RANK}} OMPI_COMM_WORLD_RANK")
    program = {"run": "perl ticks.pl", "steps": 10**6, "progress": "^tick", "check": "^tick$"}
    ranks = {"ranks": 2, "oversubscribe": True}
    study.configure(programs={"alone": program, "ranks": program | ranks}).measure()
    for case in study.rows("cases"):
        assert case["time_s"] == pytest.approx(20_000, rel=0.05)
        assert case["probed_steps"] < 300
        assert not any("check" in text for text in case["warnings"])


@pytest.mark.slow
def test_a_probe_lasts_long_enough_for_the_sensor(study, monkeypatch, quiet_node):
    monkeypatch.setattr(probe_length, "_LEAST_S", 0.2)
    monkeypatch.setattr(probe_length, "_MOST_S", 0.2)
    monkeypatch.setattr(probe_length, "_USUAL_S", 0.2)
    study.script("work", COUNT.format("step", ""))
    (sysfs := study.beside("sys")).mkdir()
    program = {"run": "./work", "steps": 10**5, "progress": STEP}
    energy = {"sysfs": str(sysfs), "meter_command": "echo 250", "interval": 0.2}
    study.configure(programs={"p": program}, energy=energy)
    with LiveCounters({rapl_tree(sysfs, sockets=1)["package-0"]: 80}):
        study.measure()
    (case,) = study.rows("cases")
    assert (case["energy_boundary"], case["power_w"]) == ("node", pytest.approx(250, rel=0.02))
    assert "short" not in case["energy_flags"]


@pytest.mark.slow
def test_what_goes_wrong_in_a_probe_is_named(study, monkeypatch):
    monkeypatch.setattr(progress, "_REPEATING_S", 0.5)
    study.script("other-lines", "echo reading the mesh; " + COUNT.format("iteration", ""))
    study.script("crashes", COUNT.format("step", "test $i = 15 && kill -SEGV $$;"))
    study.script("ends", COUNT.format("step", "test $i = 15 && exit 0;"))
    study.script("hangs", COUNT.format("step", "test $i = 3 && exec sleep 500;"))
    study.script("ignores", "sleep 0.1")
    programs = {
        "other-lines": {"run": "./other-lines {n}", "alternatives": {"n": [1, 2, 3]}},
        "silent": {"run": "sleep 500", "timeout": 1},
        "quiet": {"run": "echo hello"},
        "crashes": {"run": "./crashes"},
        "ends": {"run": "./ends"},
        "hangs": {"run": "./hangs", "timeout": 5},
    }
    programs = {name: keys | {"steps": 10**5, "progress": STEP} for name, keys in programs.items()}
    study.configure(programs=programs | {"ignores": {"run": "./ignores {steps}", "steps": 10**5}})
    study.measure()
    (whole,) = study.rows("recommendations")  # its full run is so short that it was simply made
    assert (whole["program"], whole["projected"]) == ("ignores", False)
    tried = (case for case in study.rows("cases") if case["status"] != "untried")
    found = {case["program"]: f"{case['status']}: {case['reason']}" for case in tried}
    assert "'reading the mesh'; 'iteration " in found["other-lines"]
    assert [case["status"] for case in study.rows("cases")].count("untried") == 2
    assert found["silent"].startswith("timeout: ")
    assert "before it ended: nothing in its output matches `progress`" in found["quiet"]
    assert found["crashes"].startswith("failed: signal 11")
    assert found["ends"].startswith("invalid: it ended at step 15 of 100,000")
    assert found["hangs"].startswith("timeout: ")
    assert study.measure() == []


@pytest.mark.slow
def test_lammps_and_gromacs_are_probed_in_both_ways(study):
    melt(study)
    water_box(study, 10**6)
    study.write("in.long", MELT.replace("run 200", "thermo 20\nrun ${n}"))
    gromacs = {"metrics": {"ns_per_day": r"Performance:\s+(\S+)"}, "check": "Performance"}
    programs = {
        "melt": {"run": "lmp -in in.long -var n {steps} -screen none", "progress": "lammps"},
        "followed": {"run": "gmx_mpi mdrun -s md.tpr", "progress": "gromacs"} | gromacs,
        "shortened": {"run": "gmx_mpi mdrun -s md.tpr -nsteps {steps}"} | gromacs,
    }
    study.configure(programs={name: keys | {"steps": 10**6} for name, keys in programs.items()})
    before = user_files(study)
    study.measure()
    assert user_files(study) == before
    rows = _by_program(study, "recommendations")
    assert {
        name: (row["projected"], row["failures"]) for name, row in rows.items()
    } == dict.fromkeys(programs, (True, 0))
    assert rows["followed"]["command"].endswith("mdrun -s md.tpr")
    (log,) = study.results.glob("outputs/followed-*/output.log")
    assert "mdrun -v -s md.tpr" in log.read_text()
    assert rows["shortened"]["command"].endswith("-nsteps 1000000")
    # GROMACS's own figure for the last probe: the run is 2 ns long.
    rates = {row["launch_id"]: row["value"] for row in study.rows("metrics")}
    for name in ("followed", "shortened"):
        *_, last = (row for row in study.rows("probes") if row["group"] == name)
        assert 0.5 < rows[name]["time_s"] / (2 / rates[last["launch_id"]] * 86400) < 2


@pytest.mark.slow
def test_a_kill_loses_only_the_running_probe(study):
    pid, started = study.beside("pid"), study.beside("started")
    study.script("work", f"echo $$ > {pid}; echo $1 >> {started}; " + COUNT.format("step", ""))
    program = {"run": "./work {n}", "alternatives": {"n": [1, 2]}, "progress": STEP, "steps": 3000}
    study.configure(programs={"p": program})
    command = [word.replace("measure", "search") for word in study.measuring()]
    with study.start(command) as job:
        await_that(lambda: started.exists() and len(started.read_text().split()) == 2, job)
        assert is_alive(pid)
        job.send_signal(signal.SIGKILL)
    await_end(pid)
    (kept,) = study.journalled()
    study.measure()
    first, *later = study.rows("probes")
    assert first["launch_id"] == kept
    assert {row["case_id"] for row in later} - {first["case_id"]}
    assert "no launches" in succeeded(study.run("-n")).stderr
