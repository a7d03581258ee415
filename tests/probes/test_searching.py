"""Probes, projection and the search together, against runs whose full length is known."""

from dataclasses import replace

import pytest

from joulefront.errors import BadInput
from joulefront.report.summary import summarise
from joulefront.runner.search_cost import steps_hints
from joulefront.tables.comparison import ComparedStudy, compare
from probes.long_runs import Run, tune
from scripted import Cluster, on_cluster

STEPS = 1_000_000
RUNS = {
    "fast": Run(0.016, 500),
    "thrifty": Run(0.020, 300),
    "today": Run(0.024, 400),
    "bad": Run(0.2, 300),
}
FOLLOWED = {"run": "false {way}", "progress": r"step (?P<step>\d+)"}
SHORTENED = {"run": "false {way} {steps}"}
both_ways = pytest.mark.parametrize("how", [FOLLOWED, SHORTENED], ids=["followed", "shortened"])


@pytest.fixture(autouse=True)
def imagined_cluster():
    with on_cluster():
        yield


@pytest.fixture
def queued(monkeypatch):
    """Jobs are submitted, and so have time limits that were chosen beforehand."""
    monkeypatch.setattr(Cluster, "submits", property(lambda _: True, lambda *_: None), False)


def _tune(study, runs=RUNS, how=FOLLOWED, top=None, options=None, **keys):
    program = {"alternatives": {"way": list(runs)}, "steps": STEPS} | how | keys
    study.configure(programs={"p": program}, **top or {})
    return tune(study, lambda case: runs[case.alternatives["way"]], **options or {})


def _cases(study):
    return {case["way"]: case for case in study.rows("cases")}


def _choice(study):
    (row,) = study.rows("recommendations")
    return row | {"way": (row["label"] or "").rpartition("=")[2]}


@both_ways
def test_the_figures_and_the_command_are_those_of_the_full_run(study, how):
    tuning = _tune(study, how=how, current={"way": "today"}, check="DONE")
    for way, case in _cases(study).items():
        if case["status"] == "untried" and way == "bad":
            continue
        time_s = RUNS[way].time_s(STEPS)
        assert case["projected"]
        assert case["time_low_s"] < time_s < case["time_high_s"] < 1.3 * time_s
        assert case["time_s"] == pytest.approx(time_s, rel=0.02)
        assert case["energy_j"] == pytest.approx(RUNS[way].energy_j(time_s), rel=0.02)
    row = _choice(study)
    assert (row["way"], row["confirmation"]) == ("thrifty", "confirmed")
    assert row["command"].split()[1:] == ["thrifty", *[str(STEPS)] * (how is SHORTENED)]
    assert (row["baseline_role"], row["saving"]) == ("current", pytest.approx(0.375, abs=0.02))
    assert row["saving_low"] < 0.375 < row["saving_high"]
    assert tuning.node_s < 0.09 * RUNS["thrifty"].time_s(STEPS)
    assert row["tuning_node_hours"] == pytest.approx(tuning.node_s / 3600, rel=0.01)
    assert row["payback_runs"] == pytest.approx(row["tuning_energy_j"] / 3.6e6, rel=0.05)
    first, *_, last = study.rows("probes")
    assert (first["label"][-5:], last["kind"], last["case_id"]) == (
        "today",
        "longer",
        row["case_id"],
    )
    summary = summarise(study.results)
    assert "for one projected full run" in summary and ", 5.5" in summary
    assert "It pays in the first run" in summary


def test_a_deadline_is_held_against_the_upper_end(study):
    _tune(study, deadline=1.02 * RUNS["thrifty"].time_s(STEPS))
    thrifty, row = _cases(study)["thrifty"], _choice(study)
    assert thrifty["time_s"] < row["deadline_s"] < thrifty["time_high_s"]
    assert (thrifty["within_limits"], row["way"]) == (False, "fast")


def test_a_probe_of_seconds_does_not_meet_a_deadline_that_the_run_misses(study):
    assert {launch.phase for launch in _tune(study, deadline="1h").launches} == {"probe"}
    row = _choice(study)
    assert row["case_id"] is None
    assert "way=fast would fit if the deadline were 4." in row["remedy"]


def test_all_cases_are_compared_over_the_same_steps(study):
    """The early steps are slow for every case, so a longer probe alone would look better."""

    def early(step):
        return 1.5 if step <= 6000 else 1

    runs = {"a": Run(0.020, factor=early), "b": Run(0.022, factor=early)}
    _tune(study, runs, current={"way": "b"})
    cases = _cases(study)
    assert cases["a"]["probed_steps"] > 3 * cases["b"]["probed_steps"]
    assert cases["b"]["time_s"] / cases["a"]["time_s"] == pytest.approx(1.1, rel=0.02)


def test_a_warm_up_and_a_long_start_do_not_count_as_steady(study):
    slow_start = Run(0.020, start_s=90, factor=lambda step: 4 if step <= 500 else 1)
    _tune(study, {"a": Run(0.022), "b": slow_start})
    row = _choice(study)
    assert row["way"] == "b"
    assert row["time_s"] == pytest.approx(slow_start.time_s(STEPS), rel=0.02)


def test_the_interval_allows_for_drift_and_for_rare_slow_steps(study):
    drifts = Run(0.02, factor=lambda step: 1 + 0.5 * step / STEPS)
    stalls = Run(0.02, factor=lambda step: 30 if step % 20_000 == 0 else 1)
    for run in (drifts, stalls):
        _tune(study, {"a": run}, options={"remeasure": True})
        row = _choice(study)
        assert row["time_low_s"] < run.time_s(STEPS) < row["time_high_s"]


def test_a_hopeless_probe_is_cut_short(study):
    _tune(study, current={"way": "thrifty"}, search="exhaustive")
    probes = {row["label"].rpartition("=")[2]: row for row in reversed(study.rows("probes"))}
    assert probes["bad"]["kind"] == "cut short"
    assert probes["bad"]["steps"] < probes["thrifty"]["steps"] / 2
    assert _cases(study)["bad"]["dropped"]


@both_ways
def test_a_crash_and_an_early_end_are_failures(study, how):
    runs = {
        "sound": Run(0.02),
        "crashes": Run(0.01, crashes_at=900),
        "gives-up": Run(0.01, ends_at=900),
    }
    _tune(study, runs, how, current={"way": "sound"})
    cases = _cases(study)
    assert [case["recommended"] for case in cases.values()] == [True, None, None]
    assert (cases["crashes"]["status"], cases["gives-up"]["status"]) == ("failed", "invalid")


def test_a_winner_that_crashes_in_its_longer_probe_gives_way(study):
    _tune(study, {"sound": Run(0.02), "late": Run(0.015, crashes_at=12_000)})
    row = _choice(study)
    assert (row["way"], row["confirmation"]) == ("sound", "confirmed")
    assert _cases(study)["late"]["failures"] == 1


@both_ways
def test_answers_are_compared_at_the_same_step(study, how):
    def printing(error):
        return lambda step: f"step {step} e = {step + error}\n"

    runs = {
        "first": Run(0.02, line=printing(0)),
        "same": Run(0.01, line=printing(0)),
        "wrong": Run(0.009, line=printing(1)),
    }
    keys = {"metrics": {"e": r"e = (\d+)"}, "agree": {"e": 0}, "current": {"way": "first"}}
    _tune(study, runs, how, **keys)
    cases = _cases(study)
    assert [case["status"] for case in cases.values()] == ["ok", "ok", "invalid"]
    assert cases["same"]["recommended"]
    assert cases["same"]["warnings"] == []


@pytest.mark.slow
@both_ways
def test_a_new_length_or_deadline_costs_nothing_once_all_were_tried(study, how):
    runs = {way: RUNS[way] for way in ("fast", "thrifty")}
    _tune(study, runs, how)
    before = _choice(study)["time_s"]
    assert not _tune(study, runs, how).launches
    assert not _tune(study, runs, how, steps=2 * STEPS, deadline="10.5h").launches
    assert _cases(study)["thrifty"]["time_s"] == pytest.approx(2 * before, rel=0.01)
    assert (_choice(study)["way"], _choice(study)["confirmation"]) == ("fast", "unconfirmed")
    again = _tune(study, runs, how, steps=2 * STEPS, deadline="10.5h", options={"confirm": True})
    assert [launch.phase for launch in again.launches] == ["confirm"]
    assert _choice(study)["confirmation"] == "confirmed"


def test_a_killed_search_goes_on_where_it_was(study):
    first = _tune(study, options={"most_launches": 2})
    assert sorted(case["status"] for case in study.rows("cases")) == ["ok"] * 2 + ["pending"] * 2
    rest = _tune(study)
    short = [launch.case_id for launch in first.launches + rest.launches if launch.phase == "probe"]
    assert len(short) == len(set(short)) == 4
    assert _choice(study)["confirmation"] == "confirmed"


def test_a_short_run_is_simply_run(study):
    _tune(study, {"a": Run(1e-6, every=100_000)})
    row = _choice(study)
    assert (row["projected"], row["confirmation"]) == (False, "confirmed")
    assert row["time_s"] == pytest.approx(5, rel=0.01)


def _molecular_dynamics(case):
    layout = case.layout
    cores = layout.ranks * layout.threads
    step_s = 1.2 / cores + 0.004 + 1.5e-5 * layout.ranks + 0.0004 * (layout.threads - 1)
    return Run(step_s, 150 * layout.nodes + 10 * cores)


def _layouts(study, deadline, **top):
    program = {"run": "false", "nodes": [1, 2, 4, 8], "layout": "hybrid", "deadline": deadline}
    program |= {"steps": STEPS, "progress": FOLLOWED["progress"], "current": {"ranks": 128}}
    study.configure(programs={"p": program}, **top)
    return tune(study, _molecular_dynamics)


@pytest.mark.slow
def test_layouts_on_many_nodes_are_searched_in_three_waves(study, queued):
    tuning = _layouts(study, "8.5h")
    truth = {}
    for key, case in study.plan().cases.items():
        run = _molecular_dynamics(case)
        if (time_s := run.time_s(STEPS)) < 8.5 * 3600:
            truth[key] = run.energy_j(time_s), time_s * case.layout.nodes
    row, cases = _choice(study), study.rows("cases")
    assert truth[row["case_id"]][0] <= 1.05 * min(truth.values())[0]
    assert row["confirmation"] in ("confirmed", "inconclusive")
    assert tuning.node_s < 0.5 * truth[row["case_id"]][1]
    assert 1 < len(tuning.waves) <= 3
    untried = [case for case in cases if case["status"] == "untried"]
    assert row["cases_untried"] == len(untried) > len(cases) / 3
    assert all(case["reason"] and case["expected_time_s"] for case in untried)
    assert [case["status"] for case in cases if case["current"]] == ["ok"]
    study.report("The search")
    assert "Ruled out untried" in (study.results / "report.html").read_text()

    assert not _layouts(study, "8.5h").launches
    _layouts(study, "30h")  # what the old deadline ruled out may now be best
    assert "nodes" not in _choice(study)["label"]


def test_the_budget_holds_and_is_spent_on_finding_a_better_case(study, queued):
    tuning = _layouts(study, "8.5h", budget=2)
    assert tuning.node_s <= 2 * 3600
    assert _choice(study)["saving"] > 0.3


def test_a_small_budget_goes_to_the_current_case_first_and_is_named(study, queued):
    with pytest.raises(BadInput, match=r"needs at least 0\.267 node-hours"):
        _layouts(study, "8.5h", budget=0.1)
    assert _layouts(study, "8.5h", budget=0.4).node_s <= 0.4 * 3600
    assert [case["status"] for case in study.rows("cases") if case["current"]] == ["ok"]
    assert "the budget ended the search early" in _choice(study)["warnings"][0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step_s", "start_s", "keys"),
    [
        (0.17, 20, FOLLOWED),
        (0.17, 20, {"sweep": {"size": [1, 2]}, "run": "false {way} {size}"}),
        (0.004, 40, {"progress": None, "deadline": "2h"} | SHORTENED),
        (0.004, 300, {"search": "exhaustive", "deadline": "2h", "timeout": "1h"}),
    ],
)
def test_a_job_that_was_guessed_too_short_is_followed_by_one_that_fits(
    study, queued, step_s, start_s, keys
):
    shares = {"a": 1.5, "b": 1.3, "c": 1.1, "d": 0.8}
    runs = {way: Run(step_s * share, start_s=start_s, every=50) for way, share in shares.items()}
    tuning = _tune(study, runs, current={"way": "a"}, **keys)
    assert len(tuning.waves) <= 3
    found = {(row["label"][-1], row["confirmation"]) for row in study.rows("recommendations")}
    assert found == {("d", "confirmed")}


@pytest.mark.parametrize("ends_at", [3000, 30_000])
def test_a_longer_probe_that_ends_early_unnoticed_misleads_nothing(study, ends_at):
    runs = {"a": Run(0.02, ends_at=ends_at, line=lambda _: "DONE\n"), "b": Run(0.024)}
    _tune(study, runs, SHORTENED)
    row = _choice(study)
    assert (row["way"], row["time_s"]) == ("b", pytest.approx(24_004, rel=0.03))


def test_the_first_case_is_the_reference_of_a_guided_search_too(study):
    def run_of(case):
        ranks = case.layout.ranks
        return Run(0.1 / ranks, line=lambda step: f"step {step} e = {step + (ranks == 16)}\n")

    program = {
        "run": "false",
        "ranks": [1, 4, 16],
        "steps": STEPS,
        "progress": FOLLOWED["progress"],
    }
    study.configure(programs={"p": program | {"metrics": {"e": r"e = (\d+)"}, "agree": {"e": 0}}})
    tune(study, run_of)
    assert [case["status"] for case in study.rows("cases")] == ["ok", "ok", "invalid"]
    assert _choice(study)["label"].startswith("4 ranks")


def test_a_length_that_the_program_contradicts_gives_no_recommendation(study):
    _tune(study)
    _tune(study, steps=STEPS // 100)
    assert not study.rows("recommendations")
    assert "but `steps` is 10,000" in _cases(study)["thrifty"]["reason"]


def test_a_much_longer_run_needs_a_new_longer_probe(study):
    runs = {"a": Run(0.02)}
    _tune(study, runs, SHORTENED, steps=10_000)
    _tune(study, runs, SHORTENED)
    assert _choice(study)["confirmation"] == "unconfirmed"
    _tune(study, runs, SHORTENED, options={"confirm": True})
    assert _choice(study)["probed_steps"] > 40_000


def test_a_timeout_lets_a_slow_start_be_tried_again(study):
    runs = {"a": Run(0.02, start_s=700)}
    _tune(study, runs, SHORTENED)
    assert "give a `timeout`" in _cases(study)["a"]["reason"]
    _tune(study, runs, SHORTENED, timeout="1h")
    assert _choice(study)["way"] == "a"


def test_rare_progress_lines_cost_less_than_a_run_and_are_named(study):
    runs = {way: Run(0.02 + n / 500, every=STEPS // 10) for n, way in enumerate("abcd")}
    tuning = _tune(study, runs, timeout="2h")
    assert tuning.node_s < 0.8 * runs["a"].time_s(STEPS)
    assert "its progress came only every" in _choice(study)["warnings"][0]


@pytest.mark.slow
def test_projections_are_compared_between_studies(study):
    def verdicts(runs, **keys):
        _tune(study, runs, top={"results": "new"}, options={"remeasure": True}, **keys)
        old, new = (ComparedStudy.read(study.folder / name) for name in ("results", "new"))
        return {(row["label"][-1], row["figure"]): row["verdict"] for row in compare(old, new).rows}

    _tune(study, {"a": Run(0.02), "b": Run(0.022)})
    found = verdicts({"a": Run(0.02), "b": Run(0.026)})
    assert (found["a", "time"], found["b", "time"]) == ("same", "slower")
    assert found["b", "energy"] == "hungrier"
    assert set(verdicts({"a": Run(0.02), "b": Run(0.022)}, steps=2 * STEPS).values()) == {"unknown"}


def test_a_dry_run_says_what_steps_would_save(study):
    def hints(estimate):
        program = {"run": "false {n}", "alternatives": {"n": [1, 2, 3]}, "estimate": estimate}
        plan = study.configure(programs={"p": program}).plan()
        return list(steps_hints(plan, dict.fromkeys(plan.cases, 7)))

    (hint,) = hints("6h")
    assert "21 times its longest case" in hint
    assert "for about 0.412 node-hours in place of 126" in hint
    assert hints("2s") == []


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"run": "false", "steps": 10}, "give `progress`, or put {steps}"),
        ({"run": "false", "progress": "lammps"}, "`progress` needs `steps`"),
        ({"run": "false {steps}"}, "{steps} needs `steps`"),
        ({"run": "false {steps}", "steps": 9, "sweep": {"steps": [1]}}, "both a key and a factor"),
        ({"run": "false {steps}", "steps": 9, "region": "timed"}, "leave out `region`"),
        ({"run": "false {steps}", "steps": 9, "ranks": 2, "tune": "all"}, "cannot go with `steps`"),
        ({"run": "false {steps}", "steps": 0}, "steps"),
        ({"run": "false {steps}", "steps": 2.5}, "steps"),
        ({"run": "false {steps}", "steps": True}, "steps"),
    ],
)
def test_a_mistake_is_named(study, keys, cause):
    with pytest.raises(BadInput) as error:
        study.configure(programs={"p": keys}).plan()
    assert cause in str(error.value)


def test_a_factor_called_steps_stays_a_factor(study):
    plan = study.configure(programs={"p": {"run": "echo {steps}", "sweep": {"steps": [5]}}}).plan()
    assert [(case.argv[1], plan.searches) for case in plan.open_cases()] == [("5", [])]


@both_ways
def test_the_full_run_is_ranked_with_the_rest_of_its_node(study, how):
    runs = {
        "fast": Run(0.016, 500, boundary="package"),
        "slow": Run(0.020, 300, boundary="package"),
    }
    _tune(study, runs, how, top={"energy": {"rest_w": 2000}}, search="exhaustive")
    choice = _choice(study)
    assert (choice["way"], choice["confirmation"]) == ("fast", "confirmed")
    parts = choice["measured_energy_j"], choice["rest_energy_j"], choice["energy_j"]
    assert parts == pytest.approx((8e6, 32e6, 40e6), rel=0.03)
    assert choice["tuning_energy_j"] > 2000 * 3600 * choice["tuning_node_hours"]


@pytest.mark.slow
@pytest.mark.parametrize("launch", [0, 1, 2])
def test_a_probe_that_other_work_disturbed_is_made_again(study, launch):
    runs = {way: replace(RUNS[way], shared_in=(launch,)) for way in ("fast", "thrifty")}
    tuning = _tune(study, runs, search="exhaustive")
    choice = _choice(study)
    assert [
        len(tuning.launches),
        choice["way"],
        choice["energy_method"],
        choice["confirmation"],
    ] == [
        4,
        "thrifty",
        "counter",
        "confirmed",
    ]
