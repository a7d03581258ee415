"""Candidates and bindings of nodes that are constructed as sysfs trees."""

from pathlib import Path

import pytest

from joulefront.cases import target
from joulefront.cases.case import Case
from joulefront.cases.expansion import candidates
from joulefront.config.programs import Experiment
from joulefront.config.site import Site
from joulefront.machine.binding import Binding
from joulefront.machine.launchers import Request
from joulefront.machine.launchers.srun import Srun
from joulefront.machine.layout import Layout
from joulefront.machine.topology import cores_of, format_cpu_list, parse_cpu_list
from joulefront.schedulers import restore
from support import tool


def _on_cluster(site, sizes, seen):
    """A Slurm cluster, from its facts as the first release stored them in study.json."""
    pool = {"title": "p", "partition": "p", "account": None, "longest_s": None, "sockets": 2}
    pool |= sizes | {"is_shared": False}
    facts = {"name": "c", "submits": True, "pools": {"cpu": pool, "gpu": pool}}
    facts |= {"has_accounting": False, "energy_plugin": "", "slurm_conf": None}
    return target.Target(restore(facts, site, Path("/sys")), seen)


def _tree(folder, domains, smt):
    """`domains` gives each core's socket, NUMA node and L3. Siblings are numbered as Linux does."""
    count = len(domains)

    def cpus(same):
        own = (cpu for cpu in range(count * smt) if same(cpu % count))
        return format_cpu_list(list(own))

    for cpu in range(count * smt):
        core = cpu % count
        socket, numa, _ = domains[core]
        files = {
            f"cpu/cpu{cpu}/topology/physical_package_id": socket,
            f"cpu/cpu{cpu}/topology/thread_siblings_list": cpus(core.__eq__),
            f"cpu/cpu{cpu}/cache/index2/level": 2,
            f"cpu/cpu{cpu}/cache/index2/shared_cpu_list": cpus(core.__eq__),
            f"cpu/cpu{cpu}/cache/index3/level": 3,
            f"cpu/cpu{cpu}/cache/index3/shared_cpu_list": cpus(
                lambda other, core=core: domains[other] == domains[core]
            ),
            f"node/node{numa}/cpulist": cpus(lambda other, numa=numa: domains[other][1] == numa),
        }
        for name, text in files.items():
            path = folder / "devices/system" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")
    return lambda cpuset: cores_of(parse_cpu_list(cpuset), folder)


@pytest.fixture(scope="module")
def two_sockets(tmp_path_factory):
    """2 x 8 cores x 2 threads. As on many servers, the numbers alternate between the sockets."""
    return _tree(tmp_path_factory.mktemp("sys"), [(i % 2,) * 3 for i in range(16)], smt=2)


@pytest.fixture(scope="module")
def many_numa(tmp_path_factory):
    """2 sockets x 4 NUMA nodes x 2 caches x 8 cores."""
    domains = [(i // 64, i // 16, i // 8) for i in range(128)]
    return _tree(tmp_path_factory.mktemp("sys"), domains, smt=1)


def _by_bind(found):
    binds = {each.bind for each in found}
    return {bind: {f"{c.ranks}x{c.threads}" for c in found if c.bind == bind} for bind in binds}


def _sets(**texts):
    return {bind.replace("_", "-"): set(text.split()) for bind, text in texts.items()}


def test_two_sockets_with_smt(two_sockets):
    assert _by_bind(candidates.on_cpus(two_sockets("0-31"), "hybrid")) == _sets(
        compact="16x1 4x4 2x8 1x16  12x1 3x4 1x12  8x1 2x4 1x8  4x1 1x4  2x1 1x2  1x1",
        compact_smt="32x1 4x8 2x16 1x32",
        spread="4x3 2x6 1x12  8x1 4x2 2x4 1x8  4x1 2x2 1x4  2x1 1x2",
    )


def test_a_cpuset_of_one_socket_without_its_siblings(two_sockets):
    assert _by_bind(candidates.on_cpus(two_sockets("1,3,5,7,9,11,13,15"), "hybrid")) == _sets(
        compact="8x1 2x4 1x8  6x1 1x6  4x1 1x4  2x1 1x2  1x1"
    )


def test_many_numa_domains(many_numa):
    assert _by_bind(candidates.on_cpus(many_numa("0-127"), "hybrid")) == _sets(
        compact="128x1 32x4 16x8 8x16 2x64 1x128  64x1 16x4 8x8 4x16 1x64  32x1 8x4 4x8 2x16 1x32",
        spread="64x1 32x2 16x4 8x8 2x32 1x64  32x1 16x2 8x4 2x16 1x32",
    )


def test_no_rank_straddles_the_domains_of_an_uneven_cpuset(many_numa):
    cores = many_numa("4-15,64-71")
    found = candidates.on_cpus(cores, "hybrid")
    assert {(c.ranks, c.threads) for c in found if c.ranks * c.threads == 20} == {
        (20, 1),
        (10, 2),
        (5, 4),
        (1, 20),
    }
    blocks = Binding("compact", Layout(1, 5, 4), cores).cpus
    assert list(map(format_cpu_list, blocks)) == ["4-7", "8-11", "12-15", "64-67", "68-71"]


def test_a_program_with_one_kind_of_parallelism(many_numa):
    cores = many_numa("0-127")
    assert {c.threads for c in candidates.on_cpus(cores, "ranks")} == {1}
    threads = candidates.on_cpus(cores, "threads")
    assert {(c.ranks, c.threads) for c in threads} == {
        (1, n) for n in (1, 2, 4, 8, 16, 32, 64, 96, 128)
    }


def test_bindings_follow_the_sockets_and_not_the_numbers(two_sockets):
    def blocks(style, ranks, threads):
        return Binding(style, Layout(1, ranks, threads), two_sockets("0-31")).cpus

    assert blocks("compact", 2, 2) == [[0, 2, 16, 18], [4, 6, 20, 22]]
    assert blocks("compact-smt", 2, 2) == [[0, 16], [2, 18]]
    assert blocks("spread", 2, 2) == [list(range(0, 32, 2)), list(range(1, 32, 2))]


def test_what_ranks_report_is_checked(two_sockets):
    binding = Binding("compact", Layout(1, 2), two_sockets("0-31"))
    assert not binding.doubts([("a", [2]), ("a", [0, 16])])
    assert binding.doubts([("a", [0, 16]), ("a", [1, 17])]) == [
        "bind=compact was not enforced: ranks had CPUs 0,16 | 1,17, not 0,16 | 2,18"
    ]


def test_srun_is_told_the_width_and_the_order(two_sockets):
    layout = Layout(2, 8, 2)
    request = Request(layout, Binding("spread", layout, two_sockets("0-31")))
    wanted = {"--cpus-per-task=4", "--distribution=block:block", "--cpu-bind=cores"}
    assert wanted <= set(Srun.arguments(request))


@pytest.mark.parametrize("bind", [None, "compact"])
def test_open_mpi_is_not_asked_to_bind_a_rank_to_two_sockets(two_sockets, bind):
    """Version 5 would refuse to start it."""
    pool = {"nodes": 1, "cpus": 32, "cores": 16, "gpus": 0}
    site = Site(launcher=tool("mpiexec.openmpi"))
    there = _on_cluster(site, pool, {"c/p": two_sockets("0-31")})

    def command(ranks, threads):
        layout = Layout(1, ranks, threads)
        return str(there.command(Case("p", Experiment(), layout, ("p",), mpi="default", bind=bind)))

    assert "PE=8 --bind-to core" in command(2, 8)
    assert "--bind-to none" in command(1, 16)
    assert command(1, 16).endswith("taskset -c 0-31 p")


def test_a_cluster_has_its_own_nodes_layouts(study, monkeypatch, many_numa):
    """Slurm's description serves until a job has seen a node."""
    pool = {"nodes": 4, "cpus": 128, "cores": 128, "gpus": 4}

    def layouts(seen, **keys):
        there = _on_cluster(Site(), pool, seen)
        monkeypatch.setattr("joulefront.cases.plan.Target", lambda *_: there)
        study.configure(programs={"p": {"run": "true", "layout": "hybrid"} | keys})
        return {(*vars(case.layout).values(), case.bind) for case in study.plan().cases.values()}

    one_for_each_numa = (2, 16, 16, 0, "compact")
    assert (2, 4, 64, 0, "compact") in layouts({}, nodes=2)
    assert one_for_each_numa not in layouts({}, nodes=2)
    found = layouts({"c/p": many_numa("0-127")}, nodes=[1, 2])
    assert one_for_each_numa in found
    assert len(found) <= candidates.MOST
    on_gpus = layouts({}, gpus=1)
    assert {(ranks, threads) for _, ranks, threads, *_ in on_gpus} == {
        (ranks, threads) for ranks in (1, 2, 4) for threads in (1, 4, 32)
    }
