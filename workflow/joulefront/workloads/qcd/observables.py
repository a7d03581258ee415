"""What is measured on a gauge configuration."""

import math
from functools import reduce

import numpy as np

from joulefront.workloads.qcd import noise
from joulefront.workloads.qcd.backend import Backend, GaugeBackend, Links, Noise, Scalars
from joulefront.workloads.qcd.domain import Domain, Natural, from_neighbour
from joulefront.workloads.qcd.lattice import EVEN, ODD, TIME
from joulefront.workloads.qcd.settings import MOST_ITERATIONS
from joulefront.workloads.qcd.solvers import ConjugateGradient, Convergence

COLOURS = 3  # and the right-hand sides of each solve
# The far time slices are tiny beside the source, and go on improving after the true residual
# has stopped at rounding.
_TOLERANCE, _AIM = 1e-10, 1e-16
_CONDENSATE_TOLERANCE = 1e-6  # the estimate's own error goes as the square of the residual


def loop_means(gauge: GaugeBackend, u: Links) -> dict[str, float]:
    """The means of Re tr / 3."""
    spatial, temporal, rectangles, links = gauge.loops(u) / (
        3 * math.prod(gauge.domain.block.lattice)
    )
    return {
        "plaquette": float(spatial + temporal) / 6,
        "plaquette_spatial": float(spatial) / 3,
        "plaquette_temporal": float(temporal) / 3,
        "rectangle": float(rectangles) / 12,
        "link_trace": float(links) / 4,
    }


def polyakov_loop(domain: Domain, links: Natural) -> dict[str, float]:
    """The mean of tr / 3. Each rank goes round time from its own block, which gives the same."""
    block = domain.block
    line = piece = reduce(np.matmul, domain.inner(links)[..., TIME, :, :])
    for _ in range(block.grid[TIME] - 1):
        piece = from_neighbour(block, TIME, 1, piece)
        line = line @ piece
    mean = domain.ranks.allreduce(complex(np.linalg.trace(line).mean())) / (3 * domain.ranks.size)
    return {"polyakov_re": mean.real, "polyakov_im": mean.imag}


def condensate(backend: Backend, mass: float, sources: int, seed: int) -> Scalars:
    """Independent, unbiased estimates of tr M^-1 / V, which is 2 m tr A^-1 / V.

    Each is 3 m eta^dagger A^-1 eta / |eta|^2: a Gaussian's direction is independent of its norm.
    """
    solver, eta = ConjugateGradient(backend, mass, COLOURS), backend.zeros(EVEN, COLOURS)
    estimates: list[float] = []
    for batch in range(-(-sources // COLOURS)):
        backend.draw(eta, Noise(noise.SOURCES + batch, seed))
        solver.solve(eta, _CONDENSATE_TOLERANCE, MOST_ITERATIONS)
        overlaps = backend.total(backend.dot(eta, solver.x))
        estimates += (3 * mass * overlaps / solver.norm2(eta)).tolist()
    return np.array(estimates[:sources])


def point_propagator(backend: Backend, mass: float) -> tuple[Natural, Convergence]:
    """(m + D)^-1 from the origin, for each colour there: (m - D) A^-1, as the origin is even."""
    domain = backend.domain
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
