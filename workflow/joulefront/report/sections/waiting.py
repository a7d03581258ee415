"""What each way of waiting in MPI costs in time, and saves in CPU time and energy."""

from collections.abc import Iterator
from itertools import starmap
from typing import NamedTuple

from matplotlib.axes import Axes

from joulefront.decision.columns import by_round, interval
from joulefront.energy.totals import WITHOUT_CPU
from joulefront.report import drawing, words
from joulefront.report.blocks import (
    Block,
    Cell,
    Plot,
    cell,
    first_plots,
    first_rows,
)
from joulefront.report.results import Results
from joulefront.stats.intervals import Estimate, ratio
from joulefront.store.parquet import Row
from joulefront.store.rows import columns, factors, figure_columns, figure_of, grouped

_BASELINES = ("stock", "spin")
_MODELLED = " Modelled energy follows from it and is no separate evidence; it cannot judge dvfs."
_MOST_TAGS = 8
_PERCENT = "{:+.1f}%".format


class _Effect(NamedTuple):
    """What a policy changes, in per cent of the baseline."""

    case: Row
    baseline: Row
    slowdown: Estimate
    cpu_saved: Estimate | None
    energy_saved: Estimate | None


def blocks(results: Results) -> Iterator[Block]:
    ranked = (case for cases in results.ranked_groups.values() for case in cases)
    alike = grouped(filter(_policy, ranked), _all_but_the_policy)
    if not (effects := [effect for cases in alike.values() for effect in _effects(cases)]):
        return
    yield (
        "Each policy against the same case with the MPI's own waiting, round by round, with 95% "
        "intervals. CPU time is measured."
    ) + (_MODELLED if any(_has_modelled_cpus(effect.case) for effect in effects) else "")
    headings = ("Program", "Case", "Against", "Slowdown", "CPU time saved", "Energy saved")
    yield from first_rows(headings, map(_row, effects), "policies", "cases")
    drawn = grouped((each for each in effects if each.cpu_saved), lambda each: each.case["program"])
    yield from first_plots(starmap(_plot, drawn.items()), "programs", "cases")


def _has_modelled_cpus(case: Row) -> bool:
    return words.is_modelled(case) or case.get("measured_boundary") in WITHOUT_CPU


def _policy(case: Row) -> str:
    return str(factors(case).get("wait", ""))


def _all_but_the_policy(case: Row) -> str:
    return str([case["group"], factors(case) | {"wait": ""}])


def _effects(cases: list[Row]) -> Iterator[_Effect]:
    baseline = next((case for name in _BASELINES for case in cases if _policy(case) == name), None)
    if not baseline:
        return
    for case in cases:
        if case is not baseline and (slowdown := _change(case, baseline, "times_s", 1)):
            cpu, energy = (_change(case, baseline, c, -1) for c in ("cpu_times_s", "energies_j"))
            is_unknown = _has_modelled_cpus(case) and _policy(case) == "dvfs"
            yield _Effect(case, baseline, slowdown, cpu, None if is_unknown else energy)


def _change(case: Row, baseline: Row, column: str, sign: int) -> Estimate | None:
    above, below = by_round(case, column), by_round(baseline, column)
    if not (above and below):
        return None
    found = ratio(above, below)
    percent = interval("change", "", found, lambda share: 100 * sign * (share - 1))
    return figure_of(percent | {"n": found.n}, "change")


def _row(effect: _Effect) -> list[str | Cell]:
    case, baseline, slowdown, cpu, energy = effect
    figures = (slowdown, ""), (cpu, ""), (energy, words.energy_mark(case))
    cells = (cell(figure, _PERCENT, mark) if figure else "unknown" for figure, mark in figures)
    return [case["group"], case["label"], _policy(baseline), *cells]


def _plot(program: str, effects: list[_Effect]) -> Plot:
    data = [
        columns(effect.case, "group", "label", "n", "energy_method")
        | {"policy": _policy(effect.case), "baseline": _policy(effect.baseline)}
        | figure_columns("slowdown", "_percent", effect.slowdown)
        | figure_columns("cpu_saved", "_percent", effect.cpu_saved)
        | figure_columns("energy_saved", "_percent", effect.energy_saved)
        for effect in effects
    ]
    caption = (
        "A good policy lies high and near the vertical line: it saves much and costs no time. Each "
        "case has a filled mark for its CPU time and, where that is known, a hollow one for its "
        f"energy. {words.bars(effect.slowdown for effect in effects)}"
    )
    title = f"Low-power waiting: {program}"
    return Plot(f"waiting {program}", title, caption, data, lambda axes: _draw(axes, effects))


def _draw(axes: Axes, effects: list[_Effect]) -> None:
    axes.axvline(0, color=drawing.GREY, linewidth=1)
    axes.axhline(0, color=drawing.GREY, linewidth=1)
    by_policy = grouped(effects, lambda effect: _policy(effect.case))
    for (policy, own), style in zip(by_policy.items(), drawing.SERIES, strict=False):
        savings = [("CPU time", each, each.cpu_saved) for each in own]
        savings += [(words.energy_noun(each.case), each, each.energy_saved) for each in own]
        known = ((what, each, saved) for what, each, saved in savings if saved)
        for what, alike in grouped(known, lambda saving: saving[0]).items():
            points = [(each.slowdown, saved) for _, each, saved in alike]
            look = style if what == "CPU time" else style | {"markerfacecolor": "white"}
            tips = list(starmap(_tip, alike))
            drawing.marks(axes, points, tips, label=f"{policy}: {what}", **look)
    if len(effects) <= _MOST_TAGS and len({words.layout(e.case) for e in effects}) > 1:
        for effect in effects:
            if saved := effect.cpu_saved:
                drawing.tag(axes, words.layout(effect.case), effect.slowdown.value, saved.value)
    axes.margins(0.1)
    axes.set(xlabel="Slowdown (%)", ylabel="CPU time or energy saved (%)")


def _tip(what: str, effect: _Effect, saved: Estimate) -> str:
    slowdown, saving = (words.with_interval(each, _PERCENT) for each in (effect.slowdown, saved))
    name = words.case_name(effect.case)
    return words.tip(name, f"Slowdown: {slowdown}", f"Saved {what}: {saving}")
