"""The last lines of a run, and whether it ends with status 1."""

import sys
from collections.abc import Iterator

from joulefront.bags import wording
from joulefront.cases.spec import Spec
from joulefront.config.study import Study
from joulefront.machine.disks import lack_of_room
from joulefront.pipeline.jobs import CONFIRM, MEASURE, PlannedPipeline, is_older
from joulefront.report import words
from joulefront.report.results import Results
from joulefront.store.rows import grouped
from joulefront.units import counted


def conclude(pipeline: PlannedPipeline) -> bool:
    """Print the summary, or why there is none. Returns whether a program or a bag has failed."""
    results = pipeline.files.results
    if _is_finished(pipeline):
        from joulefront.report.summary import summarise

        print(f"\n{summarise(results)}", flush=True)
        failures = list(shortfalls(pipeline.plan.study))
        for failure in failures:
            print(f"error: {failure}", file=sys.stderr)
        return bool(failures)
    if remedy := lack_of_room(results):
        print(f"\nerror: {remedy}. Finished launches are kept.", file=sys.stderr)
    elif pipeline.plan.journal.files():
        print(
            "\nThe study is not finished. Its launches are kept: run it again for the rest, or "
            "report what exists with the target `so_far`.",
            file=sys.stderr,
        )
    return False


def _is_finished(pipeline: PlannedPipeline) -> bool:
    """Whether the report is that of this study, and of all that the journal holds."""
    files, plan = pipeline.files, pipeline.plan
    stamps = pipeline.stamps[MEASURE] + pipeline.searched + pipeline.stamps[CONFIRM]
    stamps += pipeline.bag_stamps
    return (
        all(path.exists() for path in (files.page, files.tabulated, files.spec, *stamps))
        and Spec.read(files.spec).state == plan.spec.state
        and not is_older(files.page, [files.spec, *plan.journal.files()])
    )


def shortfalls(study: Study) -> Iterator[str]:
    """What the tables show to be undone. A skipped part or a missed limit does not count."""
    tables = Results(study.results)
    for program, cases in grouped(tables.rows("cases"), lambda case: case["program"]).items():
        statuses = [case["status"] for case in cases]
        if "ok" not in statuses:
            pending = statuses.count("pending") + statuses.count("untried")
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
