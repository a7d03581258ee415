"""How the figures were made."""

from collections.abc import Iterator

from joulefront.report import words
from joulefront.report.blocks import Block
from joulefront.report.results import Results
from joulefront.stats.intervals import MIN_SAMPLES


def blocks(results: Results) -> Iterator[Block]:
    measured = [case for case in results.rows("cases") if case["energy_method"]]
    if not measured:
        return
    yield (
        "Cases are launched in shuffled rounds, so that a drifting machine favours none. Warm-up, "
        "failed and confirming launches are not ranked, nor are those of an earlier version of "
        "a program or its inputs."
    )
    yield (
        "A figure is the median over launches. Its 95% interval lies between two order statistics, "
        f"assumes no distribution, and needs {MIN_SAMPLES} launches. A saving or a slowdown is the "
        "median of the ratios within rounds where two cases shared enough of them, and otherwise "
        "the ratio of their medians. Two cases tie if the interval of their ratio includes 1."
    )
    if any(case["rate_metric"] for case in measured):
        yield (
            "A program with `rate` is compared for each unit of work, launch by launch: its time "
            "is 1 over the rate that it printed, and its energy is the mean power over that rate."
        )
    kinds = words.listed(list(dict.fromkeys(map(words.energy_kind, measured))))
    yield (
        f"Energy is {kinds}. It is the sum over all of a case's nodes, with their idle power; a "
        "word in brackets after it is its boundary. Intervals show only how launches vary: the "
        "error of the sensor or model is given apart, as the systematic range."
    )
    if any(map(words.is_modelled, measured)):
        stated = words.listed(results.facts.get("model", []))
        yield (
            f"{stated} The model sees only time and CPU time, so it cannot tell what clocks, caps "
            "or memory traffic do to power."
        )
