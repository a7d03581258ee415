"""Weak scaling: how much of its speed a program keeps as work and ranks grow together."""

from collections.abc import Iterator
from functools import partial

from matplotlib.axes import Axes

from joulefront.report import drawing, recommendation, words
from joulefront.report.blocks import Block, Plot, at_most, first_plots
from joulefront.report.results import Results
from joulefront.report.sections.scaling import speedup
from joulefront.stats.intervals import Estimate
from joulefront.store.parquet import Row
from joulefront.store.rows import columns, figure_columns, figure_of, grouped
from joulefront.units import counted

_SHARE = "{:.0%}".format
_PER_WORK = (
    " With `rate`, the time is that of one unit of work, which must grow with the ranks as a time "
    "step does."
)

Curve = list[tuple[Row, Estimate]]


def blocks(results: Results) -> Iterator[Block]:
    measured = (case for case in results.rows("cases") if case["weak_series"] and case["time_s"])
    curves = grouped(measured, lambda case: (case["weak_series"], _curve_name(case))).values()
    with_a_base = (case for curve in curves if len(curve) > 1 for case in curve)
    if series := grouped(with_a_base, lambda case: case["weak_series"]).values():
        yield (
            "The work grows with the ranks, so ideally the time stays the same. Efficiency is the "
            "smallest layout's time over each layout's."
        ) + _PER_WORK * any(case["rate_metric"] for cases in series for case in cases)
        yield from first_plots(map(_plot, series), "series", "cases")


def _curve_name(case: Row) -> str:
    gpus = counted(case["gpus"], "GPU") if case["gpus"] else ""
    return words.joined(counted(case["threads"], "thread"), gpus, case["variant"])


def _plot(cases: list[Row]) -> Plot:
    alike = grouped(sorted(cases, key=lambda case: case["ranks"]), _curve_name)
    named, left_out = at_most(len(drawing.SERIES), alike.items(), "variants", "cases")
    curves = {name: [(case, speedup(each[0], case)) for case in each] for name, each in named}
    first = next(iter(curves.values()))
    (base, _), (widest, kept) = first[0], first[-1]
    caption = (
        f"From {base['label']} to {widest['label']}, the efficiency for "
        f"{recommendation.region(base)} is {words.with_interval(kept, _SHARE)}. "
        + words.bars(efficiency for curve in curves.values() for _, efficiency in curve[1:])
    )
    data = [
        columns(case, "group", "label", "nodes", "ranks", "threads", "n")
        | figure_columns("time", "_s", figure_of(case, "time", "_s"))
        | figure_columns("efficiency", "", efficiency)
        for curve in curves.values()
        for case, efficiency in curve
    ]
    name, caption = base["weak_series"], " ".join([caption, *left_out])
    draw = partial(_draw, curves=curves)
    return Plot(f"weak scaling {name}", f"Weak scaling, from {name}", caption, data, draw)


def _draw(axes: Axes, curves: dict[str, Curve]) -> None:
    axes.axhline(1, linestyle="--", color=drawing.INK, linewidth=1)
    drawing.key(axes, "ideal", linestyle="--", color=drawing.INK, linewidth=1)
    for (name, curve), style in zip(curves.items(), drawing.SERIES, strict=False):
        places = [(drawing.exact(case["ranks"]), efficiency) for case, efficiency in curve]
        tips = [
            words.tip(words.case_name(case), f"Efficiency: {words.with_interval(kept, _SHARE)}")
            for case, kept in curve
        ]
        drawing.marks(axes, places, tips, label=name, linestyle="-", **style)
    axes.margins(0.1)
    axes.set(xlabel="Ranks", ylabel="Efficiency (ratio)", ylim=(0, max(1.1, axes.get_ylim()[1])))
    drawing.log_axis(axes, "x", sorted({case["ranks"] for c in curves.values() for case, _ in c}))
