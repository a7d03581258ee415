"""The time-energy front of each ranked group."""

from collections.abc import Iterator

from joulefront.report import recommendation, tradeoff, words
from joulefront.report.blocks import MOST_PLOTS, Block, Plot, at_most, columns, estimate_columns
from joulefront.report.results import Results, figure_of
from joulefront.store.parquet import Row

_ROLES = {
    "recommended": tradeoff.RECOMMENDED,
    "ties_with_recommended": tradeoff.TIED,
    "on_front": tradeoff.FRONT,
    "ties_with_front": tradeoff.NEAR_FRONT,
}


def blocks(results: Results) -> Iterator[Block]:
    groups, left_out = at_most(MOST_PLOTS, list(results.ranked_groups), "groups", "cases")
    if not groups:
        return
    yield (
        "A configuration is on the front if no other is both faster and cheaper in energy. Lower "
        "left is better. Bars are 95% intervals of the median, and a tie is a difference that "
        "the noise could explain."
    )
    yield from left_out
    limits = {
        row["group"]: tradeoff.Limits(**columns(row, *tradeoff.Limits._fields))
        for row in results.recommendations
    }
    for group in groups:
        yield _plot(group, results.ranked_groups[group], limits.get(group, tradeoff.Limits()))


def _point(case: Row) -> tradeoff.Point:
    lowest = tradeoff.UNRANKED if case["on_front"] is None else tradeoff.OFF_FRONT
    role = next((role for column, role in _ROLES.items() if case[column]), lowest)
    time, energy = figure_of(case, "time", "_s"), figure_of(case, "energy", "_j")
    return tradeoff.Point(case["label"], time, energy, role, bool(case["on_front"]))


def _plot(group: str, cases: list[Row], limits: tradeoff.Limits) -> Plot:
    points, first = list(map(_point, cases)), cases[0]
    names = "Time", f"{words.energy_noun(first).capitalize()}, {first['energy_boundary']}"
    caption = (
        f"{_lesson(cases)} Figures are for {recommendation.region(first)}. "
        f"Energy is {words.energy_kind(first)}."
    )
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
