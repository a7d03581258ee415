"""`measure` against the definitions of its observables, which share no code with the package.

Loops are walked link by link, and the Dirac matrix is written out and inverted.
"""

from functools import cache
from itertools import combinations, permutations

import numpy as np
import pytest
from scipy.linalg import expm

from device.emulator import emulated
from qcd.fields import answer, load
from qcd.test_files import nersc

LATTICE = (4, 2, 2, 6)
SITES = np.array([*np.ndindex(LATTICE[::-1])])[:, ::-1]  # (x, y, z, t), in the order of a file
X, Y, Z, T = DIRECTIONS = 1, 2, 3, 4  # a negative one goes backwards
MASS, RHO = 0.3, 0.12


def dagger(matrices):
    return matrices.conj().swapaxes(-1, -2)


def in_algebra(matrices):
    part = (matrices - dagger(matrices)) / 2
    return part - np.einsum("...aa,bc->...bc", part, np.eye(3) / 3)


def neighbours(step):
    moved = SITES + np.sign(step) * np.eye(4, dtype=int)[abs(step) - 1]
    return np.ravel_multi_index(moved.T, LATTICE, mode="wrap", order="F")


def walk(links, *steps):
    """The product of the links along a path, from each site."""
    product, here = np.eye(3), np.arange(len(SITES))
    for step in steps:
        there = neighbours(step)[here]
        product = product @ (links[here, step - 1] if step > 0 else dagger(links[there, -step - 1]))
        here = there
    return product


def mean_trace(links, paths):
    return np.mean([np.linalg.trace(walk(links, *path)) for path in paths]) / 3


@cache
def field(stout):
    """Links [site][direction]. Those in time are the rougher, so that space and time differ."""
    if not stout:
        real, imaginary = np.random.default_rng(1).normal(size=(2, len(SITES), 4, 3, 3))
        return expm(in_algebra(real + 1j * imaginary) * np.reshape([0.3, 0.3, 0.3, 0.5], (4, 1, 1)))
    links, turns = field(stout - 1), []
    for mu in DIRECTIONS:
        sides = [sign * nu for nu in DIRECTIONS if nu != mu for sign in (1, -1)]
        turns.append(expm(RHO * in_algebra(sum(walk(links, nu, mu, -nu, -mu) for nu in sides))))
    return np.stack(turns, axis=1) @ links


def loops(links):
    def plaquette(planes):
        return mean_trace(links, [(mu, nu, -mu, -nu) for mu, nu in planes]).real

    rectangles = [(mu, mu, nu, -mu, -mu, -nu) for mu, nu in permutations(DIRECTIONS, 2)]
    polyakov = mean_trace(links, [[T] * LATTICE[3]])
    return {
        "plaquette": plaquette(combinations(DIRECTIONS, 2)),
        "plaquette_spatial": plaquette(combinations((X, Y, Z), 2)),
        "plaquette_temporal": plaquette((mu, T) for mu in (X, Y, Z)),
        "rectangle": mean_trace(links, rectangles).real,
        "link_trace": mean_trace(links, [[mu] for mu in DIRECTIONS]).real,
        "polyakov_re": polyakov.real,
        "polyakov_im": polyakov.imag,
    }


@cache
def inverse_dirac_matrix(stout):
    forward = np.zeros((len(SITES), 3, len(SITES), 3), complex)
    for mu in DIRECTIONS:
        for site, (place, neighbour) in enumerate(zip(SITES, neighbours(mu), strict=True)):
            crosses_the_end_of_time = mu == T and place[3] == LATTICE[3] - 1
            sign = (-1) ** (place[: mu - 1].sum() + crosses_the_end_of_time)
            forward[site, :, neighbour] += sign * field(stout)[site, mu - 1] / 2
    forward = forward.reshape(3 * len(SITES), -1)
    return np.linalg.inv(MASS * np.eye(len(forward)) + forward - dagger(forward))


def measured(capsys, folder, stout, *options):
    (folder / "field").write_bytes(nersc(field(0).reshape(*LATTICE[::-1], 4, 3, 3)))
    settings = "--mass", MASS, "--stout", stout, "--rho", RHO, "--threads", 1, "--json"
    return answer(capsys, "measure", folder / "field", *settings, *options)


def assert_definitions(found, stout):
    assert found["verified"]
    expected = loops(field(stout))
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-12)
    from_the_origin = inverse_dirac_matrix(stout)[:, :3].reshape(LATTICE[3], -1)
    assert found["pion"] == pytest.approx((abs(from_the_origin) ** 2).sum(axis=1), rel=1e-9)


@pytest.mark.parametrize("stout", [0, 1, 2])
def test_measure_gives_what_the_definitions_give(capsys, tmp_path, stout):
    found = measured(capsys, tmp_path, stout, "--sources", 100, "--save", tmp_path / "smeared")
    assert_definitions(found, stout)
    exact = np.trace(inverse_dirac_matrix(stout)).real / len(SITES)
    assert abs(found["condensate"] - exact) < 4 * found["condensate_error"] < 0.05 * exact
    saved = load(tmp_path / "smeared")[1].reshape(-1, 4, 3, 3)
    np.testing.assert_allclose(saved, field(stout), rtol=0, atol=1e-13)


def test_the_emulated_gpu_gives_them_too_and_the_cpus_condensate(capsys, tmp_path):
    on_cpu = measured(capsys, tmp_path, 1, "--sources", 3)
    with emulated():
        found = measured(capsys, tmp_path, 1, "--sources", 3, "--device", "gpu")
    assert found["device"] == "emulator"
    assert_definitions(found, 1)
    for name in ("condensate", "condensate_error"):  # the noise is the same
        assert found[name] == pytest.approx(on_cpu[name], abs=1e-9)
