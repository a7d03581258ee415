import json
import math
import random

import pytest
import typer

from joulefront.cli.compare import compare as compare_command
from joulefront.errors import BadInput
from joulefront.report.blocks import Plot
from joulefront.report.results import Results
from joulefront.report.sections import baseline
from joulefront.tables.comparison import ComparedStudy, compare, write_changes
from studies import succeeded
from support import joulefront, joulefront_here

CASES, PAIRS = 10, 300


def _study(rng, drift, slowdown=0.0, skewed=False, **columns):
    """The study drifts as a whole, and each case on its own: together by `drift`."""
    common = rng.gauss(0, drift / math.sqrt(2))
    cases = {}
    for case in range(CASES):
        typical = math.exp(common + rng.gauss(0, drift / math.sqrt(2))) * (
            1 + slowdown * (not case)
        )
        noise = (rng.expovariate(100) if skewed else rng.gauss(0, 0.01) for _ in range(6))
        times = [typical * math.exp(each) for each in noise]
        cases[str(case)] = {
            **{"case_id": str(case), "group": "p", "label": "", "status": "ok", "n": 6},
            **{"region": "launch", "energy_method": "counter", "energy_boundary": "node"},
            "failures": 0,
            "times_s": times,
            "energies_j": [100 * time * math.exp(rng.gauss(0, 0.005)) for time in times],
        } | columns
    return ComparedStudy(cases, {})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("skewed", "drift"),  # 1% between two studies, and 1% in each
    [(False, 0.01 / math.sqrt(2)), (True, 0.01 / math.sqrt(2)), (False, 0.01)],
)
def test_false_alarms_are_rare_and_a_slowdown_is_found(skewed, drift):
    rng = random.Random(1)
    alarms = found = 0
    for _ in range(PAIRS):
        old, same, slower = (_study(rng, drift, slowdown, skewed) for slowdown in (0, 0, 0.08))
        alarms += bool(compare(old, same).changes)
        found += compare(old, slower).rows[0]["verdict"] == "slower"
    assert alarms <= 0.05 * PAIRS
    assert found >= 0.95 * PAIRS


def test_earlier_studies_show_that_a_machine_drifts():
    rng = random.Random(2)
    alone = informed = 0
    for _ in range(40):
        old, new, *earlier = (_study(rng, drift=0.04) for _ in range(8))
        alone += bool(compare(old, new).changes)
        informed += bool(compare(old, new, earlier).changes)
    assert informed <= 4 < 20 <= alone


def test_energies_of_different_boundaries_are_not_compared():
    rng = random.Random(3)
    rows = compare(_study(rng, 0), _study(rng, 0, 0.5, energy_boundary="package")).rows
    assert [(row["figure"], row["verdict"]) for row in rows[:2]] == [
        ("time", "slower"),
        ("energy", "unknown"),
    ]


@pytest.mark.parametrize(("then", "now", "is_worse"), [(0, 3, True), (0, 1, False), (2, 3, False)])
def test_a_case_that_now_fails_at_times_is_a_regression(then, now, is_worse):
    old, new = (_study(random.Random(4), 0, failures=n, reason="signal 11") for n in (then, now))
    found = compare(old, new)
    assert found.has_regression == is_worse
    assert {row["reason"] for row in found.changes} <= {"3 launches failed, 6 ok: signal 11"}


_BROKEN = {"status": "failed", "reason": "signal 11", "n": 0, "times_s": None, "energies_j": None}
_TWICE = {"n": 2, "times_s": [1, 1.01], "energies_j": [100, 101]}
_DROPPED = _TWICE | {"dropped": True}


@pytest.mark.parametrize(
    ("then", "now", "status", "words"),
    [
        ({}, {}, 0, "None of 20 figures changed"),
        ({"region": "timed"}, {}, 2, "the region 'timed' before and 'launch' now"),
        ({}, {"energy_boundary": "package"}, 2, "the boundary 'node' before and 'package' now"),
        ({}, {"energies_j": [None] * 6}, 2, "fewer than 3 launches that have the figure"),
        ({}, _TWICE, 2, "fewer than 3 launches"),
        ({}, None, 2, "in the old study only"),
        (None, {}, 2, "in the new study only"),
        ({}, _BROKEN | {"status": "pending"}, 2, "has not measured yet"),
        ({}, {"times_s": [1, 10, 100]}, 2, "vary too much"),
        (_BROKEN | {"group": "q"}, _BROKEN | {"group": "q"}, 2, "fails in both studies"),
        (_BROKEN, _BROKEN, 0, "Failing in both studies: 1 case"),
        (_BROKEN, {}, 0, "it works now"),
        ({}, {"status": "unverified", "reason": "no reference"}, 3, "no reference"),
        (_DROPPED, _DROPPED, 0, "None of 20 figures changed"),
        (_DROPPED, _DROPPED | {"times_s": [1.2, 1.21]}, 3, "slower"),
    ],
)
def test_the_gate_stays_shut_for_a_case_that_was_not_compared(
    monkeypatch, capsys, then, now, status, words
):
    """The other nine cases are unchanged."""
    rng, studies = random.Random(5), {}
    for name, columns in (("old", then), ("new", now)):
        cases = _study(rng, 0).cases
        first = cases.pop("0")
        studies[name] = ComparedStudy(
            cases | ({} if columns is None else {"0": first | columns}), {}
        )
    monkeypatch.setattr(ComparedStudy, "read", studies.get)
    found = 0
    try:
        compare_command("old", "new")
    except BadInput:
        found = 2
    except typer.Exit as end:
        found = end.exit_code
    assert (found, words in capsys.readouterr().out) == (status, True)


@pytest.mark.slow
def test_the_exit_status_gates_an_upgrade(study, monkeypatch):
    """The program marks a region of known length, so the machine's noise plays no part."""
    mark = 'echo "begin timed $now"; echo "end timed $(echo $now $1 | awk "$add")"'
    start = "now=$(date +%s.%N); add='{printf \"%.6f\", $1 + $2}'; sleep 0.03"
    study.script("work", f'{start}; ({mark}) > "$JOULEFRONT_MARKS"')
    for name, seconds, other in (("old", 0.01, "true"), ("new", 0.02, "false")):
        monkeypatch.setenv("OMP_SCHEDULE", name)
        programs = {"p": {"run": f"./work {seconds}"}, "q": {"run": other}}
        study.configure(programs=programs, repeats={"min": 3, "max": 3}, results=name).measure()

    done = joulefront("compare", "old", "new", "--json", cwd=study.folder)
    result = json.loads(done.stdout)
    changes = {row["group"]: row for row in result["changes"] if row["figure"] == "time"}
    assert (done.returncode, changes["p"]["verdict"], changes["q"]["verdict"]) == (
        3,
        "slower",
        "fails",
    )
    assert changes["p"]["ratio"] == pytest.approx(2, rel=1e-3)
    assert result["provenance"][:2] == [
        {"name": "OMP_SCHEDULE", "old": "old", "new": "new"},
        {
            "name": "command of p",
            "old": "OMP_NUM_THREADS=1 ./work 0.01",
            "new": "OMP_NUM_THREADS=1 ./work 0.02",
        },
    ]
    write_changes(study.folder / "new", [study.folder / "old"])
    outcome, *blocks = baseline.blocks(Results(study.folder / "new"))
    assert "for the worse" in outcome
    plot = next(b for b in blocks if isinstance(b, Plot) and b.name == "baseline-time")
    assert plot.data[0]["ratio"] == pytest.approx(2, rel=1e-3)
    assert ["OMP_SCHEDULE", "old", "new"] in blocks[-1].rows
    for folder, words in (("gone", "no results folder"), ("new", "this study's own folder")):
        with pytest.raises(BadInput, match=words):
            study.plan(baseline=folder)
    assert "faster" in succeeded(joulefront_here("compare", "new", "old", cwd=study.folder)).stdout
    refused = joulefront_here("compare", "old", "gone", cwd=study.folder)
    assert (refused.returncode, "gone is no results folder" in refused.stderr) == (2, True)
