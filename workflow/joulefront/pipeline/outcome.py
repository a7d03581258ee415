"""What a finished study has left undone, and so whether its run ends with status 1."""

from collections.abc import Iterator

from joulefront.bags import wording
from joulefront.config.study import Study
from joulefront.report import words
from joulefront.report.results import Results
from joulefront.store.rows import grouped
from joulefront.units import counted


def shortfalls(study: Study) -> Iterator[str]:
    """From the tables. A skipped part has no case there, and a missed limit is a result."""
    tables = Results(study.results)
    for program, cases in grouped(tables.rows("cases"), lambda case: case["program"]).items():
        statuses = [case["status"] for case in cases]
        if "ok" not in statuses:
            pending = statuses.count("pending")
            counts = {"failed": len(cases) - pending, "not measured": pending}
            found = ", ".join(f"{counted(n, 'case')} {what}" for what, n in counts.items() if n)
            yield f"{words.one_line(program)} has no usable case: {found}."
    for row in tables.rows("bags"):
        bag, name = study.bags.get(row["bag"]), words.one_line(row["bag"])
        is_only_planned = bag and not bag.execute and not row["failed"]
        if row["done"] < row["tasks"] and not is_only_planned:
            retry = " `--config remeasure=failed` tries those again." * bool(row["failed"])
            yield f"the bag {name} is not finished: {wording.tally(row)}.{retry}"
        if changes := row.get("changes"):
            yield " ".join([f"the bag {name} is out of date.", *changes])
