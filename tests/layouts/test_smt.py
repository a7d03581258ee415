"""The real launchers on a node that this computer is not: two sockets, with SMT.

hwloc is told of that node, and affinity.c stands in for its kernel.
"""

import re
from pathlib import Path

import pytest

from joulefront.machine.binding import Binding
from joulefront.machine.launchers import Request
from joulefront.machine.layout import Layout
from joulefront.machine.mpi import identify
from joulefront.machine.topology import Core, parse_cpu_list
from joulefront.native.build import build
from studies import succeeded
from support import installed_mpi, run

# Even CPUs are on the first socket and odd ones on the second. CPU n + 8 shares the core of CPU n.
CORES = [Core(i // 4, i // 2, 0, [n, n + 8]) for i, n in enumerate([0, 2, 4, 6, 1, 3, 5, 7])]
NUMBERS = ",".join(str(cpu) for core in CORES for cpu in core.cpus)
# By style, ranks and threads: the CPUs of each rank.
EXPECTED = {
    ("default", 1, 1): "0,8",
    ("default", 5, 1): "0,8 2,10 4,12 6,14 1,9",
    ("default", 2, 2): "0,2,8,10 4,6,12,14",
    ("compact", 2, 3): "0,2,4,8,10,12 1,3,6,9,11,14",
    ("spread", 2, 1): "0,2,4,6,8,10,12,14 1,3,5,7,9,11,13,15",
    ("compact-smt", 1, 1): "0",
    ("compact-smt", 16, 1): "0 8 2 10 4 12 6 14 1 9 3 11 5 13 7 15",
    ("spread-smt", 4, 1): "0,2,8,10 4,6,12,14 1,3,9,11 5,7,13,15",
}


def _requests():
    for (style, ranks, threads), cpus in EXPECTED.items():
        layout = Layout(1, ranks, threads)
        expected = [parse_cpu_list(each) for each in cpus.split()]
        for is_brief in (False, True):
            yield Request(layout, Binding(style, layout, CORES), is_brief=is_brief), expected


@pytest.mark.slow
@pytest.mark.parametrize("name", ["openmpi", "openmpi5", "mpich", "intel"])
def test_ranks_get_the_cores_or_threads_that_were_asked_for(name, tmp_path):
    installed = installed_mpi(name)
    mpi = identify(str(installed.launcher))
    node = installed.variables | {
        "LD_PRELOAD": str(build(Path(__file__).with_name("affinity.c"), [], shared=True)),
        "PRETENDED_CPUS": "16",
        "AFFINITIES": str(tmp_path),
        "HWLOC_SYNTHETIC": f"pack:2 numa:2 core:2 pu:2(indexes={NUMBERS})",
        "HWLOC_THISSYSTEM": "1",
    }
    say = f'echo "rank {mpi.local_rank} on $(cat "$AFFINITIES/$$")"'
    for request, expected in _requests():
        if mpi.can_bind(request.bind):
            start = mpi.arguments(request)
        else:
            start = mpi.arguments(Request(request.layout, False))
            start += request.bind.wrapper(mpi.local_rank)
        said = succeeded(run(mpi.launcher, *start, "sh", "-c", say, env=node)).stdout
        ranks = sorted((int(rank), cpus) for rank, cpus in re.findall(r"rank (\d+) on (.*)", said))
        found = [parse_cpu_list(cpus) for _, cpus in ranks]
        if name == "intel" and request.bind.is_default:  # it takes one thread of each core
            expected = [[cpu for cpu in cpus if cpu < 8] for cpus in expected]
        assert found == expected, start
        assert request.bind.doubts(("host", cpus) for cpus in found) == []


def test_pals_is_given_the_cpus_of_each_rank(study):
    """PALS runs only on a Cray. A script gives its banner, and the syntax is that of its help."""
    study.script("mpiexec", "echo mpiexec version 1.8.0 revision 0123abc")
    mpi = identify(str(study.folder / "mpiexec"))
    for request, expected in _requests():
        *_, option, value = mpi.arguments(request)
        kind, *lists = value.split(":")
        assert (option, kind, list(map(parse_cpu_list, lists))) == ("--cpu-bind", "list", expected)
    unbound = mpi.arguments(Request(Layout(2, 8, 2), False))
    assert (str(mpi), " ".join(unbound)) == ("pals 1.8.0", "-n 8 --ppn 4 --cpu-bind none")
