"""Trajectories: the two-level Omelyan integrator, and the Metropolis step."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

from joulefront.errors import JoulefrontError
from joulefront.workloads.qcd import cost, noise
from joulefront.workloads.qcd.backend import Links, Noise
from joulefront.workloads.qcd.hmc.actions import GaugeAction, QuarkAction
from joulefront.workloads.qcd.hmc.theory import Numerics, Theory
from joulefront.workloads.qcd.stage import Stage, site_bytes

_LAMBDA = 0.1931833275037836  # of the second-order scheme with the least error
_USUAL_POLES = 25

Flow = Callable[[float], None]


def omelyan(kick: Flow, drift: Flow, length: float, steps: int) -> None:
    """The kicks that end one step and begin the next are done as one."""
    step = length / steps
    kick(_LAMBDA * step)
    for number in range(1, steps + 1):
        drift(step / 2)
        kick((1 - 2 * _LAMBDA) * step)
        drift(step / 2)
        kick((1 if number == steps else 2) * _LAMBDA * step)


@dataclass(frozen=True)
class Trajectory:
    dh: float
    accepted: bool
    iterations: int


def trajectory_seed(seed: int, number: int) -> int:
    return number << 32 | seed


def memory_needs(theory: Theory, how: Numerics) -> int:
    """The bytes of a site."""
    if not theory.quarks:
        return site_bytes(set(), 0, link_fields=3)
    fields = sum(quark.pseudofermions for quark in theory.quarks) + 2 * _USUAL_POLES
    precisions = {"double", how.force_precision}
    return site_bytes(precisions, fields, link_fields=5 + theory.stout)


class Dynamics:
    """Evolves the links `u` in place."""

    def __init__(self, stage: Stage, theory: Theory, how: Numerics, u: Links) -> None:
        self.gauge = gauge = stage.gauge
        self.how, self.work = how, cost.WorkDone(stage.link_reals)
        self.u, self.p, self._before = u, gauge.zeros(), gauge.zeros()
        self.gauge_action = GaugeAction(gauge, theory, self.work)
        self.quarks = QuarkAction(stage, theory, how, self.work) if theory.quarks else None

    def refresh(self, seed: int) -> float:
        """Draw the momenta and the pseudofermions. Returns H."""
        self.gauge.draw_momenta(self.p, Noise(noise.MOMENTA, seed))
        return self._gauge_energy() + (self.quarks.refresh(self.u, seed) if self.quarks else 0)

    def energy(self) -> float:
        return self._gauge_energy() + (self.quarks.value(self.u) if self.quarks else 0)

    def _gauge_energy(self) -> float:
        return self.gauge.norm2(self.p) + self.gauge_action.value(self.u)

    def integrate(self, length: float) -> None:
        u, p, quarks = self.u, self.p, self.quarks
        owed = 0.0  # gauge kicks with no drift between them are done as one

        def gauge_kick(step: float) -> None:
            nonlocal owed
            owed += step

        def drift(step: float) -> None:
            nonlocal owed
            self.gauge_action.kick(p, owed, u)
            owed = 0.0
            self.gauge.drift(u, step, p)
            self.work.add(cost.DRIFT)

        def gauge_flow(length: float, steps: int = self.how.gauge_steps) -> None:
            omelyan(gauge_kick, drift, length, steps)

        if quarks:
            omelyan(lambda step: quarks.kick(p, step, u), gauge_flow, length, self.how.steps)
        else:
            gauge_flow(length, self.how.steps)
        self.gauge_action.kick(p, owed, u)

    def trajectory(self, seed: int, metropolis: bool = True) -> Trajectory:
        iterations = self.quarks.iterations if self.quarks else 0
        self.gauge.assign(self._before, self.u)
        start = self.refresh(seed)
        self.integrate(self.how.length)
        self.gauge.reunitarise(self.u)
        dh = self.energy() - start
        if not math.isfinite(dh):
            raise JoulefrontError(
                "the integration is unstable, and dH not a number: use more steps"
            )
        accepted = not metropolis or random.Random(seed).random() < math.exp(min(0, -dh))
        if not accepted:
            self.gauge.assign(self.u, self._before)
        return Trajectory(dh, accepted, self.quarks.iterations - iterations if self.quarks else 0)
