"""The top of the page: what to change, what that saves, and how sure that is."""

from typing import Any, NamedTuple

from joulefront.report import (
    certainty,
    fronts,
    metrics,
    recommendation,
    savings,
    scripts,
    summary,
    words,
)
from joulefront.report.blocks import MOST_PLOTS, at_most
from joulefront.report.results import Results
from joulefront.report.savings import Quantity
from joulefront.store.parquet import Row
from joulefront.units import counted

_MOST_GROUPS = 50
_MOST_IN_BRIEF = 4
_MOST_FAILURES = 3
_LONGEST = 400


class _Line(NamedTuple):
    """A row of the table that sets the recommended case beside its baseline."""

    name: str
    before: str
    after: str
    difference: str
    remark: str
    kind: str  # better, worse or empty


def opening(results: Results) -> dict[str, Any]:
    """Return the template's `opening`. It has a card for each group's recommendation."""
    choices = results.rows("recommendations")
    rows, left_out = at_most(_MOST_GROUPS, choices, "groups", "recommendations")
    drawn, undrawn = at_most(MOST_PLOTS, rows, "fronts", "cases")
    cards = [_card(results, row, with_front=row in drawn) for row in rows]
    printed, files = metrics.of_choices(results, rows), scripts.find(results.folder, choices)
    for card, row in zip(cards, rows, strict=True):
        card["file"] = files.get(row["group"], "")
        if own := printed.get(row["case_id"]):
            card["details"] = {"Metrics": f"{metrics.listed(own, _LONGEST)}.", **card["details"]}
    warned = sum(bool(card["warnings"] or not card["lines"]) for card in cards[1:])
    counts = [
        (len(results.failed), "case", "had failures"),
        (len(results.pending), "case", "not measured yet"),
        (len(results.rows("notes")), "note", "on what was skipped"),
    ]
    return {
        "cards": cards,
        "in_brief": cards[1 : 1 + _MOST_IN_BRIEF],
        "left_out": left_out + undrawn,
        "trouble": "; ".join(f"{counted(n, noun)} {what}" for n, noun, what in counts if n),
        "trouble_elsewhere": f"Warnings in {counted(warned, 'other group')}" if warned else "",
        "bags": [] if rows else summary.bag_outcomes(results)[:_MOST_GROUPS],
        "why_none": [] if rows else _why_none(results),
    }


def _why_none(results: Results) -> list[str]:
    failures = [summary.failure(case) for case in results.failed[:_MOST_FAILURES]]
    return [words.sentence(summary.why_no_recommendation(results)), *failures]


def _card(results: Results, row: Row, with_front: bool) -> dict[str, Any]:
    fits = bool(row["case_id"])
    kind = f"{words.origin(row)} energy"
    rivals, advice = results.ranked_groups.get(row["group"]), results.first_advice.get(row["group"])
    card = {
        "group": row["group"],
        "headline": recommendation.headline(row),
        "lead": f"{recommendation.aim(row) if fits else row['remedy']}.",
        "badges": [kind, *["projected"] * bool(row["projected"]), *[row["confirmation"]] * fits],
        "outcome": "",
        "lines": [],
        "sure": [],
        "source": recommendation.source(row),
        "hint": recommendation.hint(results, row),
        "advice": words.advice(advice) if advice else "",
        "warnings": recommendation.warnings(row),
        "command": row["command"] or "",
        "file_noun": recommendation.file_noun(row),
        "details": recommendation.details(row, results.facts.get("model", [])[:3]),
        "front": fronts.plot(row, rivals) if rivals and with_front else None,
    }
    return card | (_comparison(results, row) if fits else {})


def _comparison(results: Results, row: Row) -> dict[str, Any]:
    run = savings.one_run(results, row)
    first, *others = run.costs
    parts = savings.energy_parts(results, row, first)
    lines = [_line(each, "less", "more") for each in (first, *parts, *others, *run.money)]
    lines += [_line(each, "slower", "faster") for each in run.speeds]
    lines += [_line(each, "less", "more") for each in savings.energy_per_work(results, row)]
    found = {"lines": lines, "sure": certainty.sentences(row, run), "scope": savings.scope(row)}
    if not run.compared:
        return found
    return found | {
        "against": savings.against(row),
        "outcome": f"It {savings.outcome(run.leading)}",
        "baseline": "Today"
        if row["baseline_role"] == "current"
        else savings.baseline_name(row).removeprefix("the ").capitalize(),
    }


def _line(quantity: Quantity, lower: str, higher: str) -> _Line:
    def shown(value: float) -> str:
        return quantity.form(value).removesuffix(" node-hours")  # the heading has that unit

    name, after = quantity.name, shown(quantity.after)
    if not quantity.before:
        return _Line(name, "", after, "", "", "")
    before = shown(quantity.before)
    if quantity.is_tie:
        return _Line(name, before, after, "within the noise", "", "")
    way = lower if quantity.saved > 0 else higher
    difference = shown(abs(quantity.before - quantity.after))
    kind = "better" if way in ("less", "faster") else "worse"
    return _Line(name, before, after, f"{savings.share(quantity.saved)} {way}", difference, kind)
