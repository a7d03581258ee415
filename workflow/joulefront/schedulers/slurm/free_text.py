"""`sacct --parsable` quotes nothing, although a job's name can hold a pipe or a line break."""

import csv
import re
from collections.abc import Iterable, Iterator

_FREE = re.compile(r"JobName|SubmitLine|Constraints|WorkDir|\w*Comment|Extra")
# A line that has only headings, one of which is sacct's for free text.
_HEADER = re.compile(rf"(?m)^(?=(?:\w+\|)*(?:{_FREE.pattern})(?:\||$))\w+(?:\|\w+)+\|?$")
_ID = re.compile(r'"?\d[\w.+\[\],%:-]*"?\|')
_HEAD_BYTES = 50_000  # in which the header must stand, below any banner
_MOST_JOINED = 200  # lines of one row


def quoted(text: str) -> str:
    """The same table as CSV with pipes, each row on its own lines. Other text stays as it is."""
    if not (found := _HEADER.search(text, 0, _HEAD_BYTES)):
        return text
    header, lines = found[0], text[found.end() + 1 :].rstrip("\n").split("\n")
    pipes = header.count("|")
    if all(not line or (line.count("|") == pipes and '"' not in line) for line in lines):
        return text
    rows = (row if isinstance(row, str) else _joined(row) for row in _rows(header, lines))
    return "\n".join([text[: found.end()], *rows, ""])


def _joined(cells: list[str]) -> str:
    return "|".join('"{}"'.format(cell.replace('"', '""')) for cell in cells)


def _as_csv(line: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter="|", strict=True), [])
    except csv.Error:
        return []


def _rows(header: str, lines: list[str]) -> Iterator[list[str] | str]:
    """The cells of each row. A line that is in none stays text, for the reader to judge."""
    from joulefront.schedulers.slurm.history.rows import Delimited  # Arrow is slow to load

    form, headings = Delimited(header, "|"), header.split("|")

    def cells_of(start: int, end: int) -> list[str] | None:
        if end == start + 1 and len(cells := _as_csv(lines[start])) == form.width:
            return cells
        return form.mended("\n".join(lines[start:end]))

    def ends(start: int) -> Iterable[int]:
        """Where a row that starts on this line may end, the likeliest first."""
        later = range(start + 1, min(len(lines), start + _MOST_JOINED) + 1)
        if headings[0].startswith("JobID"):  # it goes on until the next id
            others = (n for n in later[:-1] if _ID.match(lines[n]) or lines[n] == header)
            return range(next(others, later[-1]), start, -1)
        if _FREE.fullmatch(headings[-1]):  # it goes on until a line has pipes again
            tail = next((n for n in later[:-1] if "|" in lines[n]), later[-1])
            return [tail, *later]
        return later

    start = 0
    while start < len(lines):
        if lines[start] == header or not lines[start].strip():
            row, end = None, start + 1
        else:
            readings = ((cells_of(start, end), end) for end in ends(start))
            row, end = next((each for each in readings if each[0]), (None, start + 1))
        yield row or lines[start]
        start = end
