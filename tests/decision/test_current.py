"""`current` says how a program is run today: it is always measured, and savings are against it."""

import re

import pytest

from joulefront.errors import BadInput
from joulefront.machine.layout import Layout
from joulefront.report.summary import summarise
from report.constructed import text_of
from scripted import SIX, Outcome, on_cluster, play

SERIAL = str(Layout())
ONE = {"nodes": 1, "ranks": 1, "threads": 1, "gpus": 0}
WAYS = {"thrifty": (12, 900), "fast": (8, 1200), "bad": (40, 4500), "alike": (12, 900)}


@pytest.fixture(autouse=True)
def cluster():
    with on_cluster():
        yield


def _cases(study, **keys):
    study.configure(programs={"p": {"run": "true"} | keys})
    return list(study.plan().cases.values())


@pytest.mark.parametrize(
    ("keys", "current", "factors", "is_added"),
    [
        ({"ranks": [2, 4]}, {"ranks": 4}, {"ranks": 4}, False),
        ({"ranks": [2, 4]}, {}, {"ranks": 2}, False),
        ({"ranks": [2, 4]}, {"ranks": 64}, {"nodes": 4, "ranks": 64}, True),
        ({"ranks": 2}, {"ranks": 40}, {"nodes": 4, "ranks": 40}, True),
        ({"ranks": 2}, {"ranks": 256}, {"nodes": 8, "ranks": 256}, True),
        ({"ranks": 2}, {"ranks": 8, "threads": 4}, {"nodes": 2, "ranks": 8, "threads": 4}, True),
        ({"ranks": 2}, {"ranks": 8, "gpus": 1}, {"nodes": 2, "ranks": 8, "gpus": 1}, True),
        ({"ranks": 2, "threads": [4, 1]}, {"ranks": 2}, {"ranks": 2, "threads": 4}, False),
        ({"nodes": [1, 2], "ranks": [3, 8]}, {"nodes": 2}, {"nodes": 2, "ranks": 8}, False),
        ({"nodes": [2, 4]}, {}, {"nodes": 2, "ranks": 2}, False),
        ({}, {"ranks": 1}, {}, False),
        ({}, {"ranks": 2}, {"ranks": 2}, True),
        ({"layout": "hybrid"}, {"ranks": 16}, {"ranks": 16, "bind": "compact"}, False),
        ({"layout": "hybrid"}, {"ranks": 3}, {"ranks": 3}, True),
        ({"layout": "hybrid"}, {"ranks": 32}, {"nodes": 2, "ranks": 32}, True),
        (
            {"layout": "hybrid"},
            {"nodes": 1, "ranks": 32},
            {"ranks": 32, "bind": "compact-smt"},
            False,
        ),
        ({"layout": "hybrid"}, {"ranks": 16, "bind": "none"}, {"ranks": 16, "bind": "none"}, True),
        ({"layout": "ranks"}, {"nodes": 2}, {"nodes": 2, "ranks": 32}, True),
        ({"layout": "threads"}, {"threads": 16}, {"threads": 16, "bind": "compact"}, False),
        ({"scaling": {"max_nodes": 4}}, {"nodes": 2}, {"nodes": 2, "ranks": 32}, False),
        ({"ranks": 2}, {"bind": "compact"}, {"ranks": 2}, False),
        ({"ranks": 2}, {"wait": "stock"}, {"ranks": 2}, False),
        ({"ranks": 2, "knobs": {"cpu_mhz": 2000}}, {}, {"ranks": 2}, True),
        ({"knobs": {"cpu_mhz": [1500, 2000]}}, {"cpu_mhz": 2000}, {"cpu_mhz": 2000}, False),
        ({"knobs": {"cpu_mhz": 2000}}, {"knobs": {"cpu_mhz": 900}}, {"cpu_mhz": 900}, True),
        ({"run": "true {v}", "alternatives": {"v": [1, 2]}}, {}, {"v": "1"}, False),
        ({"run": "true {v}", "alternatives": {"v": [1, 2]}}, {"v": 2}, {"v": "2"}, False),
        (
            {"run": "true {v}", "alternatives": {"v": 1}},
            {"alternatives": {"v": 3}},
            {"v": "3"},
            True,
        ),
    ],
)
def test_the_case_that_is_meant(study, keys, current, factors, is_added):
    listed, cases = _cases(study, **keys), _cases(study, **keys, current=current)
    assert [case.factors for case in cases if case.is_current] == [ONE | factors]
    assert len(cases) == len(listed) + is_added
    assert [case.case_id for case in cases[: len(listed)]] == [case.case_id for case in listed]


def test_each_group_has_one_with_its_own_command(study):
    keys = {"run": "true {size} {ranks}", "sweep": {"size": [1, 2]}, "ranks": 2}
    cases = _cases(study, **keys, current={"ranks": 4})
    assert [c.argv[1:] for c in cases if c.is_current] == [("1", "4"), ("2", "4")]


def test_tuning_stays_on_the_listed_case(study):
    keys = {"ranks": 2, "tune": "barrier"}
    tuned = {case.case_id for case in _cases(study, **keys) if case.tuning}
    for ranks in (2, 8):
        cases = _cases(study, **keys, current={"ranks": ranks})
        assert {case.case_id for case in cases if case.tuning} == tuned != set()
        assert [case.tuning for case in cases if case.is_current] == [None]


@pytest.mark.parametrize(
    ("keys", "current", "message"),
    [
        ({}, {"rank": 2}, r"current\.rank: unknown factor; did you mean 'ranks'"),
        ({}, {"knobs": {"mhz": 2}}, r"current\.mhz: unknown factor"),
        ({}, {"ranks": [2, 4]}, "give one value for `ranks`"),
        ({}, {"ranks": 0}, r"current\.ranks: should be greater"),
        ({}, 128, "current: expected keys with values"),
        ({}, {"ranks": 512}, "current: .* needs 64 CPUs a node, and the cluster has 32"),
        ({}, {"ranks": 37}, "current: 37 ranks cannot be spread evenly"),
        ({}, {"ranks": 3, "nodes": 2}, "current: 3 ranks cannot be spread evenly over 2"),
        ({}, {"nodes": 9}, "current: 9 nodes are asked for"),
        ({}, {"mpi": "nope"}, r"current\.mpi: .*nope"),
        ({}, {"wait": "lowpower"}, r"current\.wait: only MPI ranks wait"),
        ({"ranks": 2}, {"wait": "dvfs", "cpu_mhz": 900}, "`dvfs` moves the clock"),
        ({"run": "true {n}", "sweep": {"n": 1}}, {"n": 1}, "'n' is in `sweep`"),
        (
            {"run": "true {n}", "sweep": {"n": 1}}
            | {"scaling": {"kind": "weak", "max_ranks": 2, "grow": "n"}},
            {"ranks": 2},
            "weak scaling ranks no cases",
        ),
    ],
)
def test_mistakes(study, keys, current, message):
    with pytest.raises(BadInput, match=message):
        _cases(study, **keys, current=current)


def _by_way(case):
    way = case.alternatives["way"]
    return Outcome(*WAYS.get(way, (1, 1)), crashes=way not in WAYS)


def _played(study, today, confirm=False, **keys):
    program = {"run": "true {way}", "alternatives": {"way": ["thrifty", "fast", "bad"]}} | keys
    current = {"current": {"way": today}} if today else {}
    study.configure(programs={"p": program | current}, repeats=SIX)
    launched = [case.alternatives["way"] for case in play(study, _by_way, confirm)]
    return launched, study.rows("recommendations")[0]


def _page(study):
    study.report("All cases")
    return text_of((study.results / "report.html").read_text())


def test_it_is_never_dropped_and_savings_are_against_it(study):
    launched, row = _played(study, None, drop_losers=True)
    assert (launched.count("bad"), row["baseline_role"], row["current"]) == (2, "fastest", None)
    launched, row = _played(study, "bad", drop_losers=True)
    assert launched == ["bad"] * 4
    assert [c["way"] for c in study.rows("cases") if c["current"]] == ["bad"]
    assert (row["baseline_role"], row["current"]) == ("current", False)
    assert row["baseline"].endswith("way=bad")
    assert (row["saving"], row["slowdown"]) == pytest.approx((0.8, -0.7), abs=0.01)
    for text in (summarise(study.results), _page(study)):
        assert "se way=thrifty in place of bad" in text
        assert "Against today's way, for one run" in text
        assert re.search(r"saves (1\.00|0\.99\d) Wh \(80%\)", text)

    launched, row = _played(study, "bad", confirm=True, drop_losers=True)
    assert sorted(launched) == ["bad"] * 6 + ["thrifty"] * 6
    assert row["confirmation"] == "confirmed"
    assert row["confirmed_saving"] == pytest.approx(0.8, abs=0.01)
    launched, row = _played(study, "fast", drop_losers=True)
    assert (launched, row["saving"]) == ([], pytest.approx(0.25, abs=0.01))


def test_others_may_lose_to_it(study):
    launched, _ = _played(study, "thrifty", alternatives={"way": "bad"}, drop_losers=True)
    assert (launched.count("thrifty"), launched.count("bad")) == (6, 2)


@pytest.mark.parametrize("today", ["thrifty", "alike"])
def test_where_it_is_the_best_or_ties_there_is_nothing_to_change(study, today):
    _, row = _played(study, today)
    assert (row["current"], row["baseline_role"], row["saving"]) == (True, "current", 0)
    assert row["label"] == row["baseline"] == f"{SERIAL}, way={today}"
    for text in (summarise(study.results), _page(study)):
        assert f"othing to change: keep {SERIAL}, way={today}" in text
        assert "No case that was tried is clearly better." in text
        assert "Against" not in text
    launched, row = _played(study, today, confirm=True)
    assert set(launched) == {today, "fast"}
    assert (row["confirmation"], row["confirmed_saving"]) == ("confirmed", None)


def test_fresh_launches_can_speak_against_keeping_it(study):
    _played(study, "thrifty")
    play(study, lambda case: Outcome(12, 2000) if case.is_current else _by_way(case), confirm=True)
    summary = summarise(study.results)
    assert "a second look speaks against it" in summary
    assert "more energy than a rival" in summary


def test_it_is_the_baseline_although_it_misses_the_deadline(study):
    _played(study, "thrifty", deadline="10s")
    _, row = _played(study, "thrifty", confirm=True, deadline="10s")
    assert (row["baseline_within_limits"], row["confirmation"]) == (False, "confirmed")
    assert row["saving"] == pytest.approx(-1 / 3, abs=0.01)
    summary = summarise(study.results)
    assert "Against today's way, which is outside the limits, for one run, it adds" in summary
    assert "Wh (33%), but saves" in summary


def test_one_that_fails_gives_no_saving(study):
    _, row = _played(study, "broken")
    assert (row["baseline_role"], row["current"]) == ("fastest", False)
    assert "way=broken) failed (signal 11), so no saving against it" in summarise(study.results)


@pytest.mark.parametrize(
    ("current", "saving", "words"),
    [
        ({"ranks": 1}, 0.25, "has a higher clock or cap"),
        ({"ranks": 1, "cpu_mhz": 2000}, 0.5, "of modelled energy (50%)"),
        ({"ranks": 1, "cpu_mhz": 1000}, None, "so the saving is unknown"),
    ],
)
def test_a_clock_that_the_model_cannot_judge(study, current, saving, words):
    program = {"run": "true", "ranks": [1, 2], "knobs": {"cpu_mhz": [1000, 2000]}}
    energy = {"idle_w": 100, "full_w": 100}
    study.configure(programs={"p": program | {"current": current}}, repeats=SIX, energy=energy)
    play(study, lambda c: Outcome(6000 / c.knobs.get("cpu_mhz", 3000) / c.layout.ranks, None))
    (row,) = study.rows("recommendations")
    assert (row["label"], row["baseline_role"]) == (f"{Layout(ranks=2)}, cpu_mhz=2000", "current")
    assert row["saving"] == (saving and pytest.approx(saving, abs=0.01))
    assert row["slowdown"] < 0
    assert words in summarise(study.results)
