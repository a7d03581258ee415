"""What failed, what is still to be measured, and what was left out."""

from collections.abc import Iterator

from joulefront.report import words
from joulefront.report.blocks import MOST_ROWS, Block, Table, at_most
from joulefront.report.results import Results
from joulefront.units import counted

TITLE = "Failures and skipped parts"


def blocks(results: Results) -> Iterator[Block]:
    failed, left_out = at_most(MOST_ROWS, results.failed, "cases with failures", "cases")
    if failed:
        yield f"Failed launches count towards no figure. {words.RETRY}"
        yield from left_out
        rows = [[words.case_name(c), words.failure(c), c["reason"] or ""] for c in failed]
        yield Table(("Case", "Status", "Last reason"), rows)
    if pending := results.pending:
        names = words.listed([words.case_name(case) for case in pending])
        yield f"{counted(len(pending), 'case')} not measured yet: {names}."
    notes, left_out = at_most(MOST_ROWS, results.rows("notes"), "notes", "notes")
    if notes:
        yield from left_out
        yield Table(("Kind", "What happened"), [[note["kind"], note["text"]] for note in notes])
