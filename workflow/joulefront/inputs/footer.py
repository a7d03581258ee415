"""Totals and remarks under a table, which would otherwise count as measurements."""

import math
import re
import statistics
from collections.abc import Callable

from joulefront.inputs.cells import read_number
from joulefront.inputs.delimited import Grid
from joulefront.inputs.header import is_figure

MAX_ROWS = 8

_TOTAL = re.compile(r"(grand )?totals?( .*)?|summe|gesamt(summe)?|totaal|totale", re.IGNORECASE)
# These can also be the names of kernels, so such a row's figures are checked.
_SUMMARIES: dict[str, Callable[[list[float]], float]] = {
    "sum": math.fsum,
    "mean": statistics.fmean,
    "average": statistics.fmean,
    "avg": statistics.fmean,
    "median": statistics.median,
    "min": min,
    "max": max,
}


def drop_footer(grid: Grid) -> None:
    """Remove the rows after the last row of data, and leave a note for each."""
    count = len(grid.lines)
    for end in range(max(1, count - MAX_ROWS), count):
        if all(_is_footer(grid, index, end) for index in reversed(range(end, count))):
            for index in range(end, count):
                first = next(filter(None, (column[index] for column in grid.columns)), "")
                grid.notes.append(
                    f"line {grid.lines[index]}: left out '{first}' as a total or remark"
                )
            for column in grid.columns:
                del column[end:]
            del grid.lines[end:]
            return


def _is_footer(grid: Grid, index: int, end: int) -> bool:
    """Whether row `index` only comments on the rows before `end`."""
    row = [column[index] for column in grid.columns]
    place = next((i for i, cell in enumerate(row) if cell), 0)
    first, above = row[place], grid.columns[place]
    if is_figure(first):
        # A total without a label leaves empty the first column, which the data always fill.
        unlabelled = place > 0 and end > 2 and all(grid.columns[0][:end])
        return unlabelled and _summarises(grid, index, end, math.fsum)
    label = first.rstrip(": ").lower()
    among_figures = is_figure(above[0]) and is_figure(above[end - 1])
    if _TOTAL.fullmatch(label):
        return not any(_TOTAL.fullmatch(cell) for cell in above[max(0, end - 100) : end])
    if label in _SUMMARIES:
        if among_figures and label not in ("min", "max"):  # those two can be a level of a factor
            return True
        return end > 1 and _summarises(grid, index, end, _SUMMARIES[label])
    alone = not any(row[place + 1 :])
    set_apart = grid.lines[end] > grid.lines[end - 1] + 1
    wordy = len(first.split()) > len(above[end - 1].split()) + 1
    if len(row) == 1:
        return among_figures and set_apart and wordy
    if set_apart and wordy and not any(map(is_figure, row)):
        return True
    return alone and (among_figures or wordy or (set_apart and " " in first))


def _summarises(grid: Grid, index: int, end: int, summary: Callable[[list[float]], float]) -> bool:
    """Whether most figures of a row are that summary of their columns, to three digits."""
    agree = []
    for column in grid.columns:
        if stated := read_number(column[index]):
            values = [float(number.text) for number in map(read_number, column[:end]) if number]
            if values and math.isfinite(sum(values)):
                agree.append(math.isclose(float(stated.text), summary(values), rel_tol=5e-3))
    return 2 * sum(agree) > len(agree)
