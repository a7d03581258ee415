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
    lowest = tradeoff.UNRANKED if case["on_front"] is None else tradeoff.BEATEN
    role = next((role for column, role in _ROLES.items() if case[column]), lowest)
    time, energy = figure_of(case, "time", "_s"), figure_of(case, "energy", "_j")
    return tradeoff.Point(case["label"], time, energy, role, bool(case["on_front"]))


def _plot(group: str, cases: list[Row], limits: tradeoff.Limits) -> Plot:
    points, first = list(map(_point, cases)), cases[0]
    names = "Time", f"{words.energy_noun(first).capitalize()}, {first['energy_boundary']}"
    caption = (
        f"{_lesson(points)} Figures are for {recommendation.region(first)}. "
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


def _lesson(points: list[tradeoff.Point]) -> str:
    front = sorted((point for point in points if point.on_front), key=lambda p: p.time.value)
    if len(front) == 1:
        return f"The front is one point: {front[0].label} has the least median time and energy."
    return (
        f"The front has {len(front):,} points. Along it, time buys energy: from the fastest "
        f"({front[0].label}) to the cheapest ({front[-1].label})."
    )
