"""Strong scaling: the speed-up of a fixed work over its case with the fewest cores."""

from collections.abc import Iterator
from functools import partial

from matplotlib.axes import Axes

from joulefront.decision.columns import by_round
from joulefront.report import drawing, metrics, recommendation, words
from joulefront.report.blocks import Block, Plot, at_most, first_plots
from joulefront.report.results import Results
from joulefront.stats.intervals import Estimate, ratio
from joulefront.store.parquet import Row
from joulefront.store.rows import (
    columns,
    cores,
    factors,
    figure_columns,
    figure_of,
    grouped,
    slowness,
)
from joulefront.units import counted, format_duration

_MOST_TAGS = 8
_SIDESTEP, _MOST_SIDESTEPS = 0.025, 3  # a share of the axis


def blocks(results: Results) -> Iterator[Block]:
    # A core that drives a GPU is no match for one that computes, so each kind has its own base.
    kinds = [
        alike
        for cases in results.ranked_groups.values()
        for alike in grouped(filter(_is_untuned, cases), _unit).values()
    ]
    if not (scaled := [cases for cases in kinds if len(set(map(_width, cases))) > 1]):
        return
    yield (
        "The same work on more cores (ranks times threads), or on more GPUs. The gap below the "
        "ideal line is time lost to communication, memory traffic and serial work."
    )
    yield from first_plots(map(_plot, scaled), "groups", "cases")


def _is_untuned(case: Row) -> bool:
    """Tried settings of the MPI are left out, since one of many would be the fastest by luck."""
    return "tuning" not in factors(case)


def _unit(case: Row) -> str:
    return "GPU" if case["gpus"] else "core"


def _width(case: Row) -> int:
    return int(case["ranks"] * case["gpus"]) or cores(case)


def speedup(base: Row, case: Row) -> Estimate:
    if case is base:
        return drawing.exact(1.0)
    found = ratio(by_round(base, "times_s"), by_round(case, "times_s"))
    return Estimate(found.value, found.low, found.high, found.n)


def _plot(cases: list[Row]) -> Plot:
    cases = sorted(cases, key=lambda case: (_width(case), slowness(case)))
    base = cases[0]
    widest = next(case for case in cases if _width(case) == _width(cases[-1]))
    speedups = {case["case_id"]: speedup(base, case) for case in cases}
    variants = grouped(cases, lambda case: case["variant"]).items()
    series, left_out = at_most(len(drawing.SERIES), variants, "variants", "cases")

    def efficiency(case: Row) -> float:
        return speedups[case["case_id"]].value * _width(base) / _width(case)

    speed = metrics.rate(base) if base["rate_metric"] else recommendation.time(base)
    speed = words.projected(base) + speed
    caption = (
        f"The base case is {base['label']}, at {speed}, for "
        f"{recommendation.region(base)}. The fastest on {counted(_width(widest), _unit(base))} "
        f"({widest['label']}) has a speed-up of "
        f"{words.with_interval(speedups[widest['case_id']], '{:,.2f}'.format)}, which is "
        f"{efficiency(widest):.0%} of the ideal. "
        + words.bars(speedups[case["case_id"]] for case in cases[1:])
    )
    data = [
        columns(case, "group", "label", "variant", "nodes", "ranks", "threads", "n")
        | {"cores": cores(case), "gpus": case["ranks"] * case["gpus"], "is_base": case is base}
        | figure_columns("time", "_s", figure_of(case, "time", "_s"))
        | (
            figure_columns("work_rate", "", figure_of(case, "work_rate"))
            if base["rate_metric"]
            else {}
        )
        | figure_columns("speedup", "", speedups[case["case_id"]])
        | {"efficiency": efficiency(case)}
        for case in cases
    ]
    where = " on GPUs" if base["gpus"] else ""
    name, title = f"scaling {base['group']}{where}", f"Strong scaling{where}: {base['group']}"
    draw = partial(_draw, base=base, series=dict(series), speedups=speedups)
    return Plot(name, title, " ".join([caption, *left_out]), data, draw)


def _draw(
    axes: Axes, base: Row, series: dict[str, list[Row]], speedups: dict[str, Estimate]
) -> None:
    def places(cases: list[Row]) -> list[tuple[Estimate, Estimate]]:
        return [(drawing.exact(across[c["case_id"]]), speedups[c["case_id"]]) for c in cases]

    def tip(case: Row) -> str:
        gain = words.with_interval(speedups[case["case_id"]], "{:,.2f}".format)
        return words.tip(case["label"], f"Speed-up: {'1, the base' if case is base else gain}")

    counts = sorted({_width(case) for cases in series.values() for case in cases})
    # Layouts of equal width are set a little apart, so that their bars do not overlap.
    step = (counts[-1] / counts[0]) ** _SIDESTEP
    across = {
        case["case_id"]: width * step ** min(index, _MOST_SIDESTEPS)
        for cases in series.values()
        for width, alike in grouped(cases, _width).items()
        for index, case in enumerate(alike)
    }
    start = format_duration(base["time_s"])
    if base["rate_metric"]:
        start = metrics.rate(base, with_interval=False)
    ideal = f"ideal, from {start} with {base['label']}"
    axes.plot(counts, [count / counts[0] for count in counts], "--", color=drawing.INK, lw=1)
    drawing.key(axes, ideal, linestyle="--", color=drawing.INK, linewidth=1)
    has_slower = False
    for (name, cases), style in zip(series.items(), drawing.SERIES, strict=False):
        by_cores = grouped(cases, _width).values()
        fastest = [alike[0] for alike in by_cores]
        slower = [case for alike in by_cores for case in alike[1:]]
        has_slower |= bool(slower)
        drawing.marks(axes, places(slower), [*map(tip, slower)], markerfacecolor="white", **style)
        drawing.marks(axes, places(fastest), [*map(tip, fastest)], linestyle="-", **style)
        drawing.key(
            axes, name or ("projected" if base["projected"] else "measured"), linestyle="-", **style
        )
        if len(series) == 1 and len(cases) <= _MOST_TAGS:
            for case, (x, y) in zip(cases, places(cases), strict=True):
                drawing.tag(axes, words.layout(case), x.value, y.value)
    if has_slower:
        label = f"a slower layout of as many {_unit(base)}s, set a little aside"
        drawing.key(axes, label, marker="o", color=drawing.GREY, markerfacecolor="white")
    axes.margins(0.1)
    name = "GPUs" if base["gpus"] else "Cores (ranks \N{MULTIPLICATION SIGN} threads)"
    axes.set(xlabel=name, ylabel="Speed-up (ratio)")
    drawing.log_axis(axes, "x", counts)
    drawing.log_axis(axes, "y")
