"""Whether the mark in `1,234` or `1.234` sets off decimals or thousands.

The first rule that applies decides, for each column:

1. Other values in the column show its decimal mark, as `0,5` or `1.234.567` do.
2. If other columns use this mark for decimals, so does this one.
3. If they use the other mark, this one sets off thousands, provided that the column also has a
   whole number of three digits, or that it is a quoted comma in a comma-separated file.
4. If nothing shows a decimal mark and the separator is no semicolon, a point is decimal.

Otherwise the number is refused.
"""

import re
from functools import cached_property

from joulefront.errors import BadInput
from joulefront.inputs.cells import OTHER_MARK, Number, read_number
from joulefront.inputs.delimited import Grid

_MARK_NAMES = {".": "point", ",": "comma"}
_SAMPLE_ROWS = 1000


class DecimalMarks:
    """Decides each column's decimal mark from the numbers in one file."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid

    def of(self, cells: list[str], doubtful: str) -> str:
        """The decimal mark of a column that has the `doubtful` one; empty if nothing settles it."""
        if self._grid.typed:
            return "." if doubtful == "." else _single(_proved(cells))
        if own := _proved(cells):
            return _single(own)
        elsewhere, separator = self._in_file, self._grid.separator
        if elsewhere == OTHER_MARK[doubtful]:
            # Columns can come from different programs, so thousands need a second sign: values
            # just under a thousand, or a comma that also separates the cells.
            under_a_thousand = any(re.fullmatch(r"\d{3}", cell) for cell in cells)
            return elsewhere if under_a_thousand or separator == doubtful else ""
        usual = doubtful == "." and separator != ";" and not elsewhere
        return doubtful if elsewhere == doubtful or usual else ""

    @cached_property
    def _in_file(self) -> str:
        return _proved([cell for cells in self._grid.columns for cell in cells[:_SAMPLE_ROWS]])


def settled(number: Number, decimal_mark: str) -> float:
    """The number's value. Raises BadInput if that depends on a decimal mark that is unknown."""
    if number.doubtful_mark in ("", decimal_mark):
        return float(number.text)
    thousands = number.text.replace(".", "")
    if not decimal_mark:
        written = number.text.replace(".", number.doubtful_mark)
        raise BadInput(
            f"the {_MARK_NAMES[number.doubtful_mark]} may set off decimals or thousands; "
            f"write {written}0 or {thousands}"
        )
    return float(thousands)


def _proved(cells: list[str]) -> str:
    """The decimal marks that these cells are seen to use."""
    proved = set()
    for mark in ".,":
        numbers = (read_number(cell) for cell in cells if mark in cell)
        proved.add(next((n.decimal_mark for n in numbers if n and n.decimal_mark), ""))
    return "".join(sorted(proved))


def _single(marks: str) -> str:
    return marks if len(marks) == 1 else ""
