"""The plots of the page on past jobs."""

from collections.abc import Sequence
from datetime import date, timedelta

from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from joulefront.jobs.totals import Figures
from joulefront.report import drawing
from joulefront.report.blocks import Plot
from joulefront.report.jobs import summary
from joulefront.report.words import one_line
from joulefront.units import JOULES

_KWH = JOULES["kWh"]
_PLAIN = "{x:,.10g}"
Series = tuple[str, str, Sequence[float | None]]  # a label, a colour and the values


def _energy_label(found: Figures) -> str:
    return ", ".join(filter(None, ("Energy in kWh", summary.mark(found))))


def _bars(axes: Axes, names: list[str], series: list[Series], label: str, unit: float) -> None:
    left = [0.0] * len(names)
    for name, colour, values in series:
        if any(widths := [(value or 0) / unit for value in values]):
            axes.barh(range(len(names)), widths, 0.65, left, color=colour)
            drawing.key(axes, name, color=colour, marker="s")
            left = [a + b for a, b in zip(left, widths, strict=True)]
    drawing.rows(axes, names)
    axes.set_xlim(0, 1.03 * max(left) or 1)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=unit == 1))
    axes.xaxis.set_major_formatter(StrMethodFormatter(_PLAIN))
    axes.set_xlabel(label)


def outcomes(found: Figures) -> Plot:
    rows = [{"outcome": summary.OUTCOMES[key], **own} for key, own in found["outcomes"].items()]
    series: list[Series] = [("runs", drawing.BLUE, [row["runs"] for row in rows])]
    label, unit, caption = "Runs", 1.0, "The energy is unknown, so runs are counted."
    if found["total_energy_j"]:
        kinds = (("measured", drawing.BLUE), ("modelled", drawing.ORANGE))
        series = [(k, colour, [row[f"{k}_energy_j"] for row in rows]) for k, colour in kinds]
        label, unit, caption = "Energy in kWh", _KWH, "Energy, by how each run ended."
    names = [row["outcome"] for row in rows]
    return Plot(
        "outcomes",
        "How the jobs ended",
        caption,
        rows,
        lambda axes: _bars(axes, names, series, label, unit),
        drawing.height_for(len(rows)),
    )


def groups(found: Figures, shown: list[Figures]) -> list[Plot]:
    if not found["total_energy_j"]:
        return []
    rows = []
    for group in shown:
        whole, wasted = group["total_energy_j"] or 0, group["wasted_energy_j"] or 0
        lost = group["unfinished_total_energy_j"] or 0
        parts = {"unfinished_j": lost, "idle_j": max(wasted - lost, 0), "other_j": whole - wasted}
        rows.append({"name": group["name"], **parts, "modelled_j": group["modelled_energy_j"]})
    kinds = (
        ("did not complete", drawing.RED, "unfinished_j"),
        ("idle cores", drawing.ORANGE, "idle_j"),
        ("the rest", drawing.BLUE, "other_j"),
    )
    series: list[Series] = [(name, colour, [r[key] for r in rows]) for name, colour, key in kinds]
    names = [f"{number}. {one_line(row['name'], 18)}" for number, row in enumerate(rows, 1)]

    def draw(axes: Axes) -> None:
        _bars(axes, names, series, _energy_label(found), _KWH)

    caption = "The groups that are listed below."
    return [Plot("groups", "Energy by group", caption, rows, draw, drawing.height_for(len(rows)))]


def timeline(found: Figures) -> list[Plot]:
    if len(rows := found["timeline"]) < 2:
        return []
    starts = [date.fromisoformat(row["first_day"]) for row in rows]
    length = date.fromisoformat(rows[0]["last_day"]) - starts[0] + timedelta(1)
    unit = {1: "day", 7: "week"}.get(length.days, "month" if length.days < 32 else "year")
    kinds = (
        ("completed", drawing.BLUE, "completed_energy_j"),
        ("did not complete", drawing.RED, "unfinished_energy_j"),
        ("running or unknown", drawing.GREY, "other_energy_j"),
    )

    def draw(axes: Axes) -> None:
        bottom, places = [0.0] * len(rows), date2num(starts)  # type: ignore[no-untyped-call]
        for name, colour, key in kinds:
            if any(heights := [row[key] / _KWH for row in rows]):
                axes.bar(places, heights, 0.85 * length.days, bottom, align="edge", color=colour)
                drawing.key(axes, name, color=colour, marker="s")
                bottom = [a + b for a, b in zip(bottom, heights, strict=True)]
        ticks = AutoDateLocator(minticks=2, maxticks=7)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(ticks)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(ticks, show_offset=False))  # type: ignore[no-untyped-call]
        axes.yaxis.set_major_formatter(StrMethodFormatter(_PLAIN))
        axes.set_ylim(0, 1.05 * max(bottom) or 1)
        axes.set_ylabel(_energy_label(found))

    caption = f"A job counts in the {unit} of its end or, where that is unknown, of its submission."
    return [Plot("timeline", f"Energy by {unit}", caption, rows, draw)]


def histogram(rows: list[Figures], title: str, x_label: str, key: str, caption: str) -> list[Plot]:
    def draw(axes: Axes) -> None:
        places, heights = ([row[name] for row in rows] for name in ("from", key))
        axes.bar(places, heights, 0.094, align="edge", color=drawing.BLUE)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=key == "jobs"))
        axes.yaxis.set_major_formatter(StrMethodFormatter(_PLAIN))
        axes.set(xlim=(0, 1), xlabel=x_label, ylabel=key.replace("_", "-").capitalize())

    return [Plot(title, title, caption, rows, draw)] if rows else []
