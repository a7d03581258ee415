"""The look that all figures share."""

import math
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Annotation
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, MaxNLocator, NullLocator

from joulefront.report.blocks import Plot
from joulefront.report.words import one_line
from joulefront.stats.intervals import Estimate
from joulefront.units import SECONDS, format_duration, unit_factor

# Okabe and Ito's colours for colour-blind readers, without the yellow. Shapes differ as well.
BLUE, RED, GREEN, PINK, ORANGE, SKY = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
)
INK, GREY = "#222222", "#8A8A8A"
SERIES: list[dict[str, Any]] = [
    {"color": colour, "marker": marker}
    for colour, marker in zip(
        (BLUE, RED, GREEN, PINK, ORANGE, SKY, INK, GREY), "os^DvPX<", strict=True
    )
]

# In inches. Fixed margins give all figures equal axes, and cost less than a layout engine.
_WIDTH, _AXES_HEIGHT, _LINE = 5.4, 2.9, 0.18
_LEFT, _RIGHT, _ABOVE, _BELOW = 0.85, 0.2, 0.2, 0.55
_TAG_ROOM = 0.25
_LINE_LETTERS = 58
_MOST_VECTOR_POINTS = 400  # more are drawn as a bitmap, to keep the page small
_STYLE = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "savefig.dpi": 160,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E8E8E8",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.labelspacing": 0.35,
}


@contextmanager
def drawn(plot: Plot, name: str) -> Iterator[Figure]:
    """The finished figure, with its legend below. Save it inside the block, where styles hold."""
    style = _STYLE | {"svg.hashsalt": name}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        # The SVG keeps such a letter as text, for the browser's fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure()
        FigureCanvasAgg(figure)
        axes = figure.add_subplot()
        plot.draw(axes)
        title = textwrap.wrap(one_line(plot.title, 150), _LINE_LETTERS)
        below = _BELOW + _LINE * _add_legend(figure, axes)
        height = below + _AXES_HEIGHT + _ABOVE + _LINE * len(title)
        figure.set_size_inches(_WIDTH, height)
        figure.suptitle("\n".join(title), fontsize=10.5, y=1 - 0.06 / height)
        top = (below + _AXES_HEIGHT) / height
        figure.subplots_adjust(_LEFT / _WIDTH, below / height, 1 - _RIGHT / _WIDTH, top)
        _part_tags(axes, _TAG_ROOM * figure.dpi)
        yield figure


def _part_tags(axes: Axes, room: float) -> None:
    """Put each tag above and right of its point, or else away from a point close by."""
    axes.autoscale_view()
    tags = [text for text in axes.texts if isinstance(text, Annotation)]
    points = [axes.transData.transform(text.xy) for text in tags]
    for index, (text, point) in enumerate(zip(tags, points, strict=True)):
        # Of two tags on one spot, the later goes below.
        away = [point - other - 1e-6 for other in points[:index]]
        away += [point - other for other in points[index + 1 :]]
        close = [step for step in away if math.hypot(*step) < room]
        right, up = min(close, key=lambda step: math.hypot(*step), default=(0, 0))
        side = "left" if right >= 0 else "right"
        text.set(position=(5 if right >= 0 else -5, 5 if up >= 0 else -12), ha=side)


def _add_legend(figure: Figure, axes: Axes) -> int:
    """Returns its height in lines."""
    handles, labels = axes.get_legend_handles_labels()
    if not labels:
        return 0
    labels = [textwrap.fill(one_line(label, 120), _LINE_LETTERS + 10) for label in labels]
    columns = min(3, max(1, _LINE_LETTERS // (max(map(len, labels)) + 4)))
    figure.legend(handles, labels, loc="lower center", ncols=columns, borderaxespad=0)
    return math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)


def key(axes: Axes, label: str, **style: Any) -> None:
    """An entry of the legend. Entries keep the order of these calls."""
    # Matplotlib would hide a label that starts with an underscore; the space is stripped later.
    axes.plot([], [], label=f" {label}", **{"linestyle": "none", **style})


def exact(value: float) -> Estimate:
    return Estimate(value, None, None, 1)


def scaled(figure: Estimate, divisor: float) -> Estimate:
    low, high = (None if end is None else end / divisor for end in (figure.low, figure.high))
    return Estimate(figure.value / divisor, low, high, figure.n)


def marks(axes: Axes, points: Sequence[tuple[Estimate, Estimate]], **style: Any) -> None:
    """Points with their 95% intervals, joined if the style has a `linestyle`."""
    shared = {"rasterized": len(points) > _MOST_VECTOR_POINTS, "zorder": style.pop("zorder", 3)}
    bar = {"color": style["color"], "linewidth": 1, "alpha": 0.7, **shared}
    if wide := [(y.value, x.low, x.high) for x, y in points if x.low is not None]:
        axes.hlines(*zip(*wide, strict=True), **bar)
    if tall := [(x.value, y.low, y.high) for x, y in points if y.low is not None]:
        axes.vlines(*zip(*tall, strict=True), **bar)
    xs, ys = [x.value for x, _ in points], [y.value for _, y in points]
    axes.plot(xs, ys, **{"linestyle": "none", **style, **shared})


def tag(axes: Axes, text: str, x: float, y: float) -> None:
    axes.annotate(text, (x, y), xytext=(0, 0), textcoords="offset points", fontsize=9, zorder=9)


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
        for tick in sorted(ticks):
            if not apart or math.log10(tick / apart[-1]) > decades / 9:
                apart.append(tick)
        axis.set_major_locator(FixedLocator(apart))
    elif decades < 0.5:
        axis.set_major_locator(MaxNLocator(5))
    else:
        steps = (1,) if decades > 3 else (1, 2, 5) if decades > 1.2 else (1, 1.5, 2, 3, 5, 7)
        axis.set_major_locator(LogLocator(subs=steps, numticks=12))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: form(value)))
