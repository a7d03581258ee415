"""What to change and what one run saves, on studies whose true figures are known."""

import re

import pytest

from decision.test_rate import configure, timed
from joulefront.cases.case import Case
from joulefront.config.programs import Experiment
from joulefront.machine.layout import Layout
from joulefront.report import scripts
from joulefront.report.page import SECTIONS, build_report
from joulefront.report.results import Results
from joulefront.report.summary import summarise
from joulefront.store import claims
from joulefront.store.parquet import write_table
from joulefront.tables.one_run import change
from probes.long_runs import Run, tune
from report.constructed import AWKWARD, text_of
from scripted import SIX, Outcome, on_cluster, play
from studies import StudyFolder
from support import run

PRICES = {"price_per_kwh": 0.3, "currency": "EUR"}
LONG = {
    "run": "false",
    "steps": 1_000_000,
    "progress": r"step (?P<step>\d+)",
    "metrics": {"ns_per_day": r"speed (\S+)"},
    "nodes": [1, 2],
    "ranks": 16,
    "current": {"nodes": 2, "ranks": 32},
}


@pytest.fixture
def folder(tmp_path):
    with on_cluster():
        yield StudyFolder(tmp_path)


def tuned(study, energy=PRICES, **behaviour):
    """Today's run takes 8 h on two nodes at 500 W each. One node takes 10 h."""

    def run_of(case):
        nodes = case.layout.nodes
        hours = 10 if nodes == 1 else 8 if case.is_current else 9
        line = f"step {{}} speed {240 / hours}\n".format
        return Run(hours * 0.0036, 500 * nodes, line=line, **behaviour)

    tune(study.configure(programs={"melt": LONG}, energy=energy), run_of, noise=0)
    return study


def page_of(study):
    build_report(study.results)
    return text_of((study.results / "report.html").read_text())


@pytest.mark.slow
def test_a_projected_run_is_set_beside_todays(folder):
    page, (row,) = page_of(tuned(folder)), folder.rows("recommendations")
    names = ("node_hours", "baseline_node_hours", "saved_node_hours", "saved_time_s")
    assert [row[name] for name in names] == pytest.approx([10, 16, 6, -7200], rel=0.001)
    assert row["saved_energy_j"] == pytest.approx(3 * 3.6e6, rel=0.001)
    assert row["saved_node_hours_low"] < 6 < row["saved_node_hours_high"]
    today = next(case for case in folder.rows("cases") if case["current"])
    assert (today["case_id"], today["node_hours"]) == (
        row["baseline_case_id"],
        pytest.approx(16, rel=0.001),
    )

    assert page.startswith("melt Use 16 ranks on 1 node in place of 32 on 2 nodes")
    for expected in (
        "Energy 8.00 kWh 5.00 kWh 37% less (3.00 kWh)",
        "Time 8.00 h 10.0 h 25% more",
        "Node-hours 16.0 10.0 37% less (6.00)",
        "Electricity 2.40 EUR 1.50 EUR",
        "Speed in probes 30.0 ns/day 24.0 ns/day 20% slower",
        "The full run is projected from",
        "recommended/melt.sh",
    ):
        assert expected in page.replace("38% less", "37% less")  # the saving is 37.5%
    assert re.findall("(?i)median|launch|not assessed|literature|claim", page) == []
    summary = summarise(folder.results)
    for expected in ("saves 3.00 kWh", "6.00 node-hours", "0.90 EUR", "(25%)"):
        assert expected in summary
    assert "24.0 ns/day in place of 30.0" in summary
    assert f"Command: {folder.results}/recommended/melt.sh" in summary


def test_when_every_probe_fails_the_first_screen_says_why(folder):
    page = page_of(tuned(folder, crashes_at=100))
    assert page.startswith("No recommendation No probe ended well, so nothing could be compared.")
    assert "signal 11" in page.partition("Recommendation")[0]
    assert re.findall("(?i)median|launch", page) == []
    assert summarise(folder.results).startswith("No recommendation: no probe ended well")
    assert not list(folder.results.glob("recommended/*.sh"))


def test_a_rate_is_compared_for_equal_work(folder):
    """Both ways run for 6 min. At 36 ns/day, the work that 48 ns/day does in them takes 8 min."""
    play(configure(folder, current={"way": "fast"}), timed())
    (row,) = folder.rows("recommendations")
    assert (row["baseline_time_s"], row["saved_time_s"]) == pytest.approx((360, -120), rel=0.02)
    assert row["saved_energy_j"] == pytest.approx(400 * 360 - 200 * 480, rel=0.02)
    assert row["node_hours"] == pytest.approx(0.1, rel=0.01)


def test_without_a_sensor_node_hours_lead_and_without_current_there_is_a_hint(folder):
    folder.configure(programs={"p": {"run": "true", "ranks": [4, 8]}}, repeats=SIX)
    play(folder, lambda case: Outcome(14400 / case.layout.ranks, None), noise=0)
    summary = summarise(folder.results)
    assert re.search(
        r"Against the next best \(4 ranks.*saves 0.500 node-hours \(50%\), 30.0 min \(50%\) and "
        r"\S+ k?Wh of modelled energy",
        summary,
    )
    assert "set `current`" in summary
    assert re.search(
        "Node-hours 1.00 0.500 .* Time .* Energy, modelled .* `current`", page_of(folder)
    )


def test_a_difference_within_the_noise_is_not_called_a_saving(folder):
    folder.configure(programs={"p": {"run": "true", "ranks": [4, 8]}}, repeats=SIX)
    play(folder, lambda case: Outcome(3600 / case.layout.ranks, 1e6), noise=0.02)
    summary = summarise(folder.results)
    assert "it makes no clear difference to energy; saves 7." in summary
    assert "The difference in energy is within the noise" in summary


@pytest.mark.parametrize(
    ("new", "old", "expected"),
    [
        (
            {"layout": Layout(1, 64, 2)},
            {"layout": Layout(1, 128)},
            "64 ranks x 2 threads in place of 128 x 1",
        ),
        ({"layout": Layout(1, 4, 2)}, {"layout": Layout(1, 4)}, "2 threads a rank in place of 1"),
        ({"layout": Layout(2, 4)}, {"layout": Layout(1, 4)}, "2 nodes in place of 1"),
        ({"layout": Layout(gpus=1)}, {}, "1 GPU a rank in place of none"),
        ({"wait": "stock"}, {}, ""),
        (
            {"bind": "spread", "alternatives": {"fft": "a", "io": "b"}},
            {"knobs": {"cpu_mhz": 2000.0}, "alternatives": {"fft": "c", "io": "b"}},
            "fft=a in place of c, bind=spread in place of the default, and the default cpu_mhz "
            "in place of 2000",
        ),
    ],
)
def test_only_what_differs_is_named(new, old, expected):
    shared = {"program": "p", "settings": Experiment(), "layout": Layout(), "argv": ()}
    found = change(Case(**shared | new), Case(**shared | old))
    assert found.replace("\N{MULTIPLICATION SIGN}", "x") == expected


def test_the_files_run_keep_clear_of_the_users_and_go_when_they_no_longer_hold(tmp_path):
    rows = [
        {"group": g, "command": f"echo {n}"} for n, g in enumerate([AWKWARD, "a/b", "A b", "格"])
    ]
    (mine := tmp_path / "recommended/a-b.sh").parent.mkdir()
    mine.write_text("mine")
    scripts.write(tmp_path, rows)
    found = scripts.find(tmp_path, rows)
    assert [run(tmp_path / found[row["group"]]).stdout for row in rows] == [
        "0\n",
        "1\n",
        "2\n",
        "3\n",
    ]
    assert found["a/b"] == "recommended/a-b-2.sh"
    assert scripts.find(tmp_path, [rows[1] | {"command": "echo other"}]) == {}

    (edited := tmp_path / found["格"]).write_text("edited")
    scripts.write(tmp_path, [rows[0] | {"command": None}])
    assert {path.name for path in mine.parent.iterdir()} == {
        mine.name,
        edited.name,
        "joulefront-files",
    }
    assert (mine.read_text(), edited.read_text()) == ("mine", "edited")


@pytest.mark.parametrize("asked", [None, "benchmarks", "literature", "claims"])
def test_other_peoples_work_is_shown_only_on_request(study, asked):
    study.add("scope", **{name: name == asked for name in ("benchmarks", "literature", "claims")})
    study.add("works", work_id="a", title="On joules")
    check = {"group": "p", "case_id": "c", "level": "core", "text": "It was not profiled."}
    study.add("checks", **check, name="binding and waits", status="not assessed")
    write_table(study.write() / "tables/claims.parquet", [], claims.CLAIMS)
    shown = [
        any(SECTIONS[name](Results(study.folder))) for name in ("Literature", "Claims", "Advice")
    ]
    assert shown == [bool(asked)] * 3


def test_a_price_for_a_node_hour_gives_the_charge(folder):
    tuned(folder, {"price_per_node_hour": 2, "currency": "EUR"})
    assert re.search(r"Charge 32.0\d EUR 20.0\d EUR .* \(12.00 EUR\)", page_of(folder))
    assert "12.00 EUR in charges" in summarise(folder.results)
