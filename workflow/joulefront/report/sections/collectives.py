"""The latency of MPI collectives, from metrics named latency.OPERATION.BYTES."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from matplotlib.axes import Axes

from joulefront.report import drawing, words
from joulefront.report.blocks import MOST_PLOTS, Block, Plot, at_most, columns, estimate_columns
from joulefront.report.results import Results, grouped
from joulefront.stats.intervals import Estimate
from joulefront.store.parquet import Row


@dataclass(frozen=True)
class _Latency:
    case: Row
    operation: str
    size_bytes: int
    microseconds: Estimate


Series = dict[str, list[_Latency]]


def blocks(results: Results) -> Iterator[Block]:
    latencies = [
        _Latency(case, name.split(".")[1], int(name.split(".")[2]), figure)
        for case, metrics in results.metrics(r"latency\.[^.]+\.[0-9]+")
        for name, figure in metrics.items()
        if figure.value > 0
    ]
    if not latencies:
        return
    yield (
        "The time of one call, by its slowest rank: the median over launches, with its 95% "
        "interval."
    )
    groups = grouped(latencies, lambda latency: latency.case["group"])
    programs = Counter(alike[0].case["program"] for alike in groups.values())
    plots: list[Plot] = []
    for group, alike in groups.items():
        program = alike[0].case["program"]
        # A group's name lists all its operations and sizes, which the figure shows anyway.
        plots += _plots(program if programs[program] == 1 else group, alike)
    shown, left_out = at_most(MOST_PLOTS, plots, "figures", "metrics")
    yield from left_out
    yield from shown


def _plots(group: str, latencies: list[_Latency]) -> Iterator[Plot]:
    case = latencies[0].case
    if all(latency.case is case for latency in latencies):
        title = f"Latency with {case['label']}: {group}"
        yield _by_size(f"latency {group}", title, grouped(latencies, lambda each: each.operation))
        return
    operations = grouped(latencies, lambda latency: latency.operation)
    smallest = {name: min(each.size_bytes for each in alike) for name, alike in operations.items()}
    shortest = [each for each in latencies if each.size_bytes == smallest[each.operation]]
    yield _plot(
        f"latency {group} by ranks",
        f"Latency by ranks: {group}",
        "Each operation at its smallest message. A tree of messages adds the same time with each "
        "doubling of the ranks; a jump shows where messages first leave a socket or a node.",
        grouped(shortest, _operation_and_variant),
        _draw_by_ranks,
    )
    for name, alike in operations.items():
        if any(latency.size_bytes for latency in alike):
            # Of too many cases, those with the most ranks say the most.
            widest_first = sorted(alike, key=lambda latency: -latency.case["ranks"])
            series = grouped(widest_first, lambda latency: str(latency.case["label"]))
            yield _by_size(f"latency {group} {name}", f"Latency of {name}: {group}", series)


def _operation_and_variant(latency: _Latency) -> str:
    size = words.format_bytes(latency.size_bytes) if latency.size_bytes else ""
    return ", ".join(filter(None, [latency.operation, size, latency.case["variant"]]))


def _by_size(name: str, title: str, series: Series) -> Plot:
    caption = (
        "Where a curve is flat, the fixed cost of a call sets the time; where it rises, bandwidth "
        "does."
    )
    return _plot(name, title, caption, series, _draw_by_size)


def _plot(
    name: str, title: str, caption: str, series: Series, draw: Callable[[Axes, Series], None]
) -> Plot:
    shown, left_out = at_most(len(drawing.SERIES), list(series.items()), "curves", "metrics")
    data = [
        columns(latency.case, "group", "label", "nodes", "ranks")
        | {"operation": latency.operation, "size_bytes": latency.size_bytes}
        | {"n": latency.microseconds.n}
        | estimate_columns("latency", "_us", latency.microseconds)
        for alike in series.values()
        for latency in alike
    ]
    caption = " ".join([caption, *left_out])
    return Plot(name, title, caption, data, lambda axes: draw(axes, dict(shown)))


def _curves(axes: Axes, series: Series, along: Callable[[_Latency], int]) -> list[int]:
    """Returns the places along the axis. A barrier has no size, so by size it is a level line."""
    for (label, latencies), style in zip(series.items(), drawing.SERIES, strict=False):
        if placed := sorted(filter(along, latencies), key=along):
            points = [(drawing.exact(along(each)), each.microseconds) for each in placed]
            drawing.marks(axes, points, linestyle="-", markersize=4, **style)
            drawing.key(axes, label, linestyle="-", markersize=4, **style)
            continue
        level = latencies[0].microseconds
        axes.axhline(level.value, color=style["color"], linestyle="--")
        if level.low and level.high:
            axes.axhspan(level.low, level.high, color=style["color"], alpha=0.15, linewidth=0)
        drawing.key(axes, f"{label} (no message)", linestyle="--", color=style["color"])
    axes.set_ylabel("Latency (\N{MICRO SIGN}s)")
    drawing.log_axis(axes, "y")
    return sorted({along(each) for alike in series.values() for each in alike} - {0})


def _draw_by_size(axes: Axes, series: Series) -> None:
    if sizes := _curves(axes, series, lambda latency: latency.size_bytes):
        axes.set_xlabel("Message size")
        drawing.log_axis(axes, "x", sizes, words.format_bytes)
    else:
        axes.set_xticks([])


def _draw_by_ranks(axes: Axes, series: Series) -> None:
    axes.set_xlabel("Ranks")
    drawing.log_axis(axes, "x", _curves(axes, series, lambda latency: latency.case["ranks"]))
