"""The latency of MPI collectives, from metrics named KIND.OPERATION.BYTES."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from matplotlib.axes import Axes

from joulefront.report import drawing, words
from joulefront.report.blocks import (
    Block,
    Cell,
    Plot,
    at_most,
    cell,
    first_plots,
    first_rows,
)
from joulefront.report.results import Results
from joulefront.stats.intervals import MIN_SAMPLES, Estimate
from joulefront.store.parquet import Row
from joulefront.store.rows import columns, figure_columns, grouped
from joulefront.units import counted, three_digits
from joulefront.workloads.collectives.cases import LOSING_FACTOR, LOSING_US, OPERATIONS, loses

_FEW_CALLS = 30
_BY_SIZE = (
    "Where a curve is flat, the fixed cost of a call sets the time; where it rises, bandwidth does."
)
_BY_RANKS = (
    "Each operation at its smallest message. A tree of messages adds the same time with each "
    "doubling of the ranks; a jump shows where messages first leave a socket or a node."
)
_table = partial(first_rows, what="rows", table="metrics", note_last=True)


@dataclass(frozen=True)
class _Latency:
    case: Row
    operation: str
    size_bytes: int
    microseconds: Estimate

    @property
    def key(self) -> tuple[str, str, int]:
        return self.case["case_id"], self.operation, self.size_bytes

    @property
    def call(self) -> str:
        size = f", {words.format_bytes(self.size_bytes)}" if self.size_bytes else ""
        return self.operation + size

    @property
    def cells(self) -> list[str | Cell]:
        return [words.case_name(self.case), self.call, cell(self.microseconds, _microseconds)]

    @property
    def tip(self) -> str:
        latency = words.with_interval(self.microseconds, _microseconds)
        return words.tip(self.case["label"], f"{self.call}: {latency}")


Series = dict[str, list[_Latency]]


def blocks(results: Results) -> Iterator[Block]:
    latencies, excesses = _figures(results, "latency"), _figures(results, "excess")
    if not (latencies or excesses):
        return
    crowded = {
        case["case_id"]: words.case_name(case)
        for case, metrics in results.medians("oversubscribed")
        if metrics["oversubscribed"].value
    }
    if crowded:
        yield (
            "Oversubscribed: a node had more ranks than CPUs, so these times are mostly the "
            f"scheduler's, not MPI's: {words.listed(list(crowded.values()))}."
        )
    if latencies:
        yield (
            "The time of one call, by its slowest rank: the median over launches, with its 95% "
            "interval."
        )
        yield from _few_calls(results)
        yield from first_plots(_latency_plots(latencies), "figures", "metrics")
        fair = [e for e in latencies if e.case["ranks"] > 1 and e.case["case_id"] not in crowded]
        yield from _losers(fair, _figures(results, "emulated"))
    if excesses:
        yield "With one rank late: the mean time that a call takes beyond that rank's delay."
        yield from _table(["Case", "Call", "Beyond the delay"], [each.cells for each in excesses])


def _figures(results: Results, kind: str) -> list[_Latency]:
    return [
        _Latency(case, name.split(".")[1], int(name.split(".")[2]), figure)
        for case, metrics in results.medians(rf"{kind}\.[^.]+\.[0-9]+")
        for name, figure in metrics.items()
        if figure.value > 0 or kind == "excess"  # the others go on a logarithmic axis
    ]


def _microseconds(value: float) -> str:
    return f"{three_digits(value)} \N{MICRO SIGN}s"


def _few_calls(results: Results) -> Iterator[str]:
    few = [
        f"{counted(calls, 'call')} in {words.case_name(case)}"
        for case, metrics in results.medians("least_calls")
        if (calls := int(metrics["least_calls"].value)) < _FEW_CALLS
    ]
    if few:
        yield (
            "A launch makes few of its slowest calls, so their medians are less sure. The fewest, "
            f"in a typical launch: {words.listed(few)}."
        )


def _losers(latencies: list[_Latency], emulated: list[_Latency]) -> Iterator[Block]:
    emulations = {each.key: each.microseconds for each in emulated if each.operation in OPERATIONS}
    pairs = [(each, emulations[each.key]) for each in latencies if each.key in emulations]
    compared = [
        (each, other, loses(each.microseconds.low, other.high))
        for each, other in pairs
        if each.microseconds.low is not None and other.high is not None
    ]
    rows = [
        [*each.cells, OPERATIONS[each.operation].emulation, cell(other, _microseconds)]
        for each, other, has_lost in compared
        if has_lost
    ]
    if compared:
        yield (
            f"Collectives that lose to their own emulation by other collectives: {len(rows):,} of "
            f"{len(compared):,}. One loses if its whole interval lies at least "
            f"{LOSING_FACTOR - 1:.0%} and {LOSING_US:g} \N{MICRO SIGN}s above the emulation's. The "
            "MPI then picks a poor algorithm or protocol for that size."
        )
        yield from _table(["Case", "Call", "Its time", "Emulation", "Emulation's time"], rows)
    if uncompared := len(pairs) - len(compared):
        yield (
            f"Not compared with their emulations: {counted(uncompared, 'collective')} with fewer "
            f"than {MIN_SAMPLES} launches."
        )


def _latency_plots(latencies: list[_Latency]) -> Iterator[Plot]:
    groups = grouped(latencies, lambda latency: latency.case["group"])
    programs = Counter(alike[0].case["program"] for alike in groups.values())
    for group, alike in groups.items():
        program = alike[0].case["program"]
        # A group's name lists all its operations and sizes, which the figure shows anyway.
        yield from _plots(program if programs[program] == 1 else group, alike)


def _plots(group: str, latencies: list[_Latency]) -> Iterator[Plot]:
    case, operations = latencies[0].case, grouped(latencies, lambda latency: latency.operation)
    if all(latency.case is case for latency in latencies):
        yield _plot(f"latency {group}", f"Latency with {case['label']}: {group}", operations)
        return
    smallest = {name: min(each.size_bytes for each in alike) for name, alike in operations.items()}
    shortest = [each for each in latencies if each.size_bytes == smallest[each.operation]]
    series = grouped(shortest, lambda each: words.joined(each.call, each.case["variant"]))
    yield _plot(f"latency {group} by ranks", f"Latency by ranks: {group}", series, by_ranks=True)
    for name, alike in operations.items():
        if any(latency.size_bytes for latency in alike):
            # If there are too many cases to draw, those with the most ranks are kept.
            widest_first = sorted(alike, key=lambda latency: -latency.case["ranks"])
            series = grouped(widest_first, lambda latency: str(latency.case["label"]))
            yield _plot(f"latency {group} {name}", f"Latency of {name}: {group}", series)


def _plot(name: str, title: str, series: Series, by_ranks: bool = False) -> Plot:
    shown, left_out = at_most(len(drawing.SERIES), series.items(), "curves", "metrics")
    data = [
        columns(latency.case, "group", "label", "nodes", "ranks")
        | {"operation": latency.operation, "size_bytes": latency.size_bytes}
        | {"n": latency.microseconds.n}
        | figure_columns("latency", "_us", latency.microseconds)
        for alike in series.values()
        for latency in alike
    ]
    bars = words.bars(latency.microseconds for _, alike in shown for latency in alike)
    caption = " ".join([_BY_RANKS if by_ranks else _BY_SIZE, bars, *left_out])
    return Plot(name, title, caption, data, lambda axes: _draw(axes, dict(shown), by_ranks))


def _draw(axes: Axes, series: Series, by_ranks: bool) -> None:
    """A barrier has no size, so in a figure by size it is a level line."""

    def along(latency: _Latency) -> int:
        return latency.case["ranks"] if by_ranks else latency.size_bytes

    for (label, latencies), style in zip(series.items(), drawing.SERIES, strict=False):
        if placed := sorted(filter(along, latencies), key=along):
            points = [(drawing.exact(along(each)), each.microseconds) for each in placed]
            tips = [each.tip for each in placed]
            drawing.marks(axes, points, tips, label=label, linestyle="-", markersize=4, **style)
            continue
        level = latencies[0].microseconds
        axes.axhline(level.value, color=style["color"], linestyle="--")
        if level.low and level.high:
            axes.axhspan(level.low, level.high, color=style["color"], alpha=0.15, linewidth=0)
        drawing.key(axes, f"{label} (no message)", linestyle="--", color=style["color"])
    axes.set_ylabel("Latency (\N{MICRO SIGN}s)")
    drawing.log_axis(axes, "y")
    if places := sorted({along(each) for alike in series.values() for each in alike} - {0}):
        axes.set_xlabel("Ranks" if by_ranks else "Message size")
        drawing.log_axis(axes, "x", places, "{:,g}".format if by_ranks else words.format_bytes)
    else:
        axes.set_xticks([])
