"""Split a text file into columns, and pass over the titles and comments around them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise

from joulefront.errors import BadInput
from joulefront.inputs.cells import is_unit, name_key, split_unit
from joulefront.inputs.header import ONE_COLUMN, TextRow, find_start, is_blank, is_comment
from joulefront.units import counted

MAX_COLUMNS = 2000
MAX_CELLS = 30_000_000
HEAD_ROWS = 300
# Of separators that fit equally well the first wins: commas turn up inside the cells of other
# files far more often than the reverse.
SEPARATORS = ("\t", ";", "|", ",", ONE_COLUMN)

_DECLARED = re.compile(r'"?sep=(.)"?[,;\t ]*(?=\n)', re.IGNORECASE)
_INVISIBLE = re.compile(r"[\N{ZERO WIDTH NO-BREAK SPACE}\N{ZERO WIDTH SPACE}]|\x1b\[[0-9;]*m")
_FULL_WIDTH = re.compile(r"[\N{FULLWIDTH FULL STOP}-\N{FULLWIDTH DIGIT NINE}]")


@dataclass
class Grid:
    names: list[str]  # empty where a column has none
    columns: list[list[str]]
    lines: list[int]
    separator: str = ""
    typed: bool = False  # made from typed values, so a point is a decimal one
    notes: list[str] = field(default_factory=list)


def check_size(cells: int, source: str) -> None:
    """Short rows and compression both let a small file hold more cells than memory can."""
    if cells > MAX_CELLS:
        raise BadInput(f"{source}: more than the limit of {MAX_CELLS:,} cells")


class DelimitedText:
    """A file's text, without invisible characters and without a first line such as `sep=;`."""

    def __init__(self, text: str, source: str) -> None:
        if not text.isascii() or "\x1b" in text:
            text = _INVISIBLE.sub("", text)
        separators: Sequence[str] = SEPARATORS
        if declared := _DECLARED.match(text):
            separators, text = (declared[1], ONE_COLUMN), text[declared.end() :]
        self.text, self.source = text, source
        head = [f"{line}\n" for line in text.split("\n", HEAD_ROWS)[:HEAD_ROWS]]
        if any(line.count(each) >= MAX_COLUMNS for line in head for each in separators):
            raise BadInput(f"{source}: more than the limit of {MAX_COLUMNS:,} columns")
        try:
            # The first rows, as each of the separators would split them.
            self.heads = {each: _stripped_rows(head, each) for each in separators}
        except csv.Error as error:
            raise BadInput(f"{source}: not a table: {error}") from None

    def rows(self, separator: str) -> Iterator[tuple[int, TextRow]]:
        """Every row, after the number of its first line."""
        # An open quote swallows the rest of the file, and with it the line added here.
        lines = chain(io.StringIO(self.text), ["end"])
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        line = 1
        try:
            previous = line, next(reader)
            line = reader.line_num + 1
            for row in reader:
                yield previous
                previous = line, row
                line = reader.line_num + 1
        except csv.Error as error:
            raise BadInput(f"{self.source}, line {line}: {error}; is a quote left open?") from None
        if previous[0] != reader.line_num:
            raise BadInput(f"{self.source}, line {previous[0]}: a quote opens and never closes")


def _stripped_rows(lines: list[str], separator: str) -> list[TextRow]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in reader]


def column_names(header: TextRow) -> list[str]:
    """The names in a header, without the `#` of one that is written as a comment."""
    first, *others = (" ".join(cell.split()) for cell in header)
    return [re.sub(r"^(#+|//)\s*(?=\S)", "", first), *others]


def check_width(row: TextRow, width: int, separator: str, place: str) -> None:
    if any(row[width:]):
        raise BadInput(
            f"{place}: {counted(len(row), 'cell')} in a table of {counted(width, 'column')}; "
            f"put quotes around a cell that holds {separator!r}"
        )


def read_grid(text: str, source: str, wanted: Sequence[str]) -> Grid:
    """The columns of a table of measurements, without blank rows, comments or repeated headers."""
    if not text.isascii():
        text = _FULL_WIDTH.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    file = DelimitedText(text, source)
    table = find_start(file.heads, wanted)
    rows: Iterator[tuple[int, TextRow]] = islice(file.rows(table.separator), table.row, None)
    first = next(rows, None)
    if first is None:
        raise BadInput(f"{source}: the file is empty, or holds only comments")
    width = len(first[1])
    check_size(width * text.count("\n"), source)
    names = [""] * width
    if table.has_header:
        names = column_names(first[1])
    else:
        rows = chain([first], rows)
    header = [name_key(name) for name in names]
    header_start = first[1][0].strip().lower()

    cells: list[str] = []
    lines: list[int] = []
    for line, row in rows:
        start = row[0].strip() if row else ""
        # Nearly every row passes this cheap test, and needs no closer look.
        if len(row) != width or not start[:1].isalnum() or start.lower() == header_start:
            row = [cell.strip() for cell in row]
            if is_blank(row) or is_comment(row):
                continue
            check_width(row, width, table.separator, f"{source}, line {line}")
            row = row[:width] + [""] * (width - len(row))
            if all(name_key(cell) == key for cell, key in zip(row, header, strict=True)):
                continue
        cells += row
        lines.append(line)

    columns = [list(map(str.strip, cells[i::width])) for i in range(width)]
    kept = [i for i in range(width) if names[i] or any(columns[i])]
    grid = Grid([names[i] for i in kept], [columns[i] for i in kept], lines, table.separator)
    if len(kept) == 1:  # here an empty line may be an empty cell
        gaps = [above + 1 for above, line in pairwise([first[0], *lines]) if line > above + 1]
        if gaps:
            grid.notes.append(f"line {gaps[0]}: passed over {counted(len(gaps), 'gap')}")
    _fold_units_row(grid)
    return grid


def _fold_units_row(grid: Grid) -> None:
    """Move a row of units under the header into the names."""
    if len(grid.lines) < 2:
        return
    units = [column[0].strip("()[]-") for column in grid.columns]
    if not (any(units) or len(units) > 1) or not all(is_unit(unit) for unit in units if unit):
        return
    for i, unit in enumerate(units):
        if unit and split_unit(grid.names[i])[1].lower() != unit.lower():
            grid.names[i] += f" ({unit})"
        del grid.columns[i][0]
    del grid.lines[0]
