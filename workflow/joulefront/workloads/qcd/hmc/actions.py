"""The two parts of the action, each with its force."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from joulefront.errors import JoulefrontError
from joulefront.workloads.qcd import cost, noise
from joulefront.workloads.qcd.backend import Backend, GaugeBackend, Links, Noise, Quarks
from joulefront.workloads.qcd.hmc.multishift import MultiShift, Solved
from joulefront.workloads.qcd.hmc.rational import Rational, approximate
from joulefront.workloads.qcd.hmc.theory import ACTIONS, Numerics, Quark, Theory
from joulefront.workloads.qcd.lattice import EVEN, ODD
from joulefront.workloads.qcd.stage import Stage

_SPECTRUM_SLACK = 1e-3  # relative; so little beyond its range, an approximation is as good


class OutsideSpectrum(JoulefrontError):
    pass


class GaugeAction:
    def __init__(self, gauge: GaugeBackend, theory: Theory, work: cost.WorkDone) -> None:
        self._gauge, self._work = gauge, work
        self._plaquettes, self._rectangles = (theory.beta * c / 3 for c in ACTIONS[theory.action])

    def value(self, u: Links) -> float:
        spatial, temporal, rectangles, _ = self._gauge.loops(u)
        sites = math.prod(self._gauge.domain.block.lattice)
        plaquettes = self._plaquettes * (3 * 6 * sites - spatial - temporal)
        return float(plaquettes + self._rectangles * (3 * 12 * sites - rectangles))

    def kick(self, p: Links, step: float, u: Links) -> None:
        self._gauge.gauge_kick(p, step * self._plaquettes, step * self._rectangles, u)
        self._work.add(cost.SYMANZIK_FORCE if self._rectangles else cost.WILSON_FORCE)


class Stout:
    """The links that the quarks see, and every level on the way to them."""

    def __init__(self, gauge: GaugeBackend, theory: Theory, work: cost.WorkDone) -> None:
        self._gauge, self._rho, self._work = gauge, theory.rho, work
        self._levels = [gauge.zeros() for _ in range(theory.stout)]

    def smear(self, u: Links) -> Links:
        for level in self._levels:
            self._gauge.stout(level, self._rho, u)
            self._work.add(cost.STOUT)
            u = level
        return u

    def unsmear(self, gradient: Links, u: Links) -> None:
        """After `smear(u)`. Each level, once passed, is the work space for the one below."""
        for below, level in reversed(list(zip([u, *self._levels], self._levels, strict=False))):
            self._gauge.unsmear(gradient, self._rho, below, level)
            self._work.add(cost.UNSMEAR)


@dataclass(frozen=True)
class Pseudofermion:
    quark: Quark
    phi: Quarks
    heatbath: Rational  # A^(power / 2)
    action: Rational  # A^-power
    force: Rational  # the same, less closely


class QuarkAction:
    """The sum of phi^dagger A^-power phi, where A is made of the smeared links."""

    def __init__(self, stage: Stage, theory: Theory, how: Numerics, work: cost.WorkDone) -> None:
        self._gauge, self._how, self._work = stage.gauge, how, work
        self._stout = Stout(stage.gauge, theory, work)
        self._gradient = stage.gauge.zeros()
        self._backend = backend = stage.operator("double")
        self._exact = self._rough = MultiShift(backend, how.max_iterations)
        if how.force_precision != "double":
            self._rough = MultiShift(stage.operator(how.force_precision), how.max_iterations)
        self._eta = backend.zeros(EVEN, 1)
        self._source, self._odd = (self._rough.backend.zeros(parity, 1) for parity in (EVEN, ODD))
        self.fields = [
            Pseudofermion(
                quark,
                backend.zeros(EVEN, 1),
                approximate(quark.power / 2, *quark.spectrum, how.tolerance),
                approximate(-quark.power, *quark.spectrum, how.tolerance),
                approximate(-quark.power, *quark.spectrum, how.force_tolerance),
            )
            for quark in theory.quarks
            for _ in range(quark.pseudofermions)
        ]
        self.iterations = 0
        self.spectra: dict[Quark, tuple[float, float]] = {}  # as last measured

    def operator(self, u: Links) -> Backend:
        """D in double precision, on the links that it leaves as `smeared`."""
        self.smeared = self._stout.smear(u)
        self._backend.use_links(self.smeared)
        return self._backend

    def _count(self, solved: Solved, precision: str) -> None:
        self.iterations += solved.iterations
        self._work.add(cost.CG_ITERATION, solved.iterations, precision)
        self._work.add(cost.SHIFT_UPDATE, solved.shift_updates, precision)

    def _apply(self, out: Quarks, rational: Rational, quark: Quark, b: Quarks) -> None:
        """out = r(A) b, with the residual and the spectrum checked."""
        backend, tolerance = self._backend, self._how.tolerance
        solved = self._exact.solve(b, quark.mass, rational.shifts, tolerance)
        self._count(solved, "double")
        self._exact.confirm(b, tolerance)
        self.spectra[quark] = least, most = self._exact.spectrum()
        low, high = quark.spectrum
        is_inside = low * (1 - _SPECTRUM_SLACK) <= least and most <= high * (1 + _SPECTRUM_SLACK)
        if rational.error and not is_inside:
            raise OutsideSpectrum(
                f"at mass {quark.mass:g} the eigenvalues reach from {least:.4g} to {most:.4g}, but "
                f"the rational approximation holds only from {low:.4g} to {high:.4g}; "
                "give this quark a wider range as `eigenvalues`"
            )
        backend.assign(out, None)
        for weight, x in zip((rational.constant, *rational.residues), (b, *solved.xs), strict=True):
            backend.axpy(backend.scalars([weight]), x, out)

    def _dot(self, x: Quarks, y: Quarks) -> float:
        return float(self._backend.total(self._backend.dot(x, y))[0])

    def refresh(self, u: Links, seed: int) -> float:
        """Draw each phi from its distribution. Returns the action, which is the noise's norm."""
        backend, action = self.operator(u), 0.0
        for stream, field in enumerate(self.fields, noise.PSEUDOFERMIONS):
            backend.draw(self._eta, Noise(stream, seed))
            action += self._dot(self._eta, self._eta)
            self._apply(field.phi, field.heatbath, field.quark, self._eta)
        return action

    def value(self, u: Links, of_force: bool = False) -> float:
        """If `of_force`, in the rougher approximation that the force is the slope of."""
        self.operator(u)
        action = 0.0
        for field in self.fields:
            rational = field.force if of_force else field.action
            self._apply(self._eta, rational, field.quark, field.phi)
            action += self._dot(field.phi, self._eta)
        return action

    def _terms(self) -> Iterator[tuple[float, Quarks, Quarks]]:
        """With x = (A + shift)^-1 phi and y = D x, dS is the sum of -2 residue Re y^dagger dD x."""
        backend, precision, odd = self._rough.backend, self._how.force_precision, self._odd
        for field in self.fields:
            phi, rational = field.phi, field.force
            if backend is not self._backend:
                backend.convert(phi := self._source, self._backend, field.phi)
            tolerance = self._how.force_tolerance
            solved = self._rough.solve(phi, field.quark.mass, rational.shifts, tolerance)
            self._count(solved, precision)
            self._work.add(cost.POLE_FORCE, len(solved.xs), precision)
            for residue, x in zip(rational.residues, solved.xs, strict=True):
                backend.hop(odd, x)
                yield residue, x, odd
                yield -residue, odd, x

    def kick(self, p: Links, step: float, u: Links) -> None:
        """Every solve starts from zero, so the force is reversible however rough it is."""
        backend = self._rough.backend
        backend.use_links(self._stout.smear(u))
        backend.outer_products(self._gradient, self._terms())
        self._stout.unsmear(self._gradient, u)
        self._gauge.kick(p, step, u, self._gradient)
