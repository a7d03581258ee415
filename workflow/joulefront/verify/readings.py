"""The mean power that each sensor gave for a launch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from joulefront.energy.account import Energy
from joulefront.energy.channel import COUNTER
from joulefront.energy.flags import DUPLICATE, INFLATED, SHARED, SHORT
from joulefront.energy.marks import TIMED, WHOLE_LAUNCH
from joulefront.energy.totals import BOUNDARIES, totals
from joulefront.units import three_digits
from joulefront.verify.evidence import ProbeLaunch

TOO_BRIEF = "the load was too brief for the sensor"
_ACCOUNTED_TRUSTED_S = 300  # a scheduler may sample only twice a minute


@dataclass(frozen=True)
class Reading:
    source: str
    method: str
    boundary: str
    host: str  # the scheduler gives one figure for all of them
    watts: float | None
    reason: str = ""  # why there is no figure
    doubt: str = ""  # why a figure that looks wrong would not show that the sensor is
    channel: str = ""  # empty for a sum over the channels
    low: float = 1.0  # the scheduler's figure may be this share of the truth, and no less

    def __str__(self) -> str:
        return f"{three_digits(self.watts or 0)} W for {self.boundary} by {self.source}"


def rows(probe: ProbeLaunch, region: str = TIMED) -> list[Energy]:
    """Those that can be part of a study's figure."""
    return [
        row
        for row in probe.launch.energy
        if row.region == region and row.boundary in BOUNDARIES and DUPLICATE not in row.flags
    ]


def _covers_other_cards(row: Energy) -> bool:
    return row.boundary == "gpu" and SHARED in row.flags


def _of_rows(own: Sequence[Energy], channel: str = "") -> Reading:
    first, unknown = own[0], [row for row in own if row.energy_j is None]
    watts = None if unknown else sum((row.energy_j or 0) / row.time_s for row in own)
    doubt = TOO_BRIEF if any(SHORT in row.flags for row in own) else ""
    if _covers_other_cards(first):
        doubt = first.reason
    reason = unknown[0].reason if unknown else ""
    return Reading(
        first.source, first.method, first.boundary, first.host, watts, reason, doubt, channel
    )


def of_channels(probe: ProbeLaunch) -> list[Reading]:
    return [_of_rows([row], row.channel) for row in rows(probe)]


def _summed(own: Iterable[Energy]) -> list[Reading]:
    groups: dict[tuple[str, ...], list[Energy]] = {}
    for row in own:
        groups.setdefault((row.host, row.source, row.method, row.boundary), []).append(row)
    return [_of_rows(group) for group in groups.values()]


def of_boundaries(probe: ProbeLaunch) -> list[Reading]:
    """For each host: each source's sum of a boundary, and the sums of parts that a study forms."""
    own = [row for row in rows(probe) if not _covers_other_cards(row)]
    found = _summed(own)
    for host in probe.launch.hosts:
        for time_s in {row.time_s for row in own if row.host == host}:
            found += [each for each in _totals(own, [host], time_s) if "+" in each.boundary]
    return [each for each in found if each.watts]


def _totals(own: Sequence[Energy], hosts: Sequence[str], time_s: float) -> list[Reading]:
    return [
        Reading(
            total.source,
            total.method,
            total.boundary,
            " and ".join(hosts),
            total.energy_j / time_s,
            doubt=TOO_BRIEF if SHORT in total.flags else "",
        )
        for total in totals(own, hosts)
    ]


def of_whole_launch(probe: ProbeLaunch) -> list[Reading]:
    """Our own figures over the time and the hosts that the scheduler's figure covers."""
    return _totals(rows(probe, WHOLE_LAUNCH), probe.launch.hosts, probe.launch.time_s)


def accounted(probe: ProbeLaunch) -> Reading | None:
    if not (row := probe.accounted):
        return None
    launch_s, doubt = probe.launch.time_s, ""
    if INFLATED in row.flags:
        doubt = "this version of the scheduler is known to count too much for the memory"
    elif launch_s < _ACCOUNTED_TRUSTED_S and not (row.method == COUNTER and row.energy_j):
        doubt = TOO_BRIEF
    # The scheduler counts from when the ranks start, and in whole seconds.
    low = max(min(row.time_s - 1, launch_s), 0) / launch_s
    watts, hosts = row.energy_j and row.energy_j / launch_s, " and ".join(probe.launch.hosts)
    reason = "" if watts else row.reason
    return Reading(row.source, row.method, row.boundary, hosts, watts, reason, doubt, low=low)
