"""The settings, held against the real libraries."""

from pathlib import Path

import pytest

from joulefront.cases.expansion.tuning import EAGER, settings_of
from joulefront.machine.launchers import FAMILIES
from joulefront.machine.mpi import identify
from studies import succeeded
from support import extra_mpi, run, tool

# Ranks that outnumber the free cores would each spin through their turn.
_YIELD = {
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",
    "I_MPI_THREAD_YIELD": "3",
    "I_MPI_THREAD_SLEEP": "50",
}


@pytest.fixture(scope="module", params=[each.family for each in FAMILIES if each.algorithms])
def library(request, tmp_path_factory):
    family = request.param
    if family == "openmpi":
        mpicc = Path(tool("mpicc.openmpi"))
        launcher = [tool("mpiexec.openmpi"), "--oversubscribe"]
    else:
        mpicc, launcher = extra_mpi(family) / "bin/mpicc", [extra_mpi(family) / "bin/mpiexec"]
    program, source = (
        tmp_path_factory.mktemp(family) / "effects",
        Path(__file__).parent / "effects.c",
    )
    succeeded(run(mpicc, source, "-o", program, env={"I_MPI_ROOT": str(mpicc.parents[1])}))

    def effects(ranks, variables, *names):
        done = succeeded(run(*launcher, "-n", ranks, program, *names, env=_YIELD | variables))
        assert "MPI startup()" not in done.stdout + done.stderr  # how Intel MPI refuses a setting
        return dict(line.split(" = ") for line in done.stdout.splitlines() if " = " in line)

    return identify(str(launcher[0])), effects


def test_every_algorithm_is_known_and_reductions_change(library):
    """Each launch sets the next algorithm of every collective."""
    mpi, effects = library
    lists = [list(settings_of(mpi, call, 2).values()) for call in mpi.algorithms]
    seen = []
    for index in range(max(map(len, lists))):
        variables = {k: v for each in lists for one in each[index:][:1] for k, v in one.items()}
        names = [k.removeprefix("OMPI_MCA_") for k in variables if k.lower().endswith("algorithm")]
        seen.append(effects(3, variables, *names))
        assert all(seen[-1][name] != "0" for name in names)  # 0 is the library's own choice
    assert len({each["allreduce"] for each in seen}) >= 3
    if (
        mpi.family != "mpich"
    ):  # its other tree takes no user's operator, so this probe cannot see it
        assert len({each["reduce"] for each in seen}) >= 2


def test_the_eager_limit_moves(library):
    mpi, effects = library
    nodes, transport = 1, {}
    if mpi.family == "intel":  # its limit is the network's
        nodes, transport = 2, {"I_MPI_FABRICS": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
    variables = settings_of(mpi, EAGER, nodes)["eager:128KiB"]
    # The defaults are 16 KiB at most. Some count their header against the limit.
    assert int(effects(2, variables | transport)["eager"]) in (2**16, 2**17)
