"""Strong scaling: the speed-up of a fixed work over its case with the fewest cores."""

from collections.abc import Iterator

from matplotlib.axes import Axes

from joulefront.report import drawing, recommendation, words
from joulefront.report.blocks import MOST_PLOTS, Block, Plot, at_most, columns, estimate_columns
from joulefront.report.results import Results, cores, figure_of, grouped
from joulefront.stats.intervals import Estimate, ratio
from joulefront.store.parquet import Row
from joulefront.units import counted, format_duration

_MOST_TAGS = 8


def blocks(results: Results) -> Iterator[Block]:
    scaled = [cases for cases in results.ranked_groups.values() if len(set(map(cores, cases))) > 1]
    groups, left_out = at_most(MOST_PLOTS, scaled, "groups", "cases")
    if not groups:
        return
    yield (
        "The same work on more cores (ranks times threads). The gap below the ideal line is time "
        "lost to communication, memory traffic and serial work. Bars are 95% intervals of the "
        "ratio of the medians."
    )
    yield from left_out
    yield from map(_plot, groups)


def speedup(base: Row, case: Row) -> Estimate:
    if case is base:
        return drawing.exact(1.0)
    above, below = (
        dict(zip(each["rounds"], each["times_s"], strict=True)) for each in (base, case)
    )
    found = ratio(above, below)
    return Estimate(found.value, found.low, found.high, found.n)


def _series_name(case: Row) -> str:
    gpus = f"{counted(case['gpus'], 'GPU')} a rank" if case["gpus"] else ""
    return ", ".join(filter(None, [case["variant"], gpus]))


def _plot(cases: list[Row]) -> Plot:
    cases = sorted(cases, key=lambda case: (cores(case), case["time_s"]))
    base = cases[0]
    widest = next(case for case in cases if cores(case) == cores(cases[-1]))
    speedups = {case["case_id"]: speedup(base, case) for case in cases}
    series, left_out = at_most(
        len(drawing.SERIES), list(grouped(cases, _series_name).items()), "variants", "cases"
    )

    def efficiency(case: Row) -> float:
        return speedups[case["case_id"]].value * cores(base) / cores(case)

    caption = (
        f"The base case is {base['label']}, at {recommendation.time(base)}, for "
        f"{recommendation.region(base)}. The fastest on {counted(cores(widest), 'core')} "
        f"({widest['label']}) has a speed-up of "
        f"{words.with_interval(speedups[widest['case_id']], '{:,.2f}'.format)}, which is "
        f"{efficiency(widest):.0%} of the ideal."
    )
    data = [
        columns(case, "group", "label", "variant", "nodes", "ranks", "threads", "n")
        | {"cores": cores(case), "is_base": case is base}
        | estimate_columns("time", "_s", figure_of(case, "time", "_s"))
        | estimate_columns("speedup", "", speedups[case["case_id"]])
        | {"efficiency": efficiency(case)}
        for case in cases
    ]
    return Plot(
        f"scaling {base['group']}",
        f"Strong scaling: {base['group']}",
        " ".join([caption, *left_out]),
        data,
        lambda axes: _draw(axes, base, dict(series), speedups),
    )


def _draw(
    axes: Axes, base: Row, series: dict[str, list[Row]], speedups: dict[str, Estimate]
) -> None:
    def places(cases: list[Row]) -> list[tuple[Estimate, Estimate]]:
        return [(drawing.exact(cores(case)), speedups[case["case_id"]]) for case in cases]

    counts = sorted({cores(case) for cases in series.values() for case in cases})
    ideal = f"ideal, from {format_duration(base['time_s'])} with {base['label']}"
    axes.plot(counts, [count / counts[0] for count in counts], "--", color=drawing.INK, lw=1)
    drawing.key(axes, ideal, linestyle="--", color=drawing.INK, linewidth=1)
    has_slower = False
    for (name, cases), style in zip(series.items(), drawing.SERIES, strict=False):
        by_cores = grouped(cases, cores).values()
        fastest = [alike[0] for alike in by_cores]
        slower = [case for alike in by_cores for case in alike[1:]]
        has_slower |= bool(slower)
        drawing.marks(axes, places(slower), markerfacecolor="white", **style)
        drawing.marks(axes, places(fastest), linestyle="-", **style)
        drawing.key(axes, name or "measured", linestyle="-", **style)
        if len(series) == 1 and len(cases) <= _MOST_TAGS:
            for case, (x, y) in zip(cases, places(cases), strict=True):
                layout = f"{case['ranks']}\N{MULTIPLICATION SIGN}{case['threads']}"
                drawing.tag(axes, layout, x.value, y.value)
    if has_slower:
        label = "a slower layout of the same cores"
        drawing.key(axes, label, marker="o", color=drawing.GREY, markerfacecolor="white")
    axes.margins(0.1)
    axes.set(xlabel="Cores (ranks \N{MULTIPLICATION SIGN} threads)", ylabel="Speed-up (ratio)")
    drawing.log_axis(axes, "x", counts)
    drawing.log_axis(axes, "y")
