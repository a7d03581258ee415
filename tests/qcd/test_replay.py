"""Loops that C replays from a tape must do just what they do step by step in Python."""

import numpy as np
import pytest

from joulefront.workloads.qcd.backend import Loop, repeat
from joulefront.workloads.qcd.cpu.library import host_kernels
from joulefront.workloads.qcd.hmc.multishift import MultiShift
from joulefront.workloads.qcd.lattice import EVEN
from joulefront.workloads.qcd.solvers import ConjugateGradient
from qcd.fields import fields, operator


class Stepwise:
    """The same back end, but no Replayer."""

    def __init__(self, backend):
        self._backend = backend

    def __getattr__(self, name):
        return getattr(self._backend, name)


@pytest.fixture(params=[(1, "passive"), (2, ""), (3, "passive")], ids=str)
def team(request, monkeypatch):
    """Without a policy the threads meet at our own barrier, else at OpenMP's."""
    threads, policy = request.param
    monkeypatch.setenv("OMP_WAIT_POLICY", policy)
    host_kernels()["use_threads"](threads)
    yield
    host_kernels()["use_threads"](1)


@pytest.mark.usefixtures("team")
@pytest.mark.parametrize("rhs", [1, 3])
def test_cg_gives_the_same_bits(rhs):
    domain, links, psi = fields((4, 4, 4, 4), rhs)
    psi *= np.array([1, 1e-3, 0])[:rhs, None]
    backend, results = operator(domain, links, "double", 4), []
    backend.steps_at_once = 7
    for side in (backend, Stepwise(backend)):
        solver = ConjugateGradient(side, 1, rhs)
        target = 1e-10 * solver.start(backend.upload(psi, EVEN))[0] * np.ones(rhs)
        counts = [solver.iterate(target, limit) for limit in (0, 9, 99, 99)]
        results.append((counts, solver.rr, backend.download(solver.x)))
    np.testing.assert_equal(*results)
    assert counts[:2] == [0, 9]
    assert 0 == counts[3] < counts[2] < 99


def test_multishift_gives_the_same_bits():
    domain, links, psi = fields((4, 4, 4, 4))
    backend, results = operator(domain, links, "double", 4), []
    backend.steps_at_once = 7
    for side in (backend, Stepwise(backend)):
        solver = MultiShift(side, 999)
        solved = solver.solve(backend.upload(psi, EVEN), 0.3, [0.01, 0.5, 4, 90], 1e-8)
        xs = [backend.download(x) for x in solved.xs]
        results.append((solved.iterations, solved.shift_updates, solver.spectrum(), xs))
    np.testing.assert_equal(*results)
    assert solved.iterations / 2 < solved.shift_updates < 2 * solved.iterations


def test_parts_of_the_state_may_swap_and_a_failed_recording_leaves_no_trace():
    backend = operator(*fields((4, 4, 4, 4))[:2], "double", 4)
    state = np.array([0.0]), np.array([1.0])
    with pytest.raises(TypeError, match="cannot look at its coefficients"):
        repeat(backend, Loop(lambda a, b: (a, b) if a > b else (b, a), state), 5)
    fibonacci = Loop(lambda a, b: (b, a + b), state, lambda a, _: a * -1 > -50, logged=1)
    steps, last, log = repeat(backend, fibonacci, 99)
    assert (steps, np.ravel(last).tolist()) == (10, [55, 89])
    assert np.ravel(log).tolist() == [1, 1, 2, 3, 5, 8, 13, 21, 34, 55]
