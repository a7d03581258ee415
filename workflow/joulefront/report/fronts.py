"""The time-energy front of each ranked group."""

from functools import partial
from itertools import product

from joulefront.config.rate import RateUnit
from joulefront.energy.marks import WHOLE_LAUNCH
from joulefront.report import metrics, recommendation, tradeoff, words
from joulefront.report.blocks import Plot
from joulefront.stats.intervals import Estimate
from joulefront.store.parquet import Row
from joulefront.store.rows import columns, figure_columns, figure_of, slowness

_LIMITS = ("deadline_s", "energy_budget_j", "power_limit_w")


def _figures(case: Row) -> list[tuple[str, str]]:
    """The names and units of the columns that stand for the case's time and energy."""
    if not case["rate_metric"]:
        return [("time", "_s"), ("energy", "_j")]
    if case["work_unit"]:
        return [("time_per_work", "_s"), ("energy_per_work", "_j")]
    return [("work_rate", ""), ("relative_energy", "")]


def _point(case: Row, best_rate: float | None) -> tradeoff.TradeoffPoint:
    """`best_rate` is given where the rate's unit is unknown, and the times are then relative."""
    time, energy = (figure_of(case, *each) for each in _figures(case))
    if best_rate:
        low, high = (end and best_rate / end for end in (time.high, time.low))
        time = Estimate(best_rate / time.value, low, high, time.n)
    role = tradeoff.UNRANKED if case["on_front"] is None else ""
    return tradeoff.point_of(case, time, energy, role)


def _limits(choice: Row, case: Row, best_rate: float | None) -> Row:
    """Those that can be drawn. A limit on one launch has no place on axes for each unit of work."""
    if not case["rate_metric"]:
        return choice
    limits = {} if best_rate else columns(choice, "power_limit_w")
    if least := choice["least_rate"]:
        scale = best_rate or RateUnit(*case["rate_unit"].rsplit("/", 1)).seconds
        limits["longest"] = f"rate requirement of {metrics.rate_text(case, least)}", scale / least
    return limits


def plot(choice: Row, cases: list[Row]) -> Plot:
    # Where CPU and GPU cases compete, only the boundary of the latter names the cards.
    first = max(cases, key=lambda case: case["gpus"])
    is_relative = bool(first["rate_metric"] and not first["work_unit"])
    best_rate = max(case["work_rate"] for case in cases) if is_relative else None
    points, per_work = [_point(case, best_rate) for case in cases], metrics.per_work(first)
    origin = "Projected" if first["projected"] else "Measured"
    if words.is_modelled(first) or words.is_mixed(first):
        origin = words.origin(first).capitalize()
    time = "Projected time" if first["projected"] else "Time"
    names = f"{time}{per_work}", f"{origin} energy{per_work}, {first['energy_boundary']} level"
    caption = (
        "Lower left is better: nothing beats a point of the front in both time and energy. "
        f"{_lesson(cases)}{_preference(choice, points)} {words.bars(p.time for p in points)} "
        f"Figures are for {recommendation.region(first)}. Energy is {words.energy_kind(first)}."
    )
    if per_work and (choice["deadline_s"] or choice["energy_budget_j"]):
        caption += " A deadline and an energy budget apply to one launch, and are not drawn."
    elif any(map(choice.get, _LIMITS)) and first["region"] != WHOLE_LAUNCH:
        caption += " Limits apply to the whole command, so a point inside one may still break it."
    data = [
        columns(case, "group", "label", "n", "region")
        | _drawn_columns(case)
        | columns(case, "energy_method", "energy_boundary", "on_front", "within_limits")
        | {"standing": point.role}
        for case, point in zip(cases, points, strict=True)
    ]
    limits = _limits(choice, first, best_rate)
    draw = partial(
        tradeoff.draw, points=points, limits=limits, names=names, is_relative=is_relative
    )
    group = choice["group"]
    return Plot(f"front {group}", f"Time and energy: {group}", caption, data, draw)


def _drawn_columns(case: Row) -> Row:
    time, energy = (figure_columns(*each, figure_of(case, *each)) for each in _figures(case))
    return time | energy


def _preference(choice: Row, points: list[tradeoff.TradeoffPoint]) -> str:
    """Why a case is recommended although the medians of one that ties with it are better."""
    chosen = [point for point in points if point.role == tradeoff.RECOMMENDED]
    tied = [point for point in points if point.role == tradeoff.TIED]
    if not any(
        rival.time.value < own.time.value and rival.energy.value < own.energy.value
        for own, rival in product(chosen, tied)
    ):
        return ""
    if chosen[0].is_current:
        reason = "is today's way"
    elif choice["full_steps"]:
        reason = "is the simpler way to run or had a longer probe"
    else:
        reason = "is the simpler way to run"
    return (
        " Another case seems to beat the recommended one, but only within the noise. The "
        f"recommended one is preferred because it {reason}."
    )


def _lesson(cases: list[Row]) -> str:
    front = sorted((case for case in cases if case["on_front"]), key=slowness)
    fastest, cheapest = front[0], front[-1]
    if fastest is cheapest:
        return f"The front is one point: {fastest['label']} has the least time and energy."
    verdict = " The two tie in energy." if fastest["least_energy"] else ""
    return (
        f"The front has {len(front):,} points, from the fastest ({fastest['label']}) to the "
        f"cheapest ({cheapest['label']}).{verdict}"
    )
