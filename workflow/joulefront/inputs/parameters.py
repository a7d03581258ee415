"""A table of parameters, in which every row under the header counts.

A table of measurements has its units, rules, comments and totals removed. Here all rows stay:
`H` is an element, `-,-,-` a set of signs, `#ff0000` a colour and `total` a method.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from joulefront.errors import BadInput
from joulefront.inputs.cells import is_unit, name_key
from joulefront.inputs.delimited import DelimitedText, Grid, check_size, check_width, column_names
from joulefront.inputs.footer import drop_footer
from joulefront.inputs.header import ONE_COLUMN, TableStart, TextRow, find_start, is_figure
from joulefront.inputs.table import UserTable, read_grid_or_text
from joulefront.units import counted

_COMMENT = re.compile(r"(#+|//)(\s|$)")
_MARKDOWN_RULE = re.compile(r"[|: ]*-[-|:+ ]*")
_FENCE = "```"

_Numbered = tuple[int, TextRow]  # a row, after the number of its first line


def read_parameters(path: Path, wanted: Sequence[str]) -> UserTable:
    """The header is the first row that has the `wanted` names. Warnings name each doubtful line."""
    content = read_grid_or_text(path)
    if isinstance(content, Grid):
        return UserTable(str(path), content)
    file = DelimitedText(content, str(path))
    start = _find_header(file.heads, wanted)
    if not start.has_header and file.text.strip():
        names = f" that names {', '.join(wanted)}" if wanted else ""
        raise BadInput(f"{path}: there is no header row{names}")
    rows = list(file.rows(start.separator))
    if len(rows) <= start.row:
        raise BadInput(f"{path}: the file is empty, or holds only comments")
    source = _Source(str(path), file.text.split("\n"), start.separator)
    return UserTable(str(path), source.grid(rows, start.row, wanted))


def _find_header(heads: Mapping[str, list[TextRow]], wanted: Sequence[str]) -> TableStart:
    """The first row with all the wanted names. A row of several columns is preferred."""
    keys = set(map(name_key, wanted))
    found = []
    for separator, rows in heads.items() if keys else ():
        has_names = [keys <= set(map(name_key, row)) for row in rows]
        for index, row in enumerate(rows):
            if not has_names[index] or (len(row) > 1) == (separator == ONE_COLUMN):
                continue
            # A header may be written as a comment, but such a line may also be a title above it.
            below = (i for i in range(index + 1, len(rows)) if _is_content(rows[i]))
            if _is_content(row) or not any(has_names[i] for i in islice(below, 1)):
                found.append(TableStart(separator, index, has_header=True))
    first = min(found, key=lambda each: (each.separator == ONE_COLUMN, each.row), default=None)
    return first or find_start(heads, wanted)


def _is_content(row: TextRow) -> bool:
    return any(row) and not _COMMENT.match(row[0])


def _odd_ends(grid: Grid) -> list[int]:
    """The lines that a table of measurements would take for its units or its totals."""
    trimmed = Grid(grid.names, list(map(list, grid.columns)), list(grid.lines))
    drop_footer(trimmed)
    has_units = any(
        len(column) > 2 and is_unit(column[0].strip("()[]")) and all(map(is_figure, column[1:]))
        for column in grid.columns
    )
    return grid.lines[: int(has_units)] + grid.lines[len(trimmed.lines) :]


@dataclass(frozen=True)
class _Source:
    name: str
    lines: list[str]
    separator: str

    def _text(self, line: int) -> str:
        return self.lines[line - 1].strip()

    def _is_empty(self, line: int) -> bool:
        """`""` is not empty: it is how a cell that is meant to be empty is written."""
        return not self._text(line).replace(self.separator, "").strip()

    def grid(self, rows: list[_Numbered], start: int, wanted: Sequence[str]) -> Grid:
        names = column_names(rows[start][1])
        width, keys = len(names), set(map(name_key, wanted))
        used = [place for place, name in enumerate(names) if name_key(name) in keys]
        check_size(width * len(rows), self.name)
        body = [(line, [cell.strip() for cell in row]) for line, row in self._body(rows, start)]
        filled = [row for line, row in body if not self._is_empty(line)]
        # Spreadsheets write rows of bare separators. One counts if each of its cells may be empty.
        may_be_empty = width > 1 and all(
            any(not "".join(row[place : place + 1]) for row in filled)
            for place in used or range(width)
        )
        doubts: dict[str, list[int]] = {}
        kept = []
        for line, row in body:
            doubt = ""
            if self._is_empty(line) and not (may_be_empty and len(row) == width):
                is_gap = len(row) > 1 or (width == 1 and line < body[-1][0])
                doubt = 'is empty and is passed over; write "" for an empty value' * is_gap
            elif len(row) == 1 < width and _COMMENT.match(row[0]):
                doubt = "is passed over as a comment, since it has none of the table's separators"
            else:
                check_width(row, width, self.separator, f"{self.name}, line {line}")
                kept.append((line, row[:width] + [""] * (width - len(row))))
                if len(row) <= max(used, default=0):
                    doubt = "has too few cells; it is a task, in which the missing ones are empty"
                elif _COMMENT.match(row[0]) or row[:width] == names:
                    doubt = "looks like a comment or header, but is a task like every other row"
            if doubt:
                doubts.setdefault(doubt, []).append(line)
        columns = [[row[place] for _, row in kept] for place in range(width)]
        grid = Grid(names, columns, [line for line, _ in kept], self.separator)
        if odd := _odd_ends(grid):
            doubts["looks like units, a total or a remark, but is a task like every row"] = odd
        above = [line for line, _ in rows[:start] if not self._is_empty(line)]
        if titles := [line for line in above if not self._text(line).startswith(("#", _FENCE))]:
            doubts[f"is above the header in line {rows[start][0]}, and is passed over"] = titles
        for doubt, (first, *others) in doubts.items():
            more = f" ({counted(len(others), 'more line')} too)" if others else ""
            grid.notes.append(f"line {first} {doubt}{more}")
        return grid

    def _body(self, rows: list[_Numbered], start: int) -> list[_Numbered]:
        """The rows under the header, without the rule and the fence that Markdown requires."""
        body = rows[start + 1 :]
        if body and self.separator == "|":
            rule, is_framed = self._text(body[0][0]), self._text(rows[start][0]).startswith("|")
            if _MARKDOWN_RULE.fullmatch(rule) and (is_framed or "---" in rule) and "--" in rule:
                del body[0]
        if any(self._text(line).startswith(_FENCE) for line, _ in rows[:start]):
            body = [(line, row) for line, row in body if self._text(line) != _FENCE]
        return body
