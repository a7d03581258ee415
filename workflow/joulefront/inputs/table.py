"""The reader for tables of measurements, as people save them.

Reference: formats, Table files
A table that you bring can be Parquet or delimited text, of up to 256 MiB and 30 million cells. Text
can be UTF-8, UTF-16, UTF-32 or Windows-1252. Its separator can be a comma, semicolon, tab or pipe,
or the one named in a first line such as `sep=:`. Columns aligned only by spaces are not split.

The header must be within the first 150 lines, and may have a row of units under it. Titles,
comments, empty rows and repeated headers are skipped. Totals at the end are left out with a
warning. Letter case, spaces and punctuation do not count in column names. A row with more cells
than the header is an error.

`1200.5`, `1200,5`, `1,200.5`, `1.200,5`, `1 200,5` and `1'200.5` are the same number. An empty
cell, `NA`, `n/a`, `NaN`, `null`, `none` and `-` are missing values. `1,234` can be read two ways,
so the other numbers in the file decide. If they cannot, the command stops and tells you.

A time or energy takes its unit from the cell (`5 min`), else from the command's option, else from
the column's name (`wall_time_ms`, `Energy [kJ]`). The default is seconds or joules. Clock times
follow Slurm: `mm:ss`, `hh:mm:ss` or `days-hh:mm:ss`.

A bag's runtimes are a bare column of numbers, or the first column found of `runtime_s`, `runtime`,
`elapsed`, `wall_time`, `duration`, `execution_time` and `time`. None may be missing. The runtime of
a failed task is kept, with a warning.

In a bag's parameters, the header is the first row that has all the template's names. Every row
under it is a task, even one that looks like units or a total, and cells are passed on as written.
Empty lines are skipped, so write `""` for an empty value in a table of one column. Other doubtful
lines get a warning.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from joulefront.errors import BadInput, suggestion
from joulefront.inputs import parquet
from joulefront.inputs.cells import (
    is_missing,
    name_key,
    read_number,
    same_unit,
    split_unit,
)
from joulefront.inputs.decimals import DecimalMarks, settled
from joulefront.inputs.delimited import Grid, read_grid
from joulefront.inputs.footer import drop_footer
from joulefront.inputs.text import decode, read_bytes
from joulefront.units import JOULES, SECONDS, WATTS, parse_duration, unit_factor

MAX_BYTES = 256 * 2**20

_NOT_TABLES = {
    b"PK\x03\x04": "a spreadsheet (xlsx, ods) or zip archive; save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook (xls); save the sheet as CSV",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
}
_LABEL = re.compile(r"0[0-9]|none$")  # 007, or a setting called none
_WHOLE = re.compile(r"-?[0-9]+")
_NOT_PLAIN = re.compile(r"[^0-9.eE+-]")


def read_table(
    path: Path, wanted: Sequence[str] = (), mend: Callable[[str], str] = str
) -> "UserTable":
    """A delimited or Parquet file. Any of the `wanted` column names helps to find the header.

    A delimited file's text first goes through `mend`.
    """
    content = read_grid_or_text(path)
    if isinstance(content, Grid):
        return UserTable(str(path), content)
    grid = read_grid(mend(content), str(path), wanted)
    drop_footer(grid)
    return UserTable(str(path), grid)


def read_grid_or_text(path: Path) -> Grid | str:
    """The columns of a Parquet file, or the text of a delimited one."""
    data = read_bytes(path, MAX_BYTES)
    for magic, what in _NOT_TABLES.items():
        if data.startswith(magic):
            raise BadInput(f"{path}: this file is {what}")
    if data.startswith(parquet.MAGIC) and not data[4:5].decode("latin-1").isprintable():
        return parquet.read_parquet(data, str(path))
    return decode(data, str(path))


class UserTable:
    """Named columns of cells, which become numbers only when asked to."""

    def __init__(self, source: str, grid: Grid) -> None:
        self.source = source
        self.lines = grid.lines
        self.has_header = any(grid.names)
        self.warnings = [f"{source}, {note}" for note in grid.notes]
        self._row_word = "row" if grid.typed else "line"
        self._marks = DecimalMarks(grid)
        self._cells: dict[str, list[str]] = {}
        self._by_key: dict[str, list[str]] = {}
        for place, (written, cells) in enumerate(zip(grid.names, grid.columns, strict=True), 1):
            name = written = written or f"column {place}"
            while name in self._cells:
                name += f" (column {place})"
            self._cells[name] = cells
            self._by_key.setdefault(name_key(written), []).append(name)
        self._repeated = {name for name, count in Counter(grid.names).items() if count > 1}
        self.columns = list(self._cells)

    def find(self, *names: str) -> str:
        """The column with the first of these names, whatever its case, spaces and punctuation."""
        for name in names:
            if name in self._cells and name not in self._repeated:
                return name
            if alike := self._by_key.get(name_key(name)):
                if any(self._cells[other] != self._cells[alike[0]] for other in alike[1:]):
                    raise BadInput(f"{self.source}: {len(alike)} columns are called '{name}'")
                return alike[0]
        hint = suggestion(names[0], self.columns) if self.has_header else "there is no header row"
        raise BadInput(f"{self.source}: no column '{names[0]}'; {hint}")

    def place(self, row: int) -> str:
        """The start of a message about the row with that index."""
        return f"{self.source}, {self._row_word} {self.lines[row]}"

    def unit(self, column: str) -> str:
        """The unit in a column's name, as in `time_ms` or `Energy (kJ)`; empty if it has none."""
        stem, unit = split_unit(self.find(column))
        is_minimum = unit.lower() == "min" and name_key(f"{stem} max") in self._by_key
        return "" if is_minimum else unit

    def texts(self, column: str) -> list[str]:
        return list(self._cells[self.find(column)])

    def numbers(self, column: str) -> list[float | None]:
        """The numbers as written, None where missing. A unit after them must be the same in all."""
        column = self.find(column)
        named = self.unit(column)
        expected = named or None

        def unconverted(unit: str) -> float:
            nonlocal expected
            if expected is None:
                expected = unit
            if not same_unit(unit or named, expected):
                raise BadInput(f"the column's unit is {expected or 'not given in the rows above'}")
            return 1.0

        return self._read(column, unconverted)

    def durations(self, column: str, unit: str | None = None) -> list[float | None]:
        """Seconds. Bare numbers are in `unit`, else in the unit of the column's name, else in s."""
        return self._quantities(column, SECONDS, unit, _clock_seconds)

    def energies(self, column: str, unit: str | None = None) -> list[float | None]:
        """Joules. Bare numbers are in `unit`, else in the unit of the column's name, else in J."""
        return self._quantities(column, JOULES, unit)

    def powers(self, column: str) -> list[float | None]:
        """Watts. Bare numbers are in the unit of the column's name, else in W."""
        return self._quantities(column, WATTS, None)

    def records(self) -> list[dict[str, Any]]:
        """The rows, for JSON. A column stays text if reading it as numbers would lose anything."""
        columns = [self._json_values(column) for column in self.columns]
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*columns, strict=True)]

    def _json_values(self, column: str) -> Sequence[object]:
        cells = self._cells[column]
        named = self.unit(column)

        def implied_by_name(unit: str) -> float:
            if unit and not same_unit(unit, named):
                raise BadInput("the unit would be lost")
            return 1.0

        if not any(map(_LABEL.match, cells)):
            with suppress(ValueError):
                if all(_WHOLE.fullmatch(cell) or is_missing(cell) for cell in cells):
                    return [None if is_missing(cell) else int(cell) for cell in cells]
                return self._read(column, implied_by_name)
        return [cell or None for cell in cells]

    def _quantities(
        self,
        column: str,
        units: dict[str, float],
        bare: str | None,
        other_forms: Callable[[str], float] | None = None,
    ) -> list[float | None]:
        column = self.find(column)
        named = self.unit(column)
        if not bare and (units is SECONDS or named.lower() != "min"):  # energy_min is a minimum
            bare = named
        try:
            factor = unit_factor(bare, units) if bare else 1.0
        except BadInput:
            raise BadInput(
                f"{self.source}, column '{column}': the unit '{bare}' is none of {', '.join(units)}"
            ) from None
        return self._read(
            column, lambda unit: unit_factor(unit, units) if unit else factor, other_forms
        )

    def _read(
        self,
        column: str,
        factor_of: Callable[[str], float],
        other_forms: Callable[[str], float] | None = None,
    ) -> list[float | None]:
        cells = self._cells[column]
        if not _NOT_PLAIN.search("".join(cells)) and self._marks.of(cells, ".") == ".":
            try:
                factor = factor_of("")
                plain = [float(cell) * factor if cell else None for cell in cells]
                if math.inf not in plain and -math.inf not in plain:
                    return plain
            except ValueError:
                pass  # the careful reading names the cell

        marks: dict[str, str] = {}

        def value_of(cell: str) -> float | None:
            number = read_number(cell)
            if number is None:
                if is_missing(cell):
                    return None
                if other_forms is None:
                    raise BadInput("not a number")
                return other_forms(cell)
            if (mark := number.doubtful_mark) and mark not in marks:
                marks[mark] = self._marks.of(cells, mark)
            value = settled(number, marks.get(mark, "")) * factor_of(number.unit)
            if not math.isfinite(value):
                raise BadInput("too large a number")
            return value

        values = dict.fromkeys(cells)
        for cell in values:
            try:
                values[cell] = value_of(cell)
            except BadInput as error:
                shown = cell if len(cell) <= 60 else f"{cell[:57]}..."
                where = self.place(cells.index(cell))
                raise BadInput(f"{where}: '{shown}' in column '{column}': {error}") from None
        return [values[cell] for cell in cells]


def _clock_seconds(cell: str) -> float:
    """`01:30:00`, `1h30min`, and the `2 days, 1:30:00` of Python and pandas."""
    text = re.sub(r"^(\d+) days?,? (?=\d+:)", r"\1-", cell)
    try:
        return parse_duration(text.replace(",", ".") if ":" in text else text)
    except BadInput:
        raise BadInput("not a duration such as 90, 5 min or 01:30:00") from None
