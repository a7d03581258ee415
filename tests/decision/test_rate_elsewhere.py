"""What `rate` and `current` mean for the plan, for advice and for bags."""

from unittest import mock

import pytest

from decision.test_rate import WAYS, configure, timed
from joulefront.cases.target import Target
from joulefront.decision.evaluation import Evaluator
from joulefront.decision.evidence import gather
from joulefront.diagnosis.rows import _outcome
from joulefront.search.loop import search
from joulefront.search.profiling import worth_profiling
from joulefront.search.replay import RecordedSweep
from joulefront.search.strategy import SearchState
from joulefront.search.trials import CaseChange, Trial
from joulefront.store.journal import Writer
from scripted import SIX, Outcome, Script, on_cluster, play


@pytest.fixture(autouse=True)
def cluster():
    with on_cluster():
        yield


def test_the_current_case_outlives_a_knob_that_is_refused(study):
    program = {"run": "true", "knobs": {"cpu_mhz": [900, 2000]}, "current": {"cpu_mhz": 900}}
    with mock.patch.object(Target, "refusal", return_value="it is not permitted"):
        (case,) = study.configure(programs={"p": program}).plan().cases.values()
    assert case.is_current


def test_a_secret_in_current_is_not_stored(study):
    token = "ghp_" + "a1B2" * 9
    program = {"run": "true {token}", "alternatives": {"token": ["x", token]}}
    plan = study.configure(programs={"p": program | {"current": {"token": token}}}).plan()
    assert [case.is_current for case in plan.cases.values()] == [False, True]
    assert token not in plan.spec.dumps()


def test_a_corrected_pattern_reopens_the_cases_that_failed_for_it(study):
    assert len(play(configure(study, metrics={"ns_per_day": r"Perf: (\S+)"}), timed())) == 3
    assert len(play(configure(study), timed())) == 3 * 5
    assert {case["n"] for case in study.rows("cases")} == {6}


def test_a_case_that_was_dropped_for_its_launches_comes_back(study):
    def outcome(case):
        is_long = case.alternatives["way"] == "long"
        return Outcome(*((900, 9000) if is_long else (300, 3000)), f"Performance: {1 + is_long}")

    assert len(play(configure(study, ["short", "long"], rate=None, drop_losers=True), outcome)) == 8
    play(configure(study, ["short", "long"], drop_losers=True), outcome)
    assert [(case["n"], case["recommended"]) for case in study.rows("cases")][1] == (6, True)


def test_profiles_and_trials_go_by_the_rate(study, monkeypatch):
    play(configure(study, dict(reversed(WAYS.items()))), timed())
    plan = study.plan()
    monkeypatch.chdir(study.folder)
    chosen = worth_profiling(list(plan.cases.values()), gather(Evaluator(plan).launches()))
    assert [case.alternatives["way"] for case in chosen] == ["fast", "thrifty"]

    case = chosen[0]
    trial = Trial("cure", case, plan.fingerprint[case.case_id], CaseChange({"CURE": "1"}), 6)
    with Writer(plan.journal) as writer:
        script = Script(writer, lambda c: Outcome(360, 9, f"Performance: {3 + len(c.env)}"), 0.001)
        sweep = RecordedSweep(plan, case.allocation, script, script.look_up)
        search(trial.hold(SearchState(plan, case.allocation, sweep), 6), sweep.launch)
    row = _outcome(plan, trial, gather(Evaluator(plan).launches()), "time")
    assert (row["confirmation"], row["measured_gain"]) == ("confirmed", pytest.approx(0.25))


def test_launches_of_unequal_work_are_no_tasks(study):
    program = {"run": "true", "metrics": {"per_s": r"(\d+)"}, "rate": "per_s"}
    study.configure(programs={"p": program}, bags={"b": {"program": "p", "count": 9}}, repeats=SIX)
    play(study, lambda _: Outcome(10, 1000, "5"))
    (row,) = study.rows("schedules")
    assert "cannot stand for tasks" in row["remedy"]
