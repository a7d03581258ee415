"""What one probe shows: its steps against time, its start-up and its steady power."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from joulefront.cases.case import Case
from joulefront.decision.evaluation import EvaluatedLaunch
from joulefront.decision.evidence import Basis, Evidence, round_of
from joulefront.decision.projection import rate_error
from joulefront.energy.channel import MODELLED
from joulefront.energy.flags import KNOWN_WRONG
from joulefront.energy.marks import WHOLE_LAUNCH
from joulefront.launch.progress_curve import Curve

HOPELESS = "it could not win"  # the reason of a probe that was cut short
_MOST_ERROR = 0.5


@dataclass(frozen=True)
class Probe:
    evaluated: EvaluatedLaunch
    curve: Curve
    first: float  # the step at which its warm-up was over
    startup_j: float  # until then
    power_w: float  # from then on
    whole_j: float | None  # only if it was the full run

    @property
    def last(self) -> float:
        return self.curve.steps[-1]

    @property
    def confirms(self) -> bool:
        return self.evaluated.is_longer_probe or self.whole_j is not None

    @property
    def is_cut_short(self) -> bool:
        return self.evaluated.launch.reason == HOPELESS

    @cached_property
    def error(self) -> float:
        """The standard error of the logarithm of its steady time."""
        return min(rate_error(self.curve, self.first, self.last), _MOST_ERROR)

    def time_at(self, step: float) -> float:
        """Before its first point, the pace of its first interval is taken to hold."""
        steps, times_s = self.curve
        if step < steps[0]:
            return times_s[0] - (steps[0] - step) * (times_s[1] - times_s[0]) / (
                steps[1] - steps[0]
            )
        return float(np.interp(step, steps, times_s))

    def energy_until(self, time_s: float, power_w: float) -> float:
        return self.startup_j + power_w * max(time_s - self.time_at(self.first), 0)


def energy_on(evaluated: EvaluatedLaunch, region: str, basis: Basis) -> float | None:
    for total in evaluated.totals(region):
        is_sound = KNOWN_WRONG.isdisjoint(total.flags)
        if (
            is_sound
            and Basis(basis.region, total.boundary, total.method == MODELLED) == basis.alone
        ):
            rest, joules = basis.rest, total.energy_j
            return joules + (rest.energy_j(*evaluated.times_s(region), joules) if rest else 0)
    return None


def probes_of(case: Case, evidence: Evidence, basis: Basis) -> Iterator[Probe]:
    """The case's sound probes that have an energy on the basis, oldest first."""
    sound = evidence.measured.by_round(basis)
    earlier: list[EvaluatedLaunch] = []
    for each in evidence.launches:
        if (energy_j := sound.get(round_of(each))) is not None:
            if case.settings.followed:
                yield _followed(each, energy_j, basis)
            else:
                warm_up = evidence.warm_ups[round_of(each)]
                yield _shortened(case, each, [warm_up, *earlier], energy_j, basis)
                earlier.append(each)


def _followed(evaluated: EvaluatedLaunch, steady_j: float, basis: Basis) -> Probe:
    launch, seen = evaluated.launch, evaluated.launch.progressed
    assert seen
    startup_s = seen.times_s[seen.steady_from]
    steady_s = seen.times_s[-1] - startup_s
    whole_j = energy_on(evaluated, WHOLE_LAUNCH, basis) or steady_j * launch.time_s / steady_s
    # The rest of the launch is its start-up and a moment of stopping, at one mean power.
    rest_w = max(whole_j - steady_j, 0) / max(launch.time_s - steady_s, startup_s, 1e-9)
    return Probe(
        evaluated,
        Curve(seen.steps, seen.times_s),
        seen.steps[seen.steady_from],
        rest_w * startup_s,
        steady_j / steady_s,
        whole_j if launch.outcome == "ok" else None,
    )


def _shortened(
    case: Case,
    evaluated: EvaluatedLaunch,
    earlier: list[EvaluatedLaunch],
    energy_j: float,
    basis: Basis,
) -> Probe:
    """Its warm-up launch had the same start-up and ending, so the difference is steady steps."""
    steps, time_s = evaluated.steps, evaluated.launch.time_s
    whole_j = energy_j if steps == case.settings.full_steps else None
    points = {each.steps: each.launch.time_s for each in earlier}
    if earlier[0].steps >= steps or earlier[0].launch.time_s >= time_s:
        return Probe(evaluated, Curve([0, steps], [0, time_s]), 0, 0, energy_j / time_s, whole_j)
    first, first_s = earlier[0].steps, earlier[0].launch.time_s
    between = [n for n in sorted(points) if 2 * first <= n <= steps / 2]
    between = [n for n in between if first_s < points[n] < time_s][-1:]
    curve = Curve([first, *between, steps], [first_s, *map(points.__getitem__, between), time_s])
    first_j = energy_on(earlier[0], WHOLE_LAUNCH, basis) or math.inf
    if first_j >= energy_j:  # the warm-up was too short for the sensor
        first_j = energy_j * first_s / time_s
    power_w = (energy_j - first_j) / (time_s - first_s)
    return Probe(evaluated, curve, first, first_j, power_w, whole_j)
