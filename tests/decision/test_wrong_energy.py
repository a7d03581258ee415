"""No case is ranked on a figure that is known to be wrong. The sensors are scripted."""

import itertools
from dataclasses import asdict, replace
from functools import partial

import pytest
from pytest import approx

from decision.scripted_node import HOST_W, SERVER, card, ranked, two_ways
from joulefront.config.programs import Limits
from joulefront.decision.node_readings import NodeReadings
from joulefront.energy.account import Energy
from joulefront.energy.calibration import (
    RestReading,
    load_rest_readings,
    save_rest_readings,
)
from joulefront.energy.model import model_for
from joulefront.energy.rest import nothing
from joulefront.energy.surviving import Surviving
from joulefront.errors import BadInput
from joulefront.inputs.table import read_table
from joulefront.report.sections import offload_samples
from joulefront.report.words import origin
from joulefront.store.journal import Writer
from joulefront.store.records import Accounted, Session
from joulefront.tables.table_front import table_front
from scripted import HOST, SIX, Outcome, Sensor

pytestmark = pytest.mark.usefixtures("scripted_node")


@pytest.fixture
def sessions(monkeypatch):
    """`sessions(provenance=...)` sets those fields of the jobs to come."""

    def given(**fields):
        def session(*own):
            return replace(Session(*own), **fields)

        monkeypatch.setattr("joulefront.search.replay.Session", session)

    return given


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


def test_offload_ratios_leave_shared_energy_out():
    rows = [
        asdict(sensor.row(10)) | {"flags": ",".join(sensor.flags), "session_id": "", "round": 1}
        for sensor in (card(200), Sensor("package", 900, flags=("shared",)))
    ]
    offload_samples._add_region(one := offload_samples.Sampled({"region": "launch"}, {}), rows)
    assert one.median(offload_samples.ENERGY) == 2000
