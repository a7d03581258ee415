"""A query's answer as a table for the terminal, or as CSV for a spreadsheet."""

import csv
import io
import textwrap
from collections.abc import Sequence
from itertools import zip_longest

from joulefront.literature.query import Answer, AnswerCell
from joulefront.text_table import table_lines
from joulefront.units import counted

_WIDEST = 60


def as_csv(answer: Answer) -> str:
    file = io.StringIO()
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows([answer.columns, *([*map(_no_formula, row)] for row in answer.rows)])
    return file.getvalue().removesuffix("\n")


def _no_formula(cell: AnswerCell) -> AnswerCell:
    """Put a quote before text that a spreadsheet would otherwise run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip()[:1] in [*"=+-@"] else cell


def as_table(answer: Answer) -> str:
    """Wrap long text, but keep each IRI on one line so that it can be copied."""
    rule = ["-" * len(name) for name in answer.columns]
    rows: list[Sequence[AnswerCell]] = [answer.columns, rule, *answer.rows]
    lines = (line for row in rows for line in zip_longest(*map(_lines, row), fillvalue=""))
    return "\n".join([*table_lines(lines), counted(len(answer.rows), "row")])


def _lines(cell: AnswerCell) -> list[str]:
    text = "" if cell is None else f"{cell:.6g}" if isinstance(cell, float) else str(cell)
    return textwrap.wrap(text, _WIDEST, break_long_words=False, break_on_hyphens=False) or [""]
