"""Cases are ranked on the whole node, and never on a figure that is known to be wrong.

The sensors are scripted, as this machine has none. The A100's figures are a real card's.
"""

import csv
import itertools
import json
from dataclasses import asdict, replace
from functools import partial

import pytest
from pytest import approx

from joulefront.claims.outputs import assess_study
from joulefront.config.programs import Limits
from joulefront.config.study import EnergySettings
from joulefront.decision.evaluation import EvaluatedSession
from joulefront.decision.node_readings import NodeReadings
from joulefront.decision.whole_node import rest_of
from joulefront.energy.account import Energy
from joulefront.energy.calibration import (
    Calibration,
    RestReading,
    load_rest_readings,
    save_rest_readings,
)
from joulefront.energy.model import model_for
from joulefront.energy.rest import calibrated, modelled_rest, nothing
from joulefront.energy.surviving import Surviving
from joulefront.energy.totals import Total
from joulefront.errors import BadInput
from joulefront.inputs.table import read_table
from joulefront.machine.topology import Node
from joulefront.report.sections import offload_samples, waiting
from joulefront.report.summary import summarise
from joulefront.report.words import origin
from joulefront.store.journal import Writer
from joulefront.store.records import Accounted, Session
from joulefront.tables.comparison import ComparedStudy, compare
from joulefront.tables.table_front import table_front
from report.constructed import text_of
from scripted import HOST, SIX, Outcome, Sensor, on_cluster, play
from support import joulefront_here, shared

SERVER = Node("AMD EPYC 7763 64-Core Processor", "x86_64", 1, 64, 128, 256 * 2**30, None)
HOST_W = 0.106 * 280 + 0.169 * 256  # at idle, by the model
BOARD_W = 0.106 * 280
TWO_WAYS = {"run": "true {way}", "alternatives": {"way": ["slow", "fast"]}}


@pytest.fixture(autouse=True)
def cluster(monkeypatch, tmp_path):
    monkeypatch.setattr("joulefront.search.replay.this_node", lambda: SERVER)
    monkeypatch.setenv("JOULEFRONT_CACHE", str(tmp_path / "cache"))
    with on_cluster():
        yield


def card(watts, name="GPU-a", **more):
    return Sensor("gpu", watts, "nvml", name, **more)


def assert_page_shows_both_parts(study):
    study.report("Methods")
    page = text_of((study.results / "report.html").read_text())
    for words in ("partly modelled energy", "of it measured (gpu)", "Modelled rest"):
        assert words in page


def ranked(study, outcome_of, program=TWO_WAYS, idle=(), repeats=SIX, **energy):
    study.configure(programs={"p": program}, repeats=repeats, energy={"tdp_w": 280} | energy)
    play(study, outcome_of, idle=idle, noise=0.0005)
    row = study.rows("recommendations")[0]
    return row | {"label": row["label"].rpartition(", ")[2]}


@pytest.fixture
def sessions(monkeypatch):
    """`sessions(provenance=...)` sets those fields of the jobs to come."""

    def given(**fields):
        def session(*own):
            return replace(Session(*own), **fields)

        monkeypatch.setattr("joulefront.search.replay.Session", session)

    return given


def two_ways(case, *beside):
    """The package alone favours the slow way: 3,000 J against 3,600 J."""
    time_s, watts = {"slow": (30, 100), "fast": (12, 300)}[case.factors["way"]]
    sensors = [Sensor("package", watts), *(each(watts) for each in beside)]
    return Outcome(time_s, None, sensors=sensors, busy_cores=0)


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


@pytest.mark.parametrize("flag", ["shared", "inflated"])
def test_a_figure_that_is_known_to_be_wrong_is_not_ranked(study, flag):
    def outcome_of(case):
        outcome = two_ways(case)
        if case.factors["way"] == "fast":
            outcome.sensors = [Sensor("package", 5000, flags=(flag,))]
        return outcome

    row = ranked(study, outcome_of)
    assert (row["label"], row["energy_method"]) == ("way=fast", "modelled")
    assert row["warnings"][0].startswith("The energy that powercap measured is not ranked: ")
    assert row["power_w"] == approx(100, rel=0.003)  # raised to the sound counter, and no further
    assert flag in {launch["energy_flags"] for launch in study.rows("launches")}
    table = read_table(study.write("t.csv", f"t_s,e_j,energy_flags\n1,2,{flag}\n"), ["t_s", "e_j"])
    with pytest.raises(BadInput, match="every energy is flagged"):
        table_front(table, ("t_s", None), ("e_j", None), Limits())


def test_a_launch_that_other_work_disturbed_is_made_up_for(study):
    numbers = itertools.count()

    def outcome_of(case):
        outcome = two_ways(case)
        if case.factors["way"] == "fast" and next(numbers) in (1, 3):
            outcome.sensors = [Sensor("package", 900, flags=("shared",))]
        return outcome

    row = ranked(study, outcome_of, repeats=SIX | {"max": 20})
    assert (row["n"], row["measured_energy_high_j"]) == (8, approx(3600, rel=0.005))
    assert "the energy of 2 of 8 launches is left out: it includes other" in row["warnings"][0]


@pytest.mark.parametrize("cards", [[], [card(50)]])
def test_no_range_lies_below_a_surviving_counter(study, cards):
    sensors = [Sensor("package", 400), Sensor("package", None, channel="1"), *cards]
    outcome = Outcome(10, None, sensors=sensors, busy_cores=0)
    row = ranked(study, lambda _: outcome, {"run": "true", "gpus": len(cards)})
    assert row["energy_systematic_low_j"] >= 4000
    assert row["power_w"] == approx(800 + 55 * len(cards), rel=0.003)
    launch = study.rows("launches")[0]
    if not cards:
        assert (launch["energy_j"], launch["energy_flags"]) == (approx(8000, rel=0.003), "raised")


@pytest.mark.parametrize(
    ("sensors", "gpus", "energy", "least_w"),
    [
        ([Sensor("node", 900, "sacct"), Sensor("node", None, "sacct", "1")], 0, {}, 900),
        ([card(700), card(None, "GPU-b")], 2, {}, 700),
        ([card(700), card(None, "GPU-b"), Sensor("package", 100)], 2, {}, 800),
        ([card(50), Sensor("package", 400), Sensor("package", None, "powercap", "1")], 1,
         {"rest_w": 20}, 450),
    ],
)  # fmt: skip
def test_counters_of_every_kind_bound_every_model(study, sensors, gpus, energy, least_w):
    outcome = Outcome(10, None, sensors=sensors, busy_cores=0)
    row = ranked(study, lambda _: outcome, {"run": "true", "gpus": gpus}, **energy)
    assert row["energy_systematic_low_j"] >= 0.997 * least_w * row["time_s"]


def test_idle_cards_do_not_stand_in_for_what_a_surviving_socket_drew(study):
    def outcome_of(case):
        lost = [Sensor("package", 100), Sensor("package", None, channel="1")]
        return Outcome(10, None, sensors=[card(150)] if case.layout.gpus else lost, busy_cores=0)

    ranked(study, outcome_of, {"run": "true", "gpus": [0, 1]}, [card(150)])
    assert study.rows("cases")[0]["power_w"] == approx(200 + 150, rel=0.003)


def test_the_highest_counter_of_all_launches_bounds_the_model():
    readings, model = NodeReadings(), model_for(SERVER)
    for watts, flags in [(9000, ("shared",)), (300, ()), (500, ()), (400, ())]:
        rows = [Sensor("package", watts, flags=flags).row(10), model.energy(HOST, "launch", 10, 0)]
        readings.note_counters(rows, 10, 0, False)
    assert readings.raised(nothing(1, "node"), "node", False, lambda _: 100).idle_w == 400


def test_a_node_without_a_counter_is_taken_to_be_like_the_others():
    model = model_for(SERVER)
    rows = [model.energy(host, "launch", 10, 0) for host in (HOST, "b", "c")]
    assert Surviving([*rows, Sensor("node", 900).row(10)]).joules("node", False) == (9000, 27000)


def test_cpu_cases_have_the_host_that_was_measured_beside_gpu_cases(study, sessions):
    """With the host at 500 W, 20 s on the CPUs need more than 15 s with a card."""
    sessions(rest_readings={"gpu": RestReading(500, 100, 0, "trace", session_id="other")})

    def outcome_of(case):
        if case.layout.gpus:
            return Outcome(15, None, sensors=[card(100)], busy_cores=0)
        return Outcome(20, None, busy_cores=64)

    ranked(study, outcome_of, {"run": "true", "gpus": [0, 1]})
    cpu, gpu = study.rows("cases")
    assert (gpu["recommended"], gpu["power_w"]) == (True, approx(600))
    assert cpu["power_w"] == approx(500 - 0.1 * 100 + 0.626 * 280 + 0.244 * 256)
    assert gpu["rest_basis"].endswith("by trace in an earlier study")


def test_a_card_that_no_sensor_saw_is_counted_once(study, sessions):
    sessions(provenance={"gpu_models": "A100, A100, A100, A100"})
    idle = [card(50), Sensor("node", 400, "ipmi")]
    outcome = Outcome(10, None, sensors=[card(50)], busy_cores=0)
    row = ranked(study, lambda _: outcome, {"run": "true", "gpus": 1}, idle)
    assert (row["power_w"], row["idle_w"]) == approx((400, 400))


def test_cards_of_other_jobs_are_neither_ranked_nor_kept(study, sessions):
    sessions(provenance={"gpu_models": "A100, A100", "exclusive": "no"}, node_type="shared")
    node = Sensor("node", 2000, "acpi")
    outcome = Outcome(40, None, sensors=[card(200), node], busy_cores=0)
    row = ranked(study, lambda _: outcome, {"run": "true", "gpus": 1}, [card(50), node])
    assert (row["measured_boundary"], row["rest_w"]) == ("gpu", approx(HOST_W + 20))
    assert load_rest_readings("shared") == {}


@pytest.mark.parametrize("source", ["trace", "sacct"])
@pytest.mark.parametrize(("busy_cores", "method"), [(0, "measured"), (8, "modelled")])
def test_a_later_figure_holds_other_work_too(study, monkeypatch, source, busy_cores, method):
    append = Writer.append_launch

    def append_launch(writer, launch, raw):
        start, end = 1.7e9 + 100, 1.7e9 + 100 + launch.time_s
        raw["traces"] = [{"host": HOST, "start": start, "end": end, "busy_cpu_s": 40 * busy_cores}]
        raw["regions"] = {HOST: [{"name": "launch", "intervals": [[start, end]], "cpu_s": 0}]}
        launch.step = "1.0"
        append(writer, launch, raw)
        row = Energy(HOST, "sacct", "", "node", "counter", "launch", 40, 4e4, ())
        writer.append(Accounted([launch.launch_id], [row])) if source == "sacct" else None

    monkeypatch.setattr(Writer, "append_launch", append_launch)
    monkeypatch.setattr("joulefront.tables.build._MOST_POWER_CURVES", 0)
    log = study.write("m.csv", "time,power_w\n" + "".join(f"{1.7e9 + t},900\n" for t in range(200)))
    meter = {"meter_trace": str(log)} if source == "trace" else {}
    row = ranked(study, lambda _: Outcome(40, None, busy_cores=0), {"run": "true"}, **meter)
    assert origin(row) == method


def test_a_reading_is_withdrawn_with_its_source_and_never_replaced_by_an_older_one():
    reading = partial(RestReading, measured_w=100, load=1, source="trace")
    new, old = reading(200, session_id="b", started=2), reading(900, session_id="a", started=1)
    save_rest_readings("type", {"package": new, "gpu": reading(-5)}, {"b"})
    save_rest_readings("type", {"package": old}, {"a"})
    assert load_rest_readings("type") == {"package": new}
    save_rest_readings("type", {}, {"b"})
    assert load_rest_readings("type") == {}


def test_a_study_does_not_get_its_own_withdrawn_reading_back(study, monkeypatch):
    def session(name, *own):
        wrong = RestReading(5000, 100, 0, "trace", session_id=name)
        save_rest_readings("type", {"package": wrong})
        return replace(Session(name, *own), node_type="type", rest_readings={"package": wrong})

    monkeypatch.setattr("joulefront.search.replay.Session", session)
    assert ranked(study, two_ways)["rest_w"] == approx(HOST_W + 30, rel=0.003)
    assert load_rest_readings("type") == {}


def test_a_card_cannot_show_what_a_slower_cpu_saves_while_waiting(study):
    outcome = Outcome(10, None, sensors=[card(200)], busy_cores=2)
    program = {"run": "true", "gpus": 1, "ranks": 2, "knobs": {"wait": ["stock", "dvfs"]}}
    ranked(study, lambda _: outcome, program)
    (effect,) = waiting._effects(study.rows("cases"))
    assert (bool(effect.cpu_saved), effect.energy_saved) == (True, None)


def test_offload_ratios_leave_shared_energy_out():
    rows = [
        asdict(sensor.row(10)) | {"flags": ",".join(sensor.flags), "session_id": "", "round": 1}
        for sensor in (card(200), Sensor("package", 900, flags=("shared",)))
    ]
    offload_samples._add_region(one := offload_samples.Sampled({"region": "launch"}, {}), rows)
    assert one.median(offload_samples.ENERGY) == 2000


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
