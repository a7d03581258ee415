"""Programs that cannot be judged in full get what applies, and a plain word on the rest."""

import sys

import pytest

from joulefront.launch.profiling import inside
from joulefront.machine.topology import usable_cpus
from joulefront.report.summary import summarise
from studies import ONCE, TWICE, succeeded
from support import run

BUSY = [sys.executable, "-c", "import time\nwhile time.process_time() < 0.15: pass"]


def checks(study):
    return {row["name"]: row for row in study.rows("checks")}


def of_the_program(advice):
    """Tests run beside each other."""
    return [row["finding"] for row in advice if row["finding"] != "other_work"]


def test_a_brief_program_is_not_profiled_but_its_layout_is_judged(study):
    crowded = {"run": "true", "threads": 2 * len(usable_cpus()), "oversubscribe": True}
    launches = study.configure(programs={"p": crowded}, repeats=ONCE | {"profile": 3}).measure()
    assert {row["phase"] for row in launches} == {"measure"}
    assert "too briefly to judge" in checks(study)["MPI and threads"]["text"]
    (advice,) = study.rows("advice")
    assert (advice["finding"], advice["gain"]) == ("oversubscription", None)


def test_a_program_with_neither_mpi_nor_threads(study, advised):
    assert of_the_program(advised(BUSY, profile=1)) == []
    found = checks(study)
    assert "uses no MPI" in found["MPI"]["text"] and "one thread" in found["threads"]["text"]
    assert found["MPI"]["status"] == found["threads"]["status"] == "not assessed"


@pytest.mark.alone
def test_ranks_and_threads_that_a_program_does_not_use(study, advised):
    assert of_the_program(advised(BUSY, profile=1, threads=2)) == ["unused_threads"]
    assert of_the_program(advised(BUSY, profile=1, ranks=2)) == ["unused_ranks"]


def test_a_static_program_says_why_it_is_not_seen(study, advised):
    source = study.write("s.c", "#include <time.h>\nint main(void) { while (clock() < 150000); }")
    succeeded(run("cc", "-static", source, "-o", study.folder / "static"))
    advised("./static", profile=1, ranks=1)
    assert "statically linked" in checks(study)["MPI"]["text"]
    assert checks(study)["binding"]["status"] == "not assessed"


def test_a_failed_profile_is_no_failure_of_the_case(study):
    study.script("shy", 'sleep 0.11; test -z "$JOULEFRONT_THREADS" || { echo cannot; exit 3; }')
    launches = study.configure(
        programs={"p": {"run": "./shy"}}, repeats=TWICE | {"profile": 3}
    ).measure()
    assert [(row["phase"], row["status"]) for row in launches[2:]] == [("profile", "failed")]
    (case,) = study.rows("cases")
    assert (case["status"], case["failures"], case["n"]) == ("ok", 0, 2)
    assert "launch failed: exit status 3" in checks(study)["MPI and threads"]["text"]
    assert study.measure() == [] == study.measure(remeasure="failed")


def test_profiles_can_be_asked_for_later_and_cost_only_themselves(study):
    study.configure(programs={"p": {"run": "sleep 0.11"}}, repeats=ONCE | {"profile": 0}).measure()
    assert "`repeats.profile` is 0" in checks(study)["MPI and threads"]["text"]
    study.configure(programs={"p": {"run": "sleep 0.11"}}, repeats=ONCE | {"profile": 2})
    assert [row["phase"] for row in study.measure()] == ["profile"] * 2


def test_counters_reach_the_tables_or_say_why_not(study, advised, monkeypatch):
    """The kernel's own events stand in for a processor's, which a virtual machine lacks."""
    monkeypatch.setattr(inside, "COUNTERS", {"cycles": "1:1", "instructions": "1:0"})
    advised(BUSY, profile=1)
    if "not permitted" in checks(study)["counters"]["text"]:
        pytest.skip("perf events are not permitted")
    assert study.rows("efficiencies")[0]["ipc"] == pytest.approx(1, abs=0.1)  # two CPU clocks
    monkeypatch.setattr(inside, "COUNTERS", {"cycles": "1:9999"})
    advised(BUSY, profile=1, env={"AGAIN": "1"})
    assert checks(study)["counters"]["status"] == "not assessed"
    assert "no hardware counters" in checks(study)["counters"]["text"]


def test_a_module_with_its_own_openmp_runtime_computes_the_same(study, advised):
    source = study.write(
        "k.c",
        """#include <omp.h>
        int team(void) {
            int sum = 0;
            #pragma omp parallel reduction(+ : sum)
            {
                sum += omp_get_thread_num() + 1;
                for (double end = omp_get_wtime() + 0.15; omp_get_wtime() < end;) continue;
                #pragma omp barrier
            }
            return sum;
        }""",
    )
    succeeded(run("cc", "-O2", "-fopenmp", "-shared", "-fPIC", source, "-o", study.folder / "k.so"))
    script = "import ctypes; print('sum', ctypes.CDLL('./k.so').team())"
    advised([sys.executable, "-c", script], profile=1, threads=2, check="sum 3")
    assert study.rows("efficiencies")[0]["thread_source"] == "regions"


@pytest.mark.slow
def test_the_page_and_the_summary_carry_the_advice(study, advised):
    study.compile_mpi_program(name="late_rank")
    advised("./late_rank", profile=1, ranks=2)
    title = study.rows("advice")[0]["title"]
    study.report()
    assert f"Advice for p: {title}" in summarise(study.results)
    page = (study.results / "report.html").read_text()
    assert page.count(title) == 2  # on the first screen, and in its section
    drawn = {path.name.split("-")[0] for path in study.results.glob("figures/*.csv")}
    assert {"ranks", "calls"} <= drawn
