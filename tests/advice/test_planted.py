"""Real programs with one known fault each, on real cores."""

import os
from ctypes.util import find_library
from pathlib import Path

import pytest

from joulefront.machine.topology import usable_cpus
from studies import succeeded
from support import ROOT, missing, run, tool

pytestmark = pytest.mark.alone


def findings(advice):
    return [row["finding"] for row in advice]


def test_rank_imbalance_is_named_and_measured(study, advised, planted):
    advice = advised(f"{planted}/hybrid imbalance 0.4 0.3", ranks=2)
    assert findings(advice) == ["rank_imbalance", "spinning"]
    assert "rank 1 computes" in advice[0]["evidence"]
    (row,) = study.rows("efficiencies")
    assert row["load_balance"] == pytest.approx((1 + 0.3) / 2, abs=0.03)
    assert row["communication"] > 0.95
    assert row["parallel"] == pytest.approx(row["load_balance"] * row["communication"], abs=0.01)


@pytest.mark.parametrize(
    ("command", "layout", "finding"),
    [
        ("hybrid root 0.3", {"ranks": 2}, "serial_section"),
        ("hybrid flood 0.3", {"ranks": 2}, "small_messages"),
        ("hybrid turns 0.3 0.3", {"ranks": 2}, "dependencies"),
        ("threaded single 0.2", {"threads": 2}, "serial_section"),
        ("threaded critical 0.2", {"threads": 2}, "serial_section"),
        ("threaded uneven 0.3 0.3", {"threads": 2}, "thread_imbalance"),
    ],
)
def test_the_first_advice_names_the_fault(advised, planted, command, layout, finding):
    assert findings(advised(f"{planted}/{command}", **layout))[0] == finding


@pytest.mark.parametrize(
    ("command", "layout"),
    [
        ("hybrid none 0.3", {"ranks": 2}),
        ("hybrid none 0.3", {"ranks": 1, "threads": 2}),
        ("threaded tasks 0.3", {"threads": 2}),
    ],
)
def test_a_healthy_program_gets_no_advice(study, advised, planted, command, layout):
    assert advised(f"{planted}/{command}", **layout) == []
    (row,) = study.rows("efficiencies")
    assert row["parallel"] > 0.9


@pytest.mark.parametrize("runtime", ["gcc", "llvm"])
def test_a_serial_section_is_measured_though_idle_threads_spin(study, advised, planted, runtime):
    program = planted / "threaded"
    if runtime == "llvm":  # Only the tools' interface can see this one: it is not called by name.
        program = study.folder / "by-ompt"
        library = find_library("omp") or missing("LLVM's OpenMP runtime is not installed")
        source = Path(__file__).with_name("serial_kmp.c")
        succeeded(run("cc", "-O2", source, "-o", program, f"-l:{library}"))
    advice = advised(
        [str(program), "serial", "0.3", "0.4"], threads=2, env={"OMP_WAIT_POLICY": "active"}
    )
    assert findings(advice) == ["serial_section"]
    (row,) = study.rows("efficiencies")
    assert row["thread_source"] == "regions"
    assert row["thread_serial"] == pytest.approx(1 - 0.4 / 2, abs=0.03)
    assert row["thread_balance"] > 0.95
    assert advice[0]["gain"] == pytest.approx(0.4 / 2, abs=0.03)


def test_work_that_every_rank_repeats(study, advised, planted):
    advice = advised(f"{planted}/hybrid repeated 0.3 0.6", ranks=[1, 2], profile=1)
    assert findings(advice) == ["growing_work"]
    (two,) = [row for row in study.rows("efficiencies") if row["reference"]]
    assert two["computation_scaling"] == pytest.approx(1 / 1.6, abs=0.04)


def test_threads_on_one_core_are_named_and_the_cure_is_confirmed(study, advised, planted):
    pinned = {"OMP_PLACES": f"{{{usable_cpus()[0]}}}", "OMP_WAIT_POLICY": "passive"}
    (before,) = advised(f"{planted}/threaded none 0.15", threads=2, env=pinned)
    assert (before["finding"], before["confirmation"]) == ("shared_cpus", "unconfirmed")
    assert "OMP_PROC_BIND=false" in before["command"]
    assert study.rows("efficiencies")[0]["parallel"] is None
    ranked = study.rows("cases")

    fresh = study.measure(confirm=True)
    assert [row["phase"] for row in fresh].count("trial") == 12
    (after,) = study.rows("advice")
    assert after["confirmation"] == "confirmed"
    assert after["gain"] == pytest.approx(0.5, abs=0.05)  # two threads had one core
    assert after["measured_gain_low"] < after["gain"] + 0.05 and after["measured_gain_high"] > 0.35
    assert study.rows("cases") == ranked
    assert study.measure(confirm=True) == []


def test_oversubscription(advised, planted):
    cpus = len(os.sched_getaffinity(0))
    command = f"{planted}/threaded none 0.1"
    (advice,) = advised(command, threads=3 * cpus, oversubscribe=True)
    assert advice["finding"] == "oversubscription"
    assert f"OMP_NUM_THREADS={cpus} " in advice["command"]


def test_other_work_is_not_blamed_on_the_program(study, advised, planted):
    busy = ["taskset", "-c", str(usable_cpus()[0]), "sh", "-c", "while :; do :; done"]
    with study.start(busy) as hog:
        advice = advised(f"{planted}/hybrid none 0.2", ranks=2, tries=1)
        hog.kill()
    assert findings(advice) == ["other_work"]


def test_lammps_with_an_uneven_decomposition(study, advised):
    script = ROOT / "bench/lowpower/melt.lammps"
    variables = ["-v", "side", "12", "-v", "filled", "half", "-v", "steps", "300"]
    command = [tool("lmp"), "-in", str(script), "-log", "none", *variables]
    # LAMMPS books a wait to the part in which it ends, so only its pure computing is comparable.
    average = r"\| +\S+ +\| +(\S+)"
    metrics = {
        "loop": r"Loop time of (\S+)",
        **{n: f"{n} +{average}" for n in ("Pair", "Neigh", "Modify")},
    }
    study.site(mpis={"debian": tool("mpiexec.openmpi")})
    assert findings(advised(command, ranks=2, metrics=metrics, mpi="debian"))[0] == "rank_imbalance"
    (row,) = study.rows("efficiencies")
    own = {
        m["name"]: m["value"] for m in study.rows("metrics") if m["launch_id"] == row["launch_id"]
    }
    its_share = 1 - (own["Pair"] + own["Neigh"] + own["Modify"]) / own["loop"]
    assert its_share > 0.3
    assert 1 - row["mpi_parallel"] == pytest.approx(its_share, abs=0.05)
