"""Kernels under the measured ceilings of one node."""

from collections.abc import Iterator
from functools import partial

from matplotlib.axes import Axes

from joulefront.report import drawing, words
from joulefront.report.blocks import MOST_PLOTS, Block, Plot, at_most
from joulefront.report.results import Results
from joulefront.stats.intervals import Estimate
from joulefront.store.parquet import Row
from joulefront.store.rows import cores, figure_columns, grouped
from joulefront.units import counted, three_digits

READ = "read_gbs"
_PEAKS = {"peak_double_gflops": ("double", "-"), "peak_single_gflops": ("single", "--")}
_NEAR_CACHE = 4  # STREAM's rule: an array is out of the cache only from four times its size

Roof = dict[str, Estimate]


class _Kernel:
    """A case as a point of the roofline. Its rate, cores and working set are those of one node."""

    def __init__(self, case: Row, metrics: dict[str, Estimate], cache_bytes: int | None) -> None:
        nodes, held = case["nodes"], metrics.get("working_set_bytes")
        self.case, self.cores = case, cores(case) // nodes
        self.intensity = metrics["flop_per_byte"]
        self.gflops = drawing.scaled(metrics["gflops"], nodes)
        self.working_set_bytes = size = held.value / nodes if held else None
        self.near_cache = size < _NEAR_CACHE * cache_bytes if size and cache_bytes else None


def blocks(results: Results) -> Iterator[Block]:
    roofs = {n: roof for n, roof in ceilings(results).items() if READ in roof and len(roof) > 1}
    sizes = results.facts.get("last_level_cache_bytes", [])
    cache_bytes = max((int(size) for size in sizes if size.isdecimal()), default=None)
    found = [
        (case, metrics)
        for case, metrics in results.medians("gflops|flop_per_byte|working_set_bytes")
        if all(name in metrics and metrics[name].value > 0 for name in ("gflops", "flop_per_byte"))
    ]
    kernels = [_Kernel(case, metrics, cache_bytes) for case, metrics in found if not case["gpus"]]
    if not roofs:
        if kernels:
            yield "A roofline needs the machine's ceilings: add the benchmark `ceilings`."
        return
    yield (
        "The sloping roof is the measured read bandwidth of memory, and the flat ones are the "
        "measured multiply-add peaks. A kernel near the slope is limited by memory, and one far "
        "below both roofs by something else. Each case is shown for one node, under the ceilings "
        "of the fewest threads that cover its cores."
    )
    under = grouped(kernels, lambda kernel: min((n for n in roofs if n >= kernel.cores), default=0))
    if uncovered := len(under.get(0, [])):
        yield f"Left out, for want of ceilings on as many cores: {counted(uncovered, 'case')}."
    if on_gpus := len(found) - len(kernels):
        yield f"Left out, since these are the CPU's ceilings: {counted(on_gpus, 'case')} on GPUs."
    widest_first = sorted(roofs, key=lambda threads: (threads not in under, -threads))
    shown, left_out = at_most(MOST_PLOTS, widest_first, "thread counts", "metrics")
    yield from left_out
    for threads in sorted(shown):
        yield _plot(threads, roofs[threads], under.get(threads, []), cache_bytes)


def ceilings(results: Results) -> dict[int, Roof]:
    """For each thread count, the highest median of each ceiling, from whichever case has it."""
    roofs: dict[int, Roof] = {}
    for case, metrics in results.medians("|".join([READ, *_PEAKS])):
        if case["nodes"] == 1 and not case["gpus"]:
            roof = roofs.setdefault(cores(case), {})
            for name, figure in metrics.items():
                if figure.value > (roof[name].value if name in roof else 0):
                    roof[name] = figure
    return roofs


def _share(kernel: _Kernel, roof: Roof) -> float:
    """The share of the memory roof that the kernel reaches at its intensity."""
    return kernel.gflops.value / (kernel.intensity.value * roof[READ].value)


def _caption(roof: Roof, kernels: list[_Kernel], cache_bytes: int | None) -> str:
    if not kernels:
        return "The ceilings alone: no case on these cores reports gflops and flop_per_byte."
    peak = max(roof[name].value for name in _PEAKS if name in roof)
    sloped = [k for k in kernels if k.intensity.value * roof[READ].value < peak]
    reached = {
        "the memory roof": [_share(kernel, roof) for kernel in sloped],
        "the highest peak": [k.gflops.value / peak for k in kernels if k not in sloped],
    }
    parts = [f"{words.span(s, '{:.0%}'.format)} of {name}" for name, s in reached.items() if s]
    text = f"The kernels reach {', or '.join(parts)}. {words.bars(k.gflops for k in kernels)}"
    if roof[READ].low:
        text += " The grey bands are those of the roofs."
    if cache_bytes and any(kernel.near_cache for kernel in kernels):
        text += (
            f" A hollow point's working set is under {_NEAR_CACHE} times the last-level cache "
            f"({words.format_bytes(cache_bytes)}). Part of its data comes from the cache, so it "
            "may lie above the memory roof."
        )
    if any(_share(kernel, roof) > 1 and not kernel.near_cache for kernel in kernels):
        text += (
            " A filled point above the roof moves fewer bytes from memory than its flop_per_byte "
            "counts: its data may fit a cache."
        )
    return text


def _plot(threads: int, roof: Roof, kernels: list[_Kernel], cache_bytes: int | None) -> Plot:
    groups = grouped(kernels, lambda kernel: kernel.case["group"]).items()
    shown, left_out = at_most(len(drawing.SERIES), groups, "groups", "metrics")
    data = [
        {"kind": "ceiling", "label": name, "cores_per_node": threads, "n": figure.n}
        | figure_columns(*(("read", "_gbs") if name == READ else ("rate", "_gflops")), figure)
        for name, figure in roof.items()
    ]
    data += [
        {"kind": "kernel", "label": words.case_name(kernel.case), "cores_per_node": kernel.cores}
        | {"n": kernel.gflops.n, "flop_per_byte": kernel.intensity.value}
        | figure_columns("rate", "_gflops", kernel.gflops)
        | {"share_of_memory_roof": _share(kernel, roof)}
        | {"working_set_bytes": kernel.working_set_bytes, "near_cache": kernel.near_cache}
        for kernel in kernels
    ]
    caption = " ".join([_caption(roof, kernels, cache_bytes), *left_out])
    width, draw = counted(threads, "thread"), partial(_draw, roof=roof, groups=dict(shown))
    return Plot(f"roofline {width}", f"Roofline of one node on {width}", caption, data, draw)


def _tip(kernel: _Kernel, roof: Roof) -> str:
    return words.tip(
        words.case_name(kernel.case),
        f"Gflop/s of one node: {words.with_interval(kernel.gflops, three_digits)}",
        f"{_share(kernel, roof):.0%} of the memory roof",
    )


def _draw(axes: Axes, roof: Roof, groups: dict[str, list[_Kernel]]) -> None:
    kernels = [kernel for alike in groups.values() for kernel in alike]
    ridges = [roof[name].value / roof[READ].value for name in _PEAKS if name in roof]
    spanned = [*ridges, *(kernel.intensity.value for kernel in kernels)]
    left, right = min(min(spanned) / 2, min(ridges) / 8), max(spanned) * 3
    _draw_roof(axes, roof, left, right)
    for (group, alike), style in zip(groups.items(), drawing.SERIES, strict=False):
        for hollow, some in grouped(alike, lambda kernel: kernel.near_cache).items():
            face = "none" if hollow else style["color"]
            places = [(kernel.intensity, kernel.gflops) for kernel in some]
            tips = [_tip(kernel, roof) for kernel in some]
            drawing.marks(axes, places, tips, markerfacecolor=face, **style)
        drawing.key(axes, group, **style)
    if any(kernel.near_cache for kernel in kernels):
        label = "hollow: near the cache's size, so may be above the roof"
        drawing.key(axes, label, marker="o", color=drawing.GREY, markerfacecolor="none")
    axes.set(xlabel="Arithmetic intensity (flop/B)", ylabel="Rate of one node (Gflop/s)")
    axes.set_xlim(left, right)
    drawing.log_axis(axes, "x")
    drawing.log_axis(axes, "y")


def _draw_roof(axes: Axes, roof: Roof, left: float, right: float) -> None:
    read, bandwidth = roof[READ], f"{three_digits(roof[READ].value)} GB/s"
    for name, (precision, dashes) in _PEAKS.items():
        if not (peak := roof.get(name)):
            continue
        xs = [left, peak.value / read.value, right]
        label = f"{bandwidth}, {three_digits(peak.value)} Gflop/s in {precision}"
        ys = [left * read.value, peak.value, peak.value]
        axes.plot(xs, ys, dashes, color=drawing.INK, linewidth=1.2, label=label)
        if read.low and read.high and peak.low and peak.high:
            xs = sorted([left, peak.low / read.low, peak.high / read.high, right])
            low = [min(x * read.low, peak.low) for x in xs]
            high = [min(x * read.high, peak.high) for x in xs]
            axes.fill_between(xs, low, high, color=drawing.GREY, alpha=0.25, linewidth=0)
