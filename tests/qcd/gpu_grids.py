"""The GPU's kernels against the twin and the CPU. As a program, on ways to cut between 4 ranks."""

import numpy as np

from joulefront.workloads.gpu import rank_device
from joulefront.workloads.gpu_check.qcd import Operator
from joulefront.workloads.qcd import noise
from joulefront.workloads.qcd.cpu.gauge import CpuGauge
from joulefront.workloads.qcd.cpu.library import host_kernels
from joulefront.workloads.qcd.cpu.operator import GIVENS_REALS, CpuBackend
from joulefront.workloads.qcd.domain import Domain
from joulefront.workloads.qcd.gpu import halo
from joulefront.workloads.qcd.gpu.card import Card
from joulefront.workloads.qcd.gpu.gauge import GpuGauge
from joulefront.workloads.qcd.gpu.links import LinkFields
from joulefront.workloads.qcd.gpu.operator import GpuBackend
from joulefront.workloads.qcd.lattice import Sublattice
from joulefront.workloads.ranks import Alone, world
from qcd.forces import forces

TOLERANCES = {"double": 1e-12, "single": 2e-5, "half": 2e-4}
# The last is whether MPI is handed the device's memory, which on the emulator is the host's.
CUTS = [
    ((4, 2, 4, 16), (1, 1, 1, 4), False),
    ((4, 4, 6, 2), (2, 2, 1, 1), True),
    ((6, 2, 2, 6), (2, 1, 1, 2), False),  # odd blocks
    ((2, 6, 6, 2), (1, 2, 2, 1), True),
]


def _whole_and_mine(domain):
    spans = zip(domain.block.origin, domain.block.extents, strict=True)
    mine = tuple(slice(first, first + count) for first, count in spans)[::-1]
    return Domain.divide(domain.block.lattice, Alone()), mine


def assert_quarks_agree(fields, precision, rhs):
    domain, tolerance = fields.domain, TOLERANCES[precision]
    whole, mine = _whole_and_mine(domain)
    ours = Operator.on_device(fields, noise.random_links(domain, 3), precision)
    found, rr = ours.iterated(noise.random_quarks(domain, rhs, 3), 0.5)
    twins = Operator.of_twin(noise.random_links(whole, 3), precision)
    expected, twin_rr = twins.iterated(noise.random_quarks(whole, rhs, 3), 0.5)
    np.testing.assert_allclose(domain.inner(found), expected[mine], rtol=0, atol=tolerance * rhs)
    np.testing.assert_allclose(rr, twin_rr, rtol=tolerance)


def assert_forces_agree(fields, precision):
    whole, mine = _whole_and_mine(fields.domain)
    found, loops = forces(GpuGauge(fields), GpuBackend(fields, precision))
    expected, cpu_loops = forces(CpuGauge(whole, 1), CpuBackend(whole, "double", 1, GIVENS_REALS))
    np.testing.assert_allclose(found, expected[mine], rtol=0, atol=TOLERANCES[precision])
    np.testing.assert_allclose(loops, cpu_loops, rtol=TOLERANCES[precision], atol=1e-11)


if __name__ == "__main__":
    ranks = world()
    device = rank_device(ranks)
    host_kernels()["use_threads"](1)
    for lattice, grid, is_aware in CUTS:
        halo.mpi_takes_device_memory = is_aware.__bool__
        fields = LinkFields(Card(device, Domain(ranks, Sublattice(lattice, grid, ranks.rank))))
        assert_quarks_agree(fields, "double", 3)
        assert_quarks_agree(fields, "half", 1)
        assert_forces_agree(fields, "double")
    if ranks.rank == 0:
        print(len(CUTS), "grids agree")
