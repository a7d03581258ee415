"""Find the separator and the header row of a table in a text file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low

from joulefront.inputs.cells import is_missing, name_key, split_unit

ONE_COLUMN = "\0"  # text never holds a NUL, so this separator gives one column

_FIGURE = re.compile(r"[-+\N{MINUS SIGN}']?[.,]?\d[\d\s.,:'+eE-]*[^\W\d_]{0,7}")
_RULE = re.compile(r"(?=.*?[-=]{3})[-=+:| ]*|```\w*")

TextRow = list[str]


@dataclass(frozen=True)
class TableStart:
    separator: str
    row: int  # the index of the header, or of the first row of data if there is no header
    has_header: bool


def is_figure(cell: str) -> bool:
    """Whether a cell looks like a number, a time or a date rather than a name."""
    return bool(_FIGURE.fullmatch(cell))


def is_comment(row: TextRow) -> bool:
    """`# words` is a comment, but `#N/A` is a value, and `#12` with cells after it an id."""
    first = row[0]
    if not first.startswith(("#", "//")) or re.fullmatch(r"#(N/A|[A-Z/0]+[!?])", first):
        return False
    return not (re.fullmatch(r"#\w+|//\S+", first) and any(row[1:]))


def is_blank(row: TextRow) -> bool:
    """Whether a row is empty, or only a ruled line or a Markdown fence."""
    text = "".join(row)
    return not text or bool(_RULE.fullmatch(text))


def find_start(heads: Mapping[str, list[TextRow]], wanted: Sequence[str]) -> TableStart:
    """`heads` has a file's first rows for each separator. Pick the best table among them."""
    keys = {name_key(name) for name in wanted}
    return max((_try(rows, each, keys) for each, rows in heads.items()), key=lambda t: t[0])[1]


def _try(
    rows: list[TextRow], separator: str, keys: set[str]
) -> tuple[tuple[float, ...], TableStart]:
    """A score for the table that this separator gives, and where that table starts."""
    content = [i for i, row in enumerate(rows) if not is_blank(row) and not is_comment(row)]
    if not content:
        return (-1,), TableStart(separator, len(rows), has_header=False)
    header = _find_header(rows, median_low(sum(map(bool, rows[i])) for i in content), keys)
    start = TableStart(separator, content[0] if header is None else header, header is not None)
    width = len(rows[start.row])
    if (width > 1) == (separator == ONE_COLUMN):
        return (-1,), start
    body = [rows[i] for i in content if i > start.row] or [rows[start.row]]
    fitting = sum(len(row) >= min(width, 2) and not any(row[width:]) for row in body) / len(body)
    figures = any(is_figure(cell) for row in body for cell in row)
    named = _matches(rows[start.row], keys)
    return (named, figures, start.has_header, width > 1 and fitting > 0.5, round(fitting, 1)), start


def _matches(row: TextRow, keys: set[str]) -> int:
    """How many of the wanted names the row has, with or without a unit."""
    names = filter(None, row) if keys else ()
    return len(keys & {name_key(form) for name in names for form in (name, split_unit(name)[0])})


def _find_header(rows: list[TextRow], usual_cells: int, keys: set[str]) -> int | None:
    """The row above the data that has the most wanted names, or else the most names of any kind."""
    ranks = {}
    for index, row in enumerate(rows):
        if is_blank(row):
            continue
        cells, comment = list(filter(None, row)), is_comment(row)
        if not comment and is_figure(cells[0]) and len(cells) >= usual_cells:
            break
        is_names = not any(map(is_figure, cells)) and not all(map(is_missing, cells))
        # A header may be written as a comment, but a comment of one cell is only a comment.
        is_names &= 2 * len(cells) > usual_cells and not (comment and len(row) == 1)
        if (matches := _matches(row, keys)) or is_names:
            has_row_below = any(map(any, rows[index + 1 : index + 2]))  # a title often has a gap
            ranks[index] = matches, is_names, len(cells), not comment, has_row_below
    return max(ranks, key=ranks.__getitem__, default=None)
