"""Cheap checks of a timed run's answer. The twin shares no table, halo or C code with it."""

import itertools

import numpy as np

from joulefront.workloads.qcd import twin
from joulefront.workloads.qcd.backend import Backend, Quarks
from joulefront.workloads.qcd.cost import REAL_BYTES
from joulefront.workloads.qcd.domain import Domain, Natural, column, site_index
from joulefront.workloads.qcd.lattice import EVEN, ODD, TIME
from joulefront.workloads.qcd.solvers import ConjugateGradient

_SAMPLED_SITES = 1000
_LARGEST_EIGENVALUE = 16  # of -D^2, at most


def epsilon(precision: str) -> float:
    return float(np.finfo(f"f{REAL_BYTES[precision]}").eps)


def hop_agrees(
    domain: Domain, links: Natural, precision: str, source: Natural, result: Natural
) -> bool:
    """Whether result = D source, on the corners of every block and on sites all over it."""
    extents = domain.block.extents
    corners = np.array(list(itertools.product(*((0, n - 1) for n in extents)))).T
    # Multiples of irrational numbers spread evenly, and need no random generator to be imported.
    spread = np.sqrt([[2], [3], [5], [7]]) * np.arange(_SAMPLED_SITES) % 1 * column(extents)
    points = np.hstack([corners, spread.astype(np.int64)]) + column(domain.margins)
    nt = domain.block.lattice[TIME]
    expected = twin.hop_at(links, domain.fill_margins(source), points, domain.corner, nt)
    found = result.reshape(-1, *result.shape[4:])[site_index(points, domain.widths)]
    agrees = abs(found - expected).max() <= 32 * epsilon(precision) * abs(source).max()
    return all(domain.ranks.allgather(bool(agrees)))


def operator_agrees(backend: Backend, links: Natural, precision: str, x: Quarks) -> bool:
    """Whether both halves of D are right, on the even field x and on D x."""
    odd, even = backend.zeros(ODD, x.rhs), backend.zeros(EVEN, x.rhs)
    backend.hop(odd, x)
    backend.hop(even, odd)
    source, result = backend.download(x, odd), backend.download(even, odd)
    return hop_agrees(backend.domain, links, precision, source, result)


def cg_is_sound(solver: ConjugateGradient, precision: str, b: Quarks, iterations: int) -> bool:
    """Whether r is still b - A x but for rounding, and x has lowered x A x - 2 x b below zero."""
    backend, x, r = solver.backend, solver.x, solver.r
    drift = backend.zeros(EVEN, b.rhs)
    solver.true_residual(b, drift)
    backend.axpy(-solver.ones, r, drift)
    size = (solver.mass**2 + _LARGEST_EIGENVALUE) * solver.norm2(x) ** 0.5 + solver.norm2(b) ** 0.5
    allowed = epsilon(precision) * (4 + iterations**0.5) * size
    descent = backend.total(backend.dot(x, b) + backend.dot(x, r))
    return bool((solver.norm2(drift) ** 0.5 <= allowed).all() and (descent > 0).all())
