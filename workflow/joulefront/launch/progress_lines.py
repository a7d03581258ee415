"""Find the progress lines in a program's text, and read their numbers."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from joulefront.config.progress import KnownCode, ProgressLine
from joulefront.units import parse_duration

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))|[\0\ufeff]+")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")
_FORTRAN_EXPONENT = re.compile(r"(?<=[\d.])[dD](?=[-+]?\d+$)")
_PREFIXES = {"k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
# A pattern can take a time that grows faster than the line, and no progress line is this long.
_LONGEST_LINE = 4096
# After this many progress lines, each further batch of them is condensed to a few marks.
_FLOOD, _MARKS_OF_BATCH = 20_000, 8


class Mark(NamedTuple):
    """What one progress line says. Times are in seconds."""

    step: float | None = None
    elapsed: float | None = None
    took: float | None = None
    lines: int = 1  # how many progress lines it stands for; `took` is then their mean
    pause: float = 0.0  # time that other lines have reported since the last mark
    begins: bool = False  # a new run starts at this step, with a clock of its own


class Series(NamedTuple):
    """What the marks that follow one another have in common."""

    line: ProgressLine
    total: float | None = None  # a bar's length


Found = Iterator[tuple[Series, Mark]]


def number(text: str | None) -> float | None:
    """A step or a time, also as in `1.5D+02`, `12,000`, `1.2k` and `01:30`; else None."""
    if text is None:
        return None
    try:
        value = float(text)
    except ValueError:
        text = text.strip().rstrip(".,;")
        try:
            if _THOUSANDS.fullmatch(text):
                value = float(text.replace(",", ""))
            elif text[-1:] in _PREFIXES:
                value = float(text[:-1]) * _PREFIXES[text[-1]]
            else:
                value = parse_duration(_FORTRAN_EXPONENT.sub("e", text).replace(",", "."))
        except ValueError:
            return None
    return value if 0 <= value < 1e18 else None


def plain_lines(lines: list[str]) -> list[str]:
    """The lines without colours and cursor moves."""
    text = "".join(lines)
    if "\x1b" in text or "\0" in text or "\ufeff" in text:
        lines = [_ESCAPE.sub("", line) for line in lines]
    if len(text) > _LONGEST_LINE and max(map(len, lines)) > _LONGEST_LINE:
        lines = [line[:_LONGEST_LINE] for line in lines]
    return lines


def _mark(values: dict[str, float | None], lines: int = 1) -> Mark:
    for name in ("elapsed", "took"):
        if (milliseconds := values.get(f"{name}_ms")) is not None:
            values[name] = milliseconds / 1000
    return Mark(values.get("step"), values.get("elapsed"), values.get("took"), lines)


def _condensed(matches: list[re.Match[str]]) -> list[Mark] | None:
    """A few marks with the sums and the slowest step of many, if nothing restarts among them."""
    try:
        columns = {
            name: np.array(list(map(float, map(itemgetter(name), matches))))
            for name in matches[0].re.groupindex
        }
    except (ValueError, TypeError):
        return None
    ends = {0, *np.linspace(1, len(matches), _MARKS_OF_BATCH).astype(int).tolist()}
    for name, values in columns.items():
        changes = values if name.startswith("took") else np.diff(values, prepend=values[0])
        if name == "total" or not (changes.min() >= 0 and math.isfinite(values.sum())):
            return None
        if name != "step":
            ends |= {int(changes.argmax()), int(changes.argmax()) + 1}
    return [
        _mark(
            {
                name: float(
                    values[start:end].mean() if name.startswith("took") else values[end - 1]
                )
                for name, values in columns.items()
            },
            end - start,
        )
        for start, end in pairwise(sorted(ends))
    ]


class _Reader:
    is_minimising = False
    _matched = 0

    def read(self, lines: list[str]) -> Found:
        raise NotImplementedError

    def _marks(self, series: Series, matches: list[re.Match[str]]) -> Found:
        self._matched += len(matches)
        is_flood = self._matched > _FLOOD and len(matches) > 4 * _MARKS_OF_BATCH
        if is_flood and (marks := _condensed(matches)):
            yield from ((series, mark) for mark in marks)
            return
        for match in matches:
            values = {name: number(text) for name, text in match.groupdict().items()}
            if values.get("step", 0) is not None:
                total = values.get("total")
                yield (Series(series.line, total) if total else series), _mark(values)


class _PatternReader(_Reader):
    def __init__(self, line: ProgressLine, pause: str) -> None:
        self._series, self._search = Series(line), re.compile(line.pattern).search
        self._after = re.compile(line.after).search if line.after else None
        self._pause = re.compile(pause).search if pause else None
        self._is_armed, self._paused_s = False, 0.0

    def read(self, lines: list[str]) -> Found:
        if not (self._after or self._pause):
            yield from self._marks(self._series, list(filter(None, map(self._search, lines))))
            return
        matches = []
        for line in lines:
            if (self._is_armed or not self._after) and (match := self._search(line)):
                self._is_armed = False
                matches.append(match)
            elif self._after and self._after(line):
                self._is_armed = True
            elif self._pause and (match := self._pause(line)):
                yield from self._after_pause(matches)
                matches = []
                self._paused_s += number(match["took"]) or 0.0
        yield from self._after_pause(matches)

    def _after_pause(self, matches: list[re.Match[str]]) -> Found:
        for series, mark in self._marks(self._series, matches):
            yield series, mark._replace(pause=self._paused_s) if self._paused_s else mark
            self._paused_s = 0.0


class _ThermoReader(_Reader):
    """LAMMPS's thermo rows, in the styles one, custom, multi and yaml.

    A minimisation is start-up: it ends when it has converged, so `steps` cannot include it.
    """

    _SERIES = Series(ProgressLine("thermo", from_start=True))
    _MULTI = re.compile(r"-+ Step +(?P<step>\d+) -+ CPU = +(?P<elapsed>\S+) \(sec\)")
    _NEWS = re.compile(
        r"(?P<end>Loop time of|LAMMPS \()"
        r"|(?P<minimises>\s*minimize\s|Setting up \S+ style minimization)"
        r"|(?P<runs>\s*run\s|Setting up \S+ run)"
        r"|keywords: \[(?P<yaml>.*)\]"
        r"|(?P<header>(?=.*\b(?:Step|Elapsed)\b)\s*(?:[A-Za-z][^\s:=]*(?:\s+|$))+$)"
    )

    def __init__(self) -> None:
        self._row, self._begins = self._MULTI, True

    def read(self, lines: list[str]) -> Found:
        rows = []
        for line in lines:
            if row := self._row.match(line):
                rows.append(row)
            elif news := self._NEWS.match(line):
                yield from self._rows(rows)
                rows = []
                self._follow(news)
        yield from self._rows(rows)

    def _rows(self, rows: list[re.Match[str]]) -> Found:
        for series, mark in self._marks(self._SERIES, [] if self.is_minimising else rows):
            yield series, mark._replace(begins=True) if self._begins else mark
            self._begins = False

    def _follow(self, news: re.Match[str]) -> None:
        if news["end"]:
            self._row, self._begins, self.is_minimising = self._MULTI, True, False
        elif news["minimises"] or news["runs"]:
            self._row, self._begins, self.is_minimising = self._MULTI, True, bool(news["minimises"])
        elif news["yaml"]:
            self._expect(re.findall(r"[^\s,']+", news["yaml"]), r"\s*- \[", r",\s*", r"[,\s]*\]")
        elif self._begins:  # else it is text within a run
            self._expect(news.string.split(), r"\s*", r"\s+", r"\s*$")

    def _expect(self, columns: list[str], start: str, separator: str, end: str) -> None:
        counter = next((name for name in ("Step", "Elapsed") if name in columns), None)
        if counter:
            cells = [r"[-+.\dni][^\s,]*"] * len(columns)  # a number, nan or inf
            cells[columns.index(counter)] = r"(?P<step>\d+)"
            if "CPU" in columns:
                cells[columns.index("CPU")] = r"(?P<elapsed>[^\s,]+)"
            self._row = re.compile(start + separator.join(cells) + end)


class LineReader:
    """Turns the lines of one rank into marks."""

    def __init__(self, code: KnownCode) -> None:
        self._readers: list[_Reader] = [_PatternReader(line, code.pause) for line in code.lines]
        self._readers = self._readers or [_ThermoReader()]
        self._busy = re.compile(code.busy).search if code.busy else None
        self._has_begun = False

    @property
    def is_busy(self) -> bool:
        """Whether the code is known to be at work, although it may have shown no step yet."""
        return self._has_begun or any(reader.is_minimising for reader in self._readers)

    def read(self, lines: list[str]) -> list[tuple[Series, Mark]]:
        if self._busy and not self._has_begun:
            self._has_begun = any(map(self._busy, lines))
        return [found for reader in self._readers for found in reader.read(lines)]
