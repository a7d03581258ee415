"""The CPU's 16-bit storage against the exact operator, and the mixed solve that iterates in it."""

import numpy as np
import pytest

from joulefront.workloads.qcd import twin
from joulefront.workloads.qcd.cpu.half import CpuHalfBackend
from joulefront.workloads.qcd.cpu.operator import CpuBackend
from joulefront.workloads.qcd.lattice import EVEN, ODD
from joulefront.workloads.qcd.solvers import ConjugateGradient, MixedPrecision, NotConverged
from qcd.fields import answer, apply_d, corner_links, fields, narrowed, operator, widened

STEP = 2**-15  # of a quark's largest real, and of a link's reals


def back_ends(domain, links, lanes=8):
    """Double, half and single."""
    half = CpuHalfBackend(domain, lanes)
    half.use_links(links)
    return operator(domain, links), half, CpuBackend(domain, "single", lanes, 8)


def every_kernel(double, half, single, psi):
    a, b = np.linspace(0.3, 0.7, psi.shape[4]), np.linspace(-1.1, 0.4, psi.shape[4])
    p, r = (narrowed(double, half, np.roll(psi, n, axis=-1), EVEN) for n in (1, 2))
    x, odd = single.zeros(EVEN, p.rhs), half.zeros(ODD, p.rhs)
    sums = [half.hop(odd, p), half.add_hop(r, a, odd, b, p), half.advance(x, a, p, b, r)]
    half.axpy(b, p, r)
    sums.append(half.dot(p, r))
    return np.array(sums), np.array([widened(double, half, single, y) for y in (odd, p, r)])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lattice", "lanes", "rhs"),
    [
        ((4, 4, 2, 6), 4, 1),  # NEON
        ((4, 4, 4, 2), 8, 1),  # each site has a link that leaves its cell
        ((4, 2, 4, 16), 16, 1),  # AVX-512, with lanes along time
        ((4, 4, 4, 6), 8, 3),
    ],
)
def test_kernels_are_exact_but_for_their_rounding(lattice, lanes, rhs):
    domain, links, psi = fields(lattice, rhs)
    psi *= np.array([1, 1e-9, 0])[:rhs, None]
    sums, results = every_kernel(*back_ends(domain, links, lanes), psi)
    twin_sums, twin_results = every_kernel(*3 * [twin.TwinBackend(links)], psi)
    np.testing.assert_allclose(sums, twin_sums, rtol=STEP / 2)
    for k, size in enumerate(abs(psi).max(axis=(0, 1, 2, 3, 5))):
        errors = abs(results - twin_results)[..., k, :]
        assert errors.max() <= 8 * STEP * size
        assert np.sqrt((errors**2).mean()) <= STEP * size


def test_quarks_are_rounded_as_their_twin_is():
    domain, links, psi = fields((4, 4, 4, 2))
    links[...] = np.eye(3)  # so that the gauge stays as it is
    double, half, single = back_ends(domain, links)
    found = widened(double, half, single, narrowed(double, half, psi, EVEN))
    exact = double.download(double.upload(psi, EVEN))
    assert abs(found - exact).max() <= 0.71 * STEP  # half a step in both parts
    # Single precision rounds a few reals to the next step. All others are the twin's.
    assert np.quantile(abs(found - twin.half_quarks(exact)), 0.98) <= STEP / 100


@pytest.mark.parametrize("distance", [0, 1e-16, 1e-9, 1e-4, 1])
def test_links_hold_at_and_near_their_singular_points(distance):
    domain, random, psi = fields((4, 4, 4, 4))
    links = corner_links(random, distance)
    double, half, single = back_ends(domain, links)
    half.hop(odd := half.zeros(ODD, 1), narrowed(double, half, psi, EVEN))
    expected = apply_d(double, double.download(double.upload(psi, EVEN)))
    np.testing.assert_allclose(widened(double, half, single, odd), expected, atol=16 * STEP)


def solved(links, double, solver, psi, limit=50_000):
    """Solves, and holds each system to its tolerance with the twin's operator."""
    b = double.upload(psi, EVEN)
    reached, reference = solver.solve(b, 1e-10, limit), twin.TwinBackend(links)
    x, source = double.download(solver.outer.x), double.download(b)
    error = solver.outer.mass**2 * x - apply_d(reference, apply_d(reference, x)) - source
    for k in range(b.rhs):
        assert np.linalg.norm(error[..., k, :]) <= 1e-10 * np.linalg.norm(source[..., k, :])
    return reached


@pytest.mark.parametrize(("mass", "rhs"), [(0.1, 1), (0.01, 1), (0.001, 1), (0.1, 3)])
def test_a_solve_reaches_doubles_residual(mass, rhs):
    domain, links, psi = fields((4, 4, 4, 8), rhs)
    psi *= np.array([1, 1e-3, 0])[:rhs, None]
    double, half, single = back_ends(domain, links)
    solver = MixedPrecision(double, half, mass, rhs, single)
    reached = solved(links, double, solver, psi)
    if mass == 0.1:  # with a lighter quark, double exhausts so small a lattice's spectrum
        plain = ConjugateGradient(double, mass, rhs).solve(double.upload(psi, EVEN), 1e-10, 9999)
        assert reached.iterations <= 1.1 * plain.iterations
        assert solver.iterations_in_double == 0


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["wrong links", "not finite"])
def test_double_takes_over_when_the_inner_iterations_do_not_help(fault):
    domain, links, psi = fields((4, 4, 4, 4))
    double, half, single = back_ends(domain, links)
    half.use_links(links.conj() if fault == "wrong links" else np.nan * links)
    solver = MixedPrecision(double, half, 0.1, 1, single)
    solved(links, double, solver, psi)
    assert solver.iterations_in_double > 100


@pytest.mark.slow
@pytest.mark.parametrize("inner", ["half", "single"])
@pytest.mark.parametrize("size", [1e-6, 1e-12, 1e-15, 1e-18, 1e-21, 1e-30])
def test_a_tiny_source_takes_no_more_iterations(inner, size):
    domain, links, psi = fields((4, 4, 4, 4), 3)
    double, half, single = back_ends(domain, links)
    single.use_links(links)
    lower = (half, 0.5, 3, single) if inner == "half" else (single, 0.5, 3)
    solver = MixedPrecision(double, *lower)
    usual = solved(links, double, solver, psi).iterations
    solved(links, double, solver, psi * np.array([1, size, 0])[:, None], limit=usual + 3)
    assert size < 1e-6 or solver.iterations_in_double == 0


@pytest.mark.parametrize(("limit", "cause"), [(5, "5 iterations, the limit"), (99999, "rounding")])
def test_a_solve_says_why_it_did_not_converge(limit, cause):
    domain, links, psi = fields((4, 4, 4, 4))
    double, half, single = back_ends(domain, links)
    with pytest.raises(NotConverged, match=cause):
        MixedPrecision(double, half, 0.01, 1, single).solve(double.upload(psi, EVEN), 1e-17, limit)


@pytest.mark.parametrize(
    ("lattice", "mass", "inner"),
    [("8x8x8x12", 0.5, "half"), ("8x8x8x8", 0.5, "single"), ("8x8x8x12", 0.002, "single")],
)
def test_the_command_takes_16_bits_where_they_pay(capsys, lattice, mass, inner):
    options = "--lattice", lattice, "--mass", mass, "--tolerance", 1e-10 if mass > 0.1 else 0.1
    found = answer(capsys, "solve", *options, "--precision", "mixed", "--threads", 1, "--json")
    assert (found["inner_precision"], found["verified"]) == (inner, True)
    assert found["iterations_in_double"] == 0
