"""Run on four ranks: each way to cut a lattice must give what the twin gives on the whole."""

import numpy as np

from joulefront.workloads.qcd import gauge, twin
from joulefront.workloads.qcd.cpu.library import gauge_kernels
from joulefront.workloads.qcd.cpu.operator import CpuBackend
from joulefront.workloads.qcd.domain import Domain
from joulefront.workloads.qcd.lattice import EVEN, ODD, Block
from joulefront.workloads.ranks import Alone, world

CASES = [
    ((4, 4, 4, 8), (1, 1, 1, 4), 4),
    ((8, 4, 6, 4), (2, 2, 1, 1), 4),  # lanes and ranks both cut x
    ((2, 2, 2, 32), (1, 1, 1, 4), 4),  # and here time
    ((2, 2, 16, 16), (1, 1, 2, 2), 16),
    ((6, 6, 6, 6), (2, 1, 1, 2), 1),  # odd blocks
    ((4, 6, 12, 2), (1, 1, 4, 1), 2),
    ((12, 12, 12, 32), (1, 1, 1, 4), 1),  # an interior of several pieces
]

ranks = world()
gauge_kernels()["use_threads"](1)
for lattice, grid, lanes in CASES:
    whole, part = Domain.divide(lattice, Alone()), Domain(ranks, Block(lattice, grid, ranks.rank))
    spans = zip(part.block.origin, part.block.extents, strict=True)
    mine = tuple(slice(first, first + count) for first, count in spans)[::-1]
    links, all_links = gauge.random_links(part, 3), gauge.random_links(whole, 3)
    backend = CpuBackend(part, links, "single" if lanes == 16 else "double", lanes)
    assert backend.layout.lanes == lanes
    for parity in (EVEN, ODD):
        results = []
        for side, domain in ((backend, part), (twin.TwinBackend(all_links), whole)):
            out = side.zeros(1 - parity, 1)
            norm = side.total(side.hop(out, side.upload(gauge.random_quarks(domain, 1, 3), parity)))
            results.append((norm, domain.inner(side.download(out))))
        (norm, found), (twin_norm, expected) = results
        tolerance = 2e-6 if lanes == 16 else 1e-12
        np.testing.assert_allclose(found, expected[mine], rtol=0, atol=tolerance)
        np.testing.assert_allclose(norm, twin_norm, rtol=tolerance)
    smeared, all_smeared = gauge.stout(part, links, 0.1), gauge.stout(whole, all_links, 0.1)
    np.testing.assert_array_equal(part.inner(smeared), all_smeared[mine])
    assert abs(gauge.plaquette(part, smeared) - gauge.plaquette(whole, all_smeared)) < 1e-14
if ranks.rank == 0:
    print(len(CASES), "grids agree")
