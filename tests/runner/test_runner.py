"""What is launched, and what never is again."""

import json
import shutil
import time
from collections import Counter
from types import SimpleNamespace

import pytest

from joulefront.errors import BadInput
from joulefront.launch.node_group import Job
from joulefront.runner.cost import cost
from joulefront.runner.time_limit import time_limit
from studies import ONCE


def _echo(*values, **keys):
    return {"echo": {"run": "echo n = {n}", "sweep": {"n": list(values)}} | keys}


def test_rounds_are_shuffled_and_follow_one_warm_up(study):
    study.configure(programs=_echo(*"abcdef"), repeats={"min": 6, "max": 6})
    launches = study.measure()
    assert Counter(row["phase"] for row in launches) == {"warmup": 6, "measure": 36}
    first = {row["case_id"]: row["phase"] for row in reversed(launches)}
    assert set(first.values()) == {"warmup"}
    counted = [row for row in launches if row["phase"] == "measure"]
    orders = [tuple(row["case_id"] for row in counted if row["round"] == n) for n in range(1, 7)]
    assert all(len(set(order)) == 6 for order in orders)
    assert len(set(orders)) > 1
    assert all(c["time_low_s"] <= c["time_s"] <= c["time_high_s"] for c in study.rows("cases"))


@pytest.mark.slow
def test_a_steady_case_stops_sooner_than_a_noisy_one(study):
    """Each marks a region of its own choosing, so the machine's noise plays no part."""
    study.write(
        "mark.py",
        "import os, random, sys, time\n"
        "start = time.time(); time.sleep(0.01)\n"
        "end = start + 0.01 * (1 - float(sys.argv[1]) * random.random())\n"
        "open(os.environ['JOULEFRONT_MARKS'], 'a').write(f'begin timed {start}\\nend timed {end}')",
    )
    program = {"run": "python3 -S mark.py {noise}", "sweep": {"noise": [0, 0.9]}}
    study.configure(programs={"p": program}, repeats={"max": 14}).measure()
    steady, noisy = study.rows("cases")
    assert 6 <= steady["n"] < noisy["n"] == 14
    assert steady["region"] == "timed"
    assert steady["time_s"] == pytest.approx(0.01, abs=1e-5)
    assert any("short of the precision" in warning for warning in noisy["warnings"])


def test_only_what_is_new_is_measured(study):
    assert len(study.configure(programs=_echo(1, 2)).measure()) == 4
    assert study.measure() == []
    added = study.configure(programs=_echo(1, 2, 3)).measure()
    assert [json.loads(row["factors"])["n"] for row in added] == ["3", "3"]
    assert study.configure(programs=_echo(1)).measure() == []
    assert Counter(row["current"] for row in study.rows("launches")) == {True: 2, False: 4}


def test_new_limits_and_patterns_cost_no_launch(study):
    study.configure(programs=_echo(7)).measure()
    changed = _echo(7, deadline="1h", metrics={"n": r"n = (\d)"}, check="n =")
    assert study.configure(programs=changed).measure() == []
    assert [row["value"] for row in study.rows("metrics")] == [7, 7]
    assert study.rows("recommendations")[0]["deadline_s"] == 3600


@pytest.mark.parametrize("change", ["work", "data.txt", "remeasure"])
def test_a_change_measures_again_and_old_launches_are_not_pooled(study, change):
    study.script("work", "true")
    study.write("data.txt", "1")
    old = study.configure(programs={"p": {"run": "./work", "inputs": "data.txt"}}).measure()
    (study.folder / "work").touch()
    assert study.measure() == []
    if change != "remeasure":
        study.script(change, "true; true")
    new = study.measure(remeasure=change == "remeasure")
    assert len(new) == 2
    assert new[0]["case_id"] == old[0]["case_id"]
    assert new[0]["fingerprint"] != old[0]["fingerprint"]
    assert (study.rows("cases")[0]["n"], len(study.rows("launches"))) == (2, 4)
    assert study.measure() == []


def test_an_input_that_changes_under_the_runner_fails_the_launch(study):
    study.beside("data.txt").touch()
    path = str(study.beside("data.txt"))
    program = {"run": f"echo more >> {path}", "shell": True, "inputs": path}
    study.configure(programs={"p": program}).measure()
    (case,) = study.rows("cases")
    assert (case["status"], "changed while it was measured" in case["reason"]) == ("failed", True)


def test_a_timeout_counts_towards_the_risk_of_missing_the_deadline(study):
    count = study.beside("count")
    study.script("work", f"echo >> {count}; test $(wc -l < {count}) = 3 && sleep 500; true")
    program = {"run": "./work", "deadline": "2s", "timeout": "2s"}
    study.configure(programs={"p": program}, repeats={"min": 6, "max": 6}).measure()
    assert study.rows("recommendations")[0]["risk"] >= 1 / 7


def test_marks_of_one_rank_alone_do_not_pass_for_the_cpu_time_of_all(study):
    mark = 'echo {} timed $(date +%s.%N) 0 >> "$JOULEFRONT_MARKS"'
    study.script("work", f"mkdir first || exit 0; {mark.format('begin')}; {mark.format('end')}")
    program = {"run": "./work", "ranks": 2, "oversubscribe": True}
    study.configure(programs={"p": program}, repeats=ONCE).measure()
    (case,) = study.rows("cases")
    assert (case["region"], case["energy_flags"]) == ("timed", "assumed_load")


@pytest.mark.alone
def test_confirming_uses_fresh_launches_once(study):
    program = {"run": "sleep {s}", "alternatives": {"s": [0.01, 0.15]}}
    study.configure(programs={"p": program}).measure()
    assert study.rows("recommendations")[0]["confirmation"] == "unconfirmed"
    assert Counter(row["phase"] for row in study.measure(confirm=True)) == {"confirm": 12}
    (choice,) = study.rows("recommendations")
    assert (choice["confirmation"], choice["n"]) == ("confirmed", 2)
    assert choice["command"] == "OMP_NUM_THREADS=1 sleep 0.01"
    assert study.measure(confirm=True) == []


def test_the_estimate_counts_launches_and_node_hours(study):
    study.configure(programs=_echo(1, 2, estimate="6min"), repeats={"max_time": "1h"})
    estimate = cost(study.plan())
    assert (estimate.launches, estimate.node_hours) == ((14, 28), pytest.approx((1.4, 2.8)))


@pytest.mark.alone
def test_the_budget_stops_the_launches_and_then_refuses_more(study):
    budget_s = 2
    program = {"run": "sleep 0.2", "repeats": {"min": 50, "max": 50, "profile": 0}}
    launches = study.configure(programs={"p": program}, budget=budget_s / 3600).measure()
    assert 0 < sum(row["time_s"] for row in launches) < budget_s
    assert "its measurement is not finished" in study.rows("cases")[0]["warnings"]
    with pytest.raises(BadInput, match="Raise the budget"):
        study.plan()


def test_a_small_budget_is_used_inside_a_long_allocation(study):
    job = Job("1", ["n1"], "cpu", 2, 0, True, True, started=time.time(), ends=time.time() + 7200)
    plan = study.configure(programs=_echo(1), budget=100 / 3600).plan()
    session = SimpleNamespace(session=SimpleNamespace(started=job.started))
    recorder = SimpleNamespace(node_group=SimpleNamespace(job=job), job=session)
    limit = time_limit(plan, plan.allocations()["cpu-1"], recorder, searches=False)
    assert limit.ends - job.started == pytest.approx(90)


def test_the_launches_of_a_torn_journal_are_kept(study):
    study.configure(programs=_echo(1), repeats={"warmup": 0, "min": 3, "max": 3}).measure()
    (path,) = study.results.glob("journal/*.jsonl")
    text = path.read_text()
    path.write_text(text[: text.rindex('"launch_id"') + 30])
    assert len(study.measure()) == 1
    assert len(study.rows("launches")) == 3
    assert "was cut short" in study.rows("notes")[0]["text"]


def test_a_value_stays_one_argument(study):
    value = "a b'; touch hacked; $(touch hacked) \""
    programs = {
        name: {"run": run, "shell": name != "plain", "sweep": {"v": value}, "check": '^<a b.*">$'}
        for name, run in {
            "plain": "printf '<%s>' {v}",
            "bare": "printf '<%s>' {v}",
            "double": 'printf "<%s>" "{v}"',
            "single": "printf '<%s>' '{v}'",
        }.items()
    }
    launches = study.configure(programs=programs, repeats=ONCE).measure()
    assert [row["status"] for row in launches] == ["ok"] * 4
    assert not (study.folder / "hacked").exists()


def test_two_processes_make_the_same_tables_as_one(study, monkeypatch):
    study.configure(programs=_echo(1, 2, metrics={"n": r"(\d)"})).measure()
    names = ("launches", "energy", "metrics", "cases", "provenance")
    alone = [study.rows(name) for name in names]
    shutil.rmtree(study.results / "tables")
    monkeypatch.setattr("joulefront.tables.launch_tables.LARGE_BYTES", 0)
    study.measure()
    assert [study.rows(name) for name in names] == alone
