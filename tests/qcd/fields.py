"""Fields, back ends and reference values for the tests, on one rank."""

import itertools
import json

import numpy as np
import pytest

from joulefront.workloads.qcd import noise, twin
from joulefront.workloads.qcd.__main__ import main
from joulefront.workloads.qcd.cpu.operator import GIVENS_REALS, CpuBackend
from joulefront.workloads.qcd.domain import Domain
from joulefront.workloads.qcd.io.headers import read_header
from joulefront.workloads.qcd.lattice import EVEN, ODD
from joulefront.workloads.qcd.stage import Stage
from joulefront.workloads.ranks import Alone
from support import shared


def fields(lattice, rhs=1):
    domain = Domain.divide(lattice, Alone())
    return domain, noise.random_links(domain, 7), noise.random_quarks(domain, rhs, 7)


def operator(domain, links, precision="double", most_lanes=8, link_reals=GIVENS_REALS):
    backend = CpuBackend(domain, precision, most_lanes, link_reals)
    backend.use_links(links)
    return backend


def apply_d(backend, psi):
    outputs = [backend.zeros(parity, psi.shape[4]) for parity in (EVEN, ODD)]
    for out in outputs:
        backend.hop(out, backend.upload(psi, 1 - out.parity))
    return backend.download(*outputs)


def narrowed(double, half, psi, parity):
    """A field in 16 bits."""
    y = half.zeros(parity, psi.shape[4])
    half.convert(y, double, double.upload(psi, parity))
    return y


def widened(double, half, single, y):
    """The values of a field in 16 bits, by way of a solution."""
    ones = np.ones(y.rhs)
    x, p, r, wide = (side.zeros(y.parity, y.rhs) for side in (single, half, half, double))
    half.assign(p, y)
    half.advance(x, ones, p, ones, r)
    double.convert(wide, half, x)
    return double.download(wide)


def corner_links(random, distance):
    """Signed permutations, turned a little. Each factor is at its pole, or undetermined."""
    corners = [
        np.eye(3)[list(order)] * phases
        for order in itertools.permutations(range(3))
        for phases in itertools.product([1, -1, 1j, -1j], repeat=3)
    ]
    corners = np.array([u for u in corners if abs(np.linalg.det(u) - 1) < 0.1])
    turns = (
        twin.exponential(distance * twin.traceless_antihermitian(random)) if distance else np.eye(3)
    )
    return turns @ np.resize(corners, random.shape)


def gauge_turned(domain, links):
    """A random gauge transformation, and the links after it."""
    g = noise.random_links(domain, 8)[..., 0, :, :]
    ends = np.stack([np.roll(g, -1, axis=3 - mu) for mu in range(4)], axis=4)
    return g, g[..., None, :, :] @ links @ twin.dagger(ends)


def load(path, lattice=None, as_stored=False):
    header = read_header(path, lattice)
    stage = Stage(Alone(), header.lattice, threads=1, needs=0)
    return stage, stage.links(header, as_stored=as_stored)


def answer(capsys, *arguments, status=0):
    assert main([str(word) for word in arguments]) == status
    return json.loads(capsys.readouterr().out)


def reference(name):
    return json.loads(shared("gauge/reference.json").read_text())[name]


def assert_loops(found, expected, tolerance=1e-12):
    names = {"plaquette": "plaq", "plaquette_spatial": "plaq_s", "plaquette_temporal": "plaq_t"}
    names |= {"rectangle": "rect", "link_trace": "linktr"}
    wanted = {ours: expected[theirs] for ours, theirs in names.items()}
    wanted["polyakov_re"], wanted["polyakov_im"] = expected["polyakov"]
    assert {name: found[name] for name in wanted} == pytest.approx(wanted, abs=tolerance)


def assert_reference(found, name, stout, mass):
    expected = reference(name)[f"stout{stout}"]
    assert found["verified"]
    assert_loops(found, expected)
    if quarks := expected.get(f"m={mass}"):
        assert found["pion"] == pytest.approx(quarks["C"], rel=1e-9)
    if quarks and found["sources"]:
        assert abs(found["condensate"] - quarks["trMinv_over_V"]) < 4 * found["condensate_error"]
