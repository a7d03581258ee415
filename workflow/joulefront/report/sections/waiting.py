"""What each way of waiting in MPI costs in time, and saves in CPU time and energy."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes

from joulefront.decision.columns import by_round, interval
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
    estimate_columns,
)
from joulefront.report.results import Results, factors, figure_of, grouped
from joulefront.stats.intervals import Estimate, ratio
from joulefront.store.parquet import Row

_BASELINES = ("stock", "spin")
_MODELLED = " Modelled energy follows from it and is no separate evidence; it cannot judge dvfs."
_MOST_TAGS = 8
_PERCENT = "{:+.1f}%".format


@dataclass(frozen=True)
class Effect:
    """In per cent of the baseline."""

    case: Row
    baseline: Row
    slowdown: Estimate
    cpu_saved: Estimate | None
    energy_saved: Estimate | None


def blocks(results: Results) -> Iterator[Block]:
    ranked = (case for cases in results.ranked_groups.values() for case in cases)
    alike = grouped((case for case in ranked if _policy(case)), _all_but_the_policy)
    effects = [effect for cases in alike.values() for effect in _effects(cases)]
    shown, left_out = at_most(MOST_ROWS, effects, "policies", "cases")
    if not shown:
        return
    yield (
        "Each policy against the same case with the MPI's own waiting, round by round, with 95% "
        "intervals. CPU time is measured."
    ) + (_MODELLED if any(words.is_modelled(effect.case) for effect in shown) else "")
    yield from left_out
    headings = ("Program", "Case", "Against", "Slowdown", "CPU time saved", "Energy saved")
    yield Table(headings, [_row(effect) for effect in shown])
    by_program = grouped(shown, lambda effect: effect.case["program"]).items()
    programs, left_out = at_most(MOST_PLOTS, list(by_program), "programs", "cases")
    yield from left_out
    for program, own in programs:
        if drawn := [effect for effect in own if effect.cpu_saved]:
            yield _plot(program, drawn)


def _policy(case: Row) -> str:
    return str(factors(case).get("wait", ""))


def _all_but_the_policy(case: Row) -> str:
    return str([case["group"], factors(case) | {"wait": ""}])


def _effects(cases: list[Row]) -> Iterator[Effect]:
    baseline = next((case for name in _BASELINES for case in cases if _policy(case) == name), None)
    for case in cases:
        if (
            baseline
            and case is not baseline
            and (slowdown := _change(case, baseline, "times_s", 1))
        ):
            is_blind = words.is_modelled(case) and _policy(case) == "dvfs"
            energy = None if is_blind else _change(case, baseline, "energies_j", -1)
            yield Effect(
                case, baseline, slowdown, _change(case, baseline, "cpu_times_s", -1), energy
            )


def _change(case: Row, baseline: Row, column: str, sign: int) -> Estimate | None:
    above, below = by_round(case, column), by_round(baseline, column)
    if not (above and below):
        return None
    found = ratio(above, below)
    percent = interval("change", "", found, lambda share: 100 * sign * (share - 1))
    return figure_of(percent | {"n": found.n}, "change")


def _row(effect: Effect) -> list[str | Cell]:
    mark = words.energy_mark(effect.case)
    return [
        effect.case["group"],
        effect.case["label"],
        _policy(effect.baseline),
        cell(effect.slowdown, _PERCENT),
        cell(effect.cpu_saved, _PERCENT) if effect.cpu_saved else "unknown",
        cell(effect.energy_saved, _PERCENT, mark) if effect.energy_saved else "unknown",
    ]


def _plot(program: str, effects: list[Effect]) -> Plot:
    unknown = dict.fromkeys(estimate_columns("energy_saved", "_percent", effects[0].slowdown))
    data = [
        columns(effect.case, "group", "label", "n", "energy_method")
        | {"policy": _policy(effect.case), "baseline": _policy(effect.baseline)}
        | estimate_columns("slowdown", "_percent", effect.slowdown)
        | estimate_columns("cpu_saved", "_percent", cpu)
        | (estimate_columns("energy_saved", "_percent", energy) if energy else unknown)
        for effect in effects
        for cpu, energy in [(effect.cpu_saved, effect.energy_saved)]
        if cpu
    ]
    caption = (
        "A good policy lies high and near the vertical line: it saves much and costs no time. Each "
        "case has a filled mark for its CPU time and, where that is known, a hollow one for its "
        f"energy. {words.bars(effect.slowdown for effect in effects)}"
    )
    title = f"Low-power waiting: {program}"
    return Plot(f"waiting {program}", title, caption, data, lambda axes: _draw(axes, effects))


def _draw(axes: Axes, effects: list[Effect]) -> None:
    axes.axvline(0, color=drawing.GREY, linewidth=1)
    axes.axhline(0, color=drawing.GREY, linewidth=1)
    by_policy = grouped(effects, lambda effect: _policy(effect.case))
    for (policy, own), style in zip(by_policy.items(), drawing.SERIES, strict=False):
        _marks(axes, policy, "CPU time", [(e, e.cpu_saved) for e in own], style)
        for noun, alike in grouped(own, lambda effect: words.energy_noun(effect.case)).items():
            hollow = style | {"markerfacecolor": "white"}
            _marks(axes, policy, noun, [(e, e.energy_saved) for e in alike], hollow)
    if len(effects) <= _MOST_TAGS and len({words.layout(e.case) for e in effects}) > 1:
        for effect in effects:
            if saved := effect.cpu_saved:
                drawing.tag(axes, words.layout(effect.case), effect.slowdown.value, saved.value)
    axes.margins(0.1)
    axes.set(xlabel="Slowdown (%)", ylabel="CPU time or energy saved (%)")


def _marks(
    axes: Axes,
    policy: str,
    what: str,
    savings: list[tuple[Effect, Estimate | None]],
    style: dict[str, Any],
) -> None:
    if not (known := [(effect, saved) for effect, saved in savings if saved]):
        return
    tips = [
        words.tip(
            words.case_name(effect.case),
            f"Slowdown: {words.with_interval(effect.slowdown, _PERCENT)}",
            f"Saved {what}: {words.with_interval(saved, _PERCENT)}",
        )
        for effect, saved in known
    ]
    drawing.marks(axes, [(effect.slowdown, saved) for effect, saved in known], tips, **style)
    drawing.key(axes, f"{policy}: {what}", **style)
