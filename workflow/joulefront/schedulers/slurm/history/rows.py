"""Split sacct's text into rows. Arrow splits the regular lines, and Python mends the others."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from joulefront.errors import BadInput
from joulefront.schedulers.slurm.history import columns

_HEAD_LINES = 500  # in which the header must stand, below any banner
_MOST_JOINED = 200  # lines of one row
_MOST_TRIES = 3000  # ways to give a row's surplus separators to its columns of free text
_HEADING = re.compile(r"(?i)job|state|status|elapsed|energy|cpu|time")
_DATA = re.compile(r"(?<!\w)\d+(?!\w)")
_RULER = re.compile(r" *-+( +-+)+ *")
_FIGURE = r"(?i)(\d[\d:.,+-]*[KMGTPE]?[\d+]*|unlimited|partition\S*|invalid|unknown|none|n/?a|)"
_DATE = r"(?i)(\d[\dT:./ Z+-]*|unknown|none|)"
# What a cell must look like for a mended row to be believed.
_SHAPES = {
    field: re.compile(shape)
    for field, shape in {
        "id": r"\d[\w.+\[\],%:-]*",
        "state": r"[A-Za-z][A-Za-z_ ]*( by \d+)?\+?",
        "user": r"[^\s|]*",
        "partition": r"[^\s|]*",
        "tres": r"([\w/:.-]+=[\w.]*,?)*([\w/:.=-]*\+)?",
        "hosts": r"None assigned|([\w.,-]|\[[\d,-]+\])*(\S*\+)?|None.*",
        **dict.fromkeys(("submit", "start", "end"), _DATE),
        **dict.fromkeys(("elapsed_s", "limit_s", "core_s", "cpu_s", "energy_j"), _FIGURE),
        **dict.fromkeys(("nodes", "asked_nodes", "cpus", "asked_cpus"), _FIGURE),
    }.items()
}


@dataclass(frozen=True)
class Rows:
    """A part of the file: the text of each field, and the line on which each row starts."""

    cells: dict[str, pa.Array]
    lines: np.ndarray
    columns: dict[str, columns.Column]


class Form:
    """How the lines below one header are divided into cells."""

    def __init__(self, header: str, headings: list[str], cut_short: bool = False) -> None:
        self.header, self.width = header, len(headings)
        self.columns = columns.find(headings, cut_short)
        self._shapes = [(c.place, _SHAPES[f]) for f, c in self.columns.items() if f in _SHAPES]

    def regular(self, lines: pa.Array) -> tuple[np.ndarray, dict[str, pa.Array]]:
        """Which lines are plainly one row each, and the cells of those."""
        raise NotImplementedError

    def readings(self, text: str) -> Iterator[list[str]]:
        """The ways in which other text could be one row, the likeliest first."""
        raise NotImplementedError

    def mended(self, text: str) -> list[str] | None:
        for cells in self.readings(text):
            if all(shape.fullmatch(cells[place].strip()) for place, shape in self._shapes):
                return cells
        return None


class Delimited(Form):
    def __init__(self, header: str, separator: str) -> None:
        self._separator = separator
        self._has_quotes = len(separator) == 1 and (separator in ",;\t" or '"' in header)
        headings = [heading.strip(' "') for heading in header.split(separator)]
        self._free = columns.free_text(headings, separator)
        super().__init__(header, headings)

    def regular(self, lines: pa.Array) -> tuple[np.ndarray, dict[str, pa.Array]]:
        split = pc.split_pattern(lines, self._separator)
        fits = pc.equal(pc.list_value_length(split), self.width)
        if self._has_quotes:
            fits = pc.and_not(fits, pc.match_substring(lines, '"'))
        split = split.filter(fits)
        cells = {field: pc.list_element(split, c.place) for field, c in self.columns.items()}
        return fits.to_numpy(zero_copy_only=False), cells

    def mended(self, text: str) -> list[str] | None:
        if self._has_quotes and '"' in text:
            try:
                (cells,) = csv.reader(
                    [text], delimiter=self._separator, strict=True, skipinitialspace=True
                )
                if len(cells) == self.width:
                    return cells
            except csv.Error:
                pass  # sacct itself quotes nothing, so a quote may be part of a name
        return super().mended(text)

    def readings(self, text: str) -> Iterator[list[str]]:
        parts = text.split(self._separator)
        surplus = len(parts) - self.width
        if surplus < 0:
            return
        if surplus and not any(parts[self.width :]):
            yield parts[: self.width]
        ways = itertools.combinations_with_replacement(self._free, surplus)
        folder, later = self.columns.get("folder"), []
        for way in itertools.islice(ways, _MOST_TRIES):
            cells = list(parts)
            for place in sorted(set(way)):
                end = place + way.count(place) + 1
                cells[place:end] = [self._separator.join(cells[place:end])]
            if folder and not cells[folder.place].startswith("/"):
                later.append(cells)
            else:
                yield cells
        yield from later


class FixedWidth(Form):
    """The default form, in which a line of dashes shows each column's width in bytes."""

    def __init__(self, header: str, ruler: str) -> None:
        self._spans = [found.span() for found in re.finditer("-+", ruler)]
        self._end = self._spans[-1][1]
        super().__init__(header, [header[a:b].strip() for a, b in self._spans], cut_short=True)

    def regular(self, lines: pa.Array) -> tuple[np.ndarray, dict[str, pa.Array]]:
        length = pc.binary_length(pc.utf8_rtrim(lines, " "))
        last = max(column.place for column in self.columns.values())
        fits = pc.and_(pc.string_is_ascii(lines), pc.less_equal(length, self._end))
        fits = pc.and_(fits, pc.greater_equal(pc.binary_length(lines), self._spans[last][0] + 1))
        padded = pc.ascii_rpad(lines, self._end + 1).cast(pa.binary())
        for _, end in self._spans:
            fits = pc.and_(fits, pc.equal(pc.binary_slice(padded, end, end + 1), b" "))
        padded = padded.filter(fits)
        cells = {
            field: pc.binary_slice(padded, *self._spans[column.place]).cast(pa.string())
            for field, column in self.columns.items()
        }
        return fits.to_numpy(zero_copy_only=False), cells

    def readings(self, text: str) -> Iterator[list[str]]:
        # A letter that sacct cut in two was decoded as one replacement character.
        for encoded in (text.replace("\ufffd", "?").encode(), text.encode("ascii", "replace")):
            data = encoded.rstrip().ljust(self._end + 1)
            if len(data) == self._end + 1 and all(data[end] == 32 for _, end in self._spans):
                yield [data[a:b].decode(errors="replace") for a, b in self._spans]
        if "\n" not in text and len(words := re.sub(r" by \d+", "", text).split()) == self.width:
            yield words  # a number was wider than its column


def _form(head: list[str], source: str) -> tuple[Form, int]:
    """The form of the line that names the most columns, and how many lines precede the rows."""
    best: tuple[tuple[int, int], Form, int] | None = None
    for number, line in enumerate(head):
        below = head[number + 1 : number + 6]
        if not _HEADING.search(line) or _DATA.search(line):
            continue
        forms: list[tuple[Form, int, int]] = []
        if below and _RULER.fullmatch(below[0]):
            forms.append((FixedWidth(line, below[0]), len(below), number + 2))
        marks = re.findall(r"[^\w\"]+", line[:2000])
        for mark in dict.fromkeys([*"|,;\t", *(each.strip(" ") or " " for each in marks[:3])]):
            if count := line.count(mark):
                fitting = sum(row.count(mark) >= count for row in below)
                forms.append((Delimited(line, mark), fitting, number + 1))
        for form, fitting, start in forms:
            score = len(form.columns), fitting
            is_repeat = best and best[1].header == line and best[2] < number + 1
            if score[0] >= 2 and not is_repeat and (best is None or score > best[0]):
                best = score, form, start
    if best is None:
        raise BadInput(
            f"{source}: no line names two of sacct's columns, such as JobID and State. "
            "Save sacct's output with its header, that is, without --noheader"
        )
    return best[1:]


def split(texts: Iterable[str], source: str, skipped: list[int]) -> Iterator[Rows]:
    """The rows of text that comes in pieces. Lines that are no row are added to `skipped`."""
    form, rest, first = None, "", 1
    for text, following in itertools.pairwise(itertools.chain(texts, [None])):
        rest += text or ""
        if form is None:
            head = rest.split("\n", _HEAD_LINES)[:_HEAD_LINES]
            form, start = _form(head, source)
            rest, first = rest[sum(len(line) + 1 for line in head[:start]) :], start + 1
        lines = pc.split_pattern(pa.array([rest]), "\n").flatten()
        fits, cells = form.regular(lines)
        count = len(lines)
        if following is not None:  # the last line, and a row of several lines, may be unfinished
            whole = np.flatnonzero(fits[:-1])
            count = max(whole[-1] + 1 if len(whole) else 0, count - _MOST_JOINED)
        places = np.flatnonzero(fits[:count])
        odd = np.flatnonzero(~fits[:count])
        mended, used, strays = _mend(form, lines, fits, odd)
        skipped += [first + place for place in strays]
        order = np.argsort(every := np.concatenate([places, np.array(list(mended), int)]))
        for field, column in form.columns.items():
            more = pa.array([row[column.place] for row in mended.values()], pa.string())
            joined = pa.concat_arrays([cells[field][: len(places)], more])
            cells[field] = pc.utf8_trim_whitespace(joined.take(order) if mended else joined)
        yield Rows(cells, every[order] + first, form.columns)
        count = max(count, used)
        rest, first = "\n".join(lines[count:].to_pylist()), first + count


def _mend(
    form: Form, lines: pa.Array, fits: np.ndarray, starts: np.ndarray
) -> tuple[dict[int, list[str]], int, list[int]]:
    """The rows that irregular lines make, by place; where the last ends; the lines left over."""
    odd = np.flatnonzero(~fits)
    texts = dict(zip(odd.tolist(), lines.take(odd).to_pylist(), strict=True))
    rows, used, strays = {}, 0, []
    for start in starts.tolist():
        text = texts[start]
        if start < used or not text.strip("-=+|,; \t") or text == form.header:
            continue
        end = start + 1
        while not (cells := form.mended(text)) and end in texts and end - start < _MOST_JOINED:
            if form.mended(texts[end]):
                break
            text, end = f"{text}\n{texts[end]}", end + 1
        if cells:
            rows[start], used = cells, end
        else:
            strays.append(start)
    return rows, used, strays
