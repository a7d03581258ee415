import json
from statistics import median

import pandas as pd
import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from energy.properties import FEW
from joulefront.cli.front import front
from joulefront.errors import BadInput
from joulefront.tables import table_front
from support import joulefront, shared

APP = typer.Typer()
APP.command()(front)
COLUMNS = ("--time", "t", "--energy", "e")


def _front(*arguments):
    done = CliRunner().invoke(APP, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert done.exit_code == 0
    return json.loads(done.stdout)


def test_the_rtx_4000_sweep_has_13_points_and_saves_11_percent_for_27():
    path = shared("sweeps/rtx4000ada_gemm_clock_sweep.csv")
    columns = ["--time", "time", "--time-unit", "ms", "--energy", "ps_energy"]
    found = _front(path, *columns)
    assert len(found["front"]) == 13
    assert (found["recommended"]["nvml_gr_clock"], found["fastest"]["nvml_gr_clock"]) == (
        1485,
        1815,
    )
    assert (round(found["saving"], 2), round(found["slowdown"], 2)) == (0.11, 0.27)
    table = pd.read_csv(path)
    best = table[table["time"] <= 7.5]["ps_energy"].min()
    assert _front(path, *columns, "--deadline", "7.5ms")["recommended"]["ps_energy"] == best


def test_a_sweep_in_milliseconds_its_deadline_and_the_rest_that_turns_the_choice(tmp_path):
    path = tmp_path / "clocks.csv"
    path.write_text("mhz,t,e\n600,60,2.5\n900,40,2.4\n1200,30,2.7\n1500,24,3.36\n")
    table = [str(path), *COLUMNS, "--time-unit", "ms"]
    found = _front(*table)
    assert [row["mhz"] for row in found["front"]] == [1500, 1200, 900]
    assert (found["recommended"]["mhz"], found["fastest"]["mhz"]) == (900, 1500)
    assert (found["saving"], found["slowdown"]) == pytest.approx((1 - 2.4 / 3.36, 40 / 24 - 1))
    assert _front(*table, "--deadline", "35ms")["recommended"]["mhz"] == 1200
    assert "leaves out over 30.0 W of each node" in CliRunner().invoke(APP, table).stdout
    whole = _front(*table, "--rest-w", 70)
    assert (whole["recommended"]["mhz"], whole["saving"]) == (1200, pytest.approx(1 - 4.8 / 5.04))
    assert whole["recommended"]["node_energy_j"] == pytest.approx(2.7 + 70 * 0.03)


@pytest.mark.parametrize("form", ["clean", "spreadsheet", "parquet"])
def test_a_table_reads_alike_however_it_is_saved(tmp_path, form):
    path = tmp_path / "table"
    if form == "parquet":
        pd.DataFrame({"mhz": [1, 2], "time": [2.5, 1.5], "energy": [10.5, 20]}).to_parquet(path)
    elif form == "clean":
        path.write_text("mhz,time,energy\n1,2.5,10.5\n2,1.5,20\n")
    else:
        text = "Clock sweep\r\n\r\nMHz;Time;ENERGY\r\n1;2,5;10,5\r\n;;\r\n2;1,5;20\r\n"
        path.write_text(text, encoding="utf-8-sig")
    rows = _front(path, "--time", "time", "--energy", "energy")["front"]
    assert [(row["time_s"], row["energy_j"]) for row in rows] == [(1.5, 20), (2.5, 10.5)]


def test_a_zero_never_wins_and_an_impossible_deadline_gets_a_remedy(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("t,e\n1,0\n2,5\n")
    found = _front(path, "--time", "t", "--energy", "e", "--deadline", "1")
    assert found["recommended"] is None
    assert "would fit if the deadline were 2.01 s" in found["remedy"]
    assert "left out 1 row" in found["warnings"][0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,energy\n1,2\n", "'e'"),
        ("t,e\n1,2\n3,-4\n", "line 3: the energy is negative"),
        ("t,e\n1,2\n1e-320,4\n", "line 3: the time, .* cannot be measured"),
        ("t,e,energy_method\n1,2,counter\n3,1,modelled\n", "cannot be ranked together"),
        ("t,e\n1,2\n3,4\n5,6\n", "the limit of 2 rows"),
        ("", "table"),
    ],
)
def test_a_bad_table_gets_one_message(tmp_path, text, message, monkeypatch):
    monkeypatch.setattr(table_front, "MAX_ROWS", 2)
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(BadInput, match=message) as refusal:
        _front(tmp_path / "table.csv", *COLUMNS)
    assert "\n" not in str(refusal.value)


def test_the_installed_command_exits_with_2_and_that_message(tmp_path):
    (tmp_path / "table.csv").write_text("t,energy\n1,2\n")
    done = joulefront("front", tmp_path / "table.csv", *COLUMNS)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert "no column 'e'" in done.stderr


def test_the_marks_of_a_table_s_energies_are_passed_on(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text('t,e,energy_method,energy_flags\n1,2,modelled,\n3,1,modelled,"gap,short"\n')
    modelled, flagged = _front(path, *COLUMNS)["warnings"]
    assert "is modelled" in modelled
    assert "flagged gap, short" in flagged


def test_neither_a_failed_job_nor_a_job_s_step_wins(tmp_path):
    path = tmp_path / "sacct.txt"
    path.write_text(
        "JobID|State|Elapsed|ConsumedEnergyRaw\n7|COMPLETED|00:10:00|9000\n"
        "7.batch|COMPLETED|00:10:00|2000\n8|OUT_OF_MEMORY|00:00:04|50\n9.0|COMPLETED|00:09:00|9500\n"
        "7.ext+|COMPLETED|00:10:00|1\n10|memout|00:00:03|40\n"
    )
    found = _front(path, "--time", "Elapsed", "--energy", "ConsumedEnergyRaw")
    assert [row["energy_j"] for row in found["front"]] == [9500, 9000]
    steps, failed = found["warnings"]
    assert "line 3: left out 2 rows of job steps" in steps
    assert "line 4: left out 2 rows of unfinished runs" in failed


def test_repeats_that_look_alike_are_one_case_or_get_a_warning(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("app,t,e\n\u00e9,1,4\ne\u0301,1,6\nlu,2,3\nLU,3,2\n")
    found = _front(path, *COLUMNS, "--by", "app")
    assert [row["energy_j"] for row in found["front"]] == [5, 3, 2]
    assert "line 5: 'LU' and 'lu' in 'app' count as two cases" in found["warnings"][0]


SMALL = st.integers(1, 6)


@FEW
@given(st.lists(st.tuples(SMALL, SMALL, SMALL), min_size=1, max_size=12), SMALL)
def test_front_and_choice_are_what_trying_every_case_gives(tmp_path_factory, rows, deadline):
    path = tmp_path_factory.getbasetemp() / "repeats.csv"
    path.write_text("case,t,e\n" + "".join(f"{case},{t},{e}\n" for case, t, e in rows))
    found = _front(path, *COLUMNS, "--by", "case", "--deadline", deadline)
    points = {
        case: tuple(median(row[axis] for row in rows if row[0] == case) for axis in (1, 2))
        for case, _, _ in rows
    }
    assert {row["case"] for row in found["front"]} == {
        case
        for case, (t, e) in points.items()
        if not any(u <= t and f <= e and (u, f) != (t, e) for u, f in points.values())
    }
    least = min((e for t, e in points.values() if t <= deadline), default=None)
    assert (found["recommended"] and found["recommended"]["energy_j"]) == least


def test_of_a_study_s_launches_only_those_that_it_ranks_count(tmp_path):
    path = tmp_path / "launches.parquet"
    launches = [
        (1, "measure", False),
        (2, "profile", True),
        (3, "trial", True),
        (4, "measure", True),
    ]
    table = pd.DataFrame(launches, columns=["t", "phase", "current"])
    table.assign(e=table.t, status="ok", fingerprint="f").to_parquet(path)
    found = _front(path, *COLUMNS)
    assert [row["t"] for row in found["front"]] == [4]
    assert "left out 2 rows whose phase is not 'measure'" in found["warnings"][0]
