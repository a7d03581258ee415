"""Lattice QCD: rate, time and energy to solution, what limits scaling, and a prediction."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from joulefront.report import drawing, words
from joulefront.report.blocks import (
    MOST_PLOTS,
    MOST_ROWS,
    Block,
    Cell,
    Plot,
    Subheading,
    Table,
    at_most,
    cell,
    time_and_energy,
)
from joulefront.report.results import Results
from joulefront.report.sections import qcd_prediction
from joulefront.report.sections.qcd_model import MeasuredMachine, ScalingModel
from joulefront.report.sections.scaling import speedup
from joulefront.stats.intervals import Estimate
from joulefront.store.parquet import Row
from joulefront.store.rows import columns, cores, figure_columns, figure_of, grouped
from joulefront.units import SECONDS, counted, three_digits

# One rank has no surface, so only the sum of Dslash's two parts compares across layouts.
_PARTS = {
    "Dslash": ("interior", "surface"),
    "vector updates": ("vectors",),
    "forces and link updates": ("forces", "links"),
    "smearing": ("smearing",),
    "halo packing": ("packing",),
    "halo wait": ("halo_wait",),
    "reductions": ("reductions",),
    "Python": ("python",),
}
_METRICS = r"gflops|halo_exchanges|face_site_bytes|global_sums|phase\..+"
_TO_SOLUTION = ("Time to solution", "Energy to solution")
_HEADINGS = ("Layout", *_TO_SOLUTION, "Gflop/s", "Speed-up", "Limit on scaling")
_MOST_BARS = 16


class _QcdCase(NamedTuple):
    case: Row
    metrics: dict[str, Estimate]

    @property
    def has_phases(self) -> bool:
        """Whether its phases were timed, which they are not on GPUs."""
        return "phase.python" in self.metrics

    def core_s(self, part: str) -> float:
        """A part's time on all cores. With ideal scaling it is the same on every layout."""
        figures = (self.metrics.get(f"phase.{phase}") for phase in _PARTS[part])
        return cores(self.case) * sum(figure.value for figure in figures if figure)


def blocks(results: Results) -> Iterator[Block]:
    runs = [
        _QcdCase(case, metrics)
        for case, metrics in results.medians(_METRICS)
        if "gflops" in metrics
        and metrics.keys() & {"phase.python", "global_sums"}
        and case["time_s"]
    ]
    if not runs:
        return
    runs.sort(key=lambda run: (run.case["group"], cores(run.case), run.case["time_s"]))
    runs, left_out = at_most(MOST_ROWS, runs, "cases", "metrics")
    series = grouped(runs, lambda run: _series_name(run.case))
    yield (
        "Time and energy to solution are those of the timed work. Gflop/s are nominal flops, over "
        "all ranks. A speed-up is over the layout with the fewest cores, and the limit on scaling "
        "is the phase that gains the most core-seconds over that layout."
    )
    with_phases = [name for name, alike in series.items() if alike[0].has_phases]
    drawn, undrawn = at_most(MOST_PLOTS // 2, with_phases, "works' figures", "metrics")
    yield from left_out + undrawn
    models: dict[str, ScalingModel] = {}
    if drawn and (machine := MeasuredMachine(results)).lacking:
        yield f"A prediction for more ranks needs {machine.lacking}."
    elif drawn:
        usable = (name for name in drawn if ScalingModel.applies(*series[name][0]))
        models = {name: ScalingModel(machine, *series[name][0]) for name in usable}
    if models:
        yield qcd_prediction.ASSUMPTIONS
        if not machine.knows_the_network:
            yield qcd_prediction.NO_NETWORK
    for name, alike in series.items():
        yield Subheading(name)
        yield Table(_HEADINGS, [_row(alike[0], run) for run in alike])
        if name in drawn:
            yield _phases(name, alike)
        if name in models:
            yield qcd_prediction.plot(name, models[name], [run.case for run in alike])


def _series_name(case: Row) -> str:
    is_unsaid = case["gpus"] and "gpu" not in case["variant"]
    return words.joined(case["group"], case["variant"], "on GPUs" if is_unsaid else "")


def _layout(case: Row) -> str:
    return words.layout(case) + (f", {case['nodes']} nodes" if case["nodes"] > 1 else "")


def _limit(base: _QcdCase, run: _QcdCase) -> Cell | str:
    ideal, gained = cores(run.case) / cores(base.case), speedup(base.case, run.case)
    if ideal == 1 or not run.has_phases:
        return ""
    gains = {part: run.core_s(part) - base.core_s(part) for part in _PARTS}
    part = max(gains, key=gains.__getitem__)
    if (gained.high or gained.value) >= ideal or gains[part] <= 0:
        return Cell("none seen", "the speed-up may be ideal")
    share = gains[part] / sum(gain for gain in gains.values() if gain > 0)
    doubt = "" if gained.high else "; may be chance"
    return Cell(part, f"{share:.0%} of the core-seconds gained{doubt}")


def _row(base: _QcdCase, run: _QcdCase) -> list[str | Cell]:
    case = run.case
    return [
        str(case["label"]),
        *time_and_energy(case),
        cell(run.metrics["gflops"], three_digits),
        "1" if run is base else cell(speedup(base.case, case), "{:,.2f}".format),
        _limit(base, run),
    ]


def _phases(name: str, runs: list[_QcdCase]) -> Plot:
    base, widest = runs[0], max(runs, key=lambda run: cores(run.case))
    largest = max(_PARTS, key=base.core_s)
    caption = (
        "Each phase's time, as the mean over the ranks, times the cores: with ideal scaling all "
        f"bars would be as long. With {base.case['label']}, the largest is {largest}, at "
        f"{base.core_s(largest) / sum(map(base.core_s, _PARTS)):.0%}."
    )
    if isinstance(limit := _limit(base, widest), Cell):
        caption += (
            f" The limit on scaling to {counted(cores(widest.case), 'core')} "
            f"({widest.case['label']}): {limit.text} ({limit.remark})."
        )
    phases = [f"phase.{phase}" for part in _PARTS.values() for phase in part]
    data = [
        columns(run.case, "group", "label", "nodes", "ranks", "threads", "n")
        | figure_columns("time", "_s", figure_of(run.case, "time", "_s"))
        | {"gflops": run.metrics["gflops"].value}
        | {f"{p[6:]}_s": run.metrics[p].value if p in run.metrics else 0 for p in phases}
        for run in runs
    ]
    shown = runs if len(runs) <= _MOST_BARS else [base, *runs[1 - _MOST_BARS :]]
    if any(run.case["time_low_s"] for run in shown):
        caption += " The black lines are the 95% intervals of the whole time."
    if len(shown) < len(runs):
        caption += f" Of {len(runs):,} layouts, the first and the widest are drawn."
    draw, height = partial(_draw, runs=shown), drawing.height_for(len(shown), 20)
    return Plot(f"qcd phases {name}", f"Phases: {name}", caption, data, draw, height)


def _draw(axes: Axes, runs: list[_QcdCase]) -> None:
    is_long = cores(runs[0].case) * runs[0].case["time_s"] > SECONDS["h"]
    unit, seconds = ("hours", SECONDS["h"]) if is_long else ("seconds", 1)
    places, ends = np.arange(len(runs)), np.zeros(len(runs))
    for part, style in zip(_PARTS, drawing.SERIES, strict=True):
        if (lengths := np.array([run.core_s(part) / seconds for run in runs])).any():
            axes.barh(places, lengths, 0.6, ends, color=style["color"], edgecolor="white", lw=0.4)
            drawing.key(axes, part, marker="s", color=style["color"])
            ends += lengths
    wholes = [
        (drawing.scaled(figure_of(run.case, "time", "_s"), seconds / cores(run.case)), place)
        for run, place in zip(runs, map(drawing.exact, places + 0.4), strict=True)
    ]
    drawing.marks(axes, wholes, color=drawing.INK, marker="|", markersize=3)
    drawing.rows(axes, [_layout(run.case) for run in runs])
    axes.set_ylim(len(runs) - 0.3, -0.5)
    axes.set_xlim(0, 1.02 * axes.dataLim.x1)
    axes.set_xlabel(f"Time \N{MULTIPLICATION SIGN} cores (core-{unit})")
    axes.set_ylabel("Ranks \N{MULTIPLICATION SIGN} threads")
