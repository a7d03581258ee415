"""The look that all figures share."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, MaxNLocator, NullLocator

from joulefront.report import layout
from joulefront.report.blocks import Plot
from joulefront.stats.intervals import Estimate
from joulefront.units import SECONDS, format_duration, unit_factor

# Okabe and Ito's colours for colour-blind readers, without the yellow. Shapes differ as well.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#222222", "#8A8A8A")
BLUE, RED, GREEN, PINK, ORANGE, SKY, INK, GREY = _COLOURS
SERIES: list[dict[str, Any]] = [
    {"color": colour, "marker": marker} for colour, marker in zip(_COLOURS, "os^DvPX<", strict=True)
]

_MOST_VECTOR_POINTS = 400  # more are drawn as a bitmap, to keep the page small
_STYLE = {
    "text.parse_math": False,
    "text.hinting": "none",  # faster, and as wide in the bitmap as in the other formats
    "svg.fonttype": "none",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": layout.TEXT_SIZE,
    "figure.dpi": 220,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.titley": 1.0,  # or each drawing would measure the axes again
    "grid.color": "#E8E8E8",
    "legend.frameon": False,
    "legend.labelspacing": 0.35,
    "legend.handlelength": 1.7,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.2,
    "legend.borderaxespad": 0,
}


class Tips(Artist):
    """The texts that points show on hover. This artist draws nothing."""

    def __init__(self, places: Sequence[tuple[float, float]], texts: Sequence[str], zorder: float):
        super().__init__()
        self.places, self.texts, self.zorder = places, texts, zorder


@contextmanager
def drawn(plot: Plot, name: str) -> Iterator[Figure]:
    """The finished figure, with its legend below. Save it inside the block, where styles hold."""
    style = _STYLE | {"svg.hashsalt": name}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        # The SVG keeps such a letter as text, for the browser's fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        canvas = FigureCanvasAgg(Figure())
        axes = canvas.figure.add_subplot()
        plot.draw(axes)
        layout.FigureLayout(canvas, axes).arrange(plot.title, plot.height)
        yield canvas.figure


def key(axes: Axes, label: str, **style: Any) -> None:
    """An entry of the legend. Entries keep the order of these calls."""
    # Matplotlib would hide a label that starts with an underscore; the space is stripped later.
    axes.plot([], [], label=f" {label}", **{"linestyle": "none", **style})


def exact(value: float) -> Estimate:
    return Estimate(value, None, None, 1)


def scaled(figure: Estimate, divisor: float) -> Estimate:
    low, high = (None if end is None else end / divisor for end in (figure.low, figure.high))
    return Estimate(figure.value / divisor, low, high, figure.n)


def marks(
    axes: Axes, points: Sequence[tuple[Estimate, Estimate]], tips: Sequence[str] = (), **style: Any
) -> None:
    """Points with their 95% intervals, joined if the style has a `linestyle`.

    `tips`, from `words.tip`, are what they show on hover. A `label` gives them a legend entry.
    """
    label = style.pop("label", None)
    shared = {"rasterized": len(points) > _MOST_VECTOR_POINTS, "zorder": style.pop("zorder", 3)}
    bar = {"color": style["color"], "linewidth": 1, "alpha": 0.7, **shared}
    if wide := [(y.value, x.low, x.high) for x, y in points if x.low is not None]:
        axes.hlines(*zip(*wide, strict=True), **bar)
    if tall := [(x.value, y.low, y.high) for x, y in points if y.low is not None]:
        axes.vlines(*zip(*tall, strict=True), **bar)
    xs, ys = [x.value for x, _ in points], [y.value for _, y in points]
    axes.plot(xs, ys, **{"linestyle": "none", **style, **shared})
    if tips:
        axes.add_artist(Tips(list(zip(xs, ys, strict=True)), tips, shared["zorder"]))
    if label is not None:
        key(axes, label, **style)


def tag(axes: Axes, text: str, x: float, y: float) -> None:
    """A word beside a point, on whichever side has room."""
    leader = {"arrowstyle": "-", "color": INK, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 3}
    place: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "center"}
    axes.annotate(text, (x, y), (0, 0), arrowprops=leader, label=layout.TAG, zorder=9, **place)


def rows(axes: Axes, names: Sequence[str]) -> None:
    """Name the rows 0, 1, 2... from the top. Give the plot the `height_for` as many."""
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(False, axis="y")


def height_for(rows: int, row_height: float = 26) -> float:
    return max(90, rows * row_height)


def time_unit(seconds: float) -> tuple[str, float]:
    """The name and size of the unit that suits a time."""
    unit = format_duration(seconds).split()[-1]
    return unit, unit_factor(unit, SECONDS)


def log_axis(
    axes: Axes,
    which: Literal["x", "y"],
    ticks: Sequence[float] = (),
    form: Callable[[float], str] = "{:,g}".format,
) -> None:
    """A logarithmic axis with plain numbers, at some of any `ticks`. Call it after plotting."""
    (axes.set_xscale if which == "x" else axes.set_yscale)("log")
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    decades = math.log10(high / low)
    if ticks:
        apart: list[float] = []
        for tick in sorted(ticks, reverse=True):
            if not apart or math.log10(apart[-1] / tick) > decades / 9:
                apart.append(tick)
        axis.set_major_locator(FixedLocator(apart[::-1]))
    elif decades < 0.5:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    else:
        steps = (1,) if decades > 3 else (1, 2, 5) if decades > 1.2 else (1, 1.5, 2, 3, 5, 7)
        axis.set_major_locator(LogLocator(subs=steps, numticks=12))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: form(value)))
