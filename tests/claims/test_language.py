"""What each key of a claim does, on figures whose answer is known."""

import numpy as np
import pytest
from scipy import stats

from claims.constructed import MODELLED, STEADY, Constructed
from joulefront.claims.figures import of_samples, widened

AGAINST_OLD = {"select": {"way": {"other_than": "old"}}, "against": {"way": "old"}}
DRIFT = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]


def ways(tables, *names, **settings):
    program = {"run": "true {way}", "alternatives": {"way": list(names)}} | settings
    return tables.cases_of(programs={"p": program})


def test_rounds_cancel_drift_only_where_they_are_shared(tmp_path):
    rows = []
    for job in ("job", "another"):
        old, new = ways(tables := Constructed(tmp_path / job), "old", "new")
        tables.launched(old, DRIFT)
        tables.launched(new, [0.9 * time for time in DRIFT], job=job)
        rows.append(tables.verdict(quantity="time_s", below=0.95, **AGAINST_OLD))
    assert [(row["verdict"], row["paired"]) for row in rows] == [
        ("consistent", True),
        ("inconclusive", False),
    ]
    assert [row["value"] for row in rows] == pytest.approx([0.9, 0.9])


def test_a_formula_is_applied_to_each_launch_and_has_a_unit(tables):
    old, new = ways(tables, "old", "new")
    tables.launched(old, DRIFT, DRIFT[::-1], metrics={"phase.halo-wait_s": DRIFT})
    tables.launched(new, DRIFT, [joules + 1 for joules in DRIFT[::-1]])
    row = tables.verdict(select={"way": "OLD"}, quantity="energy_j * time_s", below=20)
    assert (row["value"], row["low"], row["high"], row["unit"]) == (12, 7, 16, "J*s")
    row = tables.verdict(quantity="-abs(1e0 - 3 * {phase.halo-wait_s} / time_s)", at_least=-2)
    assert (row["verdict"], row["value"], row["unit"]) == ("consistent", -2, "")
    assert row["notes"] == ["Left out: in 1 match, its launches give no phase.halo-wait_s."]
    row = tables.verdict(quantity="energy_j", compare="difference", above=1, **AGAINST_OLD)
    assert (row["verdict"], row["value"], row["unit"]) == ("contradicted", 1, "J")


@pytest.mark.parametrize(
    ("combine", "threshold", "verdict", "value"),
    [
        ("all", {"below": 1}, "contradicted", 2),
        ("all", {"above": 0.1, "below": 3}, "consistent", 0.25),
        ("any", {"below": 0.3}, "consistent", 0.25),
        ("any", {"above": 0.6, "below": 1.5}, "contradicted", 0.5),
        ("mean", {"below": 0.7}, "consistent", stats.gmean([0.25, 0.5, 2])),
        ("median", {"below": 0.7}, "inconclusive", 0.5),
    ],
)
def test_matches_combine(tables, combine, threshold, verdict, value):
    for case, time in zip(ways(tables, "old", "a", "b", "c"), (1, 0.25, 0.5, 2), strict=True):
        tables.launched(case, time)
    row = tables.verdict(quantity="time_s", combine=combine, **threshold, **AGAINST_OLD)
    assert (row["verdict"], row["matches"]) == (verdict, 3)
    assert row["value"] == pytest.approx(value)


def test_the_best_of_many_needs_more_evidence_than_one(tables):
    old, lucky, *others = ways(tables, "old", "lucky", *"abcdefgh")
    tables.launched(old, [1.0] * 7)
    tables.launched(lucky, [0.8, 0.84, 0.88, 0.9, 0.92, 0.95, 0.99], fastest=True)
    for case in others:
        tables.launched(case, 1.2, fastest=False)
    claim = {"quantity": "time_s", "below": 1, "combine": "any", **AGAINST_OLD}
    named = tables.verdict(**claim | {"select": {"way": "lucky"}})
    assert (named["verdict"], named["comparisons"]) == ("consistent", 1)
    for select in (claim["select"], {"fastest": True}):
        picked = tables.verdict(**claim | {"select": select})
        assert (picked["verdict"], picked["comparisons"]) == ("inconclusive", 9)
        assert picked["to_test"] == "repeats: {min: 14}"


@pytest.mark.parametrize("n", [6, 12])
@pytest.mark.parametrize("law", [stats.norm, stats.expon, stats.lognorm(0.5)])
def test_widened_intervals_hold_together(n, law):
    studies, cases = 500, 10
    draws = law.rvs(size=(studies * cases, n), random_state=1) - law.median()
    plain = [of_samples(dict(enumerate(samples))) for samples in draws.tolist()]
    wide = [widened(figure, cases, is_ratio=False) for figure in plain]
    held = [
        np.reshape([f.low <= 0 <= f.high for f in figures], (studies, cases)).all(axis=1).mean()
        for figures in (plain, wide)
    ]
    assert held[0] < 0.85 and held[1] >= 0.93


def test_a_mean_over_a_shared_baseline_is_no_surer_than_that_baseline(tables):
    old, *others = ways(tables, "old", *"abcd")
    tables.launched(old, [0.8, 0.9, 0.95, 1.0, 1.05, 1.1, 1.25])
    for case in others:
        tables.launched(case, [1.0] * 7)
    row = tables.verdict(quantity="time_s", below=1.2, combine="mean", **AGAINST_OLD)
    assert (row["low"], row["high"]) == pytest.approx((0.8, 1.25))


def test_a_baseline_is_the_first_listed_that_exists_with_the_same_work(tables):
    cases = ways(tables, "new", "old", "older", run="true {way} {n}", sweep={"n": ["1", "2.0"]})
    for case, time in zip(cases, (1, 2, 3, 10, None, 40), strict=True):
        if time:
            tables.launched(case, time)
    claim = {"quantity": "time_s", "below": 1, "against": {"way": ["old", "older"]}}
    row = tables.verdict(select={"way": "new"}, **claim)
    assert [each["value"] for each in row["rows"]] == pytest.approx([0.5, 0.25])
    assert tables.verdict(select={"way": "new", "factor_n": 2}, **claim)["value"] == pytest.approx(
        0.25
    )


def test_times_of_work_that_is_not_fixed_are_marked(tables):
    for case in ways(tables, "old", "new"):
        tables.launched(case, on_front=None)
    (note,) = tables.verdict(quantity="time_s", below=2, **AGAINST_OLD)["notes"]
    assert "not ranked" in note


def test_only_sound_launches_count(tables):
    row = tables.launched(*ways(tables, "old"), metrics={"iterations": [5.0] * 7})
    for unsound in ({"phase": "warmup"}, {"current": False}, {"status": "invalid"}):
        tables.add(
            "metrics", launch_id=tables.launch(row, 0, **unsound), name="iterations", value=9
        )
    found = tables.verdict(quantity="iterations", at_most=5)
    assert (found["verdict"], found["n"], found["unit"]) == ("consistent", 7, None)


def test_no_interval_is_no_verdict_unless_the_figure_is_exact(tables):
    tables.launched(*ways(tables, "old"), shares=STEADY[:3])
    row = tables.verdict(quantity="time_s", below=1000)
    assert (row["verdict"], row["low"]) == ("inconclusive", None)
    assert "6 launches" in row["reason"]
    assert tables.verdict(quantity="failures", below=1, exact=True)["verdict"] == "consistent"


def test_a_column_without_samples_gives_a_formula_no_interval(tables):
    tables.launched(*ways(tables, "old"), energy_mean_j=100.0)
    assert tables.verdict(quantity="energy_mean_j / time_s", above=1)["verdict"] == "inconclusive"


def test_rows_of_launches_are_samples_of_their_case(tables):
    case = tables.launched(*ways(tables, "old"))
    for launch in tables.tables["launches"]:
        for rank, waiting_s in enumerate((0.1, 0.6 + launch["round"] / 100)):
            tables.add(
                "ranks", launch_id=launch["launch_id"], rank=rank, waiting_s=waiting_s, wall_s=2
            )
    claim = {"table": "ranks", "quantity": "waiting_s / wall_s", "below": 0.2}
    row = tables.verdict(select={"way": "old"}, **claim)
    assert (row["verdict"], row["n"], row["high"]) == ("contradicted", 7, pytest.approx(0.33))
    assert (row["value"], row["rows"][0]["case_id"]) == (pytest.approx(0.315), case["case_id"])
    assert row["evidence"].endswith("rank=1")
    assert tables.verdict(select={"rank": 0}, **claim)["verdict"] == "consistent"
    assert tables.verdict(select={"way": "new"}, **claim)["reason"].endswith("with way new")


def test_other_tables_give_their_own_intervals(tables):
    for label, nodes, makespan in (("one", 1, 100), ("two", 2, 60)):
        tables.schedule(label, makespan, 1000, nodes=nodes)
    claim = {"table": "schedules", "select": {"nodes": 2}, "quantity": "makespan_s"}
    row = tables.verdict(below=61, **claim)
    assert (row["verdict"], row["high"], row["basis"]) == ("inconclusive", 60 * 1.04, "simulated")
    row = tables.verdict(against={"nodes": 1}, match="bag", below=0.7, **claim)
    assert (row["verdict"], row["value"]) == ("consistent", pytest.approx(0.6))


@pytest.mark.parametrize(
    ("claim", "reason"),
    [
        ({"select": {"wai": "old"}}, "no case has wai old"),
        ({"select": {"thread": 1}}, "did you mean 'threads'?"),
        ({"quantity": "iteratoins"}, "did you mean 'iterations'?"),
        ({"quantity": "time_s / zero"}, "divides by 0"),
        ({"quantity": "zero", **AGAINST_OLD}, "a ratio needs figures above 0"),
        ({"against": {"way": "older"}}, "has a baseline: another with way older"),
        ({"match": ["groups"], **AGAINST_OLD}, "did you mean 'group'?"),
        ({"select": {"way": "flaky"}}, "it has a failed launch"),
        ({"select": {"way": "whole"}, "against": {"way": "old"}}, "different regions"),
        ({"table": "bags", "quantity": "done"}, "the study has no bag"),
    ],
)
def test_not_tested_says_why(tables, claim, reason):
    old, flaky, whole = ways(tables, "old", "flaky", "whole")
    for case, columns in ((old, {}), (flaky, {"failures": 1}), (whole, {"region": "launch"})):
        tables.launched(case, metrics={"iterations": 5, "zero": 0}, **columns)
    row = tables.verdict(**{"quantity": "time_s", "below": 9} | claim)
    assert row["verdict"] == "not tested" and reason in row["reason"]


@pytest.mark.parametrize(
    "claim",
    [
        {"quantity": "time_s * power_w"},
        {"quantity": "energy_mean_j", "exact": True},
        {"quantity": "time_s", "select": {"recommended": True}},
        {"quantity": "cpu_s", "about": "energy"},
        {"quantity": "time_s", "table": "recommendations"},
        {"quantity": "energy_j", "table": "launches"},
        {"quantity": "energy_j", "table": "energy"},
        {"quantity": "energy_j", "table": "schedules"},
    ],
    ids=str,
)
def test_modelled_energy_settles_none_of_a_users_claims(tmp_path, claim):
    rows = []
    for tables in (Constructed(tmp_path / "a"), Constructed(tmp_path / "b", MODELLED)):
        tables.recommend(tables.launched(*ways(tables, "old"), energy_mean_j=100.0))
        tables.schedule("one", 10, 1000)
        for launch in tables.tables["launches"]:
            sensor = {"method": launch["energy_method"], "boundary": "node", "energy_j": 5.0}
            tables.add("energy", launch_id=launch["launch_id"], **sensor)
        rows.append(tables.verdict(above=0, **claim))
    assert [row["verdict"] for row in rows] == ["consistent", "not tested"]
    assert "modelled" in rows[1]["reason"] and "doctor" in rows[1]["notes"][0]


def test_a_ranking_on_the_model_is_not_redeemed_by_metered_launches(tables):
    tables.launched(*ways(tables, "old"), least_energy=True, **MODELLED)
    claim = {"table": "launches", "quantity": "energy_j", "above": 0}
    assert tables.verdict(**claim)["verdict"] == "consistent"
    assert tables.verdict(select={"least_energy": True}, **claim)["verdict"] == "not tested"


def test_energies_of_different_boundaries_are_not_compared_and_flags_are_shown(tables):
    old, new, flagged = ways(tables, "old", "new", "flagged")
    tables.launched(old)
    tables.launched(new, energy_boundary="package")
    tables.launched(flagged, energy_flags="shared")
    row = tables.verdict(quantity="energy_j", below=2, **AGAINST_OLD)
    assert row["matches"] == 1
    assert "flagged shared" in row["notes"][0] and "different boundaries" in row["notes"][1]


IDLE = {"warnings": ["GPU 0 drew no more than at idle: was it used?"]}


@pytest.mark.parametrize(
    ("settings", "columns", "has_nvml", "reason"),
    [
        ({"gpus": 1}, {}, True, None),
        ({"gpus": 1}, IDLE, True, "fallen back to the host"),
        ({"gpus": 1}, {}, False, "no NVML reading"),
        ({"gpus": 1}, {"energy_boundary": "package"}, True, "leaves out the GPU"),
        ({}, {}, True, "ran on the host or on an emulator"),
    ],
)
def test_gpu_code_counts_only_where_it_ran_on_a_gpu(tables, settings, columns, has_nvml, reason):
    tables.launched(*ways(tables, "acc", **settings), **columns)
    if has_nvml:
        tables.fact("sensor.nvml", "ready: 1 card")
        tables.fact("idle_w.gpu", 60)
    row = tables.verdict(quantity="energy_j", above=0)
    assert row["verdict"] == ("not tested" if reason else "consistent")
    assert not reason or reason in row["reason"]


def test_the_suite_on_the_host_and_plain_cpu_code_settle_no_claim_about_gpus(tables):
    offload = {"name": "nn", "device": "cpu", "version": "plain"}
    for case in [*tables.cases_of(benchmarks={"offload": offload}), *ways(tables, "old")]:
        tables.launched(case)
    for claim in ({"select": {"program": "offload"}}, {"about": "gpu"}):
        assert tables.verdict(quantity="time_s", above=0, **claim)["verdict"] == "not tested"
