"""Conjugate gradients for A = m^2 - D_eo D_oe on the even sites, over any back end."""

import math
from dataclasses import dataclass

import numpy as np

from joulefront.errors import JoulefrontError
from joulefront.units import counted
from joulefront.workloads.qcd.backend import Backend, Loop, Quarks, Scalars, repeat
from joulefront.workloads.qcd.lattice import EVEN, ODD

# Rounding parts the recursive residual from the true one, so an iteration aims a little lower.
_AIM = 0.9
# With a lighter quark, 16-bit storage costs more in iterations than it saves in bytes.
LEAST_HALF_MASS = 0.01
# A site's |r|^2 must stay above this in single precision, whose numbers underflow at 1e-38.
_LEAST_SINGLE_SQUARE = 1e-36


@dataclass(frozen=True)
class Convergence:
    iterations: int
    residual: float  # |b - A x| / |b|, of the worst right-hand side


class NotConverged(JoulefrontError):
    @classmethod
    def at(cls, mass: float, reached: Convergence, tolerance: float, limit: int) -> "NotConverged":
        if np.isnan(reached.residual):
            return cls(
                f"CG met numbers that are not finite at mass {mass:g}; in a trajectory, "
                "the integration is unstable: use more steps"
            )
        cause = "the limit" if reached.iterations >= limit else "and rounding allows no better"
        return cls(
            f"CG did not converge at mass {mass:g}: the residual is {reached.residual:.2g}, "
            f"not {tolerance:g}, after {counted(reached.iterations, 'iteration')}, {cause}"
        )


def ratio(top: Scalars, bottom: Scalars, wanted: np.ndarray | None) -> Scalars:
    """Zero where not wanted, with no division by zero there."""
    return top / bottom if wanted is None else wanted * top / (bottom + ~wanted)


def _worst_residual(rr: Scalars, bb: Scalars) -> float:
    return float(float(ratio(rr, bb, bb != 0).max()) ** 0.5)


class ConjugateGradient:
    """Holds the work fields of `rhs` systems that are solved side by side."""

    rr: Scalars  # |r|^2
    pp: Scalars  # this rank's part of |p|^2

    def __init__(
        self, backend: Backend, mass: float, rhs: int, solutions: Backend | None = None
    ) -> None:
        """`solutions` holds x if `backend` is in 16 bits, which only a mixed solve may use."""
        self.backend, self.solutions = backend, solutions or backend
        self.mass = mass
        self.x = self.solutions.zeros(EVEN, rhs)
        self.r, self._p = (backend.zeros(EVEN, rhs) for _ in range(2))
        self._odd = backend.zeros(ODD, rhs)
        self.ones = backend.scalars([1] * rhs)

    def norm2(self, field: Quarks) -> Scalars:
        return self.backend.total(self.backend.dot(field, field))

    def start(self, b: Quarks) -> Scalars:
        """x = 0 and r = b. Returns |b|^2."""
        self.backend.assign(self.x, None)
        self.backend.assign(self.r, b)
        self.restart()
        self._bb = self.rr
        return self.rr

    def restart(self) -> None:
        """Search along r, and forget the earlier directions."""
        self.backend.assign(self._p, self.r)
        self.pp = self.backend.dot(self._p, self._p)
        self.rr = self.backend.total(self.pp)

    def step(self, active: np.ndarray | None = None) -> tuple[Scalars, Scalars]:
        """One iteration of the active systems, or of all. Returns its alpha and beta."""
        backend, m2, rr = self.backend, self.mass**2, self.rr
        x, r, p, odd = self.x, self.r, self._p, self._odd
        p_a_p = backend.total(m2 * self.pp + backend.hop(odd, p))  # as D_eo = -D_oe^dagger
        alpha = ratio(rr, p_a_p, active)
        self.rr = backend.total(backend.add_hop(r, alpha, odd, -m2 * alpha, p))
        beta = ratio(self.rr, rr, active)
        self.pp = backend.advance(x, alpha, p, beta, r)
        return alpha, beta

    def iterate(self, target: Scalars, limit: int, pause: Scalars | None = None) -> int:
        """Bring each |r|^2 down to `target`, or all to `pause`. Returns the iterations done."""
        enough = target if pause is None else pause

        def step(rr: Scalars, pp: Scalars) -> tuple[Scalars, Scalars]:
            self.rr, self.pp = rr, pp
            self.step(self.active(target))
            return self.rr, self.pp

        loop = Loop(step, (self.rr, self.pp), lambda rr, _: rr > enough)
        done, (self.rr, self.pp), _ = repeat(self.backend, loop, limit)
        return done

    def active(self, target: Scalars | float) -> np.ndarray | None:
        """The systems that go on. None stands for a lone one that has just been looked at."""
        return None if self.x.rhs == self.backend.batch == 1 else self.rr > target

    def true_residual(self, b: Quarks, out: Quarks) -> Scalars:
        """out = b - A x. Returns |out|^2."""
        backend, one = self.backend, self.ones
        backend.assign(out, b)
        backend.hop(self._odd, self.x)
        return backend.total(backend.add_hop(out, one, self._odd, -(self.mass**2) * one, self.x))

    def replace_residual(self, other: Backend, r: Quarks, rr: Scalars) -> None:
        """Go on from x = 0 and a residual of the other precision, in the same direction."""
        backend = self.backend
        backend.axpy(-self.ones, self.r, self._p)
        backend.convert(self.r, other, r)
        backend.axpy(self.ones, self.r, self._p)
        self.solutions.assign(self.x, None)
        self.pp, self.rr = backend.dot(self._p, self._p), rr

    def solve(self, b: Quarks, tolerance: float, limit: int) -> Convergence:
        """Solve A x = b to a true residual of `tolerance`, or raise NotConverged."""
        target = (_AIM * tolerance) ** 2 * self.start(b)
        return self.finish(b, tolerance, limit, target, self.iterate(target, limit))

    def finish(
        self, b: Quarks, tolerance: float, limit: int, target: Scalars, iterations: int
    ) -> Convergence:
        """After so many iterations, start again from the true residual for as long as it helps."""
        best = np.inf
        while True:
            rr = self.true_residual(b, self.r)
            reached = Convergence(iterations, _worst_residual(rr, self._bb))
            if reached.residual <= tolerance:
                return reached
            if iterations == limit or not reached.residual < best / 2:
                raise NotConverged.at(self.mass, reached, tolerance, limit)
            best = reached.residual
            iterations += self._correct(target, limit - iterations)

    def _correct(self, target: Scalars, limit: int) -> int:
        """The correction is summed apart from x, which would round each of its small steps."""
        x, self.x = self.x, self.backend.zeros(EVEN, self.x.rhs)
        self.restart()
        iterations = self.iterate(target, limit)
        self.backend.axpy(self.ones, x, self.x)
        return iterations


class MixedPrecision:
    """CG in a lower precision, with reliable updates in double (Clark et al., arXiv:0911.3191).

    Only the true residual, in double, ends a solve. If updates stop lowering it, double takes over.
    Double also solves for a source so small that the squares of its residual would underflow.
    """

    def __init__(
        self, double: Backend, inner: Backend, mass: float, rhs: int, single: Backend | None = None
    ) -> None:
        """If `inner` is in 16 bits, `single` holds its solution. That back end needs no links."""
        self.outer = ConjugateGradient(double, mass, rhs)
        self._inner = ConjugateGradient(inner, mass, rhs, single)
        # The fall of the residual between updates. It must stay well above the drift of the
        # recursive residual, which grows with the condition number and the rounding.
        least, at_unit_mass = (1e-2, 1e-4) if single else (1e-3, 3e-5)
        self._delta = min(0.1, max(least, at_unit_mass / mass**2))
        self.updates = self.iterations_in_double = 0
        # The first conversions make their tables, which belong to the set-up and to no one solve.
        inner.convert(self._inner.r, double, self.outer.r)
        double.convert(self.outer.r, inner, self._inner.x)

    def solve(self, b: Quarks, tolerance: float, limit: int) -> Convergence:
        """Leaves the solution in `outer.x`."""
        outer, inner = self.outer, self._inner
        double = outer.backend
        bb = rr = outer.start(b)
        target = (_AIM * tolerance) ** 2 * bb
        self.updates = self.iterations_in_double = 0
        least = _LEAST_SINGLE_SQUARE * math.prod(double.domain.block.lattice)
        if any(0 < square < least for square in target.tolist()):
            reached = outer.solve(b, tolerance, limit)
            self.iterations_in_double = reached.iterations
            return reached
        inner.solutions.assign(inner.x, None)
        inner.backend.convert(inner.r, double, b)
        inner.restart()
        iterations, best, stalled = 0, np.inf, False
        while True:
            pause = np.maximum(self._delta**2 * rr, target)
            iterations += inner.iterate(target, limit - iterations, pause)
            double.convert(outer.r, inner.backend, inner.x)
            double.axpy(outer.ones, outer.r, outer.x)
            rr = outer.true_residual(b, outer.r)
            self.updates += 1
            reached = Convergence(iterations, _worst_residual(rr, bb))
            if reached.residual <= tolerance:
                return reached
            helped = reached.residual < best / 2
            if iterations == limit or (stalled and not helped):
                break
            best, stalled = min(best, reached.residual), not helped
            inner.replace_residual(double, outer.r, rr)
            if stalled:
                inner.restart()
        if iterations < limit and not reached.residual < 1:  # worse than no solution at all
            outer.start(b)
        reached = outer.finish(b, tolerance, limit, target, iterations)
        self.iterations_in_double = reached.iterations - iterations
        return reached
