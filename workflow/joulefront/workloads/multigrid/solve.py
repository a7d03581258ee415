"""Run the cycles, and check every point of their result.

The source is f(z) + g(y) + h(x). A cycle is linear, and acts on each term as a 1-D cycle does, so
three short runs in NumPy tell the result of any number of cycles on any side.
"""

import numpy as np

from joulefront.workloads.npb.partition import CubeGrid
from joulefront.workloads.npb.problems import SMOOTHER_B, Weights
from joulefront.workloads.npb.team import Array, Team, Verification
from joulefront.workloads.npb.vcycle import OPERATOR, RESTRICTION, Multigrid

TOLERANCE = 1e-9  # of the solution's largest value
SEED = 1


def _stencil(weights: Weights, line: Array) -> Array:
    """The 27 points, on a field that varies along one axis only."""
    centre, face, edge, corner = weights
    flanks = np.roll(line, 1) + np.roll(line, -1)
    own_weight, flank_weight = centre + 4 * face + 4 * edge, face + 4 * edge + 4 * corner
    return np.asarray(own_weight * line + flank_weight * flanks)


def _correction(residual: Array) -> Array:
    u = np.zeros_like(residual)
    if len(u) > 2:
        coarse = _correction(_stencil(RESTRICTION, residual)[1::2])
        u[0::2], u[1::2] = (np.roll(coarse, 1) + coarse) / 2, coarse
    return u + _stencil(SMOOTHER_B, residual - _stencil(OPERATOR, u))


def _solved(source: Array, cycles: int) -> Array:
    u = np.zeros_like(source)
    for _ in range(cycles):
        u += _correction(source - _stencil(OPERATOR, u))
    return u


def run(team: Team, partition: CubeGrid, cycles: int) -> Verification:
    grid = Multigrid(team, partition, SMOOTHER_B)
    terms = np.random.default_rng(SEED).uniform(-1, 1, (3, partition.side))
    terms -= terms.mean(axis=1, keepdims=True)  # else a periodic problem has no solution
    f, g, h = terms
    np.add(f[grid.zs, None, None], g[grid.ys, None] + h, out=grid.source)
    first, last = grid.solve(cycles)

    f, g, h = (_solved(term, cycles) for term in terms)
    plane = g[grid.ys, None] + h
    gaps = [np.abs(u - plane - f[z]).max() for z, u in zip(grid.zs, grid.solution, strict=True)]
    scale = sum(np.abs(term).max() for term in (f, g, h))
    error = float(np.max(team.ranks.allgather(np.max(gaps))) / scale)
    return Verification(
        error <= TOLERANCE and last < first, {"residual": last / first, "error": error}
    )
