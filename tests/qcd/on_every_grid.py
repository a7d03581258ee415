"""Run on four ranks: each way to cut a lattice must give what the whole lattice gives."""

import numpy as np

from joulefront.workloads.qcd import noise, twin
from joulefront.workloads.qcd.cpu import operator
from joulefront.workloads.qcd.cpu.gauge import CpuGauge
from joulefront.workloads.qcd.cpu.half import CpuHalfBackend
from joulefront.workloads.qcd.cpu.library import host_kernels
from joulefront.workloads.qcd.cpu.operator import CpuBackend
from joulefront.workloads.qcd.domain import Domain
from joulefront.workloads.qcd.lattice import EVEN, ODD, Sublattice
from joulefront.workloads.qcd.solvers import ConjugateGradient, MixedPrecision
from joulefront.workloads.ranks import Alone, world
from qcd.forces import forces

CASES = [  # with the lanes, and the reals of a link
    ((4, 4, 4, 8), (1, 1, 1, 4), 4, 8),
    ((8, 4, 6, 4), (2, 2, 1, 1), 4, 11),  # lanes and ranks both cut x
    ((2, 2, 2, 32), (1, 1, 1, 4), 4, 11),  # and here time
    ((2, 2, 16, 16), (1, 1, 2, 2), 16, 8),
    ((6, 6, 6, 6), (2, 1, 1, 2), 1, 11),  # odd blocks
    ((4, 6, 12, 2), (1, 1, 4, 1), 2, 11),
    ((4, 4, 6, 16), (1, 1, 1, 4), 1, 11),  # an interior of several pieces
]


def assert_mixed_solve_agrees(part, whole, mine, double):
    """Its iterations are replayed, with their halos and sums, and are in temporal gauge."""
    half, reference = CpuHalfBackend(part, 4), twin.TwinBackend(noise.random_links(whole, 3))
    half.use_links(noise.random_links(part, 3))
    mixed = MixedPrecision(double, half, 1, 1, CpuBackend(part, "single", 4, 8))
    plain = ConjugateGradient(reference, 1, 1)
    found = mixed.solve(double.upload(noise.random_quarks(part, 1, 3), EVEN), 1e-6, 99)
    expected = plain.solve(reference.upload(noise.random_quarks(whole, 1, 3), EVEN), 1e-6, 99)
    assert found.iterations <= expected.iterations + 1
    x = part.inner(double.download(mixed.outer.x))
    np.testing.assert_allclose(x, reference.download(plain.x)[mine], rtol=0, atol=1e-5)


ranks = world()
host_kernels()["use_threads"](1 + ranks.rank % 2)
operator._PIECE_SITES = 20
for lattice, grid, lanes, link_reals in CASES:
    whole, part = (
        Domain.divide(lattice, Alone()),
        Domain(ranks, Sublattice(lattice, grid, ranks.rank)),
    )
    spans = zip(part.block.origin, part.block.extents, strict=True)
    mine = tuple(slice(first, first + count) for first, count in spans)[::-1]
    precision, tolerance = ("single", 2e-6) if lanes == 16 else ("double", 1e-12)
    backend = CpuBackend(part, precision, lanes, link_reals)
    backend.use_links(noise.random_links(part, 3))
    assert backend.layout.lanes == lanes
    reference = twin.TwinBackend(noise.random_links(whole, 3))
    for parity in (EVEN, ODD):
        results = []
        for side, domain in ((backend, part), (reference, whole)):
            out = side.zeros(1 - parity, 1)
            norm = side.total(side.hop(out, side.upload(noise.random_quarks(domain, 1, 3), parity)))
            results.append((norm, domain.inner(side.download(out))))
        (norm, found), (twin_norm, expected) = results
        np.testing.assert_allclose(found, expected[mine], rtol=0, atol=tolerance)
        np.testing.assert_allclose(norm, twin_norm, rtol=tolerance)
    if lanes == 4:
        assert_mixed_solve_agrees(part, whole, mine, backend)
    if whole.sites < 1500:
        found, loops = forces(CpuGauge(part, 8), backend)
        expected, all_loops = forces(
            CpuGauge(whole, 8), CpuBackend(whole, precision, lanes, link_reals)
        )
        np.testing.assert_allclose(found, expected[mine], rtol=0, atol=tolerance)
        np.testing.assert_allclose(loops, all_loops, rtol=tolerance, atol=1e-11)
if ranks.rank == 0:
    print(len(CASES), "grids agree")
