"""The benchmark of whole trajectories: 2+1 stout quarks and Symanzik's action, as in OpenStaPLE."""

import math
from collections.abc import Callable
from functools import partial

from joulefront.energy.marks import region
from joulefront.workloads.qcd import checks
from joulefront.workloads.qcd.backend import Links
from joulefront.workloads.qcd.devices import open_stage
from joulefront.workloads.qcd.hmc.actions import GaugeAction, QuarkAction
from joulefront.workloads.qcd.hmc.dynamics import Dynamics, memory_needs, trajectory_seed
from joulefront.workloads.qcd.hmc.theory import Numerics, Quark, Theory
from joulefront.workloads.qcd.settings import default_iterations
from joulefront.workloads.qcd.stage import SEED, site_bytes
from joulefront.workloads.qcd.timed import KernelSettings, rates, timed
from joulefront.workloads.result import Result

_FORCE_TOLERANCE = 1e-3  # of a force against finite differences of its action


def trajectory(setup: KernelSettings, mass: float, trajectories: int | None) -> Result:
    """Time whole trajectories. All are accepted, since dH says little far from equilibrium."""
    theory = Theory("symanzik", 3.6, (Quark(mass, 2), Quark(2 * mass, 1)), stout=2)
    how = Numerics(steps=6, tolerance=1e-8, force_tolerance=1e-4, force_precision=setup.precision)
    with region("setup"):
        needs = memory_needs(theory, how)
        for_checks = site_bytes(set(), 0, link_fields=2)
        stage = open_stage(
            setup.device, setup.ranks, setup.field.lattice, setup.threads, needs + for_checks
        )
        dynamics = Dynamics(stage, theory, how, stage.gauge.upload(stage.links(setup.field.header)))
    with region("verify"):  # first, so that every kernel is loaded before the clock starts
        verified = _is_sound(dynamics, mass)
    if not trajectories:
        trial = partial(dynamics.trajectory, trajectory_seed(SEED, 0), False)
        trajectories = stage.repeats(default_iterations("trajectory", setup.field.lattice), trial)
    dynamics.work.clear()
    seeds = [trajectory_seed(SEED, number) for number in range(1, trajectories + 1)]
    outcomes, timing = timed(stage, lambda: [dynamics.trajectory(s, False) for s in seeds])
    metrics = rates(setup.field, dynamics.work, needs, timing) | {
        "trajectories": (trajectories, ""),
        "iterations": (sum(outcome.iterations for outcome in outcomes), ""),
        "dh": (outcomes[-1].dh, ""),
    }
    details = {"kernel": "trajectory", **stage.details, "precision": setup.precision, "mass": mass}
    return stage.result(verified, metrics, details)


def _is_sound(dynamics: Dynamics, mass: float) -> bool:
    """Whether D is the twin's, and each force the slope of its action."""
    gauge, loops, quarks = dynamics.gauge, dynamics.gauge_action, dynamics.quarks
    assert quarks
    dynamics.refresh(trajectory_seed(SEED, 0))
    u, moved, force = gauge.zeros(), gauge.zeros(), dynamics.p
    gauge.assign(u, dynamics.u)
    gauge.drift(u, 0.05, dynamics.p)  # on a free field there would be no force to check
    distance = min(1e-3, mass / 100) * math.sqrt(math.prod(gauge.domain.block.lattice))

    def force_agrees(part: GaugeAction | QuarkAction, action: Callable[[Links], float]) -> bool:
        gauge.assign(force, None)
        part.kick(force, 1, u)
        size, ends = math.sqrt(gauge.norm2(force)), []
        for step in (-distance, distance):
            gauge.assign(moved, u)
            gauge.drift(moved, step / size, force)
            ends.append(action(moved))
        slope = (ends[0] - ends[1]) / (2 * distance)
        return abs(slope / (2 * size) - 1) <= _FORCE_TOLERANCE

    rough_action = partial(quarks.value, of_force=True)
    agrees = force_agrees(loops, loops.value) and force_agrees(quarks, rough_action)
    backend = quarks.operator(u)
    links = gauge.domain.fill_margins(gauge.download(quarks.smeared))
    return agrees and checks.operator_agrees(backend, links, "double", quarks.fields[0].phi)
