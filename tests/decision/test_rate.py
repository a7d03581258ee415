"""With `rate`, launches of a fixed length are stopped, raced and ranked for each unit of work."""

import contextlib
import json
import random
import shutil

import pytest

from applications import water_box
from joulefront.config.rate import parse_unit
from joulefront.errors import BadInput
from joulefront.report.summary import MOST_LINES, summarise
from report.constructed import text_of
from scripted import SIX, Outcome, on_cluster, play
from studies import ONCE

# The watts and the ns/day of each way. Every launch lasts 360 s, so `idle` uses the fewest joules.
WAYS = {"fast": (400, 48), "thrifty": (200, 36), "idle": (150, 12)}
METRICS = {"ns_per_day": r"Performance:\s+(\S+)", "drift": r"drift (\S+)"}


@pytest.fixture(autouse=True)
def cluster(request):
    with contextlib.nullcontext() if "gromacs" in request.node.name else on_cluster():
        yield


def timed(ways=WAYS, noise=0.002, seed=2):
    # Rounds are shuffled, so each way draws from a generator of its own.
    rngs = {way: random.Random(f"{way} {seed}") for way in ways}

    def outcome(case):
        way = case.alternatives["way"]
        (watts, rate), rng = ways[way], rngs[way]
        rate = rate if isinstance(rate, str) else f"{rate * rng.lognormvariate(0, noise):.4f}"
        return Outcome(360, 360 * watts, f"drift -7\nPerformance:   {rate}\n")

    return outcome


def configure(study, ways=WAYS, repeats=SIX, **keys):
    program = {"run": "true {way}", "alternatives": {"way": list(ways)}, "metrics": METRICS}
    return study.configure(programs={"p": program | {"rate": "ns_per_day"} | keys}, repeats=repeats)


def _cases(study):
    return {case["way"]: case for case in study.rows("cases")}


def _chosen(study):
    (row,) = study.rows("recommendations")
    return row["label"] and row["label"].partition("way=")[2]


def _page(study, section="Metrics"):
    study.report(section)
    return text_of((study.results / "report.html").read_text())


@pytest.mark.parametrize(
    ("text", "unit", "piece", "seconds"),
    [
        ("ns_per_day", "ns/day", "ns", 86400),
        ("ns/day", "ns/day", "ns", 86400),
        ("nsPerDay", "ns/day", "ns", 86400),
        ("ns_day", "ns/day", "ns", 86400),
        ("steps_per_s", "steps/s", "step", 1),
        ("Batches per Hour", "Batches/h", "Batch", 3600),
        ("queries-per-minute", "queries/min", "query", 60),
        ("ops/ms", "ops/ms", "ops", 0.001),
        ("peak_gflops", "GFLOP/s", "GFLOP", 1),
        ("model_days_per_day", "model days/day", "model day", 86400),
    ],
)
def test_units(text, unit, piece, seconds):
    found = parse_unit(text)
    assert (str(found), found.piece, found.seconds) == (unit, piece, seconds)


@pytest.mark.parametrize("text", ["speed", "perf", "rate_s", "rays_per_m", "GB/s/W", "hyper_s"])
def test_no_unit_is_guessed(text):
    assert parse_unit(text) is None


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rate": "ns_per_dya"}, "rate: 'ns_per_dya' is not in `metrics`; did you mean"),
        ({"rate": "speed", "metrics": {}}, "'speed' is not in `metrics`; give its pattern"),
        ({"rate": {"unit": "ns/day"}}, "the key 'metric' is required"),
        ({"rate": {"metric": "drift", "units": "x/s"}}, "did you mean 'unit'"),
        ({"rate": {"metric": "drift", "unit": "ns"}}, "'ns' is not work over s, min"),
        ({"rate": {"metric": "drift", "unit": "hours/ns"}}, "is time over work"),
        ({"rate": "s_per_step", "metrics": {"s_per_step": "(.)"}}, "is time over work"),
        ({"rate": {"metric": "drift", "unit": "steps/s/GPU"}}, "must be the whole launch's"),
        ({"rate": {"metric": "drift", "at_least": 0}}, "at_least: should be greater than 0"),
    ],
)
def test_mistakes(study, keys, message):
    with pytest.raises(BadInput, match=message):
        configure(study, **keys).plan()


def test_adding_it_ranks_the_same_launches_for_each_unit_of_work(study):
    play(configure(study, rate=None), timed())
    before = _cases(study)
    assert (_chosen(study), before["idle"]["work_rate"]) == ("idle", None)
    assert play(configure(study), timed()) == []
    cases, (row,) = _cases(study), study.rows("recommendations")
    assert _chosen(study) == "thrifty"
    assert [way for way, case in cases.items() if case["on_front"]] == ["fast", "thrifty"]
    assert [way for way, case in cases.items() if case["fastest"]] == ["fast"]
    for way, (watts, rate) in WAYS.items():
        assert cases[way]["work_rate"] == pytest.approx(rate, rel=0.01)
        assert cases[way]["energy_per_work_j"] == pytest.approx(watts * 86400 / rate, rel=0.01)
        assert cases[way]["time_per_work_s"] == pytest.approx(86400 / rate, rel=0.01)
        for name in ("time_s", "energy_j", "power_w", "times_s", "energies_j", "launch_time_s"):
            assert cases[way][name] == before[way][name]
    assert (row["saving"], row["slowdown"]) == pytest.approx((1 / 3, 1 / 3), abs=0.01)
    assert (row["rate_unit"], row["work_unit"], row["warnings"]) == ("ns/day", "ns", [])
    assert row["energy_kwh"] == pytest.approx(0.02, rel=0.01)
    for text in (summarise(study.results), _page(study)):
        for words in (
            "36.0 ns/day",
            "480 kJ",
            "for the work of one of its runs",
            "kWh (33%)",
            "drift = -7 (in every launch)",
        ):
            assert words in text

    assert {case.alternatives["way"] for case in play(study, timed(), confirm=True)} == {
        "thrifty",
        "fast",
    }
    (row,) = study.rows("recommendations")
    assert row["confirmation"] == "confirmed"
    assert row["confirmed_saving"] == pytest.approx(1 / 3, abs=0.01)


def test_a_rate_that_falls_in_fresh_launches_contradicts_the_choice(study):
    play(configure(study), timed())
    play(study, timed(WAYS | {"thrifty": (200, 18)}), confirm=True)
    assert study.rows("recommendations")[0]["confirmation"] == "contradicted"


def test_without_a_unit_no_joules_are_given(study):
    keys = {"metrics": {"speed": METRICS["ns_per_day"]}}
    play(configure(study, **keys, rate={"metric": "speed", "at_least": 20}), timed())
    cases = _cases(study)
    assert _chosen(study) == "thrifty"
    assert {(c["energy_per_work_j"], c["rate_unit"]) for c in cases.values()} == {(None, None)}
    relative = [case["relative_energy"] for case in cases.values()]
    assert relative == pytest.approx([1.5, 1, 2.25], rel=0.01)
    for text in (summarise(study.results), _page(study)):
        assert "the unit of speed is unknown" in text
        assert "kWh (33%)" in text and "J per" not in text
    assert play(configure(study, **keys, rate={"metric": "speed", "unit": "ns/h"}), timed()) == []
    assert _cases(study)["fast"]["energy_per_work_j"] == pytest.approx(30_000, rel=0.01)


@pytest.mark.parametrize(
    ("keys", "output", "unit", "joules"),
    [
        (
            {"metrics": {}, "rate": {"metric": "speed"}},
            json.dumps({"verified": True, "speed": 50, "units": {"speed": "cells/min"}}),
            "cells/min",
            120,
        ),
        ({"metrics": {"mb_per_s": r"(\S+ MB)/s"}, "rate": "mb_per_s"}, "2 MB/s", "B/s", 5e-5),
    ],
)
def test_the_unit_that_was_printed(study, keys, output, unit, joules):
    play(configure(study, ["one"], **keys), lambda _: Outcome(10, 1000, output))
    (case,) = study.rows("cases")
    assert (case["rate_unit"], case["energy_per_work_j"]) == (unit, pytest.approx(joules))


@pytest.mark.parametrize("has_lost_its_output", [False, True])
def test_a_launch_without_a_rate_did_no_work(study, has_lost_its_output):
    ways = {"fast": (400, 48), "zero": (1, "0.000"), "nan": (1, "nan"), "time": (1, "3s")}
    play(configure(study, ways, rate=None), timed(ways))
    for path in study.results.glob("journal/*.raw") if has_lost_its_output else ():
        path.unlink()
    play(configure(study, ways), timed(ways))
    cases = _cases(study)
    assert [case["status"] for case in cases.values()] == ["ok", *["invalid"] * 3]
    assert "its rate 'ns_per_day' is 0, so it did no work" in cases["zero"]["reason"]
    assert "it gave no rate: the pattern of metric 'ns_per_day' found" in cases["nan"]["reason"]
    assert "3 s, which is not work over time" in cases["time"]["reason"]
    assert _chosen(study) == "fast"


def test_a_case_is_repeated_until_its_rate_is_precise(study):
    repeats = SIX | {"max": 12}
    play(configure(study, repeats=repeats), timed(noise=0.2))
    assert {case["n"] for case in study.rows("cases")} == {12}
    assert "its rate is known to" in study.rows("cases")[0]["warnings"][-1]
    shutil.rmtree(study.results)
    play(study, timed())
    assert {case["n"] for case in study.rows("cases")} == {6}


@pytest.mark.parametrize("limits", [{}, {"deadline": "1h", "energy_budget": "1kWh"}])
def test_racing_drops_what_loses_for_each_unit_of_work(study, limits):
    play(configure(study, drop_losers=True, **limits), timed())
    assert {way: case["n"] for way, case in _cases(study).items()} == {
        "fast": 6,
        "thrifty": 6,
        "idle": 2,
    }


def test_limits(study):
    def chosen(at_least=None, **limits):
        rate = {"metric": "ns_per_day", "at_least": at_least}
        play(configure(study, rate=rate, **limits), timed())
        return _chosen(study)

    assert chosen(deadline="10min") == "thrifty"  # although a ns takes 40 min
    assert "one launch is held to the deadline, however little" in summarise(study.results)
    assert chosen(deadline="5min") is None
    assert chosen(energy_budget="60kJ") == chosen(power_limit="160W") == "idle"
    assert chosen(at_least=30) == "thrifty"
    assert chosen(at_least=40, deadline="10min") == "fast"
    (row,) = study.rows("recommendations")
    assert row["limits"] == "the deadline of 10.0 min and the rate requirement of 40.0 ns/day"
    assert (row["risk"], row["warnings"]) == (pytest.approx(0, abs=0.01), [])
    assert "rate requirement of 40.0 ns/day" in _page(study)
    assert chosen(at_least=60) is None
    remedy = study.rows("recommendations")[0]["remedy"]
    assert remedy.endswith(" ns/day")
    assert chosen(at_least=float(remedy.split()[-2])) == "fast"
    assert "nothing" not in _page(study, "All cases").partition("Lower left")[0]


def test_scaling_and_waiting_are_for_each_unit_of_work(study):
    def outcome(case):
        rate = 10 * case.layout.ranks**0.5 * (0.8 if case.policy else 1)
        return Outcome(360, 36_000, f"drift 1\nPerformance: {rate}\n")

    keys = {"ranks": [1, 4], "knobs": {"wait": ["stock", "lowpower"]}}
    play(configure(study, ["one"], run="sh -c {way}", **keys), outcome, noise=0)
    assert [row["speedup"] for row in study.rows("scaling")] == pytest.approx([2])
    assert "has a speed-up of 2.00" in _page(study, "Strong scaling")
    assert "stock +25.0%" in _page(study, "Low-power waiting")


def test_a_short_launch_that_states_its_rate_has_not_ended_early(study):
    def outcome(case):
        if case.alternatives["way"] == "quick":
            return Outcome(60, 6000, "Performance: 90\n")
        return Outcome(360, 36_000, "Performance: 10\nstopped at the time limit\n")

    play(configure(study, ["slow", "quick"], rate=None), outcome)
    assert _cases(study)["quick"]["status"] == "invalid"
    play(configure(study, ["slow", "quick"]), outcome)
    assert _chosen(study) == "quick"


def test_a_crowded_summary_keeps_its_metrics_and_its_ten_lines(study):
    program = {"run": "true {way} {n}", "alternatives": {"way": ["fast", "broken"]}}
    program |= {"sweep": {"n": list(range(12))}, "metrics": METRICS, "deadline": "1h"}
    study.configure(programs={"p": program | {"rate": "ns_per_day"}}, repeats=SIX)
    play(study, timed(WAYS | {"broken": (1, "0")}))
    lines = summarise(study.results).splitlines()
    assert len(lines) == MOST_LINES
    assert "ns/day" in lines[1]
    assert sum("ns/day" in line and "drift = -7" in line for line in lines) == 2


def test_gromacs_under_maxh(study):
    """Its own count of steps is the oracle: the launch's joules over the ns that it simulated."""
    water_box(study, steps=10**7)
    metrics = {"ns_per_day": METRICS["ns_per_day"], "wall_s": r"Time:\s+\S+\s+(\S+)"}
    metrics["steps"] = r"Statistics over (\d+) steps"
    run = "gmx_mpi mdrun -s md.tpr -maxh 0.0003 && grep 'Statistics over' md.log"
    program = {"run": run, "shell": True, "metrics": metrics, "rate": "ns_per_day"}
    study.configure(programs={"md": program}, repeats=ONCE).measure()
    (case,), found = study.rows("cases"), {r["name"]: r["value"] for r in study.rows("metrics")}
    joules_per_ns = case["power_w"] * found["wall_s"] / (found["steps"] * 2e-6)
    assert case["energy_per_work_j"] == pytest.approx(joules_per_ns, rel=0.02)
    assert f"steps = {found['steps']:.0f}" in summarise(study.results)
