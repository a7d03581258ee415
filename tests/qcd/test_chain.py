"""The `hmc` command: its parameters, checkpoints and statistics."""

import json
import signal
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from joulefront.errors import BadInput, JoulefrontError
from joulefront.workloads.qcd.hmc.chain import run_chain
from joulefront.workloads.qcd.hmc.history import ChainHistory, read_columns, standard_error
from joulefront.workloads.qcd.hmc.parameters import read_parameters
from joulefront.workloads.ranks import Alone
from qcd.fields import load
from support import ROOT, mpiexec, run

MODULE = [sys.executable, "-m", "joulefront.workloads.qcd"]
CHAIN = {"lattice": "4x4x4x4", "action": "symanzik", "beta": 3.6, "stout": 1, "trajectories": 4}
CHAIN |= {"quarks": [{"mass": 4, "flavours": 2}], "steps": 1, "gauge_steps": 1, "warmup": 2}
CHAIN |= {"checkpoint_every": 2, "length": 0.2}


def parameters(folder, name="run", **changes):
    path = folder / f"{name}.yaml"
    lines = [f"{key}: {json.dumps(v)}" for key, v in (CHAIN | changes).items() if v is not None]
    path.write_text("\n".join(lines))
    return path


def chain(folder, name="run", **changes):
    return run_chain(Alone(), parameters(folder, name, **changes), threads=1).details


def history(folder, name="run"):
    columns = read_columns(folder / f"{name}.chain/history.csv")
    return np.array([values for column, values in columns.items() if column != "time_s"])


def checkpoint(folder, name="run"):
    return folder / f"{name}.chain/checkpoint.nersc"


def test_a_resumed_chain_is_the_same_to_the_bit(tmp_path):
    chain(tmp_path, "whole")
    chain(tmp_path, trajectories=3)
    assert chain(tmp_path)["resumed_at"] == 3
    assert checkpoint(tmp_path).read_bytes() == checkpoint(tmp_path, "whole").read_bytes()
    np.testing.assert_array_equal(history(tmp_path), history(tmp_path, "whole"))
    assert chain(tmp_path)["resumed_at"] == 4


@pytest.mark.slow
def test_a_chain_can_move_to_other_ranks(tmp_path):
    chain(tmp_path, "alone")
    for ranks, trajectories in ((4, 2), (2, 4)):
        path = parameters(tmp_path, trajectories=trajectories, save_every=4, save_format="ildg")
        done = run(*mpiexec(ranks), *MODULE, "hmc", path, "--threads", 1, timeout=120)
        assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(history(tmp_path), history(tmp_path, "alone"), rtol=1e-7, atol=1e-9)
    saved = load(tmp_path / "run.chain/gauge.000004.ildg")[1]
    np.testing.assert_allclose(saved, load(checkpoint(tmp_path, "alone"))[1], atol=1e-10)


def test_a_kill_during_a_checkpoint_leaves_the_last_one_whole(tmp_path):
    chain(tmp_path, "whole")
    chain(tmp_path, trajectories=2)
    before = checkpoint(tmp_path).read_bytes()
    # The kernel kills a process that writes past its limit: here, halfway through the links.
    code = (
        "import resource, runpy, signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL);"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (70_000, 70_000));"
        f"runpy.run_module('{MODULE[-1]}', run_name='__main__')"
    )
    done = run(sys.executable, "-B", "-c", code, "hmc", parameters(tmp_path), "--threads", 1)
    assert done.returncode == -signal.SIGXFSZ
    assert (tmp_path / "run.chain/.checkpoint.nersc.part").stat().st_size == 70_000
    assert checkpoint(tmp_path).read_bytes() == before
    assert chain(tmp_path)["resumed_at"] == 2
    np.testing.assert_array_equal(history(tmp_path), history(tmp_path, "whole"))
    assert sorted(path.name for path in (tmp_path / "run.chain").iterdir()) == [
        "checkpoint.nersc",
        "history.csv",
    ]


def test_a_chain_starts_from_a_file_beside_its_parameters(tmp_path):
    chain(tmp_path, "first", trajectories=1)
    start = "first.chain/checkpoint.nersc"
    chain(tmp_path, start=start, lattice=None, length=1e-6, trajectories=1)
    np.testing.assert_allclose(load(checkpoint(tmp_path))[1], load(tmp_path / start)[1], atol=1e-5)


def test_a_chain_resumes_only_from_its_own_start(tmp_path):
    for name in "ab":
        chain(tmp_path, name, quarks=None, trajectories=1, seed=ord(name))
        checkpoint(tmp_path, name).rename(tmp_path / name)

    def resumed_at(start, name="run", lattice=None):
        return chain(tmp_path, name, quarks=None, start=start, lattice=lattice)["resumed_at"]

    assert resumed_at("a") == resumed_at("hot", "heated", "4x4x4x4") == 0
    for other in (["b"], ["absent"], ["hot", "run", "4x4x4x4"], ["a", "heated"]):
        with pytest.raises(BadInput, match="did not start from"):
            resumed_at(*other)
    (tmp_path / "a").rename(tmp_path / "moved")
    assert resumed_at("a") == resumed_at("moved") == 4


def test_another_chains_folder_is_left_as_it_is(tmp_path):
    chain(tmp_path, trajectories=1)
    before = history(tmp_path)
    for change, message in [
        ({"beta": 4}, "another action"),
        ({"lattice": "4x4x4x8"}, "not 4x4x4x8"),
    ]:
        with pytest.raises(BadInput, match=f"{message}.*another `output`"):
            chain(tmp_path, **change)
    running = ChainHistory(tmp_path / "run.chain/history.csv")
    with pytest.raises(BadInput, match="another chain is running"):
        chain(tmp_path)
    running.close()
    np.testing.assert_array_equal(history(tmp_path), before)
    (tmp_path / "run.chain/history.csv").unlink()
    with pytest.raises(BadInput, match="lacks rows"):
        chain(tmp_path)


def test_a_history_is_dropped_only_if_the_first_checkpoint_was_still_to_come(tmp_path):
    chain(tmp_path, quarks=None)
    checkpoint(tmp_path).unlink()
    with pytest.raises(BadInput, match="no checkpoint beside it"):
        chain(tmp_path, quarks=None, checkpoint_every=3)
    assert chain(tmp_path, quarks=None, checkpoint_every=4)["resumed_at"] == 0
    assert history(tmp_path)[0].tolist() == [1, 2, 3, 4]
    (tmp_path / "history.csv").write_text("year,event\n")
    with pytest.raises(BadInput, match="no checkpoint beside it"):
        chain(tmp_path, output=".")
    assert (tmp_path / "history.csv").read_text() == "year,event\n"


def test_too_long_a_step_is_named(tmp_path):
    frozen = chain(tmp_path, "frozen", beta=40, length=1, quarks=None, warmup=0)
    assert "none was accepted" in frozen["warning"]
    assert "warning" not in chain(tmp_path, "sound")
    with pytest.raises(JoulefrontError, match="unstable: use more steps"):
        chain(tmp_path, beta=1000, length=1)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bta": 6}, "line 12: unknown key 'bta'; did you mean 'beta'"),
        ({"beta": None}, "beta is missing"),
        ({"beta": "nan"}, "line 3: beta 'nan': expected a number"),
        ({"beta": [5, 6]}, "beta: expected one value"),
        ({"action": "symanzick"}, "did you mean 'symanzik'"),
        ({"steps": 2.5}, "steps '2.5': expected a whole number"),
        ({"length": 9}, "needs more steps"),
        ({"lattice": None}, "lattice is missing"),
        ({"lattice": "4x4x4x5"}, "line 1: lattice 4x4x4x5: every extent must be even"),
        ({"quarks": 2}, "quarks: expected a list"),
        ({"quarks": [0.1]}, "expected keys and values, such as mass and flavours"),
        ({"quarks": [{"mass": 0.1, "flavours": 8, "pseudofermions": 1}]}, "at least 2"),
        ({"quarks": [{"mass": 0.1, "flavours": 2, "eigenvalues": [5, 1]}]}, "the least and the"),
    ],
)
def test_bad_parameters_are_named(tmp_path, changes, message):
    with pytest.raises(BadInput, match=f"run.yaml.*{message}"):
        read_parameters(parameters(tmp_path, **changes))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "empty"),
        (b"a: [", "not YAML"),
        (b"\xff\x00", "not YAML"),
        (b"beta: 1\nbeta: 2", "twice"),
    ],
)
def test_what_is_no_parameter_file_is_named(tmp_path, text, message):
    (tmp_path / "run.yaml").write_bytes(text)
    with pytest.raises(BadInput, match=message):
        read_parameters(tmp_path / "run.yaml")


def test_errors_allow_for_autocorrelation():
    white = np.random.default_rng(1).normal(size=50_000)
    assert standard_error(white) == pytest.approx(50_000**-0.5, rel=0.05)
    assert standard_error(lfilter([1], [1, -0.9], white)) == pytest.approx(
        10 / 50_000**0.5, rel=0.1
    )
    assert standard_error(np.arange(100.0)) is None
    with np.errstate(all="raise"):
        assert standard_error(np.full(100, 0.1)) is None
    assert standard_error(np.array([1.0, 2.0])) is None


# So short a chain cannot tell its own errors. These are the long chains', for one trajectory.
SPREADS = {
    "wilson-6.0": {"plaquette": 0.019, "exp_minus_dh": 0.15},
    "two-plus-one-stout": {"plaquette": 0.032, "rectangle": 0.043, "polyakov_re": 0.35}
    | {"condensate_1": 0.15, "condensate_2": 0.17, "exp_minus_dh": 0.05},
}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "count"), [("wilson-6.0", 400), ("two-plus-one-stout", 80)])
def test_a_short_chain_agrees_with_another_codes(tmp_path, monkeypatch, name, count):
    monkeypatch.syspath_prepend(ROOT)
    from validate.references import compare

    comparisons = compare(name, tmp_path, count, warmup=20)
    assert {each.name for each in comparisons} == set(SPREADS[name])
    for each in comparisons:
        assert replace(each, found=(each.found[0], SPREADS[name][each.name] / count**0.5)).agrees
