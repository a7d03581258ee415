"""The `wait` knob, and answers that must agree."""

import csv

import pytest

from joulefront.errors import BadInput
from studies import ONCE, succeeded
from support import run

TWO = {"ranks": 2, "oversubscribe": True}


@pytest.mark.alone
def test_policies_are_cases_with_each_ranks_time_in_the_tables(study):
    study.compile_mpi_program(name="late_rank")
    same_bits = {"metrics": {"sum": r"sum = (\S+)"}, "agree": {"sum": 0}}
    late = (
        TWO | same_bits | {"run": "./late_rank", "knobs": {"wait": ["stock", "spin", "lowpower"]}}
    )
    no_mpi = TWO | {"run": "true", "knobs": {"wait": "lowpower"}}
    launches = study.configure(programs={"late": late, "plain": no_mpi}, repeats=ONCE).measure()
    cases = {case["wait"]: case for case in study.rows("cases") if case["program"] == "late"}
    assert [case["status"] for case in cases.values()] == ["ok"] * 3
    (plain,) = (row for row in launches if row["program"] == "plain")
    assert "no MPI call was intercepted" in plain["reason"]

    policy = {
        row["launch_id"]: case["wait"]
        for row in launches
        for case in cases.values()
        if row["case_id"] == case["case_id"]
    }
    ranks = {(policy[row["launch_id"]], row["rank"]): row for row in study.rows("ranks")}
    assert sorted(ranks) == [("lowpower", 0), ("lowpower", 1), ("spin", 0), ("spin", 1)]
    assert ranks["spin", 1]["asleep_s"] == 0 < ranks["lowpower", 1]["asleep_s"]
    assert ranks["lowpower", 1]["asleep_s"] <= ranks["lowpower", 1]["waiting_s"]
    calls = {(row["name"], row["count"], row["bytes"]) for row in study.rows("mpi_calls")}
    assert calls == {("Allreduce", 10, 80)}
    pasted = run("sh", "-c", cases["lowpower"]["command"], cwd=study.folder)
    assert "sum = " in succeeded(pasted).stdout

    study.report("Low-power waiting")
    (data,) = study.results.glob("figures/waiting*.csv")
    rows = {row["policy"]: row for row in csv.DictReader(data.read_text().splitlines())}
    saved = 1 - cases["lowpower"]["cpu_times_s"][0] / cases["stock"]["cpu_times_s"][0]
    assert float(rows["lowpower"]["cpu_saved_percent"]) == pytest.approx(100 * saved)
    assert rows["lowpower"]["energy_method"] == "modelled"


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ({"run": "true", "knobs": {"wait": "spin"}}, "only MPI ranks wait"),
        (TWO | {"run": "true", "knobs": {"wait": "dvfs"}}, "no such control"),
        (TWO | {"run": "./static", "knobs": {"wait": "spin"}}, "statically"),
    ],
)
def test_a_policy_that_cannot_work_is_refused(study, program, message):
    succeeded(run("cc", "-static", "-xc", "-", "-o", study.folder / "static", input="int main(){}"))
    with pytest.raises(BadInput, match=message):
        study.configure(programs={"p": program}, energy={"sysfs": "."}).plan()


def test_a_port_with_another_answer_is_never_ranked(study):
    program = {
        "run": "echo norm = {answer}",
        "alternatives": {"answer": ["2.0", "2.0001", "2.1", "none"]},
        "metrics": {"norm": r"norm = ([\d.]+)"},
        "agree": {"norm": 1e-3},
    }
    study.configure(programs={"p": program}).measure()
    cases = study.rows("cases")
    assert [case["status"] for case in cases] == ["ok", "ok", "invalid", "invalid"]
    assert [case["on_front"] for case in cases[2:]] == [None, None]
    assert "its norm was 2.1, and that of 1 rank" in cases[2]["reason"]
    assert "no metric 'norm'" in cases[3]["reason"]
