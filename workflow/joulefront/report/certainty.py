"""How sure a recommendation is, in plain words."""

from joulefront.report import recommendation, savings, words
from joulefront.report.savings import OneRun, Quantity
from joulefront.stats.intervals import MIN_SAMPLES
from joulefront.store.parquet import Row
from joulefront.units import counted, format_duration


def sentences(row: Row, run: OneRun) -> list[str]:
    """On the saving, the ranked region, the projection, ties and confirmation, in that order."""
    found = [_saving(row, run), recommendation.chosen_on_region(row), _projection(row)]
    found += [_ties(row), _confirmation(row)]
    return list(filter(None, found))


def _ranges(quantities: list[Quantity]) -> str:
    clear, noisy = [], []
    for each in quantities:
        assert each.saved_range
        low, high = each.saved_range
        ends = words.span([abs(low), abs(high)], savings.share)
        if low <= 0 <= high:
            noisy.append(
                f"The difference in {each.subject} is within the noise: from "
                f"{savings.share(high)} less to {savings.share(low)} more."
            )
        else:
            clear.append(
                f"{f'saves {ends} of' if low > 0 else f'adds {ends} to'} the {each.subject}"
            )
    return " ".join(noisy + [f"With 95% confidence it {', and '.join(clear)}."] * bool(clear))


def _saving(row: Row, run: OneRun) -> str:
    if bounded := [each for each in run.leading if each.saved_range]:
        return _ranges(bounded)
    if not run.compared and (ranked := recommendation.comparison(row)):
        return ranked  # the table does not hold the baseline's run
    if not row["full_steps"] and (run.compared or row["n"] < MIN_SAMPLES):
        return f"This may be chance: it takes {MIN_SAMPLES} launches of each case to tell."
    if row["current"]:
        is_refuted = row["confirmation"] == "contradicted"
        return "" if is_refuted else "No case that was tried is clearly better."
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
