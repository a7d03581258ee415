"""The lines for the terminal."""

import sys

from joulefront.report.summary import summarise
from report.constructed import MODELLED
from support import run


def test_it_gives_the_choice_first_and_the_failures_last(study):
    study.kind = MODELLED
    study.recommend(study.case(10, 500), ties=["2 ranks"])
    study.recommend(study.case(20, 700, "other"), command="#!/bin/bash\nsrun ./other")
    study.unmeasured("crash", status="timeout", reason="no end\n\x1b[2Jin sight")
    lines = summarise(study.write()).splitlines()
    assert lines[0].startswith("solver: run with 1 rank")
    assert lines[1] == "  One run takes 10.0 s and 0.139 Wh of modelled energy."
    assert "In modelled energy it ties with 2 ranks." in lines[2]
    assert lines[2].endswith("Time was measured, but energy is modelled from CPU time.")
    assert lines[3] == "  mpiexec -n 1 ./solver"
    assert lines[4].endswith("20.0 s and 0.194 Wh of modelled energy [unconfirmed]")
    assert lines[-3] == f"Report: {study.folder / 'report.html'}"
    assert "--config remeasure=failed" in lines[-2]
    assert lines[-1].startswith("  crash, 1 rank")
    assert lines[-1].endswith("timeout: no end \N{REPLACEMENT CHARACTER}[2Jin sight")


def test_it_gives_the_remedy_when_nothing_fits(study):
    row = {"group": "solver", "limits": "the deadline of 1 s", "region": "launch"}
    study.add("recommendations", **row, remedy="8 ranks would fit", **study.kind)
    first = summarise(study.write()).splitlines()[0]
    assert first == "solver: nothing is within the deadline of 1 s; 8 ranks would fit."


def test_it_keeps_to_ten_lines_and_counts_the_rest(study):
    for number in range(100):
        study.recommend(study.case(1, 1, f"group{number}"), warnings=["a\nwarning", "another"])
        study.unmeasured(status="failed", reason="x" * 5000)
    text = summarise(study.write())
    lines = text.splitlines()
    assert len(lines) == 10
    assert len(text) < 1500
    assert lines[3] == "  Warning: a warning."
    assert lines[5].startswith("group1: ")
    assert lines[7].endswith("(with 97 more results, 2 warnings)")
    assert lines[8].startswith("100 cases had failures")


def test_spare_lines_go_to_failures(study):
    for number in range(20):
        study.unmeasured(f"crash{number}", status="failed", reason="signal 9")
    lines = summarise(study.write()).splitlines()
    assert len(lines) == 10
    assert lines[-1].startswith("  crash6, ")


def test_it_names_the_worst_change_since_the_baseline_however_many_results_there_are(study):
    def said():
        (line,) = (line for line in summarise(study.write()).splitlines() if "Against" in line)
        return line.removeprefix("Against the study in before, ")

    for number in range(20):
        study.recommend(study.case(1, 1, f"group{number}"))
    study.change("a", "unknown", reason="fewer than 3 launches")
    assert said() == "no case could be compared."
    study.change("b", "faster", 0.1)
    study.change("c", "same", 1)
    assert said() == "none of 2 figures got worse."
    study.change("d", "slower", 1.1)
    study.change("e", "hungrier", 1.25, figure="energy", energy_method="modelled")
    assert said() == "2 of 4 figures got worse. The worst: solver, e: modelled energy +25.0%."
    study.change("f", "fails", reason="signal 11")
    assert said() == "3 of 5 figures got worse. The worst: solver, f: it fails."


def test_it_loads_neither_matplotlib_nor_pandas(study):
    study.recommend(study.case(1, 1))
    script = (
        "import pathlib, sys; from joulefront.report.summary import summarise;"
        "summarise(pathlib.Path(sys.argv[1])); print({'matplotlib', 'pandas'} & set(sys.modules))"
    )
    assert run(sys.executable, "-c", script, study.write()).stdout == "set()\n"


def test_a_study_of_bags_alone_opens_with_them(study):
    row = {"label": "4 nodes", "makespan_s": 20, "energy_j": 900, "recommended": True}
    study.add("schedules", bag="scan", **row, energy_method="modelled")
    first = summarise(study.write()).splitlines()[0]
    assert first == "Bag scan, simulated: 4 nodes; 20.0 s and 900 J, modelled."
    study.add("schedules", bag="scan", group="qcd (mass=1)", **row)
    assert "Bag scan of qcd (mass=1), simulated" in summarise(study.write())


def test_bags_that_find_no_room_are_counted(study):
    for number in range(12):
        row = {"label": "4 nodes", "makespan_s": 20, "energy_j": 900, "recommended": True}
        study.add("schedules", bag=f"scan{number}", **row)
    *bags, last = summarise(study.write()).splitlines()
    assert (len(bags), last.endswith("(with 3 more results)")) == (9, True)


def test_a_gain_is_of_the_whole_launch_though_a_region_is_ranked(study):
    case = study.recommend(study.case(1, 1))
    study.add("advice", **case, position=1, title="It swaps", gain=0.25, gain_of="time")
    assert "up to 25% of a whole launch's time." in summarise(study.write())
