"""Solve (A + shift) x = b for many shifts at the price of one (Jegerlehner, hep-lat/9612014)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal

from joulefront.workloads.qcd.backend import Backend, Loop, Quarks, Scalars, repeat
from joulefront.workloads.qcd.lattice import EVEN
from joulefront.workloads.qcd.solvers import ConjugateGradient, Convergence, NotConverged, ratio

_AIM = 0.5  # with no second start, the true residual has to be right at the first


@dataclass(frozen=True)
class Solved:
    xs: Sequence[Quarks]  # the solver's own fields, until its next solve
    iterations: int
    shift_updates: int


class MultiShift:
    """Its work fields serve one solve after another, of any mass."""

    def __init__(self, backend: Backend, limit: int) -> None:
        self.backend, self._limit = backend, limit
        self._base = ConjugateGradient(backend, 0, rhs=1)
        self._xs: list[Quarks] = []
        self._ps: list[Quarks] = []

    def solve(self, b: Quarks, mass: float, shifts: Sequence[float], tolerance: float) -> Solved:
        """The shifts ascend. Each system's recursive residual ends below `tolerance`."""
        backend, base, live = self.backend, self._base, len(shifts) - 1
        self._mass, self._least_shift = mass, shifts[0]
        base.mass = math.sqrt(mass**2 + shifts[0])
        for fields in (self._xs, self._ps):
            fields.extend(backend.zeros(EVEN, 1) for _ in range(live - len(fields)))
        xs, ps = self._xs[:live], self._ps[:live]
        for x, p in zip(xs, ps, strict=True):
            backend.assign(x, None)
            backend.assign(p, b)
        self._bb = bb = float(base.start(b)[0])
        target, updates = (_AIM * tolerance) ** 2 * bb, 0
        # A shifted residual is zeta r, and `fall` is the ratio of zeta to its last value.
        sigma = backend.scalars([shift - shifts[0] for shift in shifts[1:]])
        zeta = fall = backend.scalars([1] * live)
        alpha = beta = beta_over_alpha = backend.scalars([0])
        self._steps: list[Sequence[Scalars]] = []  # alpha and beta

        def step(*state: Scalars) -> Sequence[Scalars]:
            _, _, base.rr, base.pp, beta_over_alpha, fall, zeta = state
            alpha, beta = base.step(active := base.active(target))
            if live:
                fall = 1 / (1 + alpha * (sigma + beta_over_alpha * (1 - fall)))
                zeta, beta_over_alpha = zeta * fall, ratio(beta, alpha, active)
                alphas, betas = alpha * fall, beta * fall * fall
                backend.advance_shifted(xs[:live], alphas, ps[:live], zeta, betas, base.r)
            return alpha, beta, base.rr, base.pp, beta_over_alpha, fall, zeta

        def all_go_on(rr: Scalars, zeta: Scalars) -> np.ndarray:
            """The last live system is the first to converge, since zeta falls with the shift."""
            return (zeta[-1:] * zeta[-1:] * rr if live else rr) > target

        while not (rr := float(base.rr[0])) <= target:
            if len(self._steps) == self._limit or math.isnan(rr):
                reached = Convergence(len(self._steps), math.sqrt(rr / bb))
                raise NotConverged.at(mass, reached, tolerance, self._limit)
            if not all_go_on(base.rr, zeta).any():
                live -= 1
                sigma, zeta, fall = sigma[:live], zeta[:live], fall[:live]
                continue
            state = alpha, beta, base.rr, base.pp, beta_over_alpha, fall, zeta
            loop = Loop(step, state, lambda *state: all_go_on(state[2], state[-1]), logged=2)
            done = repeat(backend, loop, self._limit - len(self._steps))
            alpha, beta, base.rr, base.pp, beta_over_alpha, fall, zeta = done.state
            self._steps += done.log
            updates += live * done.steps
        return Solved([base.x, *xs], len(self._steps), updates)

    def confirm(self, b: Quarks, tolerance: float) -> None:
        """Raise NotConverged unless the last solve's hardest system has that true residual."""
        rr = float(self._base.true_residual(b, self._base.r)[0])
        reached = Convergence(len(self._steps), math.sqrt(rr / self._bb))
        if not reached.residual <= tolerance:
            raise NotConverged.at(self._mass, reached, tolerance, self._limit)

    def spectrum(self) -> tuple[float, float]:
        """The extreme eigenvalues of A that the last solve met: CG is the Lanczos process too."""
        steps = [(float(a[0]), float(b[0])) for a, b in self._steps]
        alpha, beta = np.array(
            [step for step in steps if step[0]]
        ).T  # a batch may end in idle ones
        diagonal = 1 / alpha + np.concatenate([[0], beta[:-1] / alpha[:-1]])
        beside = np.sqrt(beta[:-1]) / alpha[:-1]
        low, high = (
            eigvalsh_tridiagonal(diagonal, beside, select="i", select_range=(n, n))[0]
            for n in (0, len(alpha) - 1)
        )
        return float(low) - self._least_shift, float(high) - self._least_shift
