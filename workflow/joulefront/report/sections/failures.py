"""What failed, what is still to be measured, and what was left out."""

from collections.abc import Iterator

from joulefront.report import words
from joulefront.report.blocks import Block, first_rows
from joulefront.report.results import Results
from joulefront.units import counted

TITLE = "Failures and skipped parts"


def blocks(results: Results) -> Iterator[Block]:
    if rows := [[words.case_name(c), words.failure(c), c["reason"] or ""] for c in results.failed]:
        nouns = " or ".join(dict.fromkeys(map(words.launch, results.failed)))
        yield f"A failed {nouns} counts towards no figure. {words.RETRY}"
        headings = ("Case", "Status", "Last reason")
        yield from first_rows(headings, rows, "cases with failures", "cases")
    if pending := results.pending:
        names = words.listed([words.case_name(case) for case in pending])
        yield f"{counted(len(pending), 'case')} not measured yet: {names}."
    notes = ([note["kind"], note["text"]] for note in results.rows("notes"))
    yield from first_rows(("Kind", "What happened"), notes, "notes", "notes")
