"""A figure with one row for each benchmark or kernel, and one marker for each series."""

from collections.abc import Mapping
from functools import partial

from matplotlib.axes import Axes

from joulefront.report import drawing, words
from joulefront.report.blocks import Plot
from joulefront.stats.intervals import Estimate
from joulefront.store.rows import figure_columns
from joulefront.units import three_digits
from joulefront.workloads.offload.suite import NAMES

Line = tuple[str, str]  # a benchmark, and its kernel or nothing
Series = Mapping[str, Mapping[Line, Estimate]]

MEAN: Line = ("geo. mean", "")


def rows_plot(
    name: str, title: str, caption: str, axis: str, series: Series, quantity: str = "ratio"
) -> list[Plot]:
    """Return the plot, or none if there is nothing to show."""
    series = {label: figures for label, figures in series.items() if figures}
    data = [
        {"series": label, "benchmark": line[0], "kernel": line[1], "n": figure.n}
        | figure_columns(quantity, "", figure)
        for label, figures in series.items()
        for line, figure in figures.items()
    ]
    if not data:
        return []
    if quantity == "ratio":
        figures = [figure for alike in series.values() for figure in alike.values()]
        caption = " ".join([_span(series), caption, words.bars(figures)])
    height = drawing.height_for(len(_lines(series)), 10 + 3.5 * len(series))
    draw = partial(_draw, axis=axis, series=series, is_ratio=quantity == "ratio")
    return [Plot(name, title, caption, data, draw, height)]


def _name(line: Line) -> str:
    return ": ".join(filter(None, line))


def _span(series: Series) -> str:
    ratios = [
        (figure.value, f"{three_digits(figure.value)} ({_name(line)}; {label})")
        for label, figures in series.items()
        for line, figure in figures.items()
    ]
    (_, least), (_, most) = min(ratios), max(ratios)
    return f"The ratio is {least}." if least == most else f"Ratios run from {least} to {most}."


def _lines(series: Series) -> list[Line]:
    lines = dict.fromkeys(line for figures in series.values() for line in figures)
    return sorted(lines, key=lambda line: (*NAMES, MEAN[0]).index(line[0]))


def _draw(axes: Axes, axis: str, series: Series, is_ratio: bool) -> None:
    def text(x: Estimate) -> str:
        return words.with_interval(x, three_digits) if is_ratio else f"{x.value:,.0f}"

    lines = _lines(series)
    benchmarks = [benchmark for benchmark, _ in lines]
    firsts = {benchmark: benchmarks.index(benchmark) for benchmark in benchmarks}
    for benchmark, first in list(firsts.items())[::2]:
        last = first + benchmarks.count(benchmark)
        axes.axhspan(first - 0.5, last - 0.5, color="#F3F3F3", linewidth=0, zorder=0)
    for index, (label, figures) in enumerate(series.items()):
        shift = 0.7 * ((index + 0.5) / len(series) - 0.5)
        points = [(x, drawing.exact(lines.index(line) + shift)) for line, x in figures.items()]
        tips = [words.tip(_name(line), f"{label}: {text(x)}") for line, x in figures.items()]
        drawing.marks(axes, points, tips, markersize=4, **drawing.SERIES[index])
        drawing.key(axes, label, markersize=5, **drawing.SERIES[index])
    drawing.rows(axes, list(map(_name, lines)))
    axes.set_xlabel(axis)
    if not is_ratio:
        axes.set_xlim(0, 1.05 * axes.dataLim.x1)
        return
    axes.axvline(1, color=drawing.INK, linewidth=0.8)
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.set_xlim(min(low, 0.9), max(high, 1.1))
    drawing.log_axis(axes, "x")
