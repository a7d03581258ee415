"""The benchmark of whole trajectories: 2+1 stout quarks and Symanzik's action, as in OpenStaPLE."""

from joulefront.energy.marks import region
from joulefront.workloads.qcd import checks
from joulefront.workloads.qcd.hmc.dynamics import Dynamics, memory_needs, trajectory_seed
from joulefront.workloads.qcd.hmc.theory import Algorithm, Quark, Theory
from joulefront.workloads.qcd.stage import SEED, Stage
from joulefront.workloads.qcd.timed import Run, rates, timed
from joulefront.workloads.result import Result

_FORCE_TOLERANCE = 1e-3  # of a force against finite differences of its action


def trajectory(run: Run, mass: float, trajectories: int) -> Result:
    """Each one is kept, whatever its dH: far from equilibrium, that says little."""
    theory = Theory("symanzik", 3.6, (Quark(mass, 2), Quark(2 * mass, 1)), stout=2)
    how = Algorithm(steps=6, tolerance=1e-8, force_tolerance=1e-4, force_precision=run.precision)
    with region("setup"):
        needs = memory_needs(theory, how)
        stage = Stage(run.ranks, run.field.lattice, run.threads, needs)
        dynamics = Dynamics(stage, theory, how, stage.gauge.upload(stage.links(run.field.header)))
    with region("verify"):  # first, so that every kernel is loaded before the clock starts
        verified = _is_sound(dynamics)
    dynamics.work.clear()
    seeds = [trajectory_seed(SEED, number) for number in range(1, trajectories + 1)]
    outcomes, timing = timed(run.ranks, lambda: [dynamics.trajectory(s, False) for s in seeds])
    metrics = rates(run.field, dynamics.work, needs, timing) | {
        "trajectories": (trajectories, ""),
        "iterations": (sum(outcome.iterations for outcome in outcomes), ""),
        "dh": (outcomes[-1].dh, ""),
    }
    details = {"kernel": "trajectory", **stage.details, "precision": run.precision, "mass": mass}
    return Result(verified, metrics, details)


def _is_sound(dynamics: Dynamics) -> bool:
    """Whether D is the twin's, and each force the slope of its action."""
    gauge, quarks = dynamics.gauge, dynamics.quarks
    assert quarks
    dynamics.refresh(trajectory_seed(SEED, 0))
    errors = [dynamics.force_error(part) for part in (dynamics.gauge_action, quarks)]
    backend = quarks.operator(dynamics.u)
    links = gauge.domain.fill_margins(gauge.download(quarks.smeared))
    agrees = checks.operator_agrees(backend, links, "double", quarks.fields[0].phi)
    return agrees and all(error <= _FORCE_TOLERANCE for error in errors)
