"""What each program printed about itself, and its energy for each unit of work."""

from collections.abc import Iterator

from joulefront.report import metrics, words
from joulefront.report.blocks import (
    MOST_ROWS,
    Block,
    Cell,
    Subheading,
    Table,
    at_most,
    rate_and_energy,
)
from joulefront.report.results import Results
from joulefront.store.parquet import Row
from joulefront.store.rows import grouped

_MOST_COLUMNS = 5  # of metrics in one table
_MEANINGS = {
    "launch": "Medians of what each case printed, over the launches behind its time and energy.",
    "probe": "A case with probes has what it printed in the last of them, not in a full run.",
}


def blocks(results: Results) -> Iterator[Block]:
    named = (case for case in results.rows("cases") if case["metric_names"] and case["n"])
    by_interest = sorted(named, key=lambda case: (not case["recommended"], not case["current"]))
    cases, left_out = at_most(MOST_ROWS, by_interest, "cases, the best first,", "metrics")
    found = metrics.metrics_of(results, cases)
    if not any(found.values()):
        return
    yield " ".join(dict.fromkeys(_MEANINGS[words.launch(case)] for case in cases))
    yield from left_out
    shown = (case for case in results.rows("cases") if found.get(case["case_id"]))
    for program, own in grouped(shown, lambda case: case["program"]).items():
        yield Subheading(program)
        yield from _of_program(own, found)


def _of_program(cases: list[Row], found: dict[str, list[metrics.Metric]]) -> Iterator[Block]:
    cells = [{m.name: Cell(m.value, m.interval) for m in found[case["case_id"]]} for case in cases]
    first = cases[0]
    if rate := first["rate_metric"]:
        yield (
            f"It is ranked on `{rate}`. The energy{metrics.per_work(first)} is each launch's mean "
            "power over its rate."
        )
        for case, own in zip(cases, cells, strict=True):
            own |= _per_work(case)
    names = list(dict.fromkeys(name for own in cells for name in own))
    has_groups = len({case["group"] for case in cases}) > 1
    for start in range(0, len(names), _MOST_COLUMNS):
        some = names[start : start + _MOST_COLUMNS]
        rows = [
            [case["group"] if has_groups else "", _label(case), *(own.get(n, "") for n in some)]
            for case, own in zip(cases, cells, strict=True)
        ]
        yield Table(("Group", "Configuration", *some), rows)


def _per_work(case: Row) -> dict[str, Cell]:
    return {
        "Mean power": Cell(words.watts(case["power_w"]), words.energy_mark(case)),
        f"Energy{metrics.per_work(case)}": rate_and_energy(case)[1],
    }


def _label(case: Row) -> str | Cell:
    roles = words.joined(*(role for role in ("recommended", "current") if case[role]))
    return Cell(case["label"], roles) if roles else str(case["label"])
