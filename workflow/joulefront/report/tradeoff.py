"""Time against energy, for cases and for schedules."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any, Literal

from matplotlib.axes import Axes

from joulefront.report import drawing, words
from joulefront.stats.intervals import Estimate
from joulefront.store.parquet import Row
from joulefront.store.rows import grouped
from joulefront.units import JOULES, format_duration, format_energy, three_digits

RECOMMENDED = "recommended"
TIED = "tie for recommended"
FRONT = "front"
NEAR_FRONT = "tie with the front"
OFF_FRONT = "off the front"
UNRANKED = "not ranked"
ASSUMED = "assumes no contention"

# In order of interest.
_STYLES: dict[str, dict[str, Any]] = {
    RECOMMENDED: {"color": drawing.RED, "marker": "*", "markersize": 14, "zorder": 8},
    TIED: {"color": drawing.RED, "marker": "D", "markerfacecolor": "white", "zorder": 7},
    FRONT: {"color": drawing.BLUE, "marker": "o", "zorder": 6},
    NEAR_FRONT: {"color": drawing.BLUE, "marker": "o", "markerfacecolor": "white", "zorder": 5},
    OFF_FRONT: {"color": drawing.GREY, "marker": "s", "markersize": 4, "zorder": 3},
    UNRANKED: {"color": drawing.GREY, "marker": "x", "zorder": 3},
    ASSUMED: {"color": drawing.GREEN, "marker": "^", "markerfacecolor": "none", "zorder": 4},
}
# A row gets the role of the first of these columns that is true.
_ROLES = {
    "recommended": RECOMMENDED,
    "ties_with_recommended": TIED,
    "on_front": FRONT,
    "ties_with_front": NEAR_FRONT,
}
_PALE_BLUE = "#C4DFF0"
_RELATIVE = "times the least"
_MOST_NAMED = 6
_WIDEST_LINEAR = 8  # largest over smallest
_FURTHEST_LIMIT = 2  # a limit further from the points than this factor would squash them


@dataclass(frozen=True, eq=False)
class TradeoffPoint:
    label: str
    time: Estimate
    energy: Estimate
    role: str
    on_front: bool
    is_current: bool = False


def point_of(row: Row, time: Estimate, energy: Estimate, role: str = "") -> TradeoffPoint:
    """A case or a schedule. Unless a role is given, the row's columns decide it."""
    role = role or next((r for column, r in _ROLES.items() if row.get(column)), OFF_FRONT)
    return TradeoffPoint(
        row["label"], time, energy, role, bool(row["on_front"]), bool(row.get("current"))
    )


def draw(
    axes: Axes,
    points: Sequence[TradeoffPoint],
    limits: Row,
    names: tuple[str, str],
    is_relative: bool = False,
) -> None:
    """`limits` is a row with any of the limits' columns, and `names` are those of the two axes.

    Its `longest` may be a further limit on time, as a label and a value. Relative figures are
    multiples of the least, and have no unit.
    """
    times, energies = [p.time.value for p in points], [p.energy.value for p in points]
    time_unit, seconds = drawing.time_unit(median(times))
    energy_unit = format_energy(max(energies)).split()[-1]
    joules = JOULES[energy_unit]
    if is_relative:
        time_unit, seconds, energy_unit, joules = _RELATIVE, 1.0, _RELATIVE, 1.0
    axes.set(xlabel=f"{names[0]} ({time_unit})", ylabel=f"{names[1]} ({energy_unit})")

    place = {p: (drawing.scaled(p.time, seconds), drawing.scaled(p.energy, joules)) for p in points}
    roles = grouped(points, lambda point: point.role)
    for role, alike in roles.items():
        tips = [_tip(point, names, is_relative) for point in alike]
        drawing.marks(axes, [place[point] for point in alike], tips, **_STYLES[role])
    front = sorted((x.value, y.value) for p, (x, y) in place.items() if p.on_front)
    if len(front) > 1:
        # The line is broad and pale, so that it is not mistaken for an interval's bar.
        axes.step(*zip(*front, strict=True), where="post", color=_PALE_BLUE, linewidth=4, zorder=2)

    named = _named(points)
    for number, point in enumerate(named, 1):
        x, y = place[point]
        drawing.tag(axes, str(number), x.value, y.value)
        honours = words.joined(
            point.role * (point.role == RECOMMENDED), "current" * point.is_current
        )
        honour = f" ({honours})" if honours else ""
        label = f"{number}: {words.one_line(point.label, 80)}{honour}"
        drawing.key(axes, label, **_STYLES[point.role])
    for role, style in _STYLES.items():
        if role in roles and role != RECOMMENDED:
            drawing.key(axes, "on the front" if role == FRONT else role, **style)

    if deadline := limits.get("deadline_s"):
        _limit(axes, "x", f"deadline of {format_duration(deadline)}", deadline, times, seconds)
    if longest := limits.get("longest"):
        _limit(axes, "x", longest[0], longest[1], times, seconds)
    if budget := limits.get("energy_budget_j"):
        _limit(axes, "y", f"energy budget of {format_energy(budget)}", budget, energies, joules)
    axes.margins(0.08)
    if _is_wide([point.time for point in points]):
        drawing.log_axis(axes, "x")
    if _is_wide([point.energy for point in points]):
        drawing.log_axis(axes, "y")
    if power_w := limits.get("power_limit_w"):
        _power_limit(axes, f"power limit of {words.watts(power_w)}", power_w * seconds / joules)


def _tip(point: TradeoffPoint, names: tuple[str, str], is_relative: bool) -> str:
    lines = []
    forms = (point.time, format_duration), (point.energy, format_energy)
    for name, (figure, absolute) in zip(names, forms, strict=True):
        form = three_digits if is_relative else absolute
        if figure.high and not figure.n and figure.low == figure.value < figure.high:  # a plan
            lines.append(f"{name}: {form(figure.value)} (95% bound: {form(figure.high)})")
        else:
            lines.append(f"{name}: {words.with_interval(figure, form)}")
    return words.tip(f"{point.label} ({point.role})", *lines)


def _named(points: Sequence[TradeoffPoint]) -> list[TradeoffPoint]:
    """The points to number: all of a few, or the recommended, the current and four of the front."""
    by_interest = sorted(points, key=lambda p: (list(_STYLES).index(p.role), p.time.value))
    if len(points) <= _MOST_NAMED:
        return by_interest
    front = sorted((point for point in points if point.on_front), key=lambda p: p.time.value)
    spread = [front[round(step * (len(front) - 1) / 3)] for step in range(4)] if front else []
    best = [point for point in by_interest if point.role in (RECOMMENDED, TIED)]
    return list(dict.fromkeys([*best[:2], *(p for p in points if p.is_current), *spread]))


def _is_wide(figures: list[Estimate]) -> bool:
    least = min(figure.low or figure.value for figure in figures)
    return max(figure.high or figure.value for figure in figures) > _WIDEST_LINEAR * least > 0


def _limit(
    axes: Axes, which: Literal["x", "y"], label: str, at: float, values: list[float], unit: float
) -> None:
    if not min(values) / _FURTHEST_LIMIT <= at <= max(values) * _FURTHEST_LIMIT:
        drawing.key(axes, f"{label}, off the axis")
        return
    line, dashes = (axes.axvline, "--") if which == "x" else (axes.axhline, "-.")
    line(at / unit, color=drawing.INK, linewidth=1, linestyle=dashes, label=label)
    axes.autoscale(axis=which)


def _power_limit(axes: Axes, label: str, slope: float) -> None:
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    if slope * left > top or slope * right < bottom:
        drawing.key(axes, f"{label}, off the axes")
        return
    # Many points, since the line bends where only one axis is logarithmic.
    xs = [left + (right - left) * (step / 60) ** 3 for step in range(61)]
    axes.plot(xs, [slope * x for x in xs], ":", color=drawing.INK, label=label)
    axes.set(xlim=(left, right), ylim=(bottom, top))
