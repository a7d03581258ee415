"""The settings of the MPI that were tried against its defaults."""

from collections.abc import Iterator

from joulefront.report import words
from joulefront.report.blocks import MOST_PLOTS, Block, Cell, Subheading, Table, at_most
from joulefront.report.ratios import ratio_cell, ratio_plot
from joulefront.report.results import Results
from joulefront.store.parquet import Row
from joulefront.store.rows import grouped
from joulefront.tables.tuning import why_none_won
from joulefront.units import counted


def blocks(results: Results) -> Iterator[Block]:
    if not results.has("tuning"):
        return
    trials = grouped(results.rows("tuning"), lambda row: row["default_id"]).values()
    shown, left_out = at_most(MOST_PLOTS, trials, "tuned cases", "tuning")
    for rows in shown:
        rows.sort(key=lambda row: row["ratio"] or float("inf"))
        yield Subheading(words.case_name(rows[0]))
        yield _outcome(rows)
        figure = next((row["figure"] for row in rows if row["ratio"]), "time")
        if compared := [row for row in rows if row["ratio"]]:
            title = f"MPI settings: {words.case_name(rows[0])}"
            axis = f"Change in {figure} from the defaults"
            named = [(row["setting"].replace(":", ": "), row) for row in compared]
            yield ratio_plot(f"tuning-{rows[0]['group']}", title, axis, named)
        yield Table(("Setting", f"Change in {figure}", "Verdict", "Remark"), list(map(_row, rows)))
    yield from left_out


def _row(row: Row) -> list[str | Cell]:
    worst = row["worst_ratio"] and f"a mean over sizes; at worst {row['worst_ratio'] - 1:+.1%}"
    verdict = row["verdict"] + ", chosen" * row["chosen"]
    return [row["setting"], ratio_cell(row), verdict, row["reason"] or worst or ""]


def _outcome(rows: list[Row]) -> str:
    chosen = [row["setting"] for row in rows if row["chosen"]]
    start = f"{counted(len(rows), 'setting')}, each tried alone."
    if not chosen:
        return f"{start} {why_none_won(rows)}"
    caveat = " They were never launched together, and their gains may not add up."
    use = f"To use {' and '.join(chosen)}, source {rows[0]['file']} of the results folder."
    return f"{start} {use}{caveat * (len(chosen) > 1)}"
