"""The top of the page: what to run, and what to know before trusting it."""

from typing import Any

from joulefront.report import fronts, metrics, recommendation, words
from joulefront.report.blocks import MOST_PLOTS, Cell, at_most, cell, rate_and_energy
from joulefront.report.results import Results
from joulefront.report.summary import bag_outcomes
from joulefront.store.parquet import Row
from joulefront.store.rows import figure_of
from joulefront.units import counted, format_duration, format_energy

_MOST_GROUPS = 50
_LONGEST = 400


def opening(results: Results) -> dict[str, Any]:
    """Return the template's `opening`. It has a card for each group's recommendation."""
    choices = results.rows("recommendations")
    rows, left_out = at_most(_MOST_GROUPS, choices, "groups", "recommendations")
    drawn, undrawn = at_most(MOST_PLOTS, rows, "fronts", "cases")
    cards = [_card(results, row, with_front=row in drawn) for row in rows]
    printed = metrics.of_choices(results, rows)
    for card, row in zip(cards, rows, strict=True):
        if own := printed.get(row["case_id"]):
            card["details"] = {"Metrics": f"{metrics.listed(own, _LONGEST)}.", **card["details"]}
    warned = sum(bool(card["warnings"] or not card["figures"]) for card in cards[1:])
    counts = [
        (len(results.failed), "case", "had failures"),
        (len(results.pending), "case", "not measured yet"),
        (len(results.rows("notes")), "note", "on what was skipped"),
    ]
    return {
        "cards": cards,
        "left_out": left_out + undrawn,
        "trouble": "; ".join(f"{counted(n, noun)} {what}" for n, noun, what in counts if n),
        "trouble_elsewhere": f"Warnings in {counted(warned, 'other group')}" if warned else "",
        "bags": [] if rows else bag_outcomes(results)[:_MOST_GROUPS],
    }


def _card(results: Results, row: Row, with_front: bool) -> dict[str, Any]:
    fits = bool(row["case_id"])
    kind = "modelled energy" if words.is_modelled(row) else "measured energy"
    verb = recommendation.verb(row).capitalize()
    against, change, rest = recommendation.comparison_parts(row)
    rivals, advice = results.ranked_groups.get(row["group"]), results.first_advice.get(row["group"])
    return {
        "group": row["group"],
        "headline": f"{verb} with {row['label']}" if fits else f"Nothing is within {row['limits']}",
        "lead": f"{recommendation.aim(row) if fits else row['remedy']}.",
        "badges": [kind, *["projected"] * bool(row["projected"]), *[row["confirmation"]] * fits],
        "figures": _figures(row) if fits else {},
        "against": against,
        "saving": Cell(change, rest),
        "source": f"Energy is {words.energy_kind(row)}.",
        "advice": words.advice(advice) if advice else "",
        "warnings": recommendation.warnings(row),
        "command": row["command"] or "",
        "details": recommendation.details(row, results.facts.get("model", [])[:3]),
        "front": fronts.plot(row, rivals) if rivals and with_front else None,
    }


def _figures(row: Row) -> dict[str, Cell]:
    if row["rate_metric"]:
        rate, _ = rate_and_energy(row)
        if not row["work_unit"]:
            return {
                "rate": rate,
                "mean power": Cell(words.watts(row["power_w"]), words.energy_mark(row)),
            }
        energy = cell(figure_of(row, "energy_per_work", "_j"), format_energy)
        return {"rate": rate, words.energy_noun(row) + metrics.per_work(row): energy}
    of = " of the full run" if row["full_steps"] else ""
    return {
        f"time{of}": cell(figure_of(row, "time", "_s"), format_duration),
        words.energy_noun(row) + of: cell(figure_of(row, "energy", "_j"), format_energy),
    }
