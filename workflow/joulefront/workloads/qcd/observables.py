"""What is measured on a gauge configuration.

Reference: commands, qcd measure

The Dirac matrix is M = m + D, where D ψ(x) = ½ Σ η_μ(x) [U_μ(x) ψ(x+μ) - U_μ(x-μ)† ψ(x-μ)] and
η = 1, (-1)^x, (-1)^(x+y), (-1)^(x+y+z). Quarks are antiperiodic in time, and smearing acts in all
four directions.

- `plaquette`, `plaquette_spatial`, `plaquette_temporal`, `rectangle` and `link_trace` are means of
  Re tr / 3. `polyakov_re` and `polyakov_im` have no boundary sign.
- `condensate`, with its `condensate_error`, is tr M⁻¹ / V without a factor for flavours. MILC
  prints half of this.
- `pion` sums |M⁻¹(x; 0)|² over space and colours for each time slice. MILC prints a quarter of
  this. A slice that cannot be resolved to 1e-9 is null.
"""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np

from joulefront.workloads.qcd import noise
from joulefront.workloads.qcd.backend import Backend, GaugeBackend, Links, Noise, Scalars
from joulefront.workloads.qcd.domain import Domain, Natural, from_neighbour
from joulefront.workloads.qcd.lattice import EVEN, ODD, TIME
from joulefront.workloads.qcd.settings import MOST_ITERATIONS
from joulefront.workloads.qcd.solvers import ConjugateGradient, Convergence

COLOURS = 3  # and the right-hand sides of each solve
_TOLERANCE = 1e-10  # of the propagator's true residual
_PION_TOLERANCE = 1e-9  # relative, of each time slice
_FIRST_RR, _LEAST_RR = 1e-32, 1e-280  # beyond the second, |r|^2 would soon underflow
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


@dataclass(frozen=True)
class Propagator:
    field: Natural
    pion: list[float | None]  # None where it is too small for doubles to resolve
    reached: Convergence


def point_propagator(backend: Backend, mass: float) -> Propagator:
    """(m + D)^-1 from the origin, for each colour there: (m - D) A^-1, as the origin is even.

    Far time slices can be tiny beside the source. Rounding is local, so they go on improving with
    the recursive residual r, long after the true one has stopped. Their error is below |r| / m.
    """
    domain = backend.domain
    source = domain.zeros(COLOURS, 3)
    if not any(domain.block.origin):
        domain.inner(source)[0, 0, 0, 0] = np.eye(COLOURS)
    solver, b = ConjugateGradient(backend, mass, COLOURS), backend.upload(source, EVEN)
    odd = backend.zeros(ODD, COLOURS)
    rr_over_pion = (_PION_TOLERANCE * mass / 2) ** 2 / COLOURS  # at most

    def field() -> Natural:
        backend.hop(odd, solver.x)
        return mass * backend.download(solver.x) - backend.download(odd)

    bb, aim, done = solver.start(b), _FIRST_RR, 0
    while True:
        done += solver.iterate(aim * bb, MOST_ITERATIONS - done)
        needed = rr_over_pion * float(_pion(domain, field()).min())
        if aim <= max(needed, _LEAST_RR) or done == MOST_ITERATIONS:
            break
        aim = max(needed / 4, aim**2, _LEAST_RR)  # a slice that CG has yet to reach is still zero
    reached = solver.finish(b, _TOLERANCE, MOST_ITERATIONS, aim * bb, done)
    least, propagator = float(solver.rr.max()) / rr_over_pion, field()
    pion = [c if c > least else None for c in _pion(domain, propagator).tolist()]
    return Propagator(propagator, pion, reached)


def _pion(domain: Domain, propagator: Natural) -> Scalars:
    """C(t): the sum of |G|^2 over space and both colours."""
    block = domain.block
    correlator = np.zeros(block.lattice[TIME])
    for t, time_slice in enumerate(domain.inner(propagator), start=block.origin[TIME]):
        correlator[t] = (abs(time_slice) ** 2).sum()
    return domain.ranks.allreduce(correlator)
