"""How sure a recommendation is, in plain words."""

from joulefront.report import recommendation, savings, words
from joulefront.report.savings import OneRun, Quantity
from joulefront.stats.intervals import MIN_SAMPLES
from joulefront.store.parquet import Row
from joulefront.units import counted, format_duration


def sentences(row: Row, run: OneRun) -> list[str]:
    """On the saving, the projection, ties and confirmation, in that order."""
    found = [_saving(row, run), _projection(row), _ties(row), _confirmation(row)]
    return list(filter(None, found))


def _range(quantity: Quantity) -> str:
    assert quantity.saved_range
    (low, high), noun = quantity.saved_range, quantity.subject
    if low <= 0 <= high:
        return (
            f"The difference in {noun} is within the noise: from {savings.share(high)} less to "
            f"{savings.share(low)} more."
        )
    ends = words.span([abs(low), abs(high)], savings.share)
    effect = f"saves {ends} of" if low > 0 else f"adds {ends} to"
    return f"With 95% confidence it {effect} the {noun}."


def _saving(row: Row, run: OneRun) -> str:
    if bounded := [each for each in run.leading if each.saved_range]:
        return " ".join(map(_range, bounded))
    if not row["full_steps"] and (run.compared or row["n"] < MIN_SAMPLES):
        return f"This may be chance: it takes {MIN_SAMPLES} launches of each case to tell."
    if row["current"]:
        return "No case that was tried is clearly better." * (row["confirmation"] != "contradicted")
    if row["full_steps"] or not row["node_hours_low"]:
        return ""
    per_hour = row["launch_time_s"] / row["node_hours"]
    ends = [row["node_hours_low"] * per_hour, row["node_hours_high"] * per_hour]
    return f"With 95% confidence a typical run takes {words.span(ends, format_duration)}."


def _projection(row: Row) -> str:
    if not row["projected"]:
        return ""
    share = savings.share(min(row["probed_steps"] / row["full_steps"], 1))
    ends = words.span([row["time_low_s"], row["time_high_s"]], format_duration)
    return f"The full run is projected from {share} of its steps, and should take {ends}."


def _ties(row: Row) -> str:
    if not (ties := row["ties"]):
        return ""
    others = words.one_line(ties[0], 80) if len(ties) == 1 else counted(len(ties), "other case")
    return f"In {words.energy_noun(row)} it ties with {others}."


def _confirmation(row: Row) -> str:
    """A contradiction stands among the warnings."""
    return "" if row["confirmation"] == "contradicted" else recommendation.verdict(row)
