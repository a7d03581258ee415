"""CG: the smallest eigenvalue of a random sparse matrix, by inverse iteration.

Each rank holds a band of rows, and gathers the whole vector before each product.
"""

import math

import numpy as np
from scipy import sparse

from joulefront.workloads.npb.matrix import Matrix
from joulefront.workloads.npb.partition import even_cuts
from joulefront.workloads.npb.problems import CG_STEPS, SEED, Cg
from joulefront.workloads.npb.team import Array, Kernels, Team, Verification, agrees

TOLERANCE = 1e-10
CONDITION = 0.1


def _matrix(team: Team, kernels: Kernels, problem: Cg) -> Matrix:
    """This rank's rows of the sum of 0.1^(i/n) v_i v_i^T, with 0.1 - shift on the diagonal."""
    n, width, own = problem.rows, problem.nonzeros + 1, team.share(problem.rows)
    columns, values = np.zeros(n * width, np.int32), np.zeros(n * width)
    kernels("generators", SEED, n, problem.nonzeros, columns, values)
    vectors = sparse.csr_array((values, columns, width * np.arange(n + 1, dtype=np.int32)), (n, n))
    vectors.eliminate_zeros()
    weights = sparse.diags_array(CONDITION ** (np.arange(n) / n))
    left = (weights @ vectors[:, own.start : own.stop]).T.tocsr()
    diagonal = (CONDITION - problem.shift) * sparse.eye_array(len(own), n, k=own.start).tocsr()
    return Matrix(team, (len(own), n), lambda part: left @ vectors[:, part] + diagonal[:, part])


class _Solver:
    def __init__(self, team: Team, problem: Cg) -> None:
        self._team, self._kernels = team, Kernels(team.ranks, "cg.c")
        self._matrix = _matrix(team, self._kernels, problem)
        self._counts = np.diff(even_cuts(problem.rows, team.size)).tolist()
        own = team.share(problem.rows)
        self._whole_p = team.zeros(problem.rows)
        self._p = self._whole_p[own.start : own.stop]
        self._q = self._matrix.product
        self._r, self._x, self._z = (team.zeros(len(own)) for _ in range(3))
        self._total = np.zeros(1)

    def _multiply(self) -> None:
        """q = A p."""
        self._team.gather(self._whole_p, self._counts)
        self._matrix.multiply(self._whole_p)

    def _dot(self, x: Array, y: Array) -> float:
        self._kernels("dot", len(x), x, y, self._total)
        return float(self._team.sum(self._total)[0])

    def _combine(self, a: float, x: Array, b: float, y: Array) -> None:
        self._kernels("combine", len(x), a, x, b, y)

    def _solve(self) -> float:
        """A z = x, roughly. Returns the norm of the true residual."""
        p, q, r, x, z = self._p, self._q, self._r, self._x, self._z
        z[:], r[:], p[:] = 0, x, x
        rho = self._dot(r, r)
        for _ in range(CG_STEPS):
            self._multiply()
            alpha = rho / self._dot(p, q)
            self._combine(alpha, p, 1.0, z)
            self._combine(-alpha, q, 1.0, r)
            before, rho = rho, self._dot(r, r)
            self._combine(1.0, r, rho / before, p)
        p[:] = z
        self._multiply()
        self._combine(1.0, x, -1.0, q)
        return math.sqrt(self._dot(q, q))

    def eigenvalue(self, iterations: int) -> tuple[float, float]:
        """With the residual of the last solve."""
        x, z = self._x, self._z
        x[:] = 1
        for _ in range(iterations):
            residual = self._solve()
            value = 1 / self._dot(x, z)
            self._combine(1 / math.sqrt(self._dot(z, z)), z, 0.0, x)
        return value, residual


def run(team: Team, problem: Cg) -> Verification:
    solver = _Solver(team, problem)
    solver.eigenvalue(1)
    with team.timed():
        value, residual = solver.eigenvalue(problem.iterations)
    zeta = problem.shift + value
    return Verification(agrees(zeta, problem.zeta, TOLERANCE), {"zeta": zeta, "residual": residual})
