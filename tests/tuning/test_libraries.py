"""The settings, held against the real libraries."""

from pathlib import Path

import pytest

from joulefront.cases.expansion.tuning import EAGER, settings_of
from joulefront.machine.launchers import FAMILIES
from joulefront.machine.mpi import identify
from studies import succeeded
from support import QUICK_MPI, installed_mpi, run

# Ranks that outnumber the free cores would each spin through their turn.
_YIELD = {
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",
    "I_MPI_THREAD_YIELD": "3",
    "I_MPI_THREAD_SLEEP": "50",
}


@pytest.fixture(
    scope="module", params=[*(each.family for each in FAMILIES if each.algorithms), "openmpi5"]
)
def library(request):
    mpi = installed_mpi(request.param)
    program = mpi.compile(Path(__file__).with_name("effects.c"))

    def effects(ranks, variables, *names):
        environment = QUICK_MPI | _YIELD | variables
        done = succeeded(run(*mpi.mpiexec(ranks), program, *names, env=environment))
        assert "MPI startup()" not in done.stdout + done.stderr  # how Intel MPI refuses a setting
        return dict(line.split(" = ") for line in done.stdout.splitlines() if " = " in line)

    return identify(str(mpi.launcher)), effects


@pytest.mark.slow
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


@pytest.mark.parametrize("library", ["openmpi", "openmpi5"], indirect=True)
def test_a_sites_own_choice_does_not_displace_the_named_algorithm(library, tmp_path):
    mpi, effects = library
    rules, site = tmp_path / "rules", tmp_path / "site.conf"
    rules.write_text("1\n2\n1\n1\n1\n0 1 0 0\n")  # Allreduce, on any ranks and size: linear
    by_rules = f"coll_tuned_use_dynamic_rules=1\ncoll_tuned_dynamic_rules_filename={rules}"
    for choice in (by_rules, "coll_sm_priority=90"):
        site.write_text(f"{choice}\n")
        variables = {"OMPI_MCA_mca_base_param_files": str(site)}
        ring = effects(4, variables | mpi.algorithm("allreduce", "ring"))
        assert ring["allreduce"] == "|".join(["1024,1024,1024,"] * 4)


def test_the_eager_limit_moves(library):
    mpi, effects = library
    nodes, transport = 1, {}
    if mpi.family == "intel":  # its limit is the network's
        nodes = 2
        transport = {"I_MPI_FABRICS": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
    variables = settings_of(mpi, EAGER, nodes)["eager:128KiB"]
    # No default lies in this range. Some count their header against the limit.
    assert int(effects(2, variables | transport)["eager"]) in (2**16, 2**17)
