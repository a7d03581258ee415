"""Conjugate gradients for A = m^2 - D_eo D_oe on the even sites, over any back end."""

from dataclasses import dataclass

import numpy as np

from joulefront.errors import JoulefrontError
from joulefront.units import counted
from joulefront.workloads.qcd.backend import Backend, Quarks, Scalars
from joulefront.workloads.qcd.lattice import EVEN, ODD


class NotConverged(JoulefrontError):
    pass


@dataclass(frozen=True)
class Convergence:
    iterations: int
    residual: float  # |b - A x| / |b|, of the worst right-hand side


def _ratio(top: Scalars, bottom: Scalars, wanted: np.ndarray) -> Scalars:
    """Zero where not wanted, with no division by zero there."""
    ratio: Scalars = wanted * top / (bottom + ~wanted)
    return ratio


class ConjugateGradient:
    """Holds the work fields of `rhs` systems that are solved side by side."""

    def __init__(self, backend: Backend, mass: float, rhs: int) -> None:
        self.backend = backend
        self.mass = mass
        self.x, self.r, self._p = (backend.zeros(EVEN, rhs) for _ in range(3))
        self._odd = backend.zeros(ODD, rhs)

    def norm2(self, field: Quarks) -> Scalars:
        return self.backend.total(self.backend.dot(field, field))

    def start(self, b: Quarks) -> Scalars:
        """x = 0 and r = b. Returns |b|^2."""
        self.backend.assign(self.x, None)
        self.backend.assign(self.r, b)
        return self.norm2(b)

    def iterate(self, rr: Scalars, target: Scalars, limit: int) -> int:
        """Improve x until |r|^2, now `rr`, is down to `target`. Returns the iterations done."""
        backend, m2 = self.backend, self.mass**2
        x, r, p, odd = self.x, self.r, self._p, self._odd
        backend.assign(p, r)
        pp = backend.dot(p, p)
        for done in range(limit):
            active = rr > target
            if not active.any():
                return done
            p_a_p = backend.total(m2 * pp + backend.hop(odd, p))  # as D_eo = -D_oe^dagger
            alpha = _ratio(rr, p_a_p, active)
            previous, rr = rr, backend.total(backend.add_hop(r, alpha, odd, -m2 * alpha, p))
            pp = backend.advance(x, alpha, p, _ratio(rr, previous, active), r)
        return limit

    def true_residual(self, b: Quarks, out: Quarks) -> Scalars:
        """out = b - A x. Returns |out|^2."""
        backend = self.backend
        backend.assign(out, b)
        one = np.ones_like(backend.hop(self._odd, self.x))
        return backend.total(backend.add_hop(out, one, self._odd, -(self.mass**2) * one, self.x))

    def solve(
        self, b: Quarks, tolerance: float, limit: int, aim: float | None = None
    ) -> Convergence:
        """Solve A x = b to a true residual of `tolerance`, or raise NotConverged.

        Rounding parts the recursive residual from the true one, so the iteration aims lower, and
        starts again from the true residual for as long as that helps.
        """
        bb = rr = self.start(b)
        target = (aim or 0.9 * tolerance) ** 2 * bb
        iterations, best = 0, np.inf
        while True:
            iterations += self.iterate(rr, target, limit - iterations)
            rr = self.true_residual(b, self.r)
            residual = float(_ratio(rr, bb, bb > 0).max()) ** 0.5
            if residual <= tolerance:
                return Convergence(iterations, residual)
            if iterations == limit or not residual < best / 2:
                cause = "the limit" if iterations == limit else "and rounding allows no better"
                raise NotConverged(
                    f"CG did not converge at mass {self.mass:g}: the residual is {residual:.2g}, "
                    f"not {tolerance:g}, after {counted(iterations, 'iteration')}, {cause}"
                )
            best = residual
