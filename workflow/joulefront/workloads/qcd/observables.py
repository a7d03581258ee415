"""The plaquette and the pion correlator of a gauge configuration."""

import numpy as np

from joulefront.energy.marks import region
from joulefront.workloads.qcd import checks, gauge
from joulefront.workloads.qcd.backend import Backend, Scalars
from joulefront.workloads.qcd.domain import Domain, Natural
from joulefront.workloads.qcd.lattice import EVEN, ODD, TIME
from joulefront.workloads.qcd.settings import MOST_ITERATIONS, Field
from joulefront.workloads.qcd.solvers import ConjugateGradient, Convergence
from joulefront.workloads.qcd.stage import prepare
from joulefront.workloads.ranks import World
from joulefront.workloads.result import Result

COLOURS = 3
# The far time slices are tiny beside the source, and go on improving after the true residual
# has stopped at rounding.
_TOLERANCE, _AIM = 1e-10, 1e-16
_SUM_RULE_TOLERANCE = 1e-9


def point_propagator(domain: Domain, backend: Backend, mass: float) -> tuple[Natural, Convergence]:
    """(m + D)^-1 from the origin, for each colour there: (m - D) A^-1, as the origin is even."""
    source = domain.zeros(COLOURS, 3)
    if not any(domain.block.origin):
        domain.inner(source)[0, 0, 0, 0] = np.eye(COLOURS)
    solver = ConjugateGradient(backend, mass, COLOURS)
    reached = solver.solve(backend.upload(source, EVEN), _TOLERANCE, MOST_ITERATIONS, _AIM)
    odd = backend.zeros(ODD, COLOURS)
    backend.hop(odd, solver.x)
    return mass * backend.download(solver.x) - backend.download(odd), reached


def pion(domain: Domain, propagator: Natural) -> Scalars:
    """C(t): the sum of |G|^2 over space and both colours."""
    block = domain.block
    correlator = np.zeros(block.lattice[TIME])
    for t, time_slice in enumerate(domain.inner(propagator), start=block.origin[TIME]):
        correlator[t] = (abs(time_slice) ** 2).sum()
    return domain.ranks.allreduce(correlator)


def measure(
    ranks: World, field: Field, threads: int | None, mass: float, stout: int, rho: float
) -> Result:
    with region("setup"):
        stage = prepare(ranks, field, "double", COLOURS, threads)
        domain = stage.domain
    with region():
        for _ in range(stout):
            stage.links = gauge.stout(domain, stage.links, rho)
        plaquette = gauge.plaquette(domain, stage.links)
        backend = stage.backend()
        propagator, reached = point_propagator(domain, backend, mass)
        correlator = pion(domain, propagator)
    with region("verify"):
        # Exactly, the sum of C(t) is Re tr G(0, 0) / m. Rank 0 holds the origin.
        trace = ranks.bcast(float(np.trace(domain.inner(propagator)[0, 0, 0, 0]).real))
        sum_rule_holds = abs(mass * correlator.sum() / trace - 1) <= _SUM_RULE_TOLERANCE
        agrees = checks.operator_agrees(stage, backend, backend.upload(propagator, EVEN))
    # As details, the observables keep all their digits in the text form too.
    details = stage.details | {"mass": mass, "stout": stout, "rho": rho}
    details |= {"plaquette": plaquette, "pion": correlator.tolist()}
    metrics = {"iterations": (reached.iterations, ""), "residual": (reached.residual, "")}
    return Result(bool(sum_rule_holds) and agrees, metrics, details)
