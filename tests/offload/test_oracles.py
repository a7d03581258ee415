"""The oracles, against closed forms and against the slowest way, and the check that uses them."""

import itertools

import numpy as np
import pytest

from joulefront.workloads.offload.algorithms import cfd
from joulefront.workloads.offload.code_lines import code_lines
from joulefront.workloads.offload.problem import Instance, algorithm
from joulefront.workloads.offload.suite import MODELS, NAMES, SIZES, Variant


@pytest.mark.parametrize("name", NAMES)
def test_one_slightly_wrong_element_of_any_output_is_noticed(name):
    problem = Instance(name, "tiny", seed=2)
    kinds = {output: problem.inputs("plain")[output].dtype for output in problem.expected}
    right = {output: array.astype(kinds[output]) for output, array in problem.expected.items()}
    assert problem.fault(right, "plain") == ""
    for output, array in right.items():
        assert not np.array_equal(array, problem.inputs("plain")[output])
        exact = array.dtype.kind == "i"
        for error in [1] if exact else [np.nan, 1e-4 * np.abs(array).max()]:
            wrong = array.copy()
            wrong.flat[-1] += error
            assert problem.fault(right | {output: wrong}, "plain").startswith("1 of ")
    assert "never copied back" in problem.fault({}, "plain")


def test_inputs_follow_from_the_seed():
    first, again, other = (
        Instance("nn", "tiny", seed).inputs("plain")["points"] for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("name", "multiples"),
    [
        ("bfs", {"nodes": 4}),
        ("nn", {"points": 4}),
        ("hotspot", {"rows": 4, "columns": 4}),
        ("srad", {"rows": 4, "columns": 4}),
        ("lud", {"order": 32}),
        ("nw", {"length": 32}),
        ("pathfinder", {"rows": 2}),
        ("dslash", {"n": 2, "nt": 2}),
    ],
)
def test_every_size_suits_the_kernels(name, multiples):
    sizes = algorithm(name).sizes
    assert len(sizes) == len(SIZES)
    assert not any(size[key] % step for size in sizes for key, step in multiples.items())


def test_a_uniform_flow_stays_uniform_away_from_the_wall():
    mesh = cfd.mesh(9, 7, np.random.default_rng(0))
    inflow = cfd._inflow(np.tile(cfd.FAR_STATE, (63, 1)), mesh["neighbours"], mesh["normals"])
    at_wall = (mesh["neighbours"] == cfd.WALL).any(axis=1)
    assert at_wall.sum() == 9 and np.abs(inflow[at_wall]).max() > 0.1
    assert np.abs(inflow[~at_wall]).max() < 1e-6
    assert mesh["volumes"].sum() == pytest.approx(63, rel=0.05)
    for cell, face in zip(*np.nonzero(mesh["neighbours"] >= 0), strict=True):
        other = mesh["neighbours"][cell, face]
        back = list(mesh["neighbours"][other]).index(cell)
        assert np.array_equal(mesh["normals"][cell, face], -mesh["normals"][other, back])


def test_the_alignment_follows_the_recurrence():
    problem = Instance("nw", "tiny", seed=2)
    (first, second), matches = (problem.inputs("plain")[name] for name in ("letters", "matches"))
    table = problem.expected["scores"]
    for i, j in itertools.product(range(len(first)), repeat=2):
        paired = table[i, j] + matches[first[i], second[j]]
        assert table[i + 1, j + 1] == max(paired, table[i, j + 1] - 4, table[i + 1, j] - 4)


def test_the_factors_multiply_to_the_matrix_without_pivoting():
    problem = Instance("lud", "small", seed=2)
    lu = problem.expected["matrix"]
    assert np.allclose(
        (np.tril(lu, -1) + np.eye(256)) @ np.triu(lu), problem.inputs("plain")["matrix"]
    )


def test_lines_of_code():
    """Of nn: its arithmetic, its kernel and its host code."""
    counts = [code_lines(Variant("nn", m, v)) for m in MODELS for v in ("plain", "optimised")]
    assert counts == [2 + 4 + 6, 2 + 6 + 6, 2 + 4 + 6, 2 + 4 + 6]
