"""The one place that decides which energies may be added."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache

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


@dataclass(frozen=True)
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


def _sum(boundary: str, rows: Sequence[Energy]) -> Total:
    joules = least_j = most_j = 0.0
    bounded = True
    method = rows[0].method
    flags: set[str] = set()
    sources: dict[str, None] = {}
    for row in rows:
        energy_j = row.energy_j or 0.0
        joules += energy_j
        flags.update(row.flags)
        sources[row.source] = None
        if row.method == INTEGRATED:
            method = INTEGRATED
        if row.systematic is None:
            bounded = False
        else:  # like sensors err alike, so their errors add and do not average out
            least_j += energy_j * row.systematic[0]
            most_j += energy_j * row.systematic[1]
    systematic = (least_j / joules, most_j / joules) if bounded and joules else None
    return Total(boundary, method, "+".join(sources), joules, tuple(sorted(flags)), systematic)


@cache
def _possible_sums(available: frozenset[_Part]) -> list[tuple[str, list[_Part]]]:
    sums = []
    for boundary, modelled in _ORDER:
        # A calibrated model or a meter may give a whole sum as one row.
        names = [boundary] if (boundary, modelled) in available else boundary.split("+")
        parts = [(name, modelled) for name in names]
        if available.issuperset(parts):
            sums.append((boundary, parts))
    return sums


def totals(rows: Iterable[Energy], hosts: Collection[str]) -> list[Total]:
    """Every boundary that the rows of one region cover on all the hosts, best first."""
    hosts = dict.fromkeys(hosts)
    complete = {}
    for part, by_host in _parts(rows).items() if hosts else ():
        if all(host in by_host for host in hosts):
            complete[part] = [row for host in hosts for row in by_host[host]]
        elif joint := by_host.get(",".join(hosts)):  # Slurm gives one figure for them all
            complete[part] = list(joint)
    return [
        _sum(boundary, [row for part in parts for row in complete[part]])
        for boundary, parts in _possible_sums(frozenset(complete))
    ]


def covers_gpu(boundary: str) -> bool:
    return boundary in ("node", "module") or boundary.endswith("gpu")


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
