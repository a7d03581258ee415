"""Every wrapped call rests, and gives the bits that stock MPI gives."""

import sys

import pytest
from bench.lowpower.mpis import EACH_ITS_OWN_NODE, OVER_TCP

from joulefront.lowpower import read_profile
from lowpower.launching import YIELDING, mix, output, verdicts
from support import installed_mpi

WAITING_OPERATIONS = 35
TWO_NODES = OVER_TCP | {"MPIR_CVAR_NUM_CLIQUES": "2"}


@pytest.mark.parametrize(
    ("family", "large"),
    [("openmpi", False), ("openmpi5", False), ("mpich", False), ("mpich", True), ("intel", True)],
)
def test_the_early_rank_sleeps_in_every_call(family, large):
    mpi = installed_mpi(family)
    seen = verdicts(
        output(*mpi.mpiexec(2), *mpi.under("lowpower", [mix(mpi, large), "each", 9000]))
    )
    assert seen.keys() == {"rested"}
    assert len(seen["rested"]) == WAITING_OPERATIONS


def test_the_early_rank_sleeps_across_nodes(mpich):
    rank = mpich.under("lowpower", [mix(mpich), "each", 9000])
    seen = verdicts(output(*mpich.mpiexec(2), *rank, env=EACH_ITS_OWN_NODE))
    assert seen.keys() == {"rested"}


def test_under_spin_it_does_not(open_mpi, tmp_path):
    rank = open_mpi.under("spin", [mix(open_mpi), "each", 5], tmp_path)
    seen = verdicts(output(*open_mpi.mpiexec(2), *rank))
    assert len(seen["spun"]) > WAITING_OPERATIONS - 5  # a page fault may look like a sleep
    assert [rank.asleep_s for rank in read_profile(tmp_path).ranks] == [0, 0]


@pytest.mark.parametrize(("size", "sleeps"), [(8, False), (32_000, True)])
@pytest.mark.alone
def test_a_root_waits_for_a_late_receiver_only_where_mpi_would_hold_it(
    open_mpi, size, sleeps, tmp_path
):
    program = f"""if True:
        import time
        from mpi4py.MPI import COMM_WORLD as world
        for _ in range(5):
            time.sleep(0.1 * world.rank)
            world.Bcast(bytearray({size}))
    """
    rank = open_mpi.under("lowpower", [sys.executable, "-c", program], tmp_path)
    output(*open_mpi.mpiexec(2), *rank)
    assert (read_profile(tmp_path).ranks[0].asleep_s > 0) == sleeps


def same_as_stock(mpi, ranks, *, seed, steps=150, threads=1, copies=0, large=None, env=None):
    command = [mix(mpi, large), "random", seed, steps, threads, copies]
    stock, ours = (
        output(*mpi.mpiexec(ranks), *mpi.under(policy, command), env=YIELDING | (env or {})).split()
        for policy in ("stock", "lowpower")
    )
    assert len(set(stock)) == ranks
    assert ours == stock


@pytest.mark.slow
def test_a_random_mix_on_more_ranks_than_cores(mpi):
    same_as_stock(mpi, 5, seed=1)


def test_a_random_mix_in_many_threads(mpi):
    same_as_stock(mpi, 2, seed=2, steps=100, threads=3, large=mpi.family != "openmpi")


@pytest.mark.slow
@pytest.mark.parametrize(("ranks", "nodes"), [(3, EACH_ITS_OWN_NODE), (4, TWO_NODES)])
def test_a_random_mix_across_nodes(mpich, ranks, nodes):
    same_as_stock(mpich, ranks, seed=3, steps=300, env=nodes)


@pytest.mark.slow
def test_a_random_mix_with_more_communicators_than_counters(open_mpi):
    """They take the path that communicators across nodes take."""
    same_as_stock(open_mpi, 3, seed=4, steps=300, copies=260)


def test_failing_calls_return_the_same_errors(mpi):
    program = mix(mpi)
    stock, ours = (
        output(*mpi.mpiexec(2), *mpi.under(policy, [program, "errors"]))
        for policy in ("stock", "lowpower")
    )
    assert [line.split()[1] == "0" for line in stock.splitlines()] == [False] * 6 + [True]
    assert ours == stock
