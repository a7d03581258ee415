"""How the figures were made."""

from collections.abc import Iterator

from joulefront.report import words
from joulefront.report.blocks import Block
from joulefront.report.results import Results
from joulefront.stats.intervals import MIN_SAMPLES

_LAUNCHES = (
    "Cases are launched in shuffled rounds, so that a drifting machine favours none. Warm-up, "
    "failed and confirming launches are not ranked, nor are those of an earlier version of "
    "a program or its inputs.",
    "A figure is the median over launches. Its 95% interval lies between two order statistics, "
    f"assumes no distribution, and needs {MIN_SAMPLES} launches. The ratio of two cases is the "
    "median of the ratios within rounds where they shared enough of them, and otherwise "
    "the ratio of their medians.",
)
_PROBES = (
    "A long run is tried in probes, which take only its first steps. The longest probe is "
    "projected to the full run, from its start-up and the pace of its steps after the warm-up. "
    "Every other probe is set against that one over the same steps, since ratios between cases "
    "are steadier than the course of a run.",
    "The 95% interval of a projection allows for noise, drift and rare slow steps, but not for a "
    "later stage that does other work. Limits are held against its upper end.",
)


def blocks(results: Results) -> Iterator[Block]:
    measured = [case for case in results.rows("cases") if case["energy_method"]]
    if not measured:
        return
    if any(case["full_steps"] for case in measured):
        yield from _PROBES
    if not all(case["full_steps"] for case in measured):
        yield from _LAUNCHES
    yield (
        "Node-hours are the whole command's time, times its nodes, however few of their cores it "
        "uses. The saving for one run is the difference between the two cases' figures, and its "
        "interval is that of their ratio. Two cases tie if that interval includes 1."
    )
    if any(case["rate_metric"] for case in measured):
        yield (
            "A program with `rate` is compared for each unit of work, launch by launch: its time "
            "is 1 over the rate that it printed, and its energy is the mean power over that rate. "
            "Its saving is for the work that the baseline does in one run."
        )
    kinds = words.listed(list(dict.fromkeys(map(words.energy_kind, measured))))
    yield (
        f"Energy is {kinds}. It is the sum over all of a case's nodes, with their idle power; a "
        "word in brackets after it is its boundary. The error of the sensor or model is in no "
        "interval, and is given apart, as the systematic range."
    )
    if any(map(words.is_mixed, measured)):
        yield (
            "A sensor on a part of the node favours slow settings, since the rest draws power for "
            "as long as a run lasts. So cases are ranked on the measured part plus a modelled "
            "rest. The choice is made again at both ends of that model's range, and the "
            "recommendation says if it changes."
        )
    if any(map(words.is_modelled, measured)):
        stated = words.listed(results.facts.get("model", []))
        yield (
            f"{stated} The model sees only time and CPU time, so it cannot tell what clocks, caps "
            "or memory traffic do to power."
        )
