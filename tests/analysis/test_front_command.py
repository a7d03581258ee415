import json

import pandas as pd
import pytest

from studies import succeeded
from support import joulefront, shared


def _front(*arguments):
    return json.loads(succeeded(joulefront("front", *arguments, "--json")).stdout)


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
    front = _front(path, "--time", "time", "--energy", "energy")["front"]
    assert [(row["time_s"], row["energy_j"]) for row in front] == [(1.5, 20), (2.5, 10.5)]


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
        ("", "table"),
    ],
)
def test_a_bad_table_gets_one_message(tmp_path, text, message):
    (tmp_path / "table.csv").write_text(text)
    done = joulefront("front", tmp_path / "table.csv", "--time", "t", "--energy", "e")
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert message in done.stderr
