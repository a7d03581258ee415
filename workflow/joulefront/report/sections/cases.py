"""Every case, with its figures and its standing."""

from collections.abc import Iterator

from joulefront.report import metrics, words
from joulefront.report.blocks import (
    MOST_ROWS,
    Block,
    Cell,
    Table,
    at_most,
    rate_and_energy,
    time_and_energy,
)
from joulefront.report.results import Results
from joulefront.store.parquet import Row

_HONOURS = {
    "recommended": "recommended",
    "ties_with_recommended": "ties with the recommended",
    "on_front": "on the front",
    "ties_with_front": "ties with the front",
}
_TITLES = {"fastest": "fastest", "least_energy": "least energy", "least_edp": "least energy-delay"}
_PER_WORK = " A case with a rate has its standing by that and its energy per work."
_HEADINGS = (
    "Group",
    "Configuration",
    "Time",
    "Energy",
    "Rate",
    "Energy per work",
    "Launches",
    "Standing",
    "Warnings",
)


def blocks(results: Results) -> Iterator[Block]:
    if not (cases := results.rows("cases")):
        return
    by_interest = sorted(cases, key=lambda case: [not case[n] for n in ("current", *_HONOURS)])
    kept, left_out = at_most(MOST_ROWS, by_interest, "cases, the best first,", "cases")
    shown = {case["case_id"] for case in kept}
    yield (
        "Medians over launches, of the region that each group is ranked on. A title such as "
        "'fastest' is shared by all the cases that tie for it."
    ) + _PER_WORK * any(case["rate_metric"] for case in cases)
    yield from left_out
    yield Table(_HEADINGS, [_row(case) for case in cases if case["case_id"] in shown])


def _row(case: Row) -> list[str | Cell]:
    label = Cell(case["label"], "current") if case["current"] else case["label"]
    if case["time_s"] is None:
        status = "no energy figure" if case["status"] == "ok" else case["status"]
        return [case["group"], label, *[""] * 5, status, case["reason"] or ""]
    return [
        case["group"],
        label,
        *time_and_energy(case),
        *_per_work(case),
        Cell(f"{case['n']:,}", f"region: {words.one_line(case['region'], 20)}"),
        _standing(case),
        "; ".join(case["warnings"] or []),
    ]


def _per_work(case: Row) -> list[str | Cell]:
    if not case["rate_metric"]:
        return ["", ""]
    rate, energy = rate_and_energy(case)
    unit = metrics.per_work(case).strip() if case["work_unit"] else ""
    return [rate, Cell(energy.text, words.joined(unit, energy.remark))]


def _standing(case: Row) -> str | Cell:
    if case["on_front"] is None:
        return "not ranked" if case["status"] == "ok" else Cell(case["status"], case["reason"])
    honour = next((text for name, text in _HONOURS.items() if case[name]), "off the front")
    titles = ", ".join(text for name, text in _TITLES.items() if case[name])
    return Cell(honour if case["within_limits"] else f"{honour}, outside the limits", titles)
