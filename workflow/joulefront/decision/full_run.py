"""The full run of each case of a group, from their probes. See docs/methods/probes.md.

Ratios between cases are far steadier than the course of a run. So only the longest probe, the
reference, is projected. Every other probe is set against it over the same steps.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, geometric_mean
from typing import NamedTuple

from joulefront.cases.case import Case
from joulefront.decision.evidence import round_of
from joulefront.decision.front import Option, Series
from joulefront.decision.probes import Probe
from joulefront.decision.projection import Projection, project, steady_from
from joulefront.stats.intervals import Z_95, Estimate, Pooled

# One launch cannot show how launches differ. Until repeated probes show more, this is assumed.
_BETWEEN_LAUNCHES = 0.015
_STILL_WARMING = math.log(3)  # how much faster a case that was cut short may become
_AS_GOOD = 0.02  # a case that ties, and needs at most this share more energy, may be preferred


class ProjectedProbe(NamedTuple):
    probe: Probe
    time_s: float  # of the full run, by this probe alone
    energy_j: float
    error: float  # the standard error of their logarithms


@dataclass(eq=False, kw_only=True)
class FullRun(Option):
    """An option whose figures are those of the full run. Limits are judged on their upper ends."""

    probes: list[ProjectedProbe]
    time_s: float
    energy_j: float
    error: float  # of the logarithms, as far as it sets the case apart from its rivals
    reach: tuple[float, float]  # of the logarithms, down and up, for the steps that no probe saw
    is_current: bool = False

    @property
    def is_confirmed(self) -> bool:
        return any(each.probe.confirms for each in self.probes)

    @property
    def is_projected(self) -> bool:
        return all(each.probe.whole_j is None for each in self.probes)

    def _estimate(self, value: float, reach: Iterable[float]) -> Estimate:
        down, up = (math.hypot(each, Z_95 * self.error) for each in reach)
        return Estimate(value, value * math.exp(-down), value * math.exp(up), len(self.probes))

    @cached_property
    def time(self) -> Estimate:
        return self._estimate(self.time_s, self.reach)

    @cached_property
    def energy(self) -> Estimate:
        return self._estimate(self.energy_j, self.reach)

    @cached_property
    def power(self) -> Estimate:
        return self._estimate(self.energy_j / self.time_s, (0, 0))

    @cached_property
    def energy_delays(self) -> Series:
        return Pooled({}, self.energy_delay, 2 * self.error)

    def judged(self, figure: Estimate) -> float:
        assert figure.high
        return figure.high

    @property
    def shows_risk(self) -> bool:
        return False

    def may_replace(self, thriftiest: Option) -> bool:
        """Probes tie over a wide range, within which the least energy is still the best bet."""
        assert isinstance(thriftiest, FullRun)
        lead = (
            math.hypot(self.error, thriftiest.error) if self.is_confirmed or self.is_current else 0
        )
        return math.log(self.energy_j / thriftiest.energy_j) <= max(_AS_GOOD, lead)


class _Reference:
    """The longest probe, with the other probes of its case."""

    def __init__(self, probes: Sequence[Probe], steps: int) -> None:
        self.probe = own = max(probes, key=lambda each: (each.whole_j is not None, each.last))
        self._others = [each for each in probes if each is not own]
        self._steady_step = own.curve.steps[steady_from(own.curve)]
        whole_s = own.evaluated.launch.time_s
        self.projection = (
            Projection(whole_s, whole_s, whole_s) if own.whole_j else project(own.curve, steps)
        )

    def _pace(self, probe: Probe) -> float:
        """Its time over the reference's, for the steps that both took after their warm-ups."""
        last = min(probe.last, self.probe.last)
        first = max(probe.first, self._steady_step * (self._steady_step < 0.6 * last))
        first = first if first < last else 0
        own_s, theirs_s = (each.time_at(last) - each.time_at(first) for each in (probe, self.probe))
        return own_s / theirs_s

    def figures(self, probe: Probe) -> tuple[float, float]:
        """The time and the energy of the full run, by one probe."""
        own, total_s = self.probe, self.projection.total_s
        if probe.whole_j:
            return probe.evaluated.launch.time_s, probe.whole_j
        if probe is own:
            return total_s, own.energy_until(total_s, own.power_w)
        # The reference's case may have taken those steps more than once. All those times count.
        alike = [each for each in self._others if each.last >= 0.7 * probe.last]
        pace = self._pace(probe) / geometric_mean([1, *map(self._pace, alike)])
        last = min(probe.last, own.last)
        time_s = probe.time_at(last) + pace * max(total_s - own.time_at(last), 0)
        # Power can change in a longer probe, as a node warms up. A short one would follow suit.
        short = [each.power_w for each in alike if each.last <= 2 * probe.last < own.last]
        power_w = probe.power_w * (own.power_w / fmean(short) if short else 1)
        return time_s, probe.energy_until(time_s, power_w)


def _between_launches(times: Iterable[list[tuple[Probe, float]]]) -> float:
    """How far repeated probes of one case differ, beyond what their own errors explain."""
    squares = freedom = 0.0
    for own in times:
        logs = [math.log(time_s) for _, time_s in own]
        within = fmean(probe.error**2 for probe, _ in own)
        squares += sum((each - fmean(logs)) ** 2 for each in logs) - (len(own) - 1) * within
        freedom += len(own) - 1
    return math.sqrt(max(squares / (freedom or 1), _BETWEEN_LAUNCHES**2))


def _pooled(values: Iterable[float], weights: Sequence[float]) -> float:
    return math.exp(fmean(map(math.log, values), weights))


def full_runs(cases: Sequence[Case], probes: Mapping[str, list[Probe]]) -> dict[str, FullRun]:
    """By case id. `probes` holds at least one for each case."""
    steps = cases[0].settings.full_steps
    assert steps
    longest = max(probes.values(), key=lambda own: max((bool(p.whole_j), p.last) for p in own))
    reference = _Reference(longest, steps)
    figures = {key: [(p, *reference.figures(p)) for p in own] for key, own in probes.items()}
    between = _between_launches([(p, time_s) for p, time_s, _ in own] for own in figures.values())
    total_s, low_s, high_s = reference.projection
    found = {}
    for case in cases:
        own = [
            ProjectedProbe(p, time_s, energy_j, math.hypot(0 if p.whole_j else p.error, between))
            for p, time_s, energy_j in figures[case.case_id]
        ]
        leading = [each for each in own if each.probe.whole_j]
        reach = (0.0, 0.0) if leading else (math.log(total_s / low_s), math.log(high_s / total_s))
        if not leading and all(each.probe.is_cut_short for each in own):
            reach = max(reach[0], _STILL_WARMING), reach[1]
        leading = leading or [each for each in own if each.probe is reference.probe] or own
        weights = [each.error**-2 for each in leading]
        time_s = _pooled((each.time_s for each in leading), weights)
        energy_j = _pooled((each.energy_j for each in leading), weights)
        error = sum(each.error**-2 for each in own) ** -0.5
        rounds = {round_of(each.probe.evaluated): each for each in own}
        found[case.case_id] = FullRun(
            case.case_id,
            case.label,
            Pooled({key: each.time_s for key, each in rounds.items()}, time_s, error),
            Pooled({key: each.energy_j for key, each in rounds.items()}, energy_j, error),
            probes=own,
            time_s=time_s,
            energy_j=energy_j,
            error=error,
            reach=reach,
        )
    return found
