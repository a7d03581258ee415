"""What became slower, faster or hungrier since the baseline, and what else differs."""

from collections import Counter
from collections.abc import Iterator

from joulefront.report import metrics, words
from joulefront.report.blocks import Block, Table, first_rows
from joulefront.report.ratios import ratio_cell, ratio_plot
from joulefront.report.results import Results
from joulefront.store.parquet import Row
from joulefront.store.rows import grouped
from joulefront.tables.comparison import (
    LEAST_EFFECT,
    RATE,
    REGRESSIONS,
    figure_name,
    size_of_change,
)
from joulefront.tables.metric_changes import METRIC
from joulefront.units import counted


def blocks(results: Results) -> Iterator[Block]:
    if not results.has("changes"):
        return
    rows = sorted(results.rows("changes"), key=_by_interest)
    changed = [row for row in rows if row["verdict"] not in ("same", "unknown")]
    yield _outcome(rows, changed)
    for reason, count in Counter(r["reason"] for r in rows if r["verdict"] == "unknown").items():
        yield f"Not compared: {counted(count, 'figure')}, with {reason}."
    drawn = (row for row in rows if row["ratio"] and row["figure"] != METRIC)
    for figure, own in grouped(drawn, _plotted).items():
        several = len({row["group"] for row in own}) > 1
        named = [(words.case_name(row) if several else row["label"], row) for row in own]
        title = f"{figure.capitalize()} against the baseline"
        better = "Right" if figure == RATE else "Left"
        yield ratio_plot(f"baseline-{figure}", title, f"Change in {figure}", named, better)
    cells = (
        [
            words.case_name(r),
            figure_name(r),
            r["verdict"],
            ratio_cell(r),
            _values(r),
            r["reason"] or "",
        ]
        for r in changed
    )
    headings = ("Case", "Figure", "Verdict", "Change", "Medians", "Reason")
    yield from first_rows(headings, cells, "changes", "changes")
    facts = [[r["name"], r["old"] or "", r["new"] or ""] for r in results.rows("differences")]
    yield "What else differs:" if facts else "Nothing that was recorded of the two studies differs."
    if facts:
        yield Table(("Fact", "In the baseline", "Now"), facts)


def _plotted(row: Row) -> str:
    """The rates of all programs share a figure."""
    return RATE if row["figure"] == RATE else figure_name(row)


def _values(row: Row) -> str:
    if row["old"] is None:
        return ""
    return f"from {metrics.number(row['old'])} to {metrics.number(row['new'])}"


def _by_interest(row: Row) -> tuple[bool, bool, float]:
    return row["verdict"] not in REGRESSIONS, row["verdict"] == "same", -size_of_change(row)


def _outcome(rows: list[Row], changed: list[Row]) -> str:
    if not (known := sum(row["verdict"] != "unknown" for row in rows)):
        return "No case could be compared with the baseline. Programs and factors must match."
    worse = sum(row["verdict"] in REGRESSIONS for row in changed)
    return (
        f"Against `{rows[0]['baseline']}`, {len(changed) or 'none'} of {counted(known, 'figure')} "
        f"changed{f', {worse} for the worse' * bool(changed)}. A change counts from "
        f"{LEAST_EFFECT:.0%}, and each study may drift by {rows[0]['drift']:.1%}."
    )
