import json
import math
from statistics import stdev

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from joulefront.cli.replay import ManyColumns, replay
from joulefront.errors import BadInput
from joulefront.search.guide import Guide, Probe
from joulefront.search.guide_replay import NoisyProber, Sweep, in_waves
from joulefront.search.loop import search
from support import joulefront_here, shared

APP = typer.Typer()
APP.command(cls=ManyColumns)(replay)
COLUMNS = ("--time", "t", "--energy", "e")
ROWS = {
    (nodes, threads): (seconds := 800 / nodes + 20 * threads + 90 / threads, 400 * nodes * seconds)
    for nodes in (1, 2, 4, 8)
    for threads in (1, 2, 4, 8, 16)
}


def _table(folder, rows=ROWS, header="nodes,threads,t,e"):
    path = folder / "sweep.csv"
    lines = [",".join(map(str, (*case, *figures))) for case, figures in rows.items()]
    path.write_text("\n".join([header, *lines, ""]))
    return path


def _run(*arguments):
    done = CliRunner().invoke(APP, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def _replay(table, *arguments):
    return json.loads(_run(table, *COLUMNS, "--by", "nodes,threads", *arguments, "--json"))


def test_it_gives_the_choice_the_probes_their_cost_and_the_optimum(tmp_path):
    found = _replay(_table(tmp_path), "--deadline", "5.5min")
    assert found["recommended"] == found["optimum"] == {"nodes": 4, "threads": 2}
    assert (found["time_s"], found["meets_deadline"], found["excess_energy"]) == (285, True, 0)
    assert all(set(probe) == {"nodes", "threads", "share"} for probe in found["probes"])
    assert min(probe["share"] for probe in found["probes"]) == 0.01
    cost = sum(p["share"] * ROWS[p["nodes"], p["threads"]][0] * p["nodes"] for p in found["probes"])
    assert (found["cost_node_s"], found["cost_runs"]) == pytest.approx((cost, cost / 285 / 4))
    assert {reading["wave"] for reading in found["readings"]} <= {1, 2, 3}


def test_the_columns_may_be_listed_in_any_of_the_usual_ways(tmp_path):
    table = _table(tmp_path)
    outputs = {
        _run(table, *COLUMNS, "--by", "nodes", "threads"),
        _run(table, "--by", "nodes", "threads", *COLUMNS),
        _run(table, *COLUMNS, "--by=nodes", "--by", "threads"),
        _run(table, *COLUMNS, "--by", "nodes, threads"),
        _run(*COLUMNS, "--by", "nodes", "threads", table),
    }
    assert len(outputs) == 1
    assert "Recommended: nodes=1, threads=2." in outputs.pop()


def test_the_seed_decides_the_noise_and_the_order_of_rows_nothing(tmp_path):
    first = _replay(_table(tmp_path), "--seed", 1)
    assert _replay(_table(tmp_path, dict(reversed(ROWS.items()))), "--seed", 1) == first
    assert _replay(_table(tmp_path), "--seed", 2)["readings"] != first["readings"]


def test_the_search_sees_nothing_of_a_row_that_it_does_not_probe(tmp_path):
    before = _replay(_table(tmp_path))
    probed = {(probe["nodes"], probe["threads"]) for probe in before["probes"]}
    after = _replay(_table(tmp_path, {k: v if k in probed else (1, 1) for k, v in ROWS.items()}))
    assert (after["probes"], after["recommended"]) == (before["probes"], before["recommended"])
    assert after["optimum_energy_j"] == 1


def test_a_job_sees_earlier_waves_but_no_other_job_of_its_own(monkeypatch):
    factors = [{"nodes": nodes, "threads": threads} for nodes, threads in ROWS]
    sweep = Sweep(factors, *np.array(list(ROWS.values())).T, np.array([key[0] for key in ROWS]))
    guide, asked = Guide(sweep.space(330)), []
    choose = guide.next_probe

    def next_probe(seen, pool, wave, left):
        asked.append((list(seen), pool, wave))
        return choose(seen, pool, wave, left)

    monkeypatch.setattr(guide, "next_probe", next_probe)
    waves = search(in_waves(guide), NoisyProber(sweep, 0).probe)
    assert len({sweep.nodes[each.case] for each in waves[0]}) > 1 and waves[1]
    for seen, pool, wave in asked:
        earlier = [each for probes in waves[: wave - 1] for each in probes]
        assert seen[: len(earlier)] == earlier
        assert all(sweep.nodes[each.case] == pool for each in seen[len(earlier) :])


@pytest.mark.parametrize(("share", "error"), [(0.02, 0.02), (0.08, 0.01)])
def test_a_probes_error_falls_with_the_root_of_its_share(share, error):
    prober = NoisyProber(Sweep([{}], np.array([10.0]), np.array([500.0]), np.array([4])), 0)
    probes = [prober.probe(Probe(0, share, False)) for _ in range(2000)]
    assert stdev(math.log(each.time_s) for each in probes) == pytest.approx(error, rel=0.06)
    assert stdev(math.log(each.energy_j) for each in probes) == pytest.approx(error, rel=0.06)
    assert probes[0].cost == pytest.approx(share * 40)


def test_an_impossible_deadline_is_said(tmp_path):
    found = _replay(table := _table(tmp_path), "--deadline", "10")
    assert (found["optimum"], found["meets_deadline"]) == (None, False)
    text = _run(table, *COLUMNS, "--by", "nodes", "threads", "--deadline", "10")
    assert "No case is within the deadline of 10" in text


def test_repeats_count_by_their_median_and_unlike_ones_get_a_warning(tmp_path):
    rows = {(1, 1, run): (seconds, 100) for run, seconds in enumerate([10, 11, 90])}
    found = _replay(_table(tmp_path, rows, "nodes,threads,run,t,e"))
    assert (found["cases"], found["time_s"]) == (1, 11)
    assert "differ 9.0-fold" in found["warnings"][0]


@pytest.mark.parametrize(
    ("header", "nodes", "by", "message"),
    [
        ("nodes,threads,t,e", 0, "nodes", "line 2: 'nodes' must be a positive number"),
        ("nodes,threads,t,e", "few", "nodes", "line 2: 'nodes' must be a positive number"),
        ("nodes,threads,t,e", 1, "thread", "no column 'thread'"),
        ("nodes,threads,t,e", 1, "t", "'t' is what a probe measures"),
        ("nodes,threads,t,e", 1, ",", "--by names no column"),
        ("nodes,share,t,e", 1, "share", "rename that column"),
    ],
)
def test_bad_factors_are_refused(tmp_path, header, nodes, by, message):
    with pytest.raises(BadInput, match=message):
        _run(_table(tmp_path, {(nodes, 1): (1, 1)}, header), *COLUMNS, "--by", by)


def test_the_clock_of_a_cubic_law_s_least_energy_is_found_for_a_fraction_of_a_run(tmp_path):
    """At 100 W and 50 W for each GHz cubed, work that follows the clock is cheapest at 1 GHz."""
    rows = {(f,): (1e5 / f, 1e5 / f * (100 + 50 * (f / 1000) ** 3)) for f in range(400, 1900, 100)}
    found = json.loads(_run(_table(tmp_path, rows, "mhz,t,e"), *COLUMNS, "--by", "mhz", "--json"))
    assert found["optimum"] == {"mhz": 1000}
    assert found["excess_energy"] < 0.05
    assert found["cost_runs"] < 0.5


def test_the_a100s_best_clock_is_found_for_a_fraction_of_a_run():
    table = shared("sweeps/gpu_freq_a100_kerneltuner.csv")
    columns = ["--time", "time_s", "--energy", "energy_j", "--by", "requested_mhz"]
    found = json.loads(joulefront_here("replay", table, *columns, "--json").stdout)
    assert found["excess_energy"] < 0.05
    assert found["cost_runs"] < 0.5
