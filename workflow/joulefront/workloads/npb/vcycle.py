"""V-cycles for a discrete Poisson equation, A u = v, on a periodic cube."""

import math
from itertools import pairwise

import numpy as np

from joulefront.workloads.npb.halo import Halo
from joulefront.workloads.npb.partition import CubeGrid, Y, Z
from joulefront.workloads.npb.problems import Weights
from joulefront.workloads.npb.team import Array, Kernels, Team

OPERATOR: Weights = (-8 / 3, 0, 1 / 6, 1 / 12)
RESTRICTION: Weights = (1 / 2, 1 / 4, 1 / 8, 1 / 16)

_MINUS_OPERATOR, _RESTRICTION = -np.array(OPERATOR), np.array(RESTRICTION)


class _Level:
    def __init__(self, team: Team, partition: CubeGrid) -> None:
        shape = partition.shape(team.rank)
        zs, ys = partition.span(team.rank, Z), partition.span(team.rank, Y)
        self.box = np.array([partition.side, shape[-1], zs.start, len(zs), ys.start, len(ys)])
        self.u, self.r = team.zeros(shape), team.zeros(shape)
        self.halo = Halo(partition, team.rank)


class Multigrid:
    """Fill `source`, then `solve`, and read `solution`. Both hold this rank's box, as [z, y, x]."""

    def __init__(self, team: Team, partition: CubeGrid, smoother: Weights) -> None:
        self.kernels = Kernels(team.ranks, "mg.c")
        self.zs, self.ys = partition.span(team.rank, Z), partition.span(team.rank, Y)
        self._team, self._side, self._smoother = team, partition.side, np.array(smoother)
        self._levels = [_Level(team, partition)]
        while partition.side > 2:
            partition = partition.coarser()
            self._levels.append(_Level(team, partition))
        self._top = self._levels[0]
        self._v = team.zeros(self._top.u.shape)
        inside = np.s_[1:-1, 1:-1, : self._side]
        self.source, self.solution = self._v[inside], self._top.u[inside]

    def _residual(self, level: _Level, source: Array) -> None:
        self.kernels("apply", level.box, _MINUS_OPERATOR, level.u, source, level.r)
        level.halo.fill(level.r)

    def _smooth(self, level: _Level, start: Array | None) -> None:
        self.kernels("apply", level.box, self._smoother, level.r, start, level.u)
        level.halo.fill(level.u)

    def _cycle(self) -> None:
        steps = list(pairwise(self._levels))
        for fine, coarse in steps:
            self.kernels("coarsen", fine.box, _RESTRICTION, fine.r, coarse.box, coarse.r)
            coarse.halo.fill(coarse.r)
        self._smooth(self._levels[-1], None)
        for fine, coarse in reversed(steps):
            is_top = fine is self._top  # below it, u is a correction, which starts from 0
            self.kernels("refine", coarse.box, coarse.u, fine.box, is_top, fine.u)
            self._residual(fine, self._v if is_top else fine.r)
            self._smooth(fine, fine.u)

    def _norm(self) -> float:
        total = np.zeros(1)
        self.kernels("sum_squares", self._top.box, self._top.r, total)
        return math.sqrt(self._team.sum(total)[0] / self._side**3)

    def _iterate(self, cycles: int) -> tuple[float, float]:
        self._residual(self._top, self._v)
        first = self._norm()
        for _ in range(cycles):
            self._cycle()
            self._residual(self._top, self._v)
        return first, self._norm()

    def solve(self, cycles: int) -> tuple[float, float]:
        """Timed cycles from u = 0, after one to warm up. Gives the first and last RMS residual."""
        self._iterate(1)
        self._top.u.fill(0)
        with self._team.timed():
            return self._iterate(cycles)
