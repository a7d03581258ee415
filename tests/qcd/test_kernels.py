"""The C kernels against their twins, and both against exact results."""

from pathlib import Path

import numpy as np
import pytest

from joulefront.native.build import build
from joulefront.workloads.qcd import cost, cpu, gauge, twin
from joulefront.workloads.qcd.cpu.operator import CpuBackend
from joulefront.workloads.qcd.domain import Domain, coordinates
from joulefront.workloads.qcd.lattice import EVEN, ODD
from joulefront.workloads.qcd.solvers import ConjugateGradient, NotConverged
from joulefront.workloads.ranks import Alone
from support import tool


def fields(lattice, rhs=1):
    domain = Domain.divide(lattice, Alone())
    return domain, gauge.random_links(domain, 7), gauge.random_quarks(domain, rhs, 7)


def apply_d(backend, psi):
    outputs = [backend.zeros(parity, psi.shape[4]) for parity in (EVEN, ODD)]
    for out in outputs:
        backend.hop(out, backend.upload(psi, 1 - out.parity))
    return backend.download(*outputs)


def every_kernel(backend, psi):
    a, b = np.linspace(0.3, 0.7, psi.shape[4]), np.linspace(-1.1, 0.4, psi.shape[4])
    x, p, r = (backend.upload(np.roll(psi, n, axis=-1), EVEN) for n in range(3))
    odd = backend.zeros(ODD, x.rhs)
    sums = [backend.hop(odd, p), backend.add_hop(r, a, odd, b, p), backend.advance(x, a, p, b, r)]
    backend.axpy(b, x, r)
    sums.append(backend.dot(x, r))
    return np.array(sums), np.array([backend.download(field) for field in (odd, x, p, r)])


@pytest.mark.parametrize(
    ("lattice", "precision", "most_lanes", "lanes", "rhs"),
    [
        ((6, 6, 6, 6), "double", 4, 1, 1),
        ((2, 2, 2, 2), "double", 4, 1, 1),
        ((4, 6, 2, 8), "double", 2, 2, 1),  # NEON
        ((8, 4, 6, 4), "double", 4, 4, 3),  # AVX2
        ((4, 4, 4, 4), "single", 8, 8, 1),
        ((4, 4, 4, 4), "single", 16, 16, 1),  # AVX-512
        ((2, 6, 2, 16), "double", 8, 8, 1),  # all lanes along time
    ],
)
def test_quark_kernels_match_their_twins(lattice, precision, most_lanes, lanes, rhs):
    domain, links, psi = fields(lattice, rhs)
    backend = CpuBackend(domain, links, precision, most_lanes)
    assert backend.layout.lanes == lanes
    sums, results = every_kernel(backend, psi)
    twin_sums, twin_results = every_kernel(twin.TwinBackend(links), psi)
    tolerance = 1e-13 if precision == "double" else 5e-6
    np.testing.assert_allclose(results, twin_results, rtol=0, atol=tolerance)
    np.testing.assert_allclose(sums, twin_sums, rtol=tolerance)


@pytest.mark.parametrize(("precision", "lanes"), [("double", 4), ("single", 8)])
def test_the_path_for_large_lattices_gives_the_same_bits(monkeypatch, precision, lanes):
    domain, links, psi = fields((4, 4, 4, 8))
    _, cached = every_kernel(CpuBackend(domain, links, precision, lanes), psi)
    monkeypatch.setattr("joulefront.workloads.qcd.cpu.operator._CACHED_BYTES", 0)
    _, streamed = every_kernel(CpuBackend(domain, links, precision, lanes), psi)
    np.testing.assert_array_equal(streamed, cached)


def test_free_field_has_the_plane_wave_spectrum():
    lattice = (4, 6, 8, 8)
    domain = Domain.divide(lattice, Alone())
    links = domain.zeros(4, 3, 3) + np.eye(3)
    momentum = 2 * np.pi * np.array([1, 1, 3, 1.5]) / lattice  # half a unit: antiperiodic
    wave = np.exp(1j * momentum @ coordinates(lattice)).reshape(*lattice[::-1], 1, 1) * [1, 2j, 3]
    backend = CpuBackend(domain, links, "double", 4)
    twice = apply_d(backend, apply_d(backend, wave))
    np.testing.assert_allclose(-twice, (np.sin(momentum) ** 2).sum() * wave, atol=1e-13)


def test_operator_is_gauge_covariant():
    domain, links, psi = fields((4, 4, 6, 4))
    g = gauge.random_links(domain, 8)[..., 0, :, :]
    ends = np.stack([np.roll(g, -1, axis=3 - mu) for mu in range(4)], axis=4)
    turned = g[..., None, :, :] @ links @ twin.dagger(ends)
    before = apply_d(CpuBackend(domain, links, "double", 4), psi)
    after = apply_d(CpuBackend(domain, turned, "double", 4), psi @ g.swapaxes(-1, -2))
    np.testing.assert_allclose(after, before @ g.swapaxes(-1, -2), atol=1e-13)


@pytest.mark.parametrize("rho", [0.15, 0.5])
def test_gauge_kernels_match_their_twins(rho):
    domain, links, _ = fields((2, 4, 6, 4))
    rows = gauge.noise(domain, 36, 7, stream=0).reshape(links.shape)
    np.testing.assert_allclose(links, twin.reunitarised(rows), atol=1e-13)
    np.testing.assert_allclose(np.linalg.det(links), 1, atol=1e-13)
    assert gauge.plaquette(domain, links) == pytest.approx(twin.plaquette(links), abs=1e-15)
    np.testing.assert_allclose(gauge.stout(domain, links, rho), twin.stout(links, rho), atol=1e-13)


def test_noise_is_philox():
    known_answer = [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]  # Random123's, for all zeros
    assert twin.philox(np.zeros((4, 1), np.uint64), (0, 0)).ravel().tolist() == known_answer
    site, draw = np.indices((16, 3), np.uint64)
    words = twin.philox(np.stack([site, 0 * site, draw, 0 * site + 9]), (5, 1))
    expected = (np.moveaxis(words, 0, -1).astype(np.int32) + 0.5) / 2**31
    found = gauge.noise(Domain.divide((2, 2, 2, 2), Alone()), 6, seed=2**32 + 5, stream=9)
    assert found.view(np.float64).ravel().tolist() == expected.ravel().tolist()


@pytest.mark.parametrize("compiled", [True, False])
def test_cg_solves_each_right_hand_side(compiled):
    domain, links, psi = fields((4, 4, 2, 4), rhs=3)
    psi *= np.array([1, 1e-8, 0])[:, None]
    reference = twin.TwinBackend(links)
    backend = CpuBackend(domain, links, "double", 4) if compiled else reference
    solver, b = ConjugateGradient(backend, 0.2, 3), backend.upload(psi, EVEN)
    assert solver.solve(b, 1e-12, 1000).residual <= 1e-12
    x = backend.download(solver.x)
    error = 0.04 * x - apply_d(reference, apply_d(reference, x)) - backend.download(b)
    assert (abs(error).max(axis=(0, 1, 2, 3, 5)) <= [1e-11, 1e-19, 0]).all()


@pytest.mark.parametrize(("limit", "cause"), [(5, "5 iterations, the limit"), (9999, "rounding")])
def test_cg_says_why_it_did_not_converge(limit, cause):
    domain, links, psi = fields((4, 4, 4, 4))
    backend = CpuBackend(domain, links, "single", 8)
    with pytest.raises(NotConverged, match=cause):
        ConjugateGradient(backend, 0.1, 1).solve(backend.upload(psi, EVEN), 1e-10, limit)


def test_costs_are_the_customary_counts():
    assert (cost.HOP.flops, cost.CG_ITERATION.flops) == (570, 2 * 606)
    assert (cost.HOP.bytes("double", 1), cost.HOP.bytes("single", 1)) == (864, 432)


@pytest.mark.parametrize(
    ("compiler", "source", "flags"),
    [
        ("aarch64-linux-gnu-gcc", "gauge.c", "-fcx-limited-range"),
        ("aarch64-linux-gnu-gcc", "quarks.c", "-DREAL_BYTES=8 -DLANES=2 -DRHS=1"),
        ("x86_64-linux-gnu-gcc", "quarks.c", "-DREAL_BYTES=4 -DLANES=16 -DRHS=1 -mavx512f"),
    ],
)
def test_compiles_without_warnings_for_other_cpus(compiler, source, flags):
    path = Path(cpu.__file__).with_name(source)
    options = ["-O3", "-fopenmp", "-Werror", *flags.split()]
    assert build(path, options, shared=True, compiler=[tool(compiler)]).stat().st_size
