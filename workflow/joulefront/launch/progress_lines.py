"""Find the progress lines in a program's text, and read their numbers."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from joulefront.config.progress import Progress, ProgressLine
from joulefront.errors import BadInput
from joulefront.units import parse_duration

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))|[\0\ufeff]+")
# What `srun --label`, Open MPI's `--tag-output` and MPICH's `-prepend-rank` put before a line.
_LABEL = re.compile(r" *(\d+): |\[\d+,(\d+)\]<std(?:out|err)>: ?|\[(\d+)\] ")
_THOUSANDS = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d*)?")
_PREFIXES = {"k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
# A pattern can take a time that grows faster than the line, and no progress line is this long.
_LONGEST_LINE = 4096


class Mark(NamedTuple):
    """What one progress line says. Times are in seconds."""

    step: float | None = None
    elapsed: float | None = None
    took: float | None = None
    wall: float | None = None
    pause: float = 0.0  # time that other lines have reported since the last mark
    begins: bool = False  # a new run starts at this step, with a clock of its own


class Series(NamedTuple):
    """What the marks that follow one another have in common."""

    line: ProgressLine
    total: float | None = None  # a bar's length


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
                value = parse_duration(
                    re.sub(r"(?<=[\d.])[dD](?=[-+]?\d+$)", "e", text).replace(",", ".")
                )
        except (ValueError, BadInput):
            return None
    return value if 0 <= value < math.inf else None


def plain_lines(lines: list[str]) -> list[str]:
    """The lines without colours and cursor moves."""
    text = "".join(lines)
    if "\x1b" in text or "\0" in text or "\ufeff" in text:
        lines = [_ESCAPE.sub("", line) for line in lines]
    if len(text) > _LONGEST_LINE and max(map(len, lines)) > _LONGEST_LINE:
        lines = [line[:_LONGEST_LINE] for line in lines]
    return lines


class _PatternReader:
    def __init__(self, line: ProgressLine, pause: str) -> None:
        pattern = re.compile(line.pattern)
        self._series, self._search, self._groups = Series(line), pattern.search, pattern.groupindex
        self._after = re.compile(line.after).search if line.after else None
        self._pause = re.compile(pause).search if pause else None
        self._is_armed, self._paused_s = False, 0.0
        self.is_busy = False

    def read(self, lines: list[str]) -> Iterable[tuple[Series, Mark]]:
        if not (self._after or self._pause):
            matches: Iterable[re.Match[str]] = filter(None, map(self._search, lines))
        else:
            matches = self._matches_in_context(lines)
        for match in matches:
            values = {name: number(text) for name, text in match.groupdict().items()}
            if "step" in values and values["step"] is None:
                continue
            for name in ("elapsed", "took"):
                if (milliseconds := values.pop(f"{name}_ms", None)) is not None:
                    values[name] = milliseconds / 1000
            total = values.get("total")
            mark = Mark(*map(values.get, ("step", "elapsed", "took", "wall")), self._paused_s)
            self._paused_s = 0.0
            yield (self._series._replace(total=total) if total else self._series), mark

    def _matches_in_context(self, lines: list[str]) -> Iterable[re.Match[str]]:
        for line in lines:
            if (self._is_armed or not self._after) and (match := self._search(line)):
                self._is_armed = False
                yield match
            elif self._after and self._after(line):
                self._is_armed = True
            elif self._pause and (match := self._pause(line)):
                self._paused_s += number(match["took"]) or 0.0


class _ThermoReader:
    """LAMMPS's thermo rows, in the styles one, custom, multi and yaml.

    A minimisation is start-up: it ends when it has converged, so `steps` cannot include it.
    """

    _SERIES = Series(ProgressLine("thermo", from_start=True))
    _MULTI = re.compile(r"-+ Step +(\d+) -+ CPU = +(\S+) \(sec\)")
    _MINIMISING = re.compile(r"\s*minimize\s|Setting up \S+ style minimization")
    _RUNNING = re.compile(r"\s*run\s|Setting up \S+ run")
    _NAME = re.compile(r"[A-Za-z][\w/\[\]*.-]*")
    _YAML = str.maketrans(",'", "  ")

    def __init__(self) -> None:
        self._columns: list[str] = []
        self._step, self._clock = 0, -1
        self._begins, self._follows_memory = True, False
        self.is_busy = False  # in a minimisation

    def read(self, lines: list[str]) -> Iterable[tuple[Series, Mark]]:
        for line in lines:
            words = line.split()
            if words[:1] == ["-"] and line.rstrip().endswith("]"):
                words = line.strip(" -[]").translate(self._YAML).split()
            if words and len(words) == len(self._columns) and words[self._step].isdecimal():
                step, clock = words[self._step], words[self._clock] if self._clock >= 0 else None
                if not (words[0][-1].isdecimal() and words[-1][-1].isdecimal()):
                    continue
            elif multi := self._MULTI.match(line):
                step, clock = multi.groups()
            else:
                if words:
                    self._follow(line, words)
                continue
            if not self.is_busy:
                yield self._SERIES, Mark(float(step), number(clock), None, None, 0.0, self._begins)
                self._begins = False

    def _follow(self, line: str, words: list[str]) -> None:
        if words[0] == "keywords:":
            words = line.partition("[")[2].rstrip(" ]").translate(self._YAML).split()
        names = [word.lower() for word in words]
        if line.startswith("Loop time of"):
            self._columns, self._begins, self.is_busy = [], True, False
        elif self._MINIMISING.match(line):
            self.is_busy = True
        elif self._RUNNING.match(line):
            self.is_busy = False
        elif all(map(self._NAME.fullmatch, words)) and (
            counter := next((name for name in ("Step", "Elapsed") if name in words), None)
        ):
            self._columns, self._step, self._begins = words, words.index(counter), True
            self._clock = names.index("cpu") if "cpu" in names else -1


class LineReader:
    """Turns the lines of one output or file into marks. Of labelled ranks it follows one."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._unlabelled, self._labelled = self._readers(), self._readers()
        self._rank: str | None = None
        self._needs_no_label = False

    def _readers(self) -> list[_PatternReader | _ThermoReader]:
        code = self._progress.code
        return [_PatternReader(line, code.pause) for line in code.lines] or [_ThermoReader()]

    @property
    def is_busy(self) -> bool:
        """Whether the code is in a known part of its start-up that prints many lines."""
        return any(reader.is_busy for reader in self._unlabelled + self._labelled)

    def read(self, lines: list[str]) -> list[tuple[Series, Mark]]:
        if self._needs_no_label:
            return _marks(self._unlabelled, lines)
        found = []
        for line in lines:
            label = _LABEL.match(line)
            rank = label[label.lastindex or 0] if label else None
            is_followed = label and self._rank in (None, rank)
            if label and is_followed and (marks := _marks(self._labelled, [line[label.end() :]])):
                self._rank = rank
                found += marks
            elif self._rank is None and (marks := _marks(self._unlabelled, [line])):
                self._needs_no_label = True
                found += marks
        return found


def _marks(
    readers: list[_PatternReader | _ThermoReader], lines: list[str]
) -> list[tuple[Series, Mark]]:
    return [found for reader in readers for found in reader.read(lines)]


class LinesSeen:
    """The last few kinds of line, where lines that differ only in their numbers are one kind."""

    _NUMBER = re.compile(r"[-+]?\d[\d.]*(?:[eEdD][-+]?\d+)?")
    _KEPT, _SHOWN, _READ_AT_ONCE = 200, 6, 60

    class _Kind(NamedTuple):
        line: str
        first_s: float
        last_s: float
        arrivals: int
        lines: int

    def __init__(self) -> None:
        self._kinds: dict[str, LinesSeen._Kind] = {}

    def add(self, lines: list[str], now_s: float = 0.0) -> None:
        for line in lines[-self._READ_AT_ONCE :]:
            if key := "".join(self._NUMBER.sub("0", line[:200]).split()):
                old = self._kinds.pop(key, None) or self._Kind("", now_s, -math.inf, 0, 0)
                is_new = now_s - old.last_s >= 1
                self._kinds[key] = self._Kind(
                    line[:200].rstrip(),
                    old.first_s,
                    now_s if is_new else old.last_s,
                    old.arrivals + is_new,
                    old.lines + 1,
                )
        for key in list(self._kinds)[: -self._KEPT]:
            del self._kinds[key]

    def last(self) -> list[str]:
        """The kinds that came most often, since a progress line is one of them, and the last."""
        kinds = list(self._kinds.values())
        common = sorted(kinds, key=lambda kind: kind.lines)[1 - self._SHOWN :]
        return [kind.line for kind in kinds if kind in common or kind is kinds[-1]]

    def has_repeated_for(self, seconds: float) -> bool:
        return any(
            kind.arrivals >= 5 and kind.last_s - kind.first_s > seconds
            for kind in self._kinds.values()
        )
