"""The time-energy front of each ranked group."""

from functools import partial

from joulefront.energy.marks import WHOLE_LAUNCH
from joulefront.report import recommendation, tradeoff, words
from joulefront.report.blocks import Plot
from joulefront.store.parquet import Row
from joulefront.store.rows import columns, figure_columns, figure_of

_LIMITS = ("deadline_s", "energy_budget_j", "power_limit_w")


def _point(case: Row) -> tradeoff.TradeoffPoint:
    time, energy = figure_of(case, "time", "_s"), figure_of(case, "energy", "_j")
    role = tradeoff.UNRANKED if case["on_front"] is None else ""
    return tradeoff.point_of(case, time, energy, role)


def plot(choice: Row, cases: list[Row]) -> Plot:
    # Where CPU and GPU cases compete, only the boundary of the latter names the cards.
    points, first = list(map(_point, cases)), max(cases, key=lambda case: case["gpus"])
    origin = "Modelled" if words.is_modelled(first) else "Measured"
    names = "Time", f"{origin} energy, {first['energy_boundary']} level"
    caption = (
        "Lower left is better: nothing beats a point of the front in both time and energy. "
        f"{_lesson(cases)} {words.bars(p.time for p in points)} Figures are for "
        f"{recommendation.region(first)}. Energy is {words.energy_kind(first)}."
    )
    if any(map(choice.get, _LIMITS)) and first["region"] != WHOLE_LAUNCH:
        caption += " Limits apply to the whole command, so a point inside one may still break it."
    data = [
        columns(case, "group", "label", "n", "region")
        | figure_columns("time", "_s", point.time)
        | figure_columns("energy", "_j", point.energy)
        | columns(case, "energy_method", "energy_boundary", "on_front", "within_limits")
        | {"standing": point.role}
        for case, point in zip(cases, points, strict=True)
    ]
    draw = partial(tradeoff.draw, points=points, limits=choice, names=names)
    group = choice["group"]
    return Plot(f"front {group}", f"Time and energy: {group}", caption, data, draw)


def _lesson(cases: list[Row]) -> str:
    front = sorted((case for case in cases if case["on_front"]), key=lambda case: case["time_s"])
    fastest, cheapest = front[0], front[-1]
    if fastest is cheapest:
        return f"The front is one point: {fastest['label']} has the least median time and energy."
    verdict = " The two tie in energy." if fastest["least_energy"] else ""
    return (
        f"The front has {len(front):,} points, from the fastest ({fastest['label']}) to the "
        f"cheapest ({cheapest['label']}).{verdict}"
    )
