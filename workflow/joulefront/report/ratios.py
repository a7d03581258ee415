"""Rows with a `ratio`, its interval and a `verdict`, as cells and as a figure."""

from matplotlib.axes import Axes

from joulefront.report import drawing, words
from joulefront.report.blocks import Cell, Plot, cell
from joulefront.store.parquet import Row
from joulefront.store.rows import columns, figure_of

_MOST_ROWS = 40
_COLOURS = {
    "better": (drawing.BLUE, "o", ("faster", "thriftier")),
    "worse": (drawing.RED, "s", ("slower", "hungrier")),
    "unclear, or too small": (drawing.GREY, "D", ("same", "unknown")),
}


def ratio_cell(row: Row) -> str | Cell:
    return cell(figure_of(row, "ratio"), lambda r: f"{r - 1:+.1%}") if row["ratio"] else ""


def ratio_plot(
    name: str, title: str, axis: str, named: list[tuple[str, Row]], better: str = "Left"
) -> Plot:
    """Plot the first of the named rows, from the top down."""
    shown = named[:_MOST_ROWS]

    def draw(axes: Axes) -> None:
        axes.axvline(1, color=drawing.INK, linewidth=1)
        for label, (colour, marker, verdicts) in _COLOURS.items():
            points = [
                (figure_of(row, "ratio"), drawing.exact(place))
                for place, (_, row) in enumerate(shown)
                if row["verdict"] in verdicts
            ]
            if points:
                drawing.marks(axes, points, color=colour, marker=marker, markersize=4)
                drawing.key(axes, label, color=colour, marker=marker)
        axes.plot([0.97, 1.03], [0, 0], linestyle="none")  # the axis spans at least 3% each way
        drawing.log_axis(axes, "x", form=lambda ratio: f"{ratio - 1:+.0%}")
        drawing.rows(axes, [words.one_line(text, 90) for text, _ in shown])
        axes.set_xlabel(axis)

    first = f"The first {len(shown)} of {len(named):,}. " * (len(shown) < len(named))
    joint = "The intervals all hold together with 95% confidence."
    caption = f"{first}{better} of the line is better. {joint}"
    names = ("ratio", "ratio_low", "ratio_high", "verdict")
    data = [{"name": text} | columns(row, *names) for text, row in named]
    return Plot(name, title, caption, data, draw, drawing.height_for(len(shown)))
