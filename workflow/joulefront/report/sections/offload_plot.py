"""A figure with one row for each benchmark or kernel, and one marker for each series."""

from collections.abc import Mapping
from functools import partial

from matplotlib.axes import Axes

from joulefront.report import drawing
from joulefront.report.blocks import Plot, estimate_columns
from joulefront.stats.intervals import Estimate
from joulefront.workloads.offload.suite import NAMES

Line = tuple[str, str]  # a benchmark, and its kernel or nothing
Series = Mapping[str, Mapping[Line, Estimate]]

MEAN: Line = ("geo. mean", "")
_KERNEL_NAMES = 0.2  # the share of the axes' width that is kept free for them


def rows_plot(
    name: str, title: str, caption: str, axis: str, series: Series, quantity: str = "ratio"
) -> list[Plot]:
    """No plot if there is nothing to show."""
    series = {label: figures for label, figures in series.items() if figures}
    data = [
        {"series": label, "benchmark": line[0], "kernel": line[1], "n": figure.n}
        | estimate_columns(quantity, "", figure)
        for label, figures in series.items()
        for line, figure in figures.items()
    ]
    draw = partial(_draw, axis=axis, series=series, is_ratio=quantity == "ratio")
    return [Plot(name, title, caption, data, draw)] if data else []


def _draw(axes: Axes, axis: str, series: Series, is_ratio: bool) -> None:
    lines = list(dict.fromkeys(line for figures in series.values() for line in figures))
    lines.sort(key=lambda line: (*NAMES, MEAN[0]).index(line[0]))
    benchmarks = [benchmark for benchmark, _ in lines]
    firsts = {benchmark: benchmarks.index(benchmark) for benchmark in benchmarks}
    for benchmark, first in list(firsts.items())[::2]:
        last = first + benchmarks.count(benchmark)
        axes.axhspan(first - 0.5, last - 0.5, color="#F3F3F3", linewidth=0, zorder=0)
    for index, (label, figures) in enumerate(series.items()):
        shift = 0.6 * ((index + 0.5) / len(series) - 0.5)
        points = [(x, drawing.exact(lines.index(line) + shift)) for line, x in figures.items()]
        drawing.marks(axes, points, markersize=3.5, **drawing.SERIES[index])
        drawing.key(axes, label, markersize=5, **drawing.SERIES[index])
    axes.set_yticks(list(firsts.values()), list(firsts), fontsize=8)
    axes.set_ylim(len(lines) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(False, axis="y")
    axes.set_xlabel(axis)
    if not is_ratio:
        axes.set_xlim(left=0)
        return
    axes.axvline(1, color=drawing.INK, linewidth=0.8)
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    low, high = min(low, 0.8), max(high, 1.25)
    if any(kernel for _, kernel in lines):
        low /= (high / low) ** (_KERNEL_NAMES / (1 - _KERNEL_NAMES))
        across = axes.get_yaxis_transform()
        for row, (_, kernel) in enumerate(lines):
            axes.text(0.01, row, kernel, transform=across, va="center", fontsize=7)
    axes.set_xlim(low, high)
    drawing.log_axis(axes, "x")
