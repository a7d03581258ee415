"""joulefront compare: what changed between two results folders."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from joulefront.cli.common import JsonFlag, emit, option
from joulefront.errors import BadInput
from joulefront.text_table import table_lines
from joulefront.units import counted

if TYPE_CHECKING:
    from joulefront.tables.comparison import Comparison

_REGRESSION_STATUS = 3
_MOST_UNKNOWN = 20  # the most figures that are listed as not compared
_Folder = Annotated[Path, typer.Argument(help="A results folder.", show_default=False)]


def compare(
    old: _Folder,
    new: _Folder,
    earlier: Annotated[
        list[Path] | None, option("FOLDER", "Another study like OLD; shows how far studies drift.")
    ] = None,
    least_effect: Annotated[
        float, typer.Option(metavar="SHARE", help="The smallest change that matters.")
    ] = 0.03,
    as_json: JsonFlag = False,
) -> None:
    """Find what became slower, faster or hungrier, and which metrics changed. Exits with 3 for a
    regression, else with 2 if anything could not be compared."""
    from joulefront.tables import comparison

    if not 0 < least_effect < 1:
        raise BadInput(f"--least-effect is a share such as 0.03, not {least_effect:g}")
    before, after, *others = map(comparison.ComparedStudy.read, [old, new, *(earlier or [])])
    found = comparison.compare(before, after, others, least_effect)
    if not before.cases.keys() & after.cases.keys():
        raise BadInput("the two studies have no case in common: programs and factors must match")
    unknown = found.unknown
    data = {
        "changes": found.changes,
        "compared": len(found.rows) - len(unknown),
        "unknown": unknown,
        "unmatched_cases": len(before.cases.keys() ^ after.cases.keys()),
        "metrics_not_compared": found.other_metrics,
        "drift": found.drift,
        "provenance": found.provenance,
    }
    emit(as_json, data, "\n".join(_lines(found, data)))
    if found.has_regression:
        raise typer.Exit(_REGRESSION_STATUS)
    if unknown:  # a script that tests the status must not take missing evidence for success
        first = unknown[0]
        raise BadInput(
            f"{counted(len(unknown), 'figure')} could not be compared, such as the "
            f"{comparison.figure_name(first)} of {first['group']}, {first['label']}, with "
            f"{first['reason']}"
        )
    if not any(row.get("ratio") for row in found.rows):
        raise BadInput("no case can be compared: none works in both studies")


def _change(row: dict[str, Any]) -> str:
    from joulefront.report.metrics import number
    from joulefront.tables.comparison import figure_name

    case = f"{row['group']}, {row['label']}"
    if row["verdict"] in ("fails", "fixed"):
        return f"{case}: {row['reason']}"
    parts = []
    if row.get("ratio"):
        value, low, high = (f"{row[key] - 1:+.1%}" for key in ("ratio", "ratio_low", "ratio_high"))
        parts.append(f"{value} ({low} to {high})")
    if "old" in row:
        parts.append(f"from {number(row['old'])} to {number(row['new'])}")
    return f"{case}: {figure_name(row)} {', '.join(parts)}"


def _lines(found: "Comparison", data: dict[str, Any]) -> list[str]:
    from joulefront.report.words import listed
    from joulefront.tables.comparison import figure_name
    from joulefront.tables.metric_changes import METRIC

    lines = table_lines((row["verdict"], _change(row)) for row in found.changes)
    lines.append(
        f"{len(found.changes) or 'None'} of {counted(data['compared'], 'figure')} changed. The "
        f"intervals hold together with 95% confidence, if each study drifts by {found.drift:.1%}."
    )
    for row in found.unknown[:_MOST_UNKNOWN]:
        case = f"{row['group']}, {row['label']}"
        lines.append(f"Not compared: the {figure_name(row)} of {case}, with {row['reason']}.")
    if (rest := len(found.unknown) - _MOST_UNKNOWN) > 0:
        lines.append(f"Not compared: {counted(rest, 'more figure')}, which --json lists.")
    if found.other_metrics:
        names = listed(found.other_metrics)
        lines.append(f"Metrics that a study lacks, or has too few launches of: {names}.")
    costs = (row for row in found.rows if row["figure"] != METRIC)
    if broken := sum(row["verdict"] == "same" and not row.get("ratio") for row in costs):
        lines.append(f"Failing in both studies: {counted(broken, 'case')}.")
    facts = (f"  {row['name']}: {row['old']} -> {row['new']}" for row in found.provenance)
    return [*lines, *(["What differs:", *facts] if found.provenance else [])]
