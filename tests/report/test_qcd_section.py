"""The QCD section, on tables whose right answers can be worked out by hand."""

import pytest

from joulefront.cases.case import Layout
from joulefront.report import page
from joulefront.report.sections import qcd
from report.constructed import MODELLED, text_of

pytestmark = pytest.mark.filterwarnings("error")

# 1,000 hops, each of 24 B for every site of a face, and as many sums.
COUNTS = {"halo_exchanges": 1000, "face_site_bytes": 24_000, "global_sums": 1000}
PREDICTION = "qcd-prediction-solve"


@pytest.fixture(autouse=True)
def only_this_section(monkeypatch):
    monkeypatch.setattr(page, "SECTIONS", {"Lattice QCD": qcd.blocks})


def solve(study, layout, lattice="16x16x16x16", **phases):
    time, command = sum(phases.values()), f"python -m qcd solve --lattice {lattice} --json"
    case = study.case(time, 90, "solve", layout=layout, command=command, cores_per_node=4)
    study.metrics(
        case, {f"phase.{p}": s for p, s in phases.items()} | COUNTS | {"gflops": 100 / time}
    )


def machine(study, nodes=1, slowdown=1):
    for threads, read in ((1, 10), (4, 20)):
        case = study.case(1, 1, "ceilings", layout=Layout(1, 1, threads))
        study.metrics(case, {"read_gbs": read})
    # A message takes 2 us, and 1 us more for each 1,000 B.
    latencies = {"bcast.8": 2.008, "bcast.1000000": 1002, "allreduce.8": 3, "allreduce.64": 9}
    case = study.case(1, 1, "collectives", layout=Layout(nodes, 2))
    study.metrics(case, {f"latency.{name}": slowdown * us for name, us in latencies.items()})


def row(study, kind, ranks):
    (found,) = (r for r in study.data(PREDICTION) if (r["kind"], r["ranks"]) == (kind, str(ranks)))
    return {name: float(value) for name, value in found.items() if name != "kind" and value}


def test_the_table_has_rate_speed_up_marked_energy_and_the_limiting_phase(study):
    study.kind = MODELLED
    solve(study, Layout(), interior=8, vectors=1.9, python=0.1)
    solve(study, Layout(1, 1, 2), interior=4, vectors=0.95, python=0.1)
    solve(study, Layout(1, 4), interior=1, surface=1.1, vectors=0.475, halo_wait=2.325, python=0.1)
    text = text_of(study.page())
    assert "5.00 s 95%: 4.80 s to 5.20 s 90.0 J modelled 95%: 86.4 J to 93.6 J 20.0 " in text
    assert " 2.00 95%" in text
    assert "halo wait 93% of the core-seconds gained" in text  # 9.3 of 9.3 + 0.4 + 0.3
    assert "none seen the speed-up may be ideal" in text
    assert "the largest is Dslash, at 80%" in text
    assert study.data("qcd-phases-solve")[2]["surface_s"] == "1.1"
    assert "A prediction for more ranks needs the benchmark `ceilings`, and `collectives`" in text


def test_the_prediction_is_marked_and_follows_from_bandwidth_and_latency(study):
    machine(study)
    solve(study, Layout(), interior=8, vectors=1.9, python=0.1)
    solve(study, Layout(1, 4), interior=5.5, python=0.1)
    text = text_of(study.page())
    # 4,096 ranks hold 2^4 sites each, on 1,024 nodes of twice the base's bandwidth.
    parts = {
        "kernels": 9.9 / 2048,
        "halos": 8e-3 * (2 + 8 * 0.024),
        "sums": 3e-3 * 12,
        "python": 0.1,
    }
    last = row(study, "prediction", 4096)
    assert {part: last[f"predicted_{part}_s"] for part in parts} == pytest.approx(parts)
    assert (last["nodes"], "time_s" in last) == (1024, False)
    # Four ranks have two faces of 16^3 sites each.
    four = 9.9 / 2 + 2e-3 * (2 + 4096 * 0.024) + 3e-3 * 2 + 0.1
    assert row(study, "measured", 4)["predicted_time_s"] == pytest.approx(four)
    assert "Prediction: on 4,096 ranks (1,024 nodes) it would take 158 ms" in text
    assert "the largest part would be Python" in text
    assert "Checked against 1 other measured layout, on at most 4 ranks" in text
    assert "by -6%." in text
    assert "do not rely" not in text
    assert "as fast as shared memory" in text
    assert "measured predicted time" in study.svg_text(PREDICTION)


def test_a_measured_network_is_used_beyond_one_node(study):
    machine(study)
    machine(study, nodes=2, slowdown=10)
    solve(study, Layout(), interior=9.9, python=0.1)
    text = text_of(study.page())
    assert row(study, "prediction", 4)["predicted_sums_s"] == pytest.approx(3e-3 * 2)
    assert row(study, "prediction", 8)["predicted_sums_s"] == pytest.approx(30e-3 * 3)
    assert "shared memory" not in text
    assert "Unchecked: no other layout was measured." in text


def test_a_model_that_misses_says_so_and_a_small_lattice_ends_early(study):
    machine(study)
    solve(study, Layout(), "4x4x4x8", interior=9.9, python=0.1)
    solve(study, Layout(1, 4), "4x4x4x8", interior=2.4, python=0.1)
    text = text_of(study.page())
    assert "Prediction to 32 ranks" in text
    assert "cannot be divided further" in text
    assert "by +103%. So do not rely on it here." in text


def test_other_programs_get_no_section(study):
    study.metrics(study.case(1, 1), {"gflops": 5})
    assert "Lattice QCD" not in text_of(study.page())
