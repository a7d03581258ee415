"""Lattice QCD: rate, time and energy to solution, what limits scaling, and a prediction."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from joulefront.report import drawing, words
from joulefront.report.blocks import (
    MOST_PLOTS,
    MOST_ROWS,
    Block,
    Cell,
    Plot,
    Table,
    at_most,
    cell,
    columns,
)
from joulefront.report.results import Results, cores, figure_of, grouped
from joulefront.report.sections import qcd_prediction
from joulefront.report.sections.qcd_model import Machine, Unmeasured
from joulefront.report.sections.scaling import speedup
from joulefront.stats.intervals import Estimate
from joulefront.store.parquet import Row
from joulefront.units import counted, format_duration, format_energy, three_digits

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
_MOST_BARS = 12


@dataclass(frozen=True)
class _Run:
    case: Row
    metrics: dict[str, Estimate]

    @property
    def has_phases(self) -> bool:
        """A run on GPUs has none."""
        return "phase.python" in self.metrics

    def core_s(self, part: str) -> float:
        """With ideal scaling it would be the same on every layout."""
        figures = (self.metrics.get(f"phase.{phase}") for phase in _PARTS[part])
        return cores(self.case) * sum(figure.value for figure in figures if figure)


def blocks(results: Results) -> Iterator[Block]:
    runs = [
        _Run(case, metrics)
        for case, metrics in results.metrics(_METRICS)
        if "gflops" in metrics
        and metrics.keys() & {"phase.python", "global_sums"}
        and case["time_s"]
    ]
    if not runs:
        return
    runs.sort(key=lambda run: (run.case["group"], cores(run.case), run.case["time_s"]))
    series = grouped(runs, lambda run: ", ".join(filter(None, _identity(run.case))))
    yield (
        "Time and energy to solution are those of the timed work. Gflop/s are nominal flops, over "
        "all ranks. A speed-up is over the same work's first row, and the limit on scaling is "
        "the phase that gains the most core-seconds over that row."
    )
    rows = [_row(name, alike[0], run) for name, alike in series.items() for run in alike]
    shown, left_out = at_most(MOST_ROWS, rows, "cases", "metrics")
    headings = "Work", "Layout", "Time to solution", "Energy to solution", "Gflop/s", "Speed-up"
    yield Table([*headings, "Limit on scaling"], shown)
    yield from left_out
    with_phases = [(name, alike) for name, alike in series.items() if alike[0].has_phases]
    drawn, left_out = at_most(MOST_PLOTS // 2, with_phases, "kinds of work", "metrics")
    yield from left_out
    yield from (_phases(name, alike) for name, alike in drawn)
    if drawn:
        yield from _predictions(results, drawn)


def _identity(case: Row) -> tuple[str, str]:
    return case["group"], case["variant"]


def _layout(case: Row) -> str:
    nodes = f" on {case['nodes']} nodes" if case["nodes"] > 1 else ""
    return f"{case['ranks']}\N{MULTIPLICATION SIGN}{case['threads']}{nodes}"


def _limit(base: _Run, run: _Run) -> Cell | str:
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


def _row(name: str, base: _Run, run: _Run) -> list[str | Cell]:
    case = run.case
    energy: str | Cell = ""
    if case["energy_j"] is not None:
        mark = "modelled" if words.is_modelled(case) else ""
        energy = cell(figure_of(case, "energy", "_j"), format_energy, mark)
        energy = Cell(energy.text, f"{energy.remark}; {case['energy_boundary']}")
    return [
        name,
        str(case["label"]),
        cell(figure_of(case, "time", "_s"), format_duration),
        energy,
        cell(run.metrics["gflops"], three_digits),
        "1" if run is base else cell(speedup(base.case, case), "{:,.2f}".format),
        _limit(base, run),
    ]


def _phases(name: str, runs: list[_Run]) -> Plot:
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
        | {"gflops": run.metrics["gflops"].value}
        | {f"{p[6:]}_s": run.metrics[p].value if p in run.metrics else 0 for p in phases}
        for run in runs
    ]
    shown = runs if len(runs) <= _MOST_BARS else [base, *runs[1 - _MOST_BARS :]]
    return Plot(f"qcd phases {name}", f"Phases: {name}", caption, data, lambda a: _draw(a, shown))


def _draw(axes: Axes, runs: list[_Run]) -> None:
    places, ends = np.arange(len(runs)), np.zeros(len(runs))
    for part, style in zip(_PARTS, drawing.SERIES, strict=True):
        if (lengths := np.array([run.core_s(part) for run in runs])).any():
            axes.bar(places, lengths, bottom=ends, color=style["color"], edgecolor="white")
            drawing.key(axes, part, marker="s", color=style["color"])
            ends += lengths
    labels = [_layout(run.case).replace(" on ", "\n") for run in runs]
    axes.set_xticks(places, labels, fontsize=9 if len(runs) <= _MOST_BARS // 2 else 6)
    axes.set(xlabel="Ranks \N{MULTIPLICATION SIGN} threads", ylabel="Core-seconds (s)")
    axes.set_ylim(0, 1.05 * ends.max())
    axes.grid(axis="x", visible=False)


def _predictions(results: Results, series: list[tuple[str, list[_Run]]]) -> Iterator[Block]:
    try:
        machine = Machine(results)
    except Unmeasured as lacking:
        yield f"A prediction for more ranks needs {lacking}."
        return
    plots = [
        qcd_prediction.plot(name, model, [run.case for run in runs])
        for name, runs in series
        if (model := qcd_prediction.model_of(machine, runs[0].case, runs[0].metrics))
    ]
    if plots:
        yield qcd_prediction.ASSUMPTIONS
        if not machine.knows_the_network:
            yield qcd_prediction.NO_NETWORK
        yield from plots
