"""The QCD kernels against the NumPy twin. Forces are set against the slopes of its actions."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from joulefront.native.gpu.device import Device
from joulefront.workloads.qcd import noise, twin
from joulefront.workloads.qcd.backend import Noise
from joulefront.workloads.qcd.domain import Domain, Natural
from joulefront.workloads.qcd.gpu.card import Card
from joulefront.workloads.qcd.gpu.gauge import GpuGauge
from joulefront.workloads.qcd.gpu.links import LinkFields
from joulefront.workloads.qcd.gpu.operator import GpuBackend
from joulefront.workloads.qcd.hmc.multishift import MultiShift
from joulefront.workloads.qcd.lattice import EVEN, ODD
from joulefront.workloads.qcd.observables import loop_means
from joulefront.workloads.qcd.solvers import ConjugateGradient, MixedPrecision
from joulefront.workloads.ranks import Alone

LATTICE = (6, 4, 2, 6)  # several blocks of threads, the last not full
TOLERANCES = {"double": 1e-12, "single": 2e-5}

_SEED, _MASS, _RHO = 3, 1.0, 0.1
_STEP, _SLOPE_TOLERANCE = 1e-5, 1e-7  # of finite differences


def _differs(what: str, found: Any, expected: Any, tolerance: float) -> str:
    """The tolerance is relative to the largest expected number. NaN never passes."""
    error = np.abs(np.asarray(found) - expected).max() / np.abs(expected).max()
    return "" if error <= tolerance else f"{what} is off by {error:.2g}, over {tolerance:g}"


def _faults(*faults: str) -> str:
    return "; ".join(filter(None, faults))


class _Problem:
    """Random links on the device, and the twin's operator on them."""

    def __init__(self, device: Device) -> None:
        self.domain = Domain.divide(LATTICE, Alone())
        self.fields = LinkFields(Card(device, self.domain))
        self.links = noise.random_links(self.domain, _SEED)
        self.twin: Any = twin.TwinBackend(self.links)

    def operator(self, precision: str) -> GpuBackend:
        backend = GpuBackend(self.fields, precision)
        backend.use_links(self.links)
        return backend

    def source(self, backend: Any, rhs: int, parity: int = EVEN) -> Any:
        return backend.upload(noise.random_quarks(self.domain, rhs, _SEED), parity)

    def residual_fault(self, x: Natural, shift: float, tolerance: float) -> str:
        """Whether the twin finds that x solves (A + shift) x = source."""
        rhs = x.shape[4]
        solver = ConjugateGradient(self.twin, math.sqrt(_MASS**2 + shift), rhs)
        solver.x, b = self.twin.upload(x, EVEN), self.source(self.twin, rhs)
        residual = (solver.true_residual(b, solver.r) / solver.norm2(b)).max() ** 0.5
        return "" if residual <= tolerance else f"the residual is {residual:.2g}, not {tolerance:g}"


def _iterations(precision: str, device: Device) -> str:
    """Three of CG use both hops, and every kernel on vectors."""
    problem = _Problem(device)

    def iterated(backend: Any, rhs: int) -> tuple[Natural, Any]:
        solver, b = ConjugateGradient(backend, _MASS, rhs), problem.source(backend, rhs)
        solver.start(b)
        for _ in range(3):
            solver.step()
        backend.axpy(backend.scalars(range(rhs)), b, solver.x)
        backend.hop(odd := backend.zeros(ODD, rhs), solver.x)
        return backend.download(solver.x, odd), np.asarray(solver.rr)

    backend, faults = problem.operator(precision), []
    for rhs in (1, 3, 8):
        pairs = zip(
            ("x", "|r|^2"), iterated(backend, rhs), iterated(problem.twin, rhs), strict=True
        )
        faults += [
            _differs(f"{name} of {rhs} systems", found, expected, TOLERANCES[precision])
            for name, found, expected in pairs
        ]
    return _faults(*faults)


def _mixed_solve(device: Device) -> str:
    problem = _Problem(device)
    double = problem.operator("double")
    solver = MixedPrecision(double, problem.operator("single"), _MASS, 2)
    solver.solve(problem.source(double, 2), 1e-12, 1000)
    return problem.residual_fault(double.download(solver.outer.x), 0, 1.01e-12)


def _shifted_solve(device: Device) -> str:
    problem, shifts = _Problem(device), [0.0, 0.5, 4.0]
    backend = problem.operator("double")
    xs = MultiShift(backend, 1000).solve(problem.source(backend, 1), _MASS, shifts, 1e-10).xs
    solutions = zip(map(backend.download, xs), shifts, strict=True)
    return _faults(*(problem.residual_fault(x, shift, 1.01e-10) for x, shift in solutions))


def _link_updates(device: Device) -> str:
    problem, tolerance = _Problem(device), TOLERANCES["double"]
    gauge, links = GpuGauge(problem.fields), problem.links
    u, p, smeared = gauge.upload(links), gauge.zeros(), gauge.zeros()
    loops = loop_means(gauge, u)
    gauge.stout(smeared, _RHO, u)
    gauge.draw_momenta(p, Noise(noise.MOMENTA, _SEED))
    gauge.drift(u, 0.1, p)
    momenta, rough = gauge.download(p), gauge.upload(links + 0.1)
    gauge.reunitarise(rough)
    comparisons = [
        ("the plaquette", loops["plaquette"], twin.plaquette(links)),
        ("the rectangle", loops["rectangle"], twin.rectangle(links)),
        ("a smeared link", gauge.download(smeared), twin.stout(links, _RHO)),
        ("a momentum", momenta, twin.traceless_antihermitian(momenta)),
        ("the kinetic energy", gauge.norm2(p), np.vdot(momenta, momenta).real),
        ("a moved link", gauge.download(u), twin.exponential(0.1 * momenta) @ links),
        ("a reunitarised link", gauge.download(rough), twin.reunitarised(links + 0.1)),
    ]
    return _faults(*(_differs(*comparison, tolerance) for comparison in comparisons))


def _slope_fault(problem: _Problem, force: Natural, action: Callable[[Natural], float]) -> str:
    """Energy is kept if, along a momentum q, the action changes by -2 Re <q, force>."""
    random = noise.uniform(problem.domain, 36, _SEED, noise.MOMENTA).reshape(force.shape)
    q = twin.traceless_antihermitian(random)
    before, after = (action(twin.exponential(t * q) @ problem.links) for t in (-_STEP, _STEP))
    slope = (after - before) / (2 * _STEP)
    return _differs("the force", -2 * np.vdot(q, force).real, slope, _SLOPE_TOLERANCE)


def _gauge_force(device: Device) -> str:
    problem, plaquettes, rectangles = _Problem(device), 0.3, -0.2
    gauge = GpuGauge(problem.fields)
    gauge.gauge_kick(p := gauge.zeros(), plaquettes, rectangles, gauge.upload(problem.links))

    def action(u: Natural) -> float:
        means = 6 * plaquettes * twin.plaquette(u) + 12 * rectangles * twin.rectangle(u)
        return -3 * math.prod(LATTICE) * means

    return _slope_fault(problem, gauge.download(p), action)


def _quark_force(device: Device) -> str:
    """Of the action -2 Re y^dagger D x, on smeared links."""
    problem = _Problem(device)
    gauge, backend = GpuGauge(problem.fields), problem.operator("double")
    x, y = (problem.source(backend, 1, parity) for parity in (EVEN, ODD))
    u, gradient, p = gauge.upload(problem.links), gauge.zeros(), gauge.zeros()
    backend.outer_products(gradient, [(1, x, y), (-1, y, x)])
    gauge.unsmear(gradient, _RHO, u, gauge.zeros())
    gauge.kick(p, 1, u, gradient)

    def action(links: Natural) -> float:
        smeared = twin.TwinBackend(twin.stout(links, _RHO))
        smeared.hop(hopped := smeared.zeros(ODD, 1), problem.source(smeared, 1))
        return -2 * float(smeared.dot(problem.source(smeared, 1, ODD), hopped)[0])

    return _slope_fault(problem, gauge.download(p), action)


CHECKS: dict[str, Callable[[Device], str]] = {
    **{f"CG in {precision}": partial(_iterations, precision) for precision in TOLERANCES},
    "mixed solve": _mixed_solve,
    "multi-shift solve": _shifted_solve,
    "link updates": _link_updates,
    "gauge force": _gauge_force,
    "quark force": _quark_force,
}
