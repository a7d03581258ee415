"""Strategies run on a recorded sweep as they do on real nodes, and observers can stop a launch."""

import contextlib
import random

import pytest

from energy.fake_sysfs import LiveCounters, rapl_tree
from joulefront.cases.case import Allocation
from joulefront.cases.plan import UNTRIED, Plan
from joulefront.search import rounds, strategies
from joulefront.search.loop import search
from joulefront.search.replay import RecordedSweep
from joulefront.search.strategy import LaunchRequest, OutOfTime, SearchState
from joulefront.store.journal import Writer
from joulefront.tables.build import build_tables
from studies import is_alive

ONE_NODE = Allocation("cpu", 1)
SWEEP = {"thrifty": (12, 900), "fast": (8, 1200), "bad": (40, 5000)}


def _replay(study, noise, most_launches=1000):
    """One job. Returns the cases by their way."""
    rng, asked = random.Random(1), []

    def look_up(case):
        if len(asked) == most_launches:
            raise OutOfTime
        asked.append(case)
        time_s, energy_j = SWEEP[case.alternatives["way"]]
        return time_s, energy_j * rng.gauss(1, noise)

    plan = study.plan()
    with contextlib.chdir(study.folder), Writer(plan.journal) as writer:
        sweep = RecordedSweep(plan, ONE_NODE, writer, look_up)
        with contextlib.suppress(OutOfTime):
            search(rounds.measure(SearchState(plan, ONE_NODE, sweep)), sweep.launch)
        build_tables(Plan(plan.spec))
    return {case["way"]: case for case in study.rows("cases")}


def _configure(study, **keys):
    program = {"run": "false {way}", "alternatives": {"way": list(SWEEP)}} | keys
    repeats = {"warmup": 0, "min": 6, "max": 12, "max_time": "1h"}
    return study.configure(programs={"p": program}, repeats=repeats)


def test_a_recorded_sweep_takes_the_runners_place(study):
    cases = _replay(_configure(study, drop_losers=True, deadline="10s"), noise=0.001)
    assert [way for way, case in cases.items() if case["recommended"]] == ["fast"]
    assert [(case["n"], case["dropped"]) for case in cases.values()] == [(6, False)] * 2 + [
        (2, True)
    ]
    assert cases["thrifty"]["energy_j"] == pytest.approx(900, rel=0.01)


def test_a_case_is_repeated_until_the_energy_that_ranks_it_is_precise(study):
    assert {case["n"] for case in _replay(_configure(study), noise=0.3).values()} == {12}


def test_a_strategy_goes_on_from_the_journal(study):
    assert sum(case["n"] for case in _replay(_configure(study), 0.001, 7).values()) == 7
    assert {case["n"] for case in _replay(study, 0.001).values()} == {6}
    assert len(study.rows("launches")) == 18


def test_a_new_strategy_stops_a_launch_and_leaves_a_case_untried(study, monkeypatch):
    pid, energies = study.beside("pid"), []
    steps = "for n in 1 2 3 4; do sleep 0.2; printf 'step %s\\r' $n; done"
    study.script("work", f"echo $$ > {pid}; {steps}; exec sleep 500")

    def after_four_steps(live):
        if "step 4" in live.new_lines:
            energies.extend(live.energy())
            return "four steps suffice"

    def probe_the_first(state):
        first, second = state.plan.open_cases(state.allocation)
        state.backend.prepare([first])
        result = yield LaunchRequest(first, "measure", 1, observers=[after_four_steps])
        state.close(second, UNTRIED, f"{first.label} was {result.verdict[0]}")

    monkeypatch.setattr(strategies, "MEASURING", [probe_the_first])
    program = {"run": "./work {n}", "alternatives": {"n": [1, 2]}}
    (sysfs := study.beside("sys")).mkdir()
    study.configure(programs={"p": program}, energy={"sysfs": str(sysfs)})
    with LiveCounters({rapl_tree(sysfs, sockets=1)["package-0"]: 80}):
        (launch,) = study.measure()
    assert (launch["status"], launch["reason"]) == ("stopped", "four steps suffice")
    assert not is_alive(pid)
    assert energies[0].energy_j == pytest.approx(launch["energy_j"], rel=0.5)
    first, second = study.rows("cases")
    assert (first["status"], first["failures"]) == ("pending", 0)
    assert (second["status"], second["reason"]) == ("untried", f"{first['label']} was stopped")
    assert len(study.plan().open_cases()) == 1
