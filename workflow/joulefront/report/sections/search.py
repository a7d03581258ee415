"""What the search tried, what it ruled out untried, and what that cost."""

from collections.abc import Iterator

from joulefront.report import recommendation, words
from joulefront.report.blocks import MOST_PLOTS, Block, Cell, Subheading, Table, at_most, first_rows
from joulefront.report.results import Results
from joulefront.store.parquet import Row
from joulefront.store.rows import grouped
from joulefront.units import counted, format_duration, format_energy

_MOST_UNTRIED = 20
_PROBES = ("Order", "Configuration", "Probe", "Steps", "Start-up", "A step", "Power", "Full run")


def blocks(results: Results) -> Iterator[Block]:
    searched = [row for row in results.rows("recommendations") if row["cases_tried"]]
    if not searched:
        return
    probes = grouped(results.rows("probes"), lambda row: row["group"])
    untried = (case for case in results.rows("cases") if case["status"] == "untried")
    ruled_out = grouped(untried, lambda case: case["group"])
    shown, left_out = at_most(MOST_PLOTS, searched, "searches", "recommendations")
    yield from left_out
    for row in shown:
        if len(searched) > 1:
            yield Subheading(row["group"])
        yield recommendation.tuning(row)
        if own := probes.get(row["group"]):
            yield (
                "The probes, in their order. Start-up includes the warm-up, and the time of a step "
                "and the power are those after it. Each figure for the full run is by that probe "
                "alone, set against the longest."
            )
            yield from first_rows(_PROBES, (_probe(each, row) for each in own), "probes", "probes")
        yield from _untried(ruled_out.get(row["group"], []))


def _probe(probe: Row, row: Row) -> list[str | Cell]:
    share = words.percent(probe["steps"] / row["full_steps"])
    energy = words.marked(format_energy(probe["energy_j"]), row)
    return [
        str(probe["position"]),
        probe["label"],
        Cell(format_duration(probe["launch_time_s"]), probe["kind"]),
        Cell(f"{probe['steps']:,.0f}", f"{share} of the run"),
        format_duration(probe["warm_up_s"]),
        format_duration(probe["step_s"]),
        words.watts(probe["power_w"]),
        Cell(format_duration(probe["time_s"]), energy),
    ]


def _untried(cases: list[Row]) -> Iterator[Block]:
    if not cases:
        return
    cases = sorted(cases, key=lambda case: case["expected_energy_j"] or float("inf"))
    shown, left_out = at_most(_MOST_UNTRIED, cases, "cases, those of least energy,", "cases")
    yield (
        f"Ruled out untried: {counted(len(cases), 'case')}. What was expected of each comes from "
        "the search's model of the cases that it tried, and is a rough guess."
    )
    yield from left_out
    rows = [
        [
            case["label"],
            format_duration(case["expected_time_s"]) if case["expected_time_s"] else "",
            format_energy(case["expected_energy_j"]) if case["expected_energy_j"] else "",
            words.sentence(case["reason"]),
        ]
        for case in shown
    ]
    yield Table(("Configuration", "Expected time", "Expected energy", "Why not tried"), rows)
