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
from joulefront.units import three_digits

_HONOURS = {
    "recommended": "recommended",
    "ties_with_recommended": "ties with the recommended",
    "on_front": "on the front",
    "ties_with_front": "ties with the front",
}
_TITLES = {"fastest": "fastest", "least_energy": "least energy", "least_edp": "least energy-delay"}
_FIGURES = {
    "launch": "Time and energy are medians over launches, of the region that a group is ranked on.",
    "probe": "A case with probes has the figures of its full run.",
}
_TIES = (
    "Node-hours are those of the whole command. A title such as 'fastest' is shared by all the "
    "cases that tie for it."
)
_PER_WORK = "A case with a rate has its standing by that and its energy per work."
_HEADINGS = (
    "Group",
    "Configuration",
    "Time",
    "Energy",
    "Node-hours",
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
    nouns = list(dict.fromkeys(words.launch(case) for case in cases if case["n"]))
    if nouns:
        per_work = [_PER_WORK] * any(case["rate_metric"] for case in cases)
        yield " ".join([*(_FIGURES[noun] for noun in nouns), _TIES, *per_work])
    yield from left_out
    count = "Probes" if nouns == ["probe"] else "Launches"
    headings = [count if heading == "Launches" else heading for heading in _HEADINGS]
    yield Table(headings, [_row(case) for case in cases if case["case_id"] in shown])


def _row(case: Row) -> list[str | Cell]:
    label = Cell(case["label"], "current") if case["current"] else case["label"]
    if case["time_s"] is None:
        status = "no energy figure" if case["status"] == "ok" else case["status"]
        return [case["group"], label, *[""] * 6, status, case["reason"] or ""]
    return [
        case["group"],
        label,
        *time_and_energy(case),
        three_digits(case["node_hours"]) if case["node_hours"] else "",
        *_per_work(case),
        Cell(f"{case['n']:,}", _extent(case)),
        _standing(case),
        "; ".join(case["warnings"] or []),
    ]


def _extent(case: Row) -> str:
    if case["full_steps"]:
        return (
            f"up to {words.percent(min(case['probed_steps'] / case['full_steps'], 1))} of the run"
        )
    return f"region: {words.one_line(case['region'], 20)}"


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
