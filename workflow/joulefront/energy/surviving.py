"""What counters show of an energy that has to be modelled, since some of its sensors were lost."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from joulefront.energy.account import Energy
from joulefront.energy.channel import MODELLED
from joulefront.energy.flags import DUPLICATE, KNOWN_WRONG, RAISED, SHORT
from joulefront.energy.totals import Total

# A sensor that is too slow for one launch still gives the mean of several this long.
LONG_ENOUGH_S = 30.0
_UNFIT = KNOWN_WRONG | {DUPLICATE}


class Shown(NamedTuple):
    least: float = 0.0  # what was measured
    likely: float = 0.0  # with each lost socket, card or node taken to be like the others


def _sum(parts: Iterable[Shown]) -> Shown:
    return Shown(*map(sum, zip(*parts, strict=True)))


def _of_channels(rows: list[Energy]) -> Shown:
    sound_j, count, lost = 0.0, 0, 0
    for row in rows:
        if row.energy_j is None:
            lost += DUPLICATE not in row.flags
        elif _UNFIT.isdisjoint(row.flags) and (
            SHORT not in row.flags or row.time_s >= LONG_ENOUGH_S
        ):
            sound_j, count = sound_j + row.energy_j, count + 1
    return Shown(sound_j, sound_j * (1 + lost / (count or 1)))


def _of_host(found: Mapping[str, Shown], boundary: str, uses_gpu: bool) -> Shown:
    """`found` is by the sensors' boundaries."""
    parts, wholes = set(boundary.split("+")), {boundary}
    if boundary == "node":
        parts, wholes = {"package", "dram", *["gpu"] * uses_gpu}, {"node", "module"}
    alone = (each for name, each in found.items() if name in wholes or {*name.split("+")} <= parts)
    return max([_sum(found[name] for name in parts & found.keys()), *alone])


class Surviving:
    """The sound counters among the rows of one region."""

    def __init__(self, rows: Iterable[Energy]) -> None:
        sources: dict[tuple[str, str, str, str], list[Energy]] = defaultdict(list)
        self._nodes = 0
        for row in rows:
            if row.method == MODELLED:  # each node has one such row
                self._nodes += 1
            else:
                sources[row.host, row.boundary, row.source, row.method].append(row)
        self._hosts: dict[str, dict[str, Shown]] = defaultdict(dict)
        for (host, boundary, *_), channels in sources.items():
            found = self._hosts[host]
            found[boundary] = max(_of_channels(channels), found.get(boundary, Shown()))

    def joules(self, boundary: str, uses_gpu: bool) -> Shown:
        """Within the boundary, on all the nodes. Cards count for work that uses them."""
        each = {host: _of_host(found, boundary, uses_gpu) for host, found in self._hosts.items()}
        joint = [each.pop(host) for host in list(each) if "," in host]  # Slurm's, for them all
        seen = [shown for shown in each.values() if shown.least]
        least, likely = _sum(seen)
        return max([Shown(least, likely * max(self._nodes / (len(seen) or 1), 1)), *joint])


def raised(total: Total, rows: Iterable[Energy], uses_gpu: bool) -> Total:
    """A total of the `rows`. If it is modelled, it is raised to what counters show."""
    if not (total.method == MODELLED and total.systematic):
        return total
    least_j, likely_j = Surviving(rows).joules(total.boundary, uses_gpu)
    joules, (low, high) = max(total.energy_j, likely_j), total.systematic
    if least_j <= low * joules and joules == total.energy_j:
        return total
    flags = tuple(sorted({*total.flags, *[RAISED] * (joules > total.energy_j)}))
    return replace(
        total, energy_j=joules, flags=flags, systematic=(max(low, least_j / joules), high)
    )
