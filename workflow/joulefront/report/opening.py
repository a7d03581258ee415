"""The top of the page: what to run, and what to know before trusting it."""

from dataclasses import dataclass

from joulefront.report import recommendation, words
from joulefront.report.blocks import Cell, at_most, cell
from joulefront.report.results import Results, figure_of
from joulefront.report.summary import bag_outcomes
from joulefront.store.parquet import Row
from joulefront.units import counted, format_duration, format_energy

_MOST_GROUPS = 50


@dataclass(frozen=True)
class Card:
    group: str
    headline: str
    lead: str
    badges: list[str]
    figures: dict[str, Cell]  # empty if nothing fits
    comparison: str
    command: str
    warnings: list[str]
    details: dict[str, str]


@dataclass(frozen=True)
class Opening:
    cards: list[Card]
    left_out: list[str]
    trouble: str
    bags: list[str]  # they open a study that ranks no case


def opening(results: Results) -> Opening:
    rows, left_out = at_most(_MOST_GROUPS, results.recommendations, "groups", "recommendations")
    assumptions = results.facts.get("model", [])[:3]
    bags = [] if rows else bag_outcomes(results, with_simulated=True)
    return Opening([_card(row, assumptions) for row in rows], left_out, _trouble(results), bags)


def _card(row: Row, assumptions: list[str]) -> Card:
    fits = bool(row["case_id"])
    kind = "modelled energy" if words.is_modelled(row) else "measured energy"
    return Card(
        group=row["group"],
        headline=recommendation.headline(row),
        lead=f"{recommendation.aim(row) if fits else row['remedy']}.",
        badges=[kind, row["confirmation"]] if fits else [kind],
        figures=_figures(row) if fits else {},
        comparison=recommendation.comparison(row) if fits else "",
        command=row["command"] or "",
        warnings=row["warnings"] or [],
        details=recommendation.details(row, assumptions),
    )


def _figures(row: Row) -> dict[str, Cell]:
    return {
        "time": cell(figure_of(row, "time", "_s"), format_duration),
        words.energy_noun(row): cell(figure_of(row, "energy", "_j"), format_energy),
    }


def _trouble(results: Results) -> str:
    counts = [
        (len(results.failed), "case", "had failures"),
        (len(results.pending), "case", "not measured yet"),
        (results.table("notes").num_rows, "note", "on what was skipped"),
    ]
    return "; ".join(f"{counted(count, noun)} {what}" for count, noun, what in counts if count)
