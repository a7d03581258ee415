"""The recommendation at the top of the page."""

import pytest

from joulefront.cases.case import Layout
from joulefront.errors import BadInput
from joulefront.report.page import build_report
from report.constructed import MODELLED, spread, text_of

AGAINST = {"baseline": "8 ranks", "baseline_role": "fastest", **spread("slowdown", "", 0.25)}


def opening(study):
    """Figures are slow to draw, and the opening needs only the recommendations."""
    study.tables["cases"] = [case for case in study.tables["cases"] if case["status"] != "ok"]
    page = study.page()
    return text_of(page[page.index("<body>") : page.index("<footer>")])


def test_the_page_opens_with_the_whole_decision(study):
    case = study.case(100, 5000, layout=Layout(1, 4), idle_w=20, energy_above_idle_j=3000)
    study.recommend(
        case,
        **AGAINST | spread("saving", "", 0.1),
        limits="the deadline of 2 min",
        risk=0.12,
        risk_high=0.4,
        safer="6 ranks",
        energy_systematic_low_j=4500,
        energy_systematic_high_j=6000,
        energy_kwh=0.00139,
        cost=0.25,
        currency="EUR",
        co2_g=0.5,
        warnings=["cpu_mhz had no effect"],
    )
    study.unmeasured(status="timeout", reason="hung")
    text = opening(study)
    assert text.startswith("solver Run with 4 ranks \N{MULTIPLICATION SIGN} 1 thread")
    for expected in (
        "The least energy within the deadline of 2 min",
        "One run takes: Energy 0.00139 kWh Time 100 s",
        "100 s (95%: 96.0 s to 104 s)",
        "5.00 kJ (95%: 4.80 kJ to 5.20 kJ)",
        "fastest (8 ranks): 10.0% less energy (95%: 9.6% to 10.4%)",
        "25.0% more time (95%: 24.0% to 26.0%)",
        "mpiexec -n 4 ./solver",
        "misses a limit is 12.0% (95% upper bound: 40.0%). A safer choice is 6 ranks.",
        "Unconfirmed.",
        "joulefront run confirm",
        "'timed' only: start-up is excluded",
        "Energy Measured by powercap, from an energy counter (boundary: package)",
        "Systematic range 4.50 kJ to 6.00 kJ",
        "Without idle 3.00 kJ",
        "0.00139 kWh, 0.250 EUR, 0.500 g of CO₂",
        "cpu_mhz had no effect",
        "1 case had failures",
    ):
        assert expected in text
    assert "modelled" not in text.lower()


@pytest.mark.parametrize(
    ("saving", "low", "high", "expected"),
    [
        (0.01, -0.02, 0.03, "a tie in energy (95%: 3.0% less to 2.0% more)"),
        (-0.2, -0.3, -0.1, "20.0% more energy (95%: 10.0% to 30.0%)"),
        (0.05, None, None, "5.0% less energy (no interval, so this may be chance)"),
    ],
)
def test_a_saving_claims_no_more_than_its_interval(study, saving, low, high, expected):
    study.recommend(study.case(1, 1), **AGAINST, saving=saving, saving_low=low, saving_high=high)
    assert expected in opening(study)


def test_a_confirmed_choice_gives_the_fresh_saving(study):
    case = study.case(1, 1, region="launch")
    study.recommend(case, confirmation="confirmed", **spread("confirmed_saving", "", 0.5))
    text = opening(study)
    assert "alone show 50.0% less energy (95%: 48.0% to 52.0%)" in text
    assert "unconfirmed" not in text.lower()
    assert "start-up is excluded" not in text


def test_what_speaks_against_a_choice_stands_above_its_command(study):
    doubts = {"confirmation": "contradicted", "limits": "the deadline", "risk_high": 0.5}
    study.recommend(study.case(1, 1), risk=0.2, **doubts)
    study.recommend(study.case(1, 1, "safe"), risk=0.01, limits="the deadline", risk_high=0.3)
    study.recommend(study.case(1, 1, "noisy"), warnings=["other work shared the node"])
    above = opening(study).partition("mpiexec")[0]
    assert "In fresh launches it broke a limit" in above
    assert "misses a limit is 20.0%" in above
    assert "Warnings in 1 other group" in above


def test_modelled_energy_is_marked_with_its_assumptions(study):
    study.kind = MODELLED
    case = study.case(10, 500, idle_w=20, energy_above_idle_j=300)
    study.recommend(case, **AGAINST | spread("saving", "", 0.1), energy_kwh=0.5)
    study.fact("model", "The TDP is a guess.")
    study.fact("model", "An older guess.", current=False)
    text = opening(study)
    for expected in (
        "Time 10.0 s Energy, modelled 0.139 Wh",
        "500 J (95%: 480 J to 520 J), modelled",
        "less modelled energy",
        "300 J, modelled",
        "50.0 W, modelled",
        "0.500 kWh, modelled",
        "The TDP is a guess.",
    ):
        assert expected in text
    assert "older guess" not in text


def test_when_nothing_fits_the_remedy_leads(study):
    remedy = "8 ranks would fit if the deadline were 3 s"
    row = {"group": "solver", "limits": "the deadline of 1 s", "region": "launch"}
    study.add("recommendations", **row, remedy=remedy, **study.kind)
    assert opening(study).startswith(f"solver Nothing is within the deadline of 1 s {remedy}.")


def test_hundreds_of_groups_are_cut_short_and_say_so(study):
    for number in range(300):
        study.recommend(study.case(1, 1, f"group-{number}."))
    text = opening(study)
    assert "group-49." in text
    assert "group-50." not in text
    assert "Only 50 of 300 groups are shown" in text


def test_empty_tables_give_a_page_and_an_empty_folder(study):
    assert "No recommendation" in study.page()
    assert list((study.folder / "figures").iterdir()) == []


def test_a_folder_without_tables_is_refused(tmp_path):
    with pytest.raises(BadInput, match="has no tables"):
        build_report(tmp_path)
