"""The GPU back ends on one rank: on the emulator, and under the GPU script on a real GPU."""

import numpy as np
import pytest

from joulefront.native.gpu import tuning
from joulefront.native.gpu.device import Device
from joulefront.native.gpu.kernel import Kernel
from joulefront.workloads.qcd import noise
from joulefront.workloads.qcd.devices import open_stage
from joulefront.workloads.qcd.domain import Domain
from joulefront.workloads.qcd.gpu.card import Card
from joulefront.workloads.qcd.gpu.links import LinkFields
from joulefront.workloads.qcd.hmc.dynamics import Dynamics
from joulefront.workloads.qcd.hmc.multishift import MultiShift
from joulefront.workloads.qcd.hmc.theory import Numerics, Quark, Theory
from joulefront.workloads.qcd.lattice import EVEN, ODD
from joulefront.workloads.qcd.solvers import ConjugateGradient, MixedPrecision
from joulefront.workloads.ranks import Alone
from qcd.gpu_grids import assert_forces_agree, assert_quarks_agree

SMALL = (2, 4, 2, 4)
UNEVEN = (6, 4, 2, 6)  # several blocks of threads, the last not full


def link_fields(device, lattice):
    return LinkFields(Card(device, Domain.divide(lattice, Alone())))


def system(where, rhs=1, precision="double"):
    stage = open_stage(where, Alone(), SMALL, 1, 0)
    backend = stage.operator(precision)
    backend.use_links(stage.links(None))
    return stage, backend, backend.upload(noise.random_quarks(stage.domain, rhs, 5), EVEN)


@pytest.mark.parametrize(
    ("precision", "rhs"), [("double", 1), ("double", 16), ("single", 3), ("half", 7)]
)
def test_cg_iterations_are_the_twins(device, precision, rhs):
    assert_quarks_agree(link_fields(device, UNEVEN), precision, rhs)


@pytest.mark.parametrize("precision", ["double", "single"])
def test_forces_and_smearing_are_the_cpus(device, precision):
    assert_forces_agree(link_fields(device, UNEVEN), precision)


def test_tuning_tries_every_shape_and_changes_no_field(device, monkeypatch, tmp_path):
    fields = link_fields(device, SMALL)
    monkeypatch.setattr(device, "emulated", False)
    monkeypatch.setattr(tuning, "cache_folder", lambda name: tmp_path)
    assert_quarks_agree(fields, "double", 3)
    assert_forces_agree(fields, "double")
    assert len(list(tmp_path.iterdir())) == 7


@pytest.mark.parametrize(("blocks", "columns"), [(1, 1), (2, 16), (75, 13), (1025, 1), (3000, 3)])
def test_sums_over_blocks_are_numpys(device, blocks, columns):
    calculator = link_fields(device, (10, 10, 10, 20)).card.calculator
    terms = np.random.default_rng(1).integers(1000, size=(3, blocks, columns)).astype(float)
    sums = []
    for each in terms:  # the third takes the memory of the first
        device.copy(calculator.partials()[: each.size], each)
        sums.append(calculator.add_up(blocks, columns))
    assert [each.tolist() for each in sums] == terms.sum(axis=1).tolist()


def test_a_cg_iteration_is_five_launches_and_a_plain_hop_one(device, monkeypatch):
    _, backend, b = system("gpu")
    solver, odd = ConjugateGradient(backend, 0.5, 1), backend.zeros(ODD, 1)
    solver.start(b)
    solver.step()  # which tunes
    names, launch = [], Kernel.__call__
    monkeypatch.setattr(
        Kernel, "__call__", lambda *all, **more: names.append(all[0].name) or launch(*all, **more)
    )
    solver.step(solver.active(0))
    assert names == ["hop", "calculate", "hop", "calculate", "advance"]
    solver.norm2(b).max()
    names.clear()
    for _ in range(4):
        backend.hop(odd, b)
    assert names == ["hop"] * 4


def test_arithmetic_on_the_device_is_numpys(device):
    def formula(long, one):
        for _ in range(9):  # more than one launch holds
            long = (2 - long * one) / (-one + np.arange(5.0, 10)) + ~(long > 0.3)
        return np.maximum(long[:4], 0.5) ** 2

    calculator = link_fields(device, SMALL).card.calculator
    values = np.linspace(-1, 1, 5), np.array([0.7])
    assert formula(*map(calculator.holding, values)) == pytest.approx(formula(*values), rel=1e-13)


def test_the_host_waits_once_in_a_batch_and_the_solution_is_the_cpus(device, monkeypatch):
    def solved(where):
        _, backend, b = system(where)
        solver = ConjugateGradient(backend, 0.5, 1)
        solver.solve(b, 1e-8, 1000)  # which tunes
        waits.clear()
        iterations = solver.solve(b, 1e-8, 1000).iterations
        return iterations, len(waits), backend.download(solver.x)

    waits, download = [], Device.download
    monkeypatch.setattr(Device, "download", lambda *both: waits.append(1) or download(*both))
    (needed, _, expected), (done, waited, found) = solved("cpu"), solved("gpu")
    assert 30 < needed <= done < needed + 8
    assert waited <= done / 8 + 4
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10)


def test_a_mixed_solve_reaches_double_precision(device):
    stage, double, b = system("gpu", rhs=2)
    single = stage.operator("single")
    single.use_links(stage.links(None))
    solver = MixedPrecision(double, single, 0.5, 2)
    assert solver.solve(b, 1e-13, 1000).residual <= 1e-13
    assert solver.updates > 2


def test_a_batch_that_outlasts_its_solve_does_no_harm(device):
    """So heavy a quark's residual would underflow within one batch."""
    _, backend, b = system("gpu", precision="single")
    solver = MultiShift(backend, 100)
    xs = solver.solve(b, 1000, [0, 1e6], 1e-5).xs
    for x, size in zip(xs, (1e6, 2e6), strict=True):
        np.testing.assert_allclose(size * backend.download(x), backend.download(b), atol=1e-4)
    assert solver.spectrum() == pytest.approx((1e6, 1e6), rel=1e-4)


def test_a_trajectory_is_the_cpus(device):
    theory = Theory("symanzik", 3.6, (Quark(1.0, 2), Quark(2.0, 1)), stout=2)
    how = Numerics(length=0.4, steps=1, tolerance=1e-12, force_tolerance=1e-11)
    ends = []
    for where in ("cpu", "gpu"):
        stage = open_stage(where, Alone(), SMALL, 1, 0)
        dynamics = Dynamics(stage, theory, how, stage.gauge.upload(stage.links(None)))
        dh = dynamics.trajectory(7 << 32 | 5, metropolis=False).dh
        ends.append((dh, stage.gauge.download(dynamics.u), [*dynamics.quarks.spectra.values()]))
    for found, expected in zip(ends[1], ends[0], strict=True):
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)
