"""The QCD kernels against the NumPy twin. Forces are set against the slopes of its actions."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from joulefront.native.gpu.device import Device
from joulefront.units import counted
from joulefront.workloads.qcd import noise, twin
from joulefront.workloads.qcd.backend import Backend, Noise, Quarks
from joulefront.workloads.qcd.domain import Domain, Natural
from joulefront.workloads.qcd.gpu.card import Card
from joulefront.workloads.qcd.gpu.gauge import GpuGauge
from joulefront.workloads.qcd.gpu.links import LinkFields
from joulefront.workloads.qcd.gpu.operator import GpuBackend
from joulefront.workloads.qcd.hmc.multishift import MultiShift
from joulefront.workloads.qcd.lattice import EVEN, ODD, Extents
from joulefront.workloads.qcd.observables import loop_means
from joulefront.workloads.qcd.solvers import ConjugateGradient, MixedPrecision
from joulefront.workloads.ranks import Alone

LATTICE = (6, 4, 2, 6)  # several blocks of threads, the last not full
_MANY_CHUNKS = (6, 6, 4, 6)
TOLERANCES = {"double": 1e-12, "single": 2e-5, "half": 2e-4}  # a 16-bit step is 3e-5

_SEED, _MASS, _RHO = 3, 1.0, 0.1
_STEP, _SLOPE_TOLERANCE = 1e-5, 1e-7  # of finite differences


def _differs(what: str, found: Any, expected: Any, tolerance: float) -> str:
    """The tolerance is relative to the largest expected number. NaN never passes."""
    error = np.abs(np.asarray(found) - expected).max() / np.abs(expected).max()
    return "" if error <= tolerance else f"{what} is off by {error:.2g}, over {tolerance:g}"


def _faults(*faults: str) -> str:
    first, *more = [fault for fault in faults if fault] or [""]
    return f"{first}, and {len(more)} more" if more else first


class _Problem:
    """Random links on the device, and the twin's operator on them."""

    def __init__(self, device: Device, lattice: Extents = LATTICE) -> None:
        self.domain = Domain.divide(lattice, Alone())
        self.fields = LinkFields(Card(device, self.domain))
        self.links = noise.random_links(self.domain, _SEED)

    def operator(self, precision: str) -> GpuBackend:
        backend = GpuBackend(self.fields, precision)
        backend.use_links(self.links)
        return backend

    def source(self, backend: Any, rhs: int, parity: int = EVEN) -> Any:
        return backend.upload(noise.random_quarks(self.domain, rhs, _SEED), parity)

    def residual_fault(self, x: Natural, shift: float, tolerance: float) -> str:
        """Whether the twin finds that x solves (A + shift) x = source."""
        rhs, backend = x.shape[4], cast(Backend, twin.TwinBackend(self.links))
        solver = ConjugateGradient(backend, math.sqrt(_MASS**2 + shift), rhs)
        solver.x, b = backend.upload(x, EVEN), self.source(backend, rhs)
        residual = (solver.true_residual(b, solver.r) / solver.norm2(b)).max() ** 0.5
        return "" if residual <= tolerance else f"the residual is {residual:.2g}, not {tolerance:g}"


class Operator(NamedTuple):
    """A back end, with those through which fields get into 16 bits and out again."""

    backend: Any
    double: Any
    solutions: Any

    @classmethod
    def on_device(cls, fields: LinkFields, links: Natural, precision: str) -> "Operator":
        backend = GpuBackend(fields, precision)
        backend.use_links(links)
        solutions = GpuBackend(fields, "single") if precision == "half" else backend
        return cls(backend, GpuBackend(fields, "double"), solutions)

    @classmethod
    def of_twin(cls, links: Natural, precision: str) -> "Operator":
        exact = twin.TwinBackend(links)
        return cls(twin.HalfTwin(links) if precision == "half" else exact, exact, exact)

    def upload(self, field: Natural, parity: int) -> Quarks:
        if self.backend is self.solutions:
            return cast(Quarks, self.backend.upload(field, parity))
        y: Quarks = self.backend.zeros(parity, field.shape[4])
        self.backend.convert(y, self.double, self.double.upload(field, parity))
        return y

    def download(self, p: Quarks) -> Natural:
        """By `advance`, which adds p to a solution."""
        x, ones = self.solutions.zeros(p.parity, p.rhs), self.backend.scalars([1] * p.rhs)
        self.backend.advance(x, ones, p, ones, self.backend.zeros(p.parity, p.rhs))
        return cast(Natural, self.solutions.download(x))

    def iterated(self, source: Natural, mass: float) -> tuple[Natural, Any]:
        """Three iterations of CG use both hops, and every kernel on vectors. Gives |r|^2 too."""
        backend, rhs = self.backend, source.shape[4]
        solver = ConjugateGradient(backend, mass, rhs, self.solutions)
        backend.assign(solver.r, b := self.upload(source, EVEN))
        solver.restart()
        for _ in range(3):
            solver.step()
        backend.axpy(backend.scalars(range(rhs)), solver.r, b)
        backend.hop(odd := backend.zeros(ODD, rhs), b)
        return self.solutions.download(solver.x) + self.download(odd), np.asarray(solver.rr)

    def hopped(self, source: Natural) -> tuple[Natural, Any]:
        """A hop and an `add_hop`, with its sums."""
        backend, rhs = self.backend, source.shape[4]
        x, y = (self.upload(source, parity) for parity in (EVEN, ODD))
        out, steps = backend.zeros(ODD, rhs), np.arange(1, 1 + rhs) / rhs
        backend.hop(out, x)
        norms = backend.add_hop(out, backend.scalars(steps), x, backend.scalars(-steps), y)
        return self.download(out), np.asarray(norms)


def _both_differ(what: str, found: Sequence[Any], expected: Sequence[Any], precision: str) -> str:
    rows = zip((f"the field {what}", f"the norm {what}"), found, expected, strict=True)
    field, norm = (_differs(*row, TOLERANCES[precision]) for row in rows)
    return field or norm


def _iterations(precision: str, device: Device) -> str:
    problem, faults = _Problem(device), []
    ours = Operator.on_device(problem.fields, problem.links, precision)
    for rhs in (1, 8):
        source = noise.random_quarks(problem.domain, rhs, _SEED)
        expected = Operator.of_twin(problem.links, precision).iterated(source, _MASS)
        what = f"of {counted(rhs, 'system')}"
        faults.append(_both_differ(what, ours.iterated(source, _MASS), expected, precision))
    return _faults(*faults)


def _forms(precision: str, device: Device) -> str:
    """Each form that the tuner can choose, for one right-hand side and for twelve."""
    problem, faults = _Problem(device, _MANY_CHUNKS), []
    ours = Operator.on_device(problem.fields, problem.links, precision)
    for rhs in (1, 12):
        source, hopping = noise.random_quarks(problem.domain, rhs, _SEED), ours.backend.hopping
        expected = Operator.of_twin(problem.links, precision).hopped(source)
        for form in hopping.candidates(rhs):
            # Columns of side 2 cut this lattice as larger ones cut a real one.
            hopping.forms[rhs] = form._replace(side=min(form.side, 2))
            faults.append(_both_differ(f"with {form}", ours.hopped(source), expected, precision))
    return _faults(*faults)


def _mixed_solve(precision: str, device: Device) -> str:
    problem = _Problem(device)
    double = problem.operator("double")
    inner, _, solutions = Operator.on_device(problem.fields, problem.links, precision)
    solver = MixedPrecision(double, inner, _MASS, 2, None if inner is solutions else solutions)
    solver.solve(problem.source(double, 2), 1e-12, 1000)
    if solver.iterations_in_double:
        return f"the iterations in {precision} precision stalled, and double took over"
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
    **{f"hop forms in {precision}": partial(_forms, precision) for precision in TOLERANCES},
    **{f"mixed solve in {inner}": partial(_mixed_solve, inner) for inner in ("single", "half")},
    "multi-shift solve": _shifted_solve,
    "link updates": _link_updates,
    "gauge force": _gauge_force,
    "quark force": _quark_force,
}
