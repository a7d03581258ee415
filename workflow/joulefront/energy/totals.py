"""The one place that decides which energies may be added."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter
from typing import Any

from joulefront.energy.account import Energy
from joulefront.energy.channel import COUNTER, INTEGRATED, MODELLED
from joulefront.energy.flags import DISAGREES, DUPLICATE, GAP, SHORT, STUCK

# Every sum of disjoint parts, widest first. `module` is a Grace superchip with its GPU and memory.
# Other boundaries (`core`, `uncore`, `psys`) overlap these and are never part of a total.
WITH_CPU = ("node", "module", "package+dram+gpu", "package+gpu", "package+dram", "package")
WITHOUT_CPU = ("gpu", "dram")
BOUNDARIES = (*WITH_CPU, *WITHOUT_CPU)
_ORDER = [
    *((boundary, False) for boundary in WITH_CPU),
    *((boundary, True) for boundary in BOUNDARIES),
    *((boundary, False) for boundary in WITHOUT_CPU),
]
_Part = tuple[str, bool]  # a boundary, and whether it is modelled

# Sources of one boundary repeat each other, so one is chosen: a sound one, and these first.
_SOURCES = ("trace", "meter", "powercap", "perf", "amd_energy", "nvml", "amdgpu", "cray", "occ")
_PREFERENCE = {source: rank for rank, source in enumerate(_SOURCES)}
_DOUBTS = frozenset({GAP, STUCK, DISAGREES})


@dataclass(slots=True)
class Total:
    boundary: str
    method: str  # `integrated` if any part is
    source: str  # joined by `+` if several
    energy_j: float
    flags: tuple[str, ...]
    systematic: tuple[float, float] | None  # true / stated lies between these


def _doubt(row: Energy) -> tuple[bool, bool, bool]:
    return row.energy_j is None, not _DOUBTS.isdisjoint(row.flags), row.method != COUNTER


def _source_doubt(rows: Collection[Energy]) -> tuple[bool, int, str]:
    doubted = any(not _DOUBTS.isdisjoint(row.flags) for row in rows)
    source = next(iter(rows)).source
    return doubted, _PREFERENCE.get(source, len(_SOURCES)), source


def _parts(rows: Iterable[Energy]) -> dict[_Part, dict[str, Collection[Energy]]]:
    """By part, then by host: the rows of one source that has them all."""
    sources: dict[tuple[str, bool, str, str], dict[str, Energy]] = {}
    for row in rows:
        if DUPLICATE not in row.flags:
            key = row.boundary, row.method == MODELLED, row.host, row.source
            channels = sources.setdefault(key, {})
            rival = channels.get(row.channel)
            if rival is None or _doubt(row) < _doubt(rival):
                channels[row.channel] = row
    parts: dict[_Part, dict[str, Collection[Energy]]] = {}
    for (boundary, modelled, host, _), channels in sources.items():
        found = channels.values()
        if all(row.energy_j is not None for row in found):
            hosts = parts.setdefault((boundary, modelled), {})
            if host not in hosts or _source_doubt(found) < _source_doubt(hosts[host]):
                hosts[host] = found
    return parts


class _Sum:
    """Which rows make a total. The launches of one job have the same kinds, so it is cached."""

    def __init__(self, boundary: str, rows: Sequence[Energy], places: Sequence[int]) -> None:
        self._boundary, self._places = boundary, places
        self._method = INTEGRATED if any(r.method == INTEGRATED for r in rows) else rows[0].method
        self._source = "+".join(dict.fromkeys(row.source for row in rows))
        self._flags = tuple(sorted({flag for row in rows for flag in row.flags}))
        bands = [row.systematic for row in rows if row.systematic]
        self._bands = bands if len(bands) == len(rows) else []
        self._band = bands[0] if len(set(self._bands)) == 1 else None

    def of(self, energies_j: Sequence[float]) -> Total:
        parts_j = [energies_j[place] for place in self._places]
        joules, band = sum(parts_j), self._band
        if self._bands and not band and joules:  # sensors of one kind share their bias
            low, high = (
                sum(part * ends[end] for part, ends in zip(parts_j, self._bands, strict=True))
                for end in (0, 1)
            )
            band = low / joules, high / joules
        return Total(self._boundary, self._method, self._source, joules, self._flags, band)


def _possible_sums(available: set[_Part]) -> list[tuple[str, list[_Part]]]:
    sums = []
    for boundary, modelled in _ORDER:
        # A calibrated model or a meter may give a whole sum as one row.
        names = [boundary] if (boundary, modelled) in available else boundary.split("+")
        parts = [(name, modelled) for name in names]
        if available.issuperset(parts):
            sums.append((boundary, parts))
    return sums


_kind = attrgetter("host", "source", "channel", "boundary", "method", "flags", "systematic")


@lru_cache(maxsize=4096)
def _sums(kinds: tuple[Any, ...], known: tuple[bool, ...], hosts: tuple[str, ...]) -> list[_Sum]:
    rows = [
        Energy(
            host, source, channel, boundary, method, "", 0, 1 if is_known else None, flags, "", band
        )
        for (host, source, channel, boundary, method, flags, band), is_known in zip(
            kinds, known, strict=True
        )
    ]
    place = {id(row): index for index, row in enumerate(rows)}
    complete = {}
    for part, by_host in _parts(rows).items() if hosts else ():
        if all(host in by_host for host in hosts):
            complete[part] = [row for host in dict.fromkeys(hosts) for row in by_host[host]]
        elif joint := by_host.get(",".join(hosts)):  # Slurm gives one figure for them all
            complete[part] = list(joint)
    return [
        _Sum(boundary, added, [place[id(row)] for row in added])
        for boundary, parts in _possible_sums(set(complete))
        for added in [[row for part in parts for row in complete[part]]]
    ]


def totals(rows: Sequence[Energy], hosts: Collection[str]) -> list[Total]:
    """Every boundary that the rows of one region cover on all the hosts, best first."""
    energies_j: list[Any] = [row.energy_j for row in rows]
    known = tuple([joules is not None for joules in energies_j])
    return [each.of(energies_j) for each in _sums(tuple(map(_kind, rows)), known, tuple(hosts))]


def covers_gpu(boundary: str) -> bool:
    return boundary in ("node", "module") or boundary.endswith("gpu")


def lacks_unused_cards(kind: Total) -> bool:
    """NVML is read only for the cards of a launch. Other sensors cover all of them, or none."""
    is_by_card = kind.boundary.endswith("gpu") and "nvml" in kind.source
    return is_by_card or not covers_gpu(kind.boundary)


def unseen_knobs(kind: Total) -> tuple[str, ...]:
    """The knobs of the parts that an energy of this kind only models, and so cannot judge."""
    is_measured = kind.method != MODELLED
    cpu = () if is_measured and kind.boundary in WITH_CPU else ("cpu_mhz", "cpu_cap_w")
    return cpu + (() if is_measured and covers_gpu(kind.boundary) else ("gpu_mhz", "gpu_cap_w"))


def best(totals: Sequence[Total], uses_gpu: bool) -> Total | None:
    """The total to quote.

    Work on a GPU is quoted with the GPU where that was measured, since the model knows nothing
    of it. Other work is not charged for a GPU that can be left out. A sensor too slow for the
    region gives way to a narrower one that is not.
    """
    with_cpu = [total for total in totals if total.boundary in WITH_CPU]
    if uses_gpu:
        fit = [t for t in totals if t.method != MODELLED and covers_gpu(t.boundary)] or with_cpu
    else:
        fit = [total for total in with_cpu if not total.boundary.endswith("gpu")]
    sharp = [t for t in fit if t.method != MODELLED and SHORT not in t.flags]
    return next(iter(sharp or fit), None)
