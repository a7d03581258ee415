"""Named regions of a launch.

A program appends `begin NAME UNIX_TIME [CPU_SECONDS]` and `end NAME ...` lines to the file that
$JOULEFRONT_MARKS names. Any language can do that, and without the variable nothing is written.

Reference: formats, Region marks

Each rank appends lines like these to the file that `$JOULEFRONT_MARKS` names:

```text
begin timed 1740830400.125 0.31
end timed 1740830412.500 12.60
```

The second word names the region. The numbers are the Unix time and, optionally, the CPU seconds of
the process. A region may repeat, and lasts while any rank of the node is in it. If only some ranks
mark it, their times serve for all nodes, and its CPU time is unknown. A node keeps 100 regions
besides `timed`.
"""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

VARIABLE = "JOULEFRONT_MARKS"
WHOLE_LAUNCH = "launch"
TIMED = "timed"  # cases are ranked on this region where a program marks it
STEADY = "steady"  # joulefront marks it in a probe: the steps after the warm-up

_ROUNDING_S = 0.005  # of a time printed with few decimals
_MOST_WARNINGS = 10
_LARGEST = 1e12  # seconds
MAX_REGIONS = 100  # each has a row for every sensor in every launch


def _mark(edge: str, name: str) -> None:
    if path := os.environ.get(VARIABLE):
        with Path(path).open("a") as file:
            file.write(f"{edge} {name} {time.time():.6f} {time.process_time():.6f}\n")


@contextmanager
def region(name: str = TIMED) -> Iterator[None]:
    """Mark the enclosed work. `name` is one word; every rank should mark it."""
    _mark("begin", name)
    yield
    _mark("end", name)


@dataclass(frozen=True)
class Region:
    name: str
    intervals: tuple[tuple[float, float], ...]  # unix times, in order and apart
    cpu_s: float | None

    @property
    def time_s(self) -> float:
        return sum(end - start for start, end in self.intervals)


_Mark = tuple[float, float | None]  # unix time, CPU seconds


def _parse(line: str) -> tuple[str, str, _Mark]:
    edge, name, *words = line.split()
    # Fortran writes exponents with D, and printf under some locales writes decimal commas.
    numbers = [float(word.lower().replace("d", "e").replace(",", ".")) for word in words]
    edge = edge.lower()
    if edge not in ("begin", "end") or len(numbers) not in (1, 2):
        raise ValueError(line)
    if not all(abs(number) < _LARGEST for number in numbers):
        raise ValueError(line)
    return edge, name, (numbers[0], numbers[1] if len(numbers) == 2 else None)


def _pairs(
    text: str, start: float, end: float, warnings: list[str]
) -> Iterator[tuple[str, _Mark, _Mark]]:
    """The name and both marks of each stretch in one file."""
    begun: dict[str, list[_Mark]] = {}
    for line in filter(str.strip, text.splitlines()):
        try:
            edge, name, mark = _parse(line)
        except ValueError:
            warnings.append(f"mark {line[:60]!r} is not 'begin|end NAME UNIX_TIME [CPU_SECONDS]'")
            continue
        if name == WHOLE_LAUNCH:
            warnings.append(f"the region name '{name}' is kept for the whole launch")
        elif edge == "begin":
            begun.setdefault(name, []).append(mark)
        elif not begun.get(name):
            warnings.append(f"region '{name}' ends without a begin")
        elif (first := begun[name].pop())[0] > mark[0]:
            warnings.append(f"region '{name}' ends before it begins")
        elif first[0] < start - _ROUNDING_S or mark[0] > end + _ROUNDING_S:
            warnings.append(f"region '{name}' lies outside the launch; marks need exact unix time")
        else:
            yield name, first, mark
    warnings.extend(f"region '{name}' begins and never ends" for name in begun if begun[name])


def _union(intervals: Iterable[tuple[float, float]]) -> tuple[tuple[float, float], ...]:
    merged: list[tuple[float, float]] = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return tuple(merged)


def read_regions(texts: Sequence[str], start: float, end: float) -> tuple[list[Region], list[str]]:
    """The regions in the marks files of one host's ranks, and warnings of what was left out.

    A region lasts while any rank is in it. Its CPU time is the sum over the ranks, and unknown
    unless all of them marked it.
    """
    warnings: list[str] = []
    intervals: dict[str, list[tuple[float, float]]] = {}
    cpu_s: dict[str, float | None] = {}
    markers: dict[str, set[int]] = {}
    for rank, text in enumerate(texts):
        for name, (began, cpu_then), (ended, cpu_now) in _pairs(text, start, end, warnings):
            if len(intervals) >= MAX_REGIONS and name not in intervals and name != TIMED:
                warnings.append(f"only {MAX_REGIONS} regions are kept; let repeats share a name")
                continue
            clipped = min(max(began, start), end), max(min(ended, end), start)
            intervals.setdefault(name, []).append(clipped)
            markers.setdefault(name, set()).add(rank)
            so_far = cpu_s.get(name, 0.0)
            if so_far is None or cpu_then is None or cpu_now is None or cpu_now < cpu_then:
                cpu_s[name] = None
            else:
                cpu_s[name] = so_far + cpu_now - cpu_then
    cpu_s |= {name: None for name, ranks in markers.items() if len(ranks) < len(texts)}
    warnings = list(dict.fromkeys(warnings))
    if len(warnings) > _MOST_WARNINGS:
        warnings[_MOST_WARNINGS:] = [f"and {len(warnings) - _MOST_WARNINGS} more faults in marks"]
    return [Region(name, _union(intervals[name]), cpu_s[name]) for name in intervals], warnings
