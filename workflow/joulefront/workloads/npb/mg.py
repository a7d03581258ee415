"""MG: multigrid cycles for the potential of twenty point charges."""

import numpy as np

from joulefront.workloads.npb.partition import CubeGrid
from joulefront.workloads.npb.problems import SEED, Mg
from joulefront.workloads.npb.team import Kernels, Team, Verification, agrees
from joulefront.workloads.npb.vcycle import Multigrid

TOLERANCE = 1e-8
CHARGES = 10  # of each sign


def _charges(team: Team, kernels: Kernels, side: int) -> dict[int, int]:
    """By place in the cube: -1 at the smallest values of a random field, and +1 at the largest."""
    margin = 20 * CHARGES / side**3  # about 200 values lie this near to 0, and as many to 1
    plane = np.empty(side**2)
    extremes = []
    for z in team.share(side):
        kernels("random_numbers", SEED, z * plane.size, plane.size, plane)
        places = np.flatnonzero((plane < margin) | (plane > 1 - margin)).tolist()
        extremes += [(float(plane[place]), z * plane.size + place) for place in places]
    rising = [place for _, place in sorted(team.ranks.allreduce(extremes))]
    return dict.fromkeys(rising[:CHARGES], -1) | dict.fromkeys(rising[-CHARGES:], 1)


def run(team: Team, problem: Mg) -> Verification:
    side = problem.side
    grid = Multigrid(team, CubeGrid.of(side, team.size), problem.smoother)
    for place, charge in _charges(team, grid.kernels, side).items():
        z, y, x = place // side**2, place // side % side, place % side
        if z in grid.zs and y in grid.ys:
            grid.source[z - grid.zs.start, y - grid.ys.start, x] = charge
    _, norm = grid.solve(problem.cycles)
    return Verification(agrees(norm, problem.norm, TOLERANCE), {"residual": norm})
