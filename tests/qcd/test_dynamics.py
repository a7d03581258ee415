"""Actions, forces and the integrator, against dense linear algebra and exact identities."""

from dataclasses import replace

import numpy as np
import pytest

from joulefront.workloads.qcd import noise, twin
from joulefront.workloads.qcd.backend import Noise
from joulefront.workloads.qcd.domain import coordinates
from joulefront.workloads.qcd.hmc.actions import OutsideSpectrum
from joulefront.workloads.qcd.hmc.dynamics import Dynamics
from joulefront.workloads.qcd.hmc.multishift import MultiShift
from joulefront.workloads.qcd.hmc.theory import ACTIONS, Numerics, Quark, Theory
from joulefront.workloads.qcd.lattice import EVEN
from joulefront.workloads.qcd.observables import condensate
from joulefront.workloads.qcd.solvers import NotConverged
from joulefront.workloads.qcd.stage import Stage
from joulefront.workloads.ranks import Alone
from qcd.fields import apply_d, fields, gauge_turned, load, operator, reference
from support import shared

SMALL = (2, 4, 2, 4)
THEORY = Theory("symanzik", 3.6, (Quark(0.2, 2), Quark(0.4, 1)), stout=2)
EXACT = Numerics(steps=4, tolerance=1e-12, force_tolerance=1e-11)


def dynamics(theory=THEORY, how=EXACT, links=None):
    stage = Stage(Alone(), SMALL if links is None else links.shape[3::-1], threads=1, needs=0)
    return Dynamics(
        stage, theory, how, stage.gauge.upload(fields(SMALL)[1] if links is None else links)
    )


def even_part(field):
    is_even = coordinates(field.shape[3::-1]).sum(axis=0) % 2 == 0
    return field.reshape(len(is_even), -1, 3)[is_even].swapaxes(1, 2).reshape(-1, field.shape[4])


def eigensystem(links):
    """Of -D_eo D_oe, from the twin's D as a dense matrix."""
    sites = links[..., 0, 0, 0].size
    basis = np.eye(3 * sites).reshape(*links.shape[:4], 3, -1).swapaxes(4, 5) + 0j
    basis = basis[..., np.repeat(coordinates(links.shape[3::-1]).sum(axis=0) % 2 == 0, 3), :]
    d = apply_d(twin.TwinBackend(links), basis).swapaxes(4, 5).reshape(3 * sites, -1)
    return np.linalg.eigh(twin.dagger(d) @ d)


def power_of_a(links, mass, power, vector):
    values, vectors = eigensystem(links)
    return vectors @ ((mass**2 + values)[:, None] ** power * (twin.dagger(vectors) @ vector))


def twin_action(theory, links, phis):
    c0, c1 = ACTIONS[theory.action]
    loops = 6 * c0 * (1 - twin.plaquette(links)) + 12 * c1 * (1 - twin.rectangle(links))
    action = theory.beta * np.prod(links.shape[:4]) * loops
    for _ in range(theory.stout):
        links = twin.stout(links, theory.rho)
    for quark, phi in phis:
        action += np.vdot(phi, power_of_a(links, quark.mass, -quark.power, phi)).real
    return action


def pseudofermions(system):
    if not system.quarks:
        return []
    backend = system.quarks.operator(system.u)
    return [(field.quark, even_part(backend.download(field.phi))) for field in system.quarks.fields]


def force(system):
    system.gauge.assign(system.p, None)
    for part in filter(None, (system.gauge_action, system.quarks)):
        part.kick(system.p, 1, system.u)
    return system.gauge.download(system.p)


@pytest.mark.parametrize(
    "theory",
    [
        Theory("wilson", 5.7),
        Theory("symanzik", 4.5),
        Theory("wilson", 0.1, (Quark(0.2, 4),)),
        Theory("wilson", 0.1, (Quark(0.3, 3, pseudofermions=2),), stout=1, rho=0.4),
        THEORY,
    ],
)
def test_the_action_is_the_twins_and_the_force_is_its_slope(theory):
    system, links = dynamics(theory), fields(SMALL)[1]
    start, direction = system.refresh(1), system.gauge.download(system.p)
    phis = pseudofermions(system)
    expected = twin_action(theory, links, phis) + (abs(direction) ** 2).sum()
    # At the start the quarks' action is the noise's norm, so this tests the heatbath too.
    assert [start, system.energy()] == pytest.approx([expected] * 2, rel=1e-11)
    below, above = (
        twin_action(theory, twin.exponential(step * direction) @ links, phis)
        for step in (-1e-5, 1e-5)
    )
    slope = -2 * np.vdot(direction, force(system)).real
    assert slope == pytest.approx((above - below) / 2e-5, rel=2e-7)


def test_the_force_in_single_precision_is_close():
    forces = []
    for how in (EXACT, replace(EXACT, force_precision="single", force_tolerance=1e-6)):
        (system := dynamics(how=how)).refresh(1)
        forces.append(force(system))
    assert 1e-9 < abs(forces[0] - forces[1]).max() < 2e-5


def test_smearing_and_forces_are_gauge_covariant():
    domain, links, _ = fields(SMALL)
    g, turned = gauge_turned(domain, links)
    before, after = dynamics(links=links), dynamics(links=turned)
    before.refresh(1)
    backend = before.quarks.operator(before.u)
    for n, field in enumerate(before.quarks.fields):
        phi = backend.upload(backend.download(field.phi) @ g.swapaxes(-1, -2), EVEN)
        after.quarks.fields[n] = replace(field, phi=phi)
    g = g[..., None, :, :]
    np.testing.assert_allclose(force(after), g @ force(before) @ twin.dagger(g), atol=1e-9)
    assert after.quarks.value(after.u) == pytest.approx(before.quarks.value(before.u), rel=1e-12)


def test_a_trajectory_is_reversible_even_with_rough_forces():
    system, links = dynamics(how=replace(EXACT, force_tolerance=1e-3)), fields(SMALL)[1]
    start = system.refresh(1)
    system.integrate(1)
    assert abs(system.gauge.download(system.u) - links).max() > 1
    system.integrate(-1)
    np.testing.assert_allclose(system.gauge.download(system.u), links, atol=1e-11)
    assert system.energy() == pytest.approx(start, abs=1e-9)


@pytest.mark.parametrize("theory", [Theory("wilson", 5.7), THEORY])
def test_dh_falls_as_the_square_of_the_step(theory):
    hows = [replace(EXACT, steps=steps, length=0.5, gauge_steps=1) for steps in (8, 16, 32)]
    dh = [dynamics(theory, how).trajectory(1).dh for how in hows]
    assert [dh[0] / dh[1], dh[1] / dh[2]] == pytest.approx([4, 4], rel=0.05)


def test_a_rejected_trajectory_leaves_the_links_alone():
    system = dynamics(Theory("wilson", 40), Numerics(steps=1))
    outcome = system.trajectory(1)
    assert (outcome.dh > 50, outcome.accepted) == (True, False)
    np.testing.assert_array_equal(system.gauge.download(system.u), fields(SMALL)[1])


def test_multi_shift_solves_every_system_and_drops_the_easy_ones():
    domain, links, psi = fields(SMALL)
    backend, shifts = operator(domain, links), [0.001, 0.01, 1, 100, 1e9]
    solved = MultiShift(backend, 1000).solve(backend.upload(psi, EVEN), 0.1, shifts, 1e-12)
    for shift, x in zip(shifts, solved.xs, strict=True):
        expected = power_of_a(links, (0.01 + shift) ** 0.5, -1, even_part(psi))
        assert abs(even_part(backend.download(x)) - expected).max() < 1e-11 * abs(expected).max()
    assert solved.iterations * 0.9 < solved.shift_updates < 2 * solved.iterations


@pytest.mark.parametrize("stout", [0, 2])
def test_the_measured_spectrum_and_the_condensate_are_the_references(stout):
    expected = reference("lat.sample.l4444")[f"stout{stout}"]
    _, links = load(shared("gauge/lat.sample.l4444"))
    system = dynamics(Theory("wilson", 6, (Quark(0.1, 2),), stout), links=links)
    system.refresh(1)
    (measured,) = system.quarks.spectra.values()
    assert np.array(measured) - 0.01 == pytest.approx(
        expected["eig_min_max_of_minus_DeoDoe"], rel=1e-3
    )
    estimates = condensate(system.quarks.operator(system.u), 0.1, 200, seed=1)
    error = estimates.std() / 200**0.5
    assert abs(estimates.mean() - expected["m=0.1"]["trMinv_over_V"]) < 4 * error < 0.02


@pytest.mark.parametrize("stout", [0, 2])
def test_the_measured_spectrum_is_that_of_the_dense_matrix(stout):
    theory, links = Theory("wilson", 6, (Quark(0.1, 2),), stout), fields(SMALL)[1]
    system = dynamics(theory, links=links)
    system.refresh(1)
    (measured,) = system.quarks.spectra.values()
    for _ in range(stout):
        links = twin.stout(links, theory.rho)
    assert np.array(measured) - 0.01 == pytest.approx(eigensystem(links)[0][[0, -1]], rel=1e-3)


def test_the_free_condensate_is_the_sum_over_momenta():
    domain = fields((4, 4, 4, 4))[0]
    momenta = (coordinates((4, 4, 4, 4)) + np.array([[0], [0], [0], [0.5]])) * np.pi / 2
    exact = 3 * (0.2 / (0.04 + (np.sin(momenta) ** 2).sum(axis=0))).mean()
    estimates = condensate(operator(domain, domain.zeros(4, 3, 3) + np.eye(3)), 0.2, 99, seed=1)
    assert abs(estimates.mean() - exact) < 4 * estimates.std() / 99**0.5 < 0.02 * exact


def test_each_pseudofermion_has_its_own_noise():
    system = dynamics(Theory("wilson", 6, (Quark(0.5, 2, pseudofermions=2),)))
    system.refresh(1)
    (_, first), (_, second) = pseudofermions(system)
    assert abs(np.vdot(first, second)) < 0.3 * np.vdot(first, first).real
    system.gauge.draw_momenta(other := system.gauge.zeros(), Noise(noise.MOMENTA, 1 + 2**32))
    assert abs(system.gauge.download(other) - system.gauge.download(system.p)).min() > 0


@pytest.mark.parametrize("eigenvalues", [(0.04, 3), (0.5, 9)])
def test_a_spectrum_outside_the_approximation_is_an_error(eigenvalues):
    system = dynamics(Theory("wilson", 6, (Quark(0.2, 2, eigenvalues=eigenvalues),)))
    with pytest.raises(OutsideSpectrum, match=r"at mass 0.2 the eigenvalues reach from 0.04"):
        system.trajectory(1)


@pytest.mark.parametrize(
    ("how", "cause"),
    [(replace(EXACT, max_iterations=9), "9 iterations, the limit"), (EXACT, "rounding")],
)
def test_a_solve_that_fails_stops_the_trajectory(how, cause, monkeypatch):
    system = dynamics(how=how)
    backend = system.quarks.operator(system.u)
    advance = backend.advance  # a small error in x, which only the true residual shows
    monkeypatch.setattr(backend, "advance", lambda x, a, *rest: advance(x, a * (1 + 1e-9), *rest))
    with pytest.raises(NotConverged, match=cause):
        system.trajectory(1)
