"""What each figure shows, read from its CSV file, its SVG file and its caption."""

import pytest

from joulefront.cases.case import Layout
from joulefront.report import drawing, fronts
from joulefront.report.blocks import Plot
from joulefront.report.drawing import drawn
from joulefront.report.results import Results
from joulefront.report.sections import power, scaling, weak_scaling
from report.constructed import MODELLED, text_of

pytestmark = pytest.mark.filterwarnings("error")


def lines_of(section, study):
    """The points of each line that the section's first figure draws."""
    plot = next(b for b in section.blocks(Results(study.write())) if isinstance(b, Plot))
    with drawn(plot, "name") as figure:
        lines = [line for line in figure.axes[0].lines if line.get_linestyle() != "None"]
        return [line.get_xydata().tolist() for line in lines if len(line.get_xydata())]


@pytest.mark.parametrize(
    ("time_s", "is_current", "reason"),
    [(10.1, False, "is the simpler way to run."), (10.1, True, "is today's way."), (9, False, "")],
)
def test_the_front_says_why_a_case_that_looks_beaten_is_chosen(study, time_s, is_current, reason):
    study.case(10, 500, variant="lucky", on_front=True, ties_with_recommended=True)
    study.recommend(chosen := study.case(time_s, 505, variant="plain"))
    chosen.update(on_front=not reason, current=is_current)
    stored = Results(study.write())
    caption = fronts.plot(stored.rows("recommendations")[0], stored.rows("cases")).caption
    assert ("only within the noise" in caption) == bool(reason)
    assert caption.partition("is preferred because it ")[2].startswith(reason)


def test_the_front_shows_standings_limits_and_that_energy_is_modelled(study):
    study.kind = MODELLED
    study.case(10, 900, variant="fast", on_front=True)
    study.recommend(study.case(20, 500, variant="frugal"), deadline_s=25, energy_budget_j=1e6)
    study.case(21, 505, variant="alike", ties_with_recommended=True)
    study.case(22, 800, variant="poor")
    study.case(30, 400, variant="throttled", on_front=None)
    page = text_of(study.page())
    rows = study.data("front-solver")
    standings = ["front", "recommended", "tie for recommended", "off the front", "not ranked"]
    assert [row["standing"] for row in rows] == standings
    assert (rows[1]["energy_low_j"], rows[1]["energy_method"]) == ("480.0", "modelled")
    text = study.svg_text("front-solver")
    assert "Modelled energy, node level (J)" in text
    assert "frugal (recommended)" in text
    assert "deadline of 25.0 s energy budget of 1.00 MJ, off the axis" in text
    assert "800 J modelled 95%: 768 J to 832 J" in page
    assert "Strong scaling" not in page


def test_scaling_names_its_base_and_skips_work_that_is_not_fixed(study):
    study.case(80, 1, layout=Layout(1, 2), on_front=True)
    study.case(25, 1, layout=Layout(1, 4, 2))
    for threads in (1, 2):
        study.case(1, 1, "ceilings", layout=Layout(1, 1, threads), on_front=None)
    page = text_of(study.page())
    assert "base case is 2 ranks \N{MULTIPLICATION SIGN} 1 thread, at 80.0 s" in page
    assert "80% of the ideal" in page
    wide = study.data("scaling-solver")[1]
    assert (wide["cores"], wide["speedup"]) == ("8", "3.2")
    # Launches of two cases are not paired, so both cases' 4% add up.
    assert float(wide["speedup_high"]) / 3.2 == pytest.approx(1.058, abs=0.002)
    assert "Strong scaling: ceilings" not in page


def test_scaling_joins_only_the_fastest_layouts_of_one_variant(study):
    study.case(8, 1, variant="a", on_front=True)
    study.case(5, 1, variant="a", layout=Layout(1, 2))
    study.case(7, 1, variant="a", layout=Layout(1, 1, 2))
    study.case(16, 1, variant="b")
    study.case(4, 1, variant="b", layout=Layout(1, 4))
    ideal, a, b = lines_of(scaling, study)
    assert ideal == [[1, 1], [2, 2], [4, 4]]
    assert (a, b) == ([[1, 1], [2, 1.6]], [[1, 0.5], [4, 2]])


def test_long_names_of_rows_leave_room_for_the_axes():
    names = ["W" * 60 + " end", "2,048 ranks on 64 nodes, cpu_mhz=2450", "short"]
    with drawn(Plot("", "", "", [], lambda axes: drawing.rows(axes, names)), "name") as figure:
        (axes,) = figure.axes
        widest, *others = (label.get_text() for label in axes.get_yticklabels())
        assert axes.get_position().width > 0.4
    assert widest.count("\n") == 1 and widest.endswith("end")
    assert [" ".join(name.split()) for name in others] == names[1:]


def test_cases_on_gpus_scale_from_a_base_of_their_own(study):
    for ranks, cpu_s, gpu_s in ((8, 100, 4), (16, 50, 2.5)):
        study.case(cpu_s, 1, layout=Layout(1, ranks, 4))
        study.case(gpu_s, 1, layout=Layout(1, ranks // 4, 1, 2))
    on_cores, on_gpus = (b for b in scaling.blocks(Results(study.write())) if isinstance(b, Plot))
    assert [(row["cores"], row["efficiency"]) for row in on_cores.data] == [(32, 1), (64, 1)]
    assert [(row["gpus"], row["efficiency"]) for row in on_gpus.data] == [(4, 1), (8, 0.8)]
    assert "The fastest on 8 GPUs" in on_gpus.caption


def test_the_roofline_is_for_one_node_and_marks_cached_kernels(study):
    def unranked(group, layout, **metrics):
        study.metrics(study.case(1, 1, group, layout=layout, on_front=None), metrics)

    study.fact("last_level_cache_bytes", 2**25)
    unranked("stream", Layout(1, 1, 4), read_gbs=50)
    unranked("fma", Layout(1, 1, 4), peak_double_gflops=200)
    unranked("large", Layout(2, 8), gflops=40, flop_per_byte=0.5, working_set_bytes=2**33)
    unranked("small", Layout(1, 2), gflops=40, flop_per_byte=0.5, working_set_bytes=2**24)
    unranked("dense", Layout(1, 4), gflops=180, flop_per_byte=30)
    unranked("wide", Layout(1, 8), gflops=40, flop_per_byte=0.5)
    unranked("gpu", Layout(gpus=1), gflops=900, flop_per_byte=0.5)
    page = text_of(study.page())
    read, peak, large, small, _ = study.data("roofline-4-threads")
    assert (read["read_gbs"], peak["rate_gflops"]) == ("50.0", "200.0")
    assert (large["rate_gflops"], large["near_cache"]) == ("20.0", "False")
    assert (small["share_of_memory_roof"], small["near_cache"]) == ("1.6", "True")
    assert "80% to 160% of the memory roof, or 90% of the highest peak" in page
    assert "last-level cache (32 MiB)" in page
    assert "ceilings on as many cores: 1 case" in page
    assert "1 case on GPUs" in page


def test_latencies_are_medians_of_current_sound_measuring_launches(study):
    case = study.case(1, 1, "mpi", layout=Layout(1, 2), on_front=None)
    study.metrics(case, {"latency.barrier.0": 1, "latency.bcast.4096": 5, "latency.x": 9})
    for unsound in ({"current": False}, {"status": "invalid"}, {"phase": "warmup"}):
        study.metrics(case, {"latency.bcast.4096": 500}, **unsound)
    study.page()
    _, bcast = study.data("latency-mpi")
    assert (bcast["n"], bcast["latency_us"], bcast["latency_high_us"]) == ("7", "5.0", "5.2")
    assert "4 KiB" in study.svg_text("latency-mpi")


def test_latencies_of_several_rank_counts_are_set_side_by_side(study):
    for ranks in (2, 8):
        case = study.case(1, 1, "mpi", layout=Layout(1, ranks), on_front=None)
        sizes = {f"latency.bcast.{size}": ranks * size for size in (8, 64)}
        study.metrics(case, {"latency.barrier.0": ranks, **sizes}, shares=[1])
    study.page()
    by_ranks = [(row["ranks"], row["latency_us"]) for row in study.data("latency-mpi-by-ranks")]
    assert by_ranks == [("2", "2.0"), ("8", "8.0"), ("2", "16.0"), ("8", "64.0")]
    assert len(study.data("latency-mpi-bcast")) == 4


def test_bags_are_marked_simulated_and_set_guesses_apart(study):
    study.kind = MODELLED
    study.schedule("1 node", 100, 1000, recommended=True, on_front=True)
    study.schedule("2 nodes", 55, 1005, on_front=True)
    study.schedule("4 nodes", 30, 1200, on_front=True)
    study.schedule("crowded", 20, 500, contention_measured=False)
    study.add("schedules", bag="empty", remedy="nothing was measured")
    page = text_of(study.page())
    assert "1 node 100 s simulated 95%: 96.0 s to 104 s 1.00 kJ simulated, modelled" in page
    assert "2 nodes: 55.0 s, simulated" in page
    assert "not measured, so they are not ranked" in page
    assert "The bag empty was not simulated: nothing was measured." in page
    assert "Energy, simulated, modelled (kJ)" in study.svg_text("bag-night-solver")
    crowded = study.data("bag-night-solver")[-1]
    assert (crowded["standing"], crowded["simulated_energy_j"]) == (
        "assumes no contention",
        "500.0",
    )


def test_power_shows_phases_and_leaves_gaps_open(study):
    launch = {"launch_id": "one", "case_id": study.case(3, 9, on_front=None)["case_id"]}
    for host in "abcdef":
        for time, watts in enumerate([40, None, 90]):
            row = {"kind": "sensor", "name": "package-0", "time_s": time, "power_w": watts}
            study.add("power", **launch, host=host, **row)
        study.add("power", **launch, host=host, kind="region", name="timed", time_s=1, end_s=2)
    assert "Only 4 of 6 nodes are shown" in study.page()
    assert "timed (ranked)" in study.svg_text("power-solver")
    curves = lines_of(power, study)
    assert len(curves) == 4
    assert str(curves[0]) == "[[0.0, 40.0], [1.0, nan], [2.0, 90.0]]"


def test_a_front_of_cpu_and_gpu_cases_names_the_boundary_with_the_cards(study):
    study.recommend(study.case(20, 500))
    study.case(10, 900, layout=Layout(gpus=1), on_front=True, energy_boundary="package+gpu")
    study.page()
    assert "package+gpu level" in study.svg_text("front-solver")


def test_a_median_at_the_end_of_its_interval_is_no_bound_and_a_cost_names_its_region(study):
    study.recommend(study.case(20, 500, energy_low_j=500), energy_kwh=0.5)
    page = study.page()
    assert "500 J (95%: 500 J to 520 J)" in page
    assert "0.500 kWh, for the region 'timed' only" in text_of(page)


def test_a_lucky_setting_of_the_mpi_is_no_speed_up(study):
    study.case(80, 1, on_front=True)
    study.case(50, 1, layout=Layout(1, 2))
    lucky = {"variant": "tuning=bcast:nb", "factors": '{"tuning": "bcast:nb"}', "on_front": None}
    study.case(40, 1, layout=Layout(1, 2), **lucky)
    _, plot = scaling.blocks(Results(study.write()))
    assert "has a speed-up of 1.60" in plot.caption


def test_weak_scaling_sets_no_case_against_itself(study):
    for variant, ranks, time_s in (("lone", 1, 9), ("", 2, 10), ("", 8, 20)):
        study.case(time_s, 1, variant=variant, layout=Layout(1, ranks), weak_series="solver")
    _, plot = weak_scaling.blocks(Results(study.write()))
    assert " is 50% (95%: " in plot.caption
    assert len(plot.data) == 2
