"""The C kernels against their twins, and both against exact results."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from joulefront.native.build import build
from joulefront.workloads.qcd import checks, cost, cpu, noise, twin
from joulefront.workloads.qcd.backend import Noise
from joulefront.workloads.qcd.cpu.gauge import CpuGauge
from joulefront.workloads.qcd.cpu.library import ARITHMETIC, FLAGS
from joulefront.workloads.qcd.cpu.operator import choose_link_reals
from joulefront.workloads.qcd.domain import Domain, coordinates
from joulefront.workloads.qcd.lattice import EVEN, ODD
from joulefront.workloads.qcd.observables import loop_means, point_propagator
from joulefront.workloads.qcd.solvers import ConjugateGradient, MixedPrecision, NotConverged
from joulefront.workloads.ranks import Alone
from qcd.fields import apply_d, corner_links, fields, gauge_turned, operator
from support import run, tool


def every_kernel(backend, psi):
    a, b = np.linspace(0.3, 0.7, psi.shape[4]), np.linspace(-1.1, 0.4, psi.shape[4])
    x, p, r = (backend.upload(np.roll(psi, n, axis=-1), EVEN) for n in range(3))
    odd = backend.zeros(ODD, x.rhs)
    sums = [backend.hop(odd, p), backend.add_hop(r, a, odd, b, p), backend.advance(x, a, p, b, r)]
    backend.axpy(b, x, r)
    sums.append(backend.dot(x, r))
    return np.array(sums), np.array([backend.download(field) for field in (odd, x, p, r)])


@pytest.mark.parametrize(
    ("lattice", "precision", "most_lanes", "lanes", "rhs", "link_reals"),
    [
        ((6, 6, 6, 6), "double", 4, 1, 1, 11),
        ((2, 2, 2, 2), "double", 4, 1, 1, 11),
        ((4, 6, 2, 8), "double", 2, 2, 1, 11),  # NEON
        ((8, 4, 6, 4), "double", 4, 4, 3, 11),  # AVX2
        ((4, 4, 4, 4), "single", 8, 8, 1, 8),
        ((4, 4, 4, 4), "single", 16, 16, 1, 8),  # AVX-512
        ((4, 4, 4, 4), "single", 16, 16, 1, 11),
        ((2, 6, 2, 16), "double", 8, 8, 1, 8),  # all lanes along time
        ((2, 6, 2, 16), "double", 8, 8, 4, 11),  # as matrices
        ((16, 34, 10, 2), "double", 8, 8, 3, 8),  # several tiles
    ],
)
def test_quark_kernels_match_their_twins(lattice, precision, most_lanes, lanes, rhs, link_reals):
    domain, links, psi = fields(lattice, rhs)
    backend = operator(domain, links, precision, most_lanes, link_reals)
    assert backend.layout.lanes == lanes
    sums, results = every_kernel(backend, psi)
    twin_sums, twin_results = every_kernel(twin.TwinBackend(links), psi)
    tolerance = 1e-13 if precision == "double" else 5e-6
    np.testing.assert_allclose(results, twin_results, rtol=0, atol=tolerance)
    np.testing.assert_allclose(sums, twin_sums, rtol=tolerance)


@pytest.mark.parametrize(("precision", "lanes"), [("double", 4), ("single", 8)])
def test_the_path_for_large_lattices_gives_the_same_bits(monkeypatch, precision, lanes):
    domain, links, psi = fields((4, 4, 4, 8))
    _, cached = every_kernel(operator(domain, links, precision, lanes, 8), psi)
    monkeypatch.setattr("joulefront.workloads.qcd.cpu.operator._CACHED_BYTES", 0)
    _, streamed = every_kernel(operator(domain, links, precision, lanes, 8), psi)
    np.testing.assert_array_equal(streamed, cached)


@pytest.mark.parametrize(
    "kernel",
    [
        *(("double", 8, 1, 8), ("single", 16, 1, 8), ("double", 8, 3, 8)),
        *(("double", 8, 1, 11), ("single", 16, 1, 11), ("double", 8, 4, 11)),
    ],
)
@pytest.mark.parametrize("distance", [0, 1e-30, 1e-16, 1e-9, 1e-4])
def test_packed_links_hold_at_and_near_their_singular_points(kernel, distance):
    precision, lanes, rhs, link_reals = kernel
    domain, random, psi = fields((4, 4, 4, 4), rhs)
    links = corner_links(random, distance)
    found = apply_d(operator(domain, links, precision, lanes, link_reals), psi)
    expected = apply_d(twin.TwinBackend(links), psi)
    np.testing.assert_allclose(found, expected, rtol=0, atol=32 * checks.epsilon(precision))


def test_free_field_has_the_plane_wave_spectrum():
    lattice = (4, 6, 8, 8)
    domain = Domain.divide(lattice, Alone())
    links = domain.zeros(4, 3, 3) + np.eye(3)
    momentum = 2 * np.pi * np.array([1, 1, 3, 1.5]) / lattice  # half a unit: antiperiodic
    wave = np.exp(1j * momentum @ coordinates(lattice)).reshape(*lattice[::-1], 1, 1) * [1, 2j, 3]
    backend = operator(domain, links, "double", 4)
    twice = apply_d(backend, apply_d(backend, wave))
    np.testing.assert_allclose(-twice, (np.sin(momentum) ** 2).sum() * wave, atol=1e-13)


def test_operator_is_gauge_covariant():
    domain, links, psi = fields((4, 4, 6, 4))
    g, turned = gauge_turned(domain, links)
    before = apply_d(operator(domain, links), psi)
    after = apply_d(operator(domain, turned), psi @ g.swapaxes(-1, -2))
    np.testing.assert_allclose(after, before @ g.swapaxes(-1, -2), atol=1e-13)


def test_random_links_are_in_su3():
    domain, links, _ = fields((2, 4, 6, 4))
    rows = noise.uniform(domain, 36, 7, stream=0).reshape(links.shape)
    np.testing.assert_allclose(links, twin.reunitarised(rows), atol=1e-13)
    np.testing.assert_allclose(np.linalg.det(links), 1, atol=1e-13)


@pytest.mark.parametrize(("lanes", "rho"), [(8, 0.15), (8, 0.5), (4, 0.15), (2, 0.15)])
def test_gauge_kernels_match_their_twins(lanes, rho):
    domain, links, _ = fields((2, 4, 6, 4))
    gauge = CpuGauge(domain, lanes)
    assert gauge.cells.lanes == lanes
    u, smeared, p = gauge.upload(links), gauge.zeros(), gauge.zeros()
    means = loop_means(gauge, u)
    assert means["plaquette"] == pytest.approx(twin.plaquette(links), abs=1e-15)
    assert means["rectangle"] == pytest.approx(twin.rectangle(links), abs=1e-15)
    gauge.stout(smeared, rho, u)
    np.testing.assert_allclose(gauge.download(smeared), twin.stout(links, rho), atol=1e-13)
    gauge.draw_momenta(p, Noise(2, 7))
    momenta = gauge.download(p)
    np.testing.assert_allclose(momenta, twin.traceless_antihermitian(momenta), atol=1e-15)
    assert gauge.norm2(p) == pytest.approx((abs(momenta) ** 2).sum(), rel=1e-13)
    gauge.drift(u, 2 * rho, p)
    expected = twin.exponential(2 * rho * momenta) @ links
    np.testing.assert_allclose(gauge.download(u), expected, atol=1e-13)
    rough = gauge.upload(links + 0.01 * momenta)
    gauge.reunitarise(rough)
    expected = twin.reunitarised(links + 0.01 * momenta)
    np.testing.assert_allclose(gauge.download(rough), expected, atol=1e-14)


def test_noise_is_gaussian_whatever_the_lanes():
    domain, links, _ = fields((8, 8, 8, 8))
    drawn = []
    for lanes in (8, 2):
        backend, gauge = operator(domain, links, "double", lanes), CpuGauge(domain, lanes)
        eta, p = backend.zeros(EVEN, 1), gauge.zeros()
        backend.draw(eta, Noise(5, 9))
        gauge.draw_momenta(p, Noise(6, 9))
        drawn.append((backend.download(eta), gauge.download(p)))
    np.testing.assert_equal(*drawn)
    eta, momenta = drawn[0]
    reals = eta[eta != 0].view(np.float64)
    assert len(reals) == 3 * 8**4
    assert stats.kstest(reals, "norm", (0, 0.5**0.5)).pvalue > 0.01
    # Each of a link's eight generators has half a unit of kinetic energy.
    assert (abs(momenta) ** 2).sum() / (4 * 8**4) == pytest.approx(4, abs=4 * 2 / 128)


def test_noise_is_philox():
    known_answer = [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]  # Random123's, for all zeros
    assert twin.philox(np.zeros((4, 1), np.uint64), (0, 0)).ravel().tolist() == known_answer
    site, draw = np.indices((16, 3), np.uint64)
    words = twin.philox(np.stack([site, 0 * site, draw, 0 * site + 9]), (5, 1))
    expected = (np.moveaxis(words, 0, -1).astype(np.int32) + 0.5) / 2**31
    found = noise.uniform(Domain.divide((2, 2, 2, 2), Alone()), 6, seed=2**32 + 5, stream=9)
    assert found.view(np.float64).ravel().tolist() == expected.ravel().tolist()


@pytest.mark.parametrize("compiled", [True, False])
def test_cg_solves_each_right_hand_side(compiled):
    domain, links, psi = fields((4, 4, 2, 4), rhs=3)
    psi *= np.array([1, 1e-8, 0])[:, None]
    reference = twin.TwinBackend(links)
    backend = operator(domain, links, "double", 4) if compiled else reference
    solver, b = ConjugateGradient(backend, 0.2, 3), backend.upload(psi, EVEN)
    assert solver.solve(b, 1e-12, 1000).residual <= 1e-12
    x = backend.download(solver.x)
    error = 0.04 * x - apply_d(reference, apply_d(reference, x)) - backend.download(b)
    assert (abs(error).max(axis=(0, 1, 2, 3, 5)) <= [1e-11, 1e-19, 0]).all()


@pytest.mark.parametrize(("limit", "cause"), [(5, "5 iterations, the limit"), (9999, "rounding")])
def test_cg_says_why_it_did_not_converge(limit, cause):
    domain, links, psi = fields((4, 4, 4, 4))
    backend = operator(domain, links, "single", 16)
    with pytest.raises(NotConverged, match=cause):
        ConjugateGradient(backend, 0.1, 1).solve(backend.upload(psi, EVEN), 1e-10, limit)


@pytest.mark.parametrize(("mass", "rhs"), [(0.1, 1), (0.003, 1), (0.1, 3)])
def test_mixed_precision_reaches_doubles_residual_in_few_more_iterations(mass, rhs):
    domain, links, psi = fields((4, 4, 4, 8), rhs)
    psi *= np.array([1, 1e-3, 0])[:rhs, None]
    double, single = operator(domain, links), operator(domain, links, "single", 16)
    b, solver = double.upload(psi, EVEN), MixedPrecision(double, single, mass, rhs)
    reached = solver.solve(b, 1e-10, 20_000)
    x, source, reference = (
        double.download(solver.outer.x),
        double.download(b),
        twin.TwinBackend(links),
    )
    error = mass**2 * x - apply_d(reference, apply_d(reference, x)) - source
    assert np.linalg.norm(error) <= 1e-10 * np.linalg.norm(source)
    if mass == 0.1:  # with a lighter quark, double exhausts so small a lattice's spectrum
        plain = ConjugateGradient(double, mass, rhs).solve(b, 1e-10, 20_000)
        assert reached.iterations <= 1.1 * plain.iterations


@pytest.mark.parametrize(("limit", "cause"), [(5, "5 iterations, the limit"), (99999, "rounding")])
def test_mixed_precision_says_why_it_did_not_converge(limit, cause):
    domain, links, psi = fields((4, 4, 4, 4))
    double, single = operator(domain, links), operator(domain, links, "single", 16)
    with pytest.raises(NotConverged, match=cause):
        MixedPrecision(double, single, 0.01, 1).solve(double.upload(psi, EVEN), 1e-17, limit)


@pytest.mark.parametrize(("mass", "sweeps"), [(1.5, 200), (4, 120), (1000, 60)])
def test_the_pions_far_time_slices_are_right_or_else_null(mass, sweeps):
    """Against Richardson's iteration, in which no sum mixes sizes as far apart as CG's do."""
    domain, links, _ = fields((2, 2, 2, 96))
    backend, source = operator(domain, links, "double", 4), domain.zeros(3, 3)
    source[0, 0, 0, 0] = np.eye(3)
    x = 0 * source
    for _ in range(sweeps):
        x += (source - mass**2 * x + apply_d(backend, apply_d(backend, x))) / (mass**2 + 4)
    expected = (abs(mass * x - apply_d(backend, x)) ** 2).sum(axis=(1, 2, 3, 4, 5))
    assert expected.min() < 1e-50
    for found, c in zip(point_propagator(backend, mass).pion, expected, strict=True):
        assert found == pytest.approx(c, rel=1e-9, abs=0) or (found is None and c < 1e-260)


@pytest.mark.parametrize(("extent", "threads", "reals"), [(8, 1, 11), (16, 1, 8), (16, 2, 11)])
def test_only_links_that_stay_in_cache_take_more_reals(extent, threads, reals):
    assert choose_link_reals(Domain.divide((8, 8, 8, extent), Alone()), threads) == reals


def test_costs_are_the_customary_counts():
    assert (cost.HOP.flops, cost.CG_ITERATION.flops) == (570, 2 * 606)
    assert (cost.HOP.bytes("double", 1, 12), cost.HOP.bytes("single", 1, 8)) == (864, 304)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("compiler", "source", "flags"),
    [
        ("aarch64-linux-gnu-gcc", "host.c", ""),
        ("aarch64-linux-gnu-gcc", "gauge.c", "-DLANES=2"),
        ("aarch64-linux-gnu-gcc", "fermions.c", "-DREAL_BYTES=4 -DLANES=4"),
        ("aarch64-linux-gnu-gcc", "quarks.c", "-DREAL_BYTES=8 -DLANES=2 -DRHS=1 -DLINK_REALS=8"),
        ("aarch64-linux-gnu-gcc", "tape.c", ""),
        (
            "aarch64-linux-gnu-gcc",
            "quarks.c",
            "-DREAL_BYTES=4 -DLANES=4 -DRHS=1 -DLINK_REALS=6 -DHALF=1",
        ),
        (
            "x86_64-linux-gnu-gcc",
            "quarks.c",
            "-DREAL_BYTES=4 -DLANES=16 -DRHS=1 -DLINK_REALS=6 -DHALF=1 -mavx512f",
        ),
        (
            "x86_64-linux-gnu-gcc",
            "quarks.c",
            "-DREAL_BYTES=4 -DLANES=16 -DRHS=1 -DLINK_REALS=11 -mavx512f",
        ),
    ],
)
def test_compiles_without_warnings_for_other_cpus(compiler, source, flags):
    path = Path(cpu.__file__).with_name(source)
    options = ["-O3", "-fopenmp", "-Werror", *FLAGS, *flags.split()]
    assert build(path, options, shared=True, compiler=[tool(compiler)]).stat().st_size


@pytest.mark.parametrize("defines", ["-DREAL=double", "-DREAL=float -DWITH_HALF"])
def test_the_arithmetic_is_also_scalar_cpp_with_no_includes(defines):
    source = Path(__file__).with_name("scalar.cpp")
    flags = "-std=c++17", "-pedantic", "-nostdinc", "-fsyntax-only", "-Wall", "-Werror"
    done = run(tool("g++"), *flags, *defines.split(), f"-I{ARITHMETIC}", source)
    assert done.returncode == 0, done.stderr
