"""Cases are ranked on the whole node: its measured parts, and a model of the rest.

The sensors are scripted, as this machine has none. The A100's figures are a real card's.
"""

import csv
import json
from dataclasses import asdict

import pytest
from pytest import approx

from decision.scripted_node import BOARD_W, HOST_W, SERVER, TWO_WAYS, card, ranked, two_ways
from joulefront.claims.outputs import assess_study
from joulefront.config.programs import Limits
from joulefront.config.study import EnergySettings
from joulefront.decision.evaluation import EvaluatedSession
from joulefront.decision.whole_node import rest_of
from joulefront.energy.calibration import (
    Calibration,
    RestReading,
    load_rest_readings,
)
from joulefront.energy.model import model_for
from joulefront.energy.rest import calibrated, modelled_rest
from joulefront.energy.totals import Total
from joulefront.inputs.table import read_table
from joulefront.machine.topology import Node
from joulefront.report.sections import waiting
from joulefront.report.summary import summarise
from joulefront.store.records import Session
from joulefront.tables.comparison import ComparedStudy, compare
from joulefront.tables.table_front import table_front
from report.constructed import text_of
from scripted import Outcome, Sensor
from support import joulefront_here, shared

pytestmark = pytest.mark.usefixtures("scripted_node")


def assert_page_shows_both_parts(study):
    study.report("Methods")
    page = text_of((study.results / "report.html").read_text())
    for words in ("partly modelled energy", "of it measured (gpu)", "Modelled rest"):
        assert words in page


@pytest.fixture
def a100():
    with shared("sweeps/gpu_freq_a100_kerneltuner.csv").open() as file:
        rows = {row["requested_mhz"]: row for row in csv.DictReader(file)}

    def outcome_of(case):
        row = rows[case.factors["mhz"]]
        sensors = [card(float(row["power_w"]))]
        return Outcome(100 * float(row["time_s"]), None, sensors=sensors, busy_cores=1)

    return outcome_of, {"run": "true {mhz}", "gpus": 1, "alternatives": {"mhz": list(rows)}}


def test_a_real_card_is_ranked_with_its_host(study, a100):
    alone = ranked(study, *a100, rest_w=0)
    assert (alone["label"], alone["saving"]) == ("mhz=1005", approx(0.29, abs=0.005))
    assert (alone["energy_method"], alone["energy_boundary"]) == ("counter", "gpu")

    whole = ranked(study, *a100, rest_w=150)
    assert (whole["label"], whole["saving"]) == ("mhz=1275", approx(0.030, abs=0.003))
    assert whole["measured_saving"] == approx(1 - 25.271 / 30.105, abs=0.003)
    cases = {f"mhz={case['mhz']}": case for case in study.rows("cases")}
    assert cases["mhz=1005"]["energy_j"] / cases["mhz=1410"]["energy_j"] == approx(1.05, abs=0.003)
    assert (whole["energy_method"], whole["energy_boundary"]) == ("mixed", "node")
    assert (whole["measured_boundary"], whole["energy_source"]) == ("gpu", "nvml+model")
    parts = whole["measured_energy_j"], whole["rest_energy_j"], whole["rest_w"]
    assert parts == approx((2527.1, 3250.5, 150), rel=0.003)
    assert whole["energy_j"] == approx(sum(parts[:2]))
    ends = whole["energy_systematic_low_j"], whole["energy_systematic_high_j"]
    assert ends == approx((2527.1 + 0.79 * 3250.5, 2527.1 + 1.32 * 3250.5), rel=0.003)
    launches = {row["energy_boundary"] for row in study.rows("launches")}
    assert (launches, whole["rest_doubts"]) == ({"gpu"}, [])
    assert "nvml measured 44% (gpu), and the rest is modelled, at 150 W; the choice holds" in (
        summarise(study.results)
    )


def test_by_default_the_host_is_modelled_and_its_range_is_tried(study, a100):
    row = ranked(study, *a100)
    load_w = (0.626 * 280 + 0.244 * 256) / 64
    assert (row["label"], row["rest_doubts"]) == ("mhz=1140", [])
    assert row["rest_w"] == approx(HOST_W + load_w + 0.1 * 91.995, rel=0.003)

    (doubt,) = ranked(study, *a100, tdp_w=None)["rest_doubts"]  # the range is then wider
    assert doubt.startswith("if the rest of the node draws 170 W, and not the modelled 84.9 W")
    assert "mhz=1275 needs 0.8% less energy. Give `energy.rest_w`" in summarise(study.results)
    assert_page_shows_both_parts(study)


def three_clocks(case):
    """The card takes 2,400, 2,700 and 3,360 J. The choice turns at rests of 30 W and 110 W."""
    time_s, watts = {"900": (40, 60), "1200": (30, 90), "1500": (24, 140)}[case.factors["mhz"]]
    return Outcome(time_s, None, sensors=[card(watts)], busy_cores=1)


CLOCKS = {"run": "true {mhz}", "gpus": 1, "alternatives": {"mhz": ["900", "1200", "1500"]}}


def test_a_given_rest_moves_a_card_s_best_clock_up(study):
    alone = ranked(study, three_clocks, CLOCKS, rest_w=0)
    assert (alone["label"], alone["saving"]) == ("mhz=900", approx(1 - 2400 / 3360, abs=0.003))
    assert (alone["energy_method"], alone["energy_boundary"]) == ("counter", "gpu")

    whole = ranked(study, three_clocks, CLOCKS, rest_w=70)
    assert (whole["label"], whole["saving"]) == ("mhz=1200", approx(1 - 4800 / 5040, abs=0.003))
    assert whole["measured_saving"] == approx(1 - 2700 / 3360, abs=0.003)
    assert (whole["energy_method"], whole["energy_boundary"]) == ("mixed", "node")
    assert (whole["measured_boundary"], whole["energy_source"]) == ("gpu", "nvml+model")
    names = "measured_energy_j", "rest_energy_j", "energy_j"
    assert [whole[name] for name in names] == approx([2700, 2100, 4800], rel=0.003)
    ends = whole["energy_systematic_low_j"], whole["energy_systematic_high_j"]
    assert ends == approx((2700 + 0.79 * 2100, 2700 + 1.32 * 2100), rel=0.003)
    assert "nvml measured 56% (gpu), and the rest is modelled, at 70.0 W; the choice holds" in (
        summarise(study.results)
    )


def test_a_choice_that_turns_within_the_range_of_the_modelled_host_is_doubted(study):
    row = ranked(study, three_clocks, CLOCKS, tdp_w=None)  # 272 W is assumed
    host_w = 0.106 * 272 + 0.169 * 256 + (0.626 * 272 + 0.244 * 256) / 64
    assert (row["label"], row["rest_w"]) == ("mhz=1200", approx(host_w + 0.1 * 90, rel=0.003))
    (doubt,) = row["rest_doubts"]
    assert doubt.startswith("if the rest of the node draws 169 W, and not the modelled 84.7 W")
    assert "mhz=1500 needs 1.5% less energy. Give `energy.rest_w`" in summarise(study.results)
    assert_page_shows_both_parts(study)


def test_the_package_alone_does_not_favour_the_slow_way(study):
    row = ranked(study, two_ways)
    assert (row["label"], row["rest_w"]) == ("way=fast", approx(HOST_W + 30, rel=0.003))
    assert ranked(study, two_ways, rest_w=0)["label"] == "way=slow"


def test_measured_memory_is_not_modelled_again(study):
    ranked(study, lambda case: two_ways(case, lambda _: Sensor("dram", 20)))
    slow, _ = study.rows("cases")
    assert (slow["measured_boundary"], slow["rest_w"]) == ("package+dram", approx(BOARD_W + 12))


def test_limits_apply_to_the_whole_node(study):
    row = ranked(study, two_ways, TWO_WAYS | {"power_limit": "350W"}, rest_w=100)
    assert (row["label"], row["power_w"]) == ("way=slow", approx(200))


def test_a_slow_sensor_on_the_node_calibrates_the_rest_and_later_studies_keep_it(study):
    def accounting(watts):
        return Sensor("node", watts + 240, "sacct", flags=("short",))

    ranked(study, lambda case: two_ways(case, accounting))
    slow, _ = study.rows("cases")  # only its launches are long enough to be trusted
    assert (slow["energy_method"], slow["rest_w"]) == ("mixed", approx(240))
    assert slow["rest_basis"] == "fitted to 240 W a node under load, by sacct"

    (node_type,) = {
        json.loads(line)["node_type"]
        for path in study.results.glob("journal/*.jsonl")
        for line in path.read_text().splitlines()
        if '"kind":"session"' in line
    }
    assert load_rest_readings(node_type)["package"].rest_w == approx(240)


@pytest.mark.parametrize(
    ("idle", "energy"),
    [([Sensor("node", 250, "ipmi")], {}), ([], {"idle_w": 250})],
)
def test_an_idle_reading_of_the_node_calibrates_the_rest(study, idle, energy):
    ranked(study, two_ways, idle=[Sensor("package", 100), *idle], **energy)
    slow, fast = study.rows("cases")
    assert (slow["rest_w"], fast["rest_w"]) == approx((150, 170), rel=0.003)
    assert (slow["idle_w"], "150 W a node at idle" in slow["rest_basis"]) == (approx(250), True)


def test_a_calibration_holds_for_another_load_on_a_real_machine():
    """A wall meter and RAPL on one desktop: fitted with all cores at work, tried with some."""

    def readings(kind):
        with shared(f"energy/rapl_load/AMD_Threadripper__{kind}_cores.csv").open() as file:
            for row in csv.DictReader(file):
                package_w = float(row["rapl_energy"]) * 3.6e6 / float(row["duration"])
                yield float(row["tapo_power"]) - package_w, package_w, float(row["cpu_load"]) / 100

    means = [sum(column) / len(column) for column in zip(*readings("all"), strict=True)]
    desktop = Node("AMD Ryzen Threadripper 1950X 16-Core", "x86_64", 1, 16, 32, 2**36, None)
    rest = modelled_rest("package", model_for(desktop, tdp_w=180))
    rest = calibrated(rest, RestReading(*means, "meter"))
    errors = sorted(
        abs((package_w + rest.watts(load, package_w)) / (package_w + rest_w) - 1)
        for rest_w, package_w, load in readings("some")
    )
    assert len(errors) == 11
    assert errors[5] < 0.1


@pytest.mark.parametrize("factor", [0.5, 2])
def test_a_calibration_adds_the_watts_that_the_model_lacks_or_scales_down_its_excess(factor):
    def modelled_w(load, package_w):
        return HOST_W + 0.244 * 256 * load + 0.1 * package_w

    reading = RestReading(factor * modelled_w(0.8, 200), 200, 0.8, "meter")
    rest = calibrated(modelled_rest("package", model_for(SERVER, tdp_w=280)), reading)
    assert rest.watts(0.8, 200) == approx(reading.rest_w)
    elsewhere = {0.5: modelled_w(0.1, 60) / 2, 2: modelled_w(0.1, 60) + modelled_w(0.8, 200)}
    assert rest.watts(0.1, 60) == approx(elsewhere[factor])


def test_cpu_and_gpu_cases_are_ranked_together_with_nvml_alone(study):
    def outcome_of(case):
        if case.layout.gpus:
            return Outcome(10, None, sensors=[card(250)], busy_cores=0)
        return Outcome(30, None, sensors=[card(50), card(60, "GPU-b")], busy_cores=64)

    idle = [card(50), card(60, "GPU-b")]
    row = ranked(study, outcome_of, {"run": "true", "gpus": [0, 1]}, idle)
    cpu, gpu = study.rows("cases")
    assert (cpu["group"], gpu["recommended"], row["warnings"]) == (gpu["group"], True, [])
    assert (cpu["energy_method"], gpu["energy_method"]) == ("modelled", "mixed")
    assert cpu["power_w"] == approx(0.732 * 280 + 0.413 * 256 + 50 + 60, rel=0.003)
    assert gpu["power_w"] == approx(1.1 * 250 + HOST_W + 60, rel=0.003)
    assert gpu["idle_w"] == approx(1.1 * 50 + HOST_W + 60)
    # The idle cards were measured, so the model's range does not shrink them.
    assert gpu["rest_low_w"] == approx(0.75 * (25 + HOST_W) + 60, rel=0.003)
    assert cpu["energy_systematic_low_j"] / 30 == approx(0.75 * (cpu["power_w"] - 110) + 110, 0.003)
    assert row["saving"] == approx(1 - gpu["energy_j"] / cpu["energy_j"], rel=0.01)
    summarise(study.results)
    table = read_table(study.results / "tables/cases.parquet", ["time_s", "energy_j"])
    front = table_front(table, ("time_s", None), ("energy_j", None), Limits())
    assert front.decision.choice.energy.value == gpu["energy_j"]

    ranked(study, outcome_of, {"run": "true", "gpus": [0, 1]}, idle, rest_w=0)
    assert [case["group"] for case in study.rows("cases")] == ["p on CPUs", "p on GPUs"]


@pytest.mark.parametrize(
    ("sensor", "judged"), [(card(200), "gpu_mhz"), (Sensor("package", 200), "cpu_mhz")]
)
def test_only_the_clock_of_a_measured_part_is_judged(study, sensor, judged):
    knobs = {"cpu_mhz": [1000, 2000], "gpu_mhz": [1000, 2000]}
    program = {"run": "true", "gpus": 1, "knobs": knobs}
    ranked(study, lambda _: Outcome(10, None, sensors=[sensor]), program)
    rivals = [case for case in study.rows("cases") if case["on_front"] is not None]
    for name, levels in knobs.items():
        assert {case[name] for case in rivals} == set(levels if name == judged else [2000])


def test_a_card_cannot_show_what_a_slower_cpu_saves_while_waiting(study):
    outcome = Outcome(10, None, sensors=[card(200)], busy_cores=2)
    program = {"run": "true", "gpus": 1, "ranks": 2, "knobs": {"wait": ["stock", "dvfs"]}}
    ranked(study, lambda _: outcome, program)
    (effect,) = waiting._effects(study.rows("cases"))
    assert (bool(effect.cpu_saved), effect.energy_saved) == (True, None)


def test_a_claim_is_settled_by_the_measured_part_only(study):
    ranked(study, two_ways)
    claim = {"says": "Less.", "select": {"way": "slow"}, "against": {"way": "fast"}, "below": 0.9}
    own = {name: claim | {"quantity": name} for name in ("energy_j", "power_w", "launch_energy_j")}
    own["saving"] = {"says": "Less.", "table": "recommendations", "quantity": "saving", "above": 0}
    found = assess_study(study.results, founding=study.write("own.yaml", own))
    rows = {row["claim"]: row for row in found}
    assert (rows["energy_j"]["value"], rows["power_w"]["value"]) == approx(
        (5 / 6, 1 / 3), rel=0.003
    )
    assert (rows["energy_j"]["verdict"], rows["energy_j"]["energy_boundary"]) == (
        "consistent",
        "package",
    )
    for name in ("launch_energy_j", "saving"):
        assert rows[name]["verdict"] == "not tested"
        assert "the modelled rest of the node" in rows[name]["reason"]


def test_another_rest_is_no_change_between_studies(study):
    ranked(study, two_ways, rest_w=0)
    old = ComparedStudy.read(study.results)
    ranked(study, two_ways, rest_w=500)
    rows = compare(old, ComparedStudy.read(study.results)).rows
    assert [row["verdict"] for row in rows] == ["same"] * 4


def test_front_adds_a_rest_and_says_where_the_choice_turns():
    table = [shared("sweeps/gpu_freq_a100_kerneltuner.csv"), "--time", "time_s", "--energy"]
    text = joulefront_here("front", *table, "energy_j").stdout
    assert "leaves out over 31.1 W of each node" in text  # (22.358 - 21.397) J / 30.86 ms
    found = json.loads(
        joulefront_here("front", *table, "energy_j", "--rest-w", "150", "--json").stdout
    )
    assert (found["recommended"]["requested_mhz"], found["saving"]) == (
        1275,
        approx(0.0296, abs=1e-4),
    )
    assert found["recommended"]["node_energy_j"] == approx(25.271 + 150 * 0.2167, rel=1e-3)


@pytest.mark.parametrize(
    "calibration", [None, Calibration(40, 200, "package", "rapl", 5, (0.5, 2))]
)
def test_an_idle_host_draws_the_given_rest_in_cpu_and_gpu_cases_alike(calibration):
    fit = calibration and calibration.to_json()
    session = Session("", 0, "", "", asdict(SERVER), 280, fit, [], {})
    job = EvaluatedSession(session, EnergySettings(rest_w=300))
    kind = Total(job.model.boundary, "modelled", "model", 1, (), None)
    rest = rest_of(kind, job, uses_gpu=False, unused_cards_w=0, gpu_job=job)
    assert job.model.idle_w + rest.watts(0, job.model.idle_w) == approx(300)
