"""The time-energy front of each ranked group."""

from joulefront.energy.marks import WHOLE_LAUNCH
from joulefront.report import recommendation, tradeoff, words
from joulefront.report.blocks import Plot, columns, estimate_columns
from joulefront.report.results import figure_of
from joulefront.store.parquet import Row

_ROLES = {
    "recommended": tradeoff.RECOMMENDED,
    "ties_with_recommended": tradeoff.TIED,
    "on_front": tradeoff.FRONT,
    "ties_with_front": tradeoff.NEAR_FRONT,
}


def _point(case: Row) -> tradeoff.Point:
    lowest = tradeoff.UNRANKED if case["on_front"] is None else tradeoff.OFF_FRONT
    role = next((role for column, role in _ROLES.items() if case[column]), lowest)
    time, energy = figure_of(case, "time", "_s"), figure_of(case, "energy", "_j")
    return tradeoff.Point(case["label"], time, energy, role, bool(case["on_front"]))


def plot(choice: Row, cases: list[Row]) -> Plot:
    group, limits = choice["group"], tradeoff.Limits(**columns(choice, *tradeoff.Limits._fields))
    # Where CPU and GPU cases compete, only the boundary of the latter names the cards.
    points, first = list(map(_point, cases)), max(cases, key=lambda case: case["gpus"])
    origin = "Modelled" if words.is_modelled(first) else "Measured"
    names = "Time", f"{origin} energy, {first['energy_boundary']} level"
    caption = (
        "Lower left is better: nothing beats a point of the front in both time and energy. "
        f"{_lesson(cases)} {words.bars(p.time for p in points)} Figures are for "
        f"{recommendation.region(first)}. Energy is {words.energy_kind(first)}."
    )
    if any(limits) and first["region"] != WHOLE_LAUNCH:
        caption += " Limits apply to the whole command, so a point inside one may still break it."
    data = [
        columns(case, "group", "label", "n", "region")
        | estimate_columns("time", "_s", point.time)
        | estimate_columns("energy", "_j", point.energy)
        | columns(case, "energy_method", "energy_boundary", "on_front", "within_limits")
        | {"standing": point.role}
        for case, point in zip(cases, points, strict=True)
    ]
    return Plot(
        f"front {group}",
        f"Time and energy: {group}",
        caption,
        data,
        lambda axes: tradeoff.draw(axes, points, limits, names),
    )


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
