"""Do ranks and threads land on the cores and the cards that were asked for?"""

from collections import Counter
from collections.abc import Iterator

from joulefront.energy.account import Energy
from joulefront.energy.flags import SHARED
from joulefront.energy.sensors import nvml
from joulefront.machine.binding import DEFAULT, Binding
from joulefront.machine.launchers import Mpi
from joulefront.machine.topology import Core, parse_cpu_list
from joulefront.units import counted
from joulefront.verify.checks import REPORT_IT, Check, failed, first_of, passed, skipped
from joulefront.verify.evidence import Evidence, ProbeLaunch, by_host, launch_failed, not_reached
from joulefront.verify.nodes import Nodes, Programs, program

_PROGRAMS = ("layouts", "default-binding", "named-mpis", "one-node")
_CORES, _THREADS, _SMT = "ranks on cores", "threads on cores", "hardware threads"
_CARDS, _SENSED = "ranks on cards", "cards and sensors"
_GET_NVML = "Install joulefront with its extra `gpu`: cards are chosen and read through NVML"


def programs(nodes: Nodes) -> Programs:
    """Every layout that `layout: hybrid` tries, which the job derives from the node itself."""
    pool, scheduler = nodes.pool, nodes.scheduler
    place = program("place", *["--gpus"] * bool(nodes.gpus))
    if not nodes.launcher:
        return {"layouts": place | {"layout": "threads", "gpus": min(nodes.gpus, 1)}}
    derived = {"layout": "hybrid", "nodes": nodes.count, "drop_losers": False}
    found = {"layouts": place | derived | {"gpus": [1, 2][: nodes.gpus] or [0]}}
    pair = nodes.ranks(min(2, pool.cores, nodes.gpus or 2)) | {"gpus": min(nodes.gpus, 1)}
    if scheduler.launchers_may_bind and nodes.launcher.family != Mpi.family:
        found["default-binding"] = place | pair
    if nodes.named_mpis:
        found["named-mpis"] = place | pair | {"mpi": nodes.named_mpis, "bind": "compact"}
    if nodes.gpus and nodes.count > 1 and not scheduler.submits:  # a part of what the user holds
        found["one-node"] = place | {"ranks": nodes.cards, "gpus": 1, "bind": "none"}
    return found


def judge(nodes: Nodes, evidence: Evidence) -> Iterator[Check]:
    launches = evidence.of(*_PROGRAMS)
    if not launches:
        yield not_reached("placement")
        return
    if not nodes.scheduler.is_local:
        yield _cpu_count(nodes, evidence.cores)
    if faults := [f"{each.label}: {each.failure}" for each in launches if each.failure]:
        yield launch_failed("launches", first_of(faults), nodes)
    if left := evidence.unlaunched(*_PROGRAMS):
        yield not_reached(counted(len(left), "further layout"))
    worked = [each for each in launches if not each.failure]
    for name in (_CORES, _THREADS, _SMT):
        if own := [each for each in worked if _kind(each) == name]:
            yield _binding(name, own, nodes, evidence.cores)
        elif faults or left:
            yield skipped(name, "no such launch worked")
        elif name == _THREADS:
            yield skipped(name, "no rank has room for two threads")
        elif name == _SMT and not nodes.gpus:
            yield skipped(name, "each core has only one")
    if nodes.gpus and worked:
        yield from _cards(worked, nodes)


def _cpu_count(nodes: Nodes, cores: list[Core]) -> Check:
    name, found, counted_cpus = "CPUs of a node", sum(len(c.cpus) for c in cores), nodes.pool.cpus
    if found < counted_cpus:
        text = f"the scheduler counts {counted_cpus}, and a job may use only {found}"
        return failed(name, text, nodes.cure("cpus", REPORT_IT))
    return passed(name, f"a job may use the {counted_cpus} that the scheduler counts")


def _kind(probe: ProbeLaunch) -> str:
    style = probe.entry.factors.get("bind", DEFAULT)
    if style == "none":
        return ""
    return _SMT if style.endswith("-smt") else _THREADS if probe.layout.threads > 1 else _CORES


def _binding(name: str, launches: list[ProbeLaunch], nodes: Nodes, cores: list[Core]) -> Check:
    of_ranks, of_threads = [], []
    for each in launches:
        binding = Binding(each.entry.factors.get("bind", DEFAULT), each.layout, cores)
        reported = [(record["host"], parse_cpu_list(record["cpus"])) for record in each.records]
        if doubts := binding.doubts(reported):
            of_ranks.append(f"{each.label}: {doubts[0].partition(': ')[2] or doubts[0]}")
        elif fault := _thread_fault(each, binding):
            of_threads.append(f"{each.label}: {fault}")
    if of_ranks:
        cure = (
            "Remove binding options from the launcher in the profile's site.yaml, and those that "
            "your environment sets for it; or name another launcher there"
        )
        return failed(name, first_of(of_ranks + of_threads), nodes.launcher_cure("binding", cure))
    if of_threads:
        cure = (
            "Unset what overrules OMP_NUM_THREADS, OMP_PLACES and OMP_PROC_BIND, such as "
            "OMP_THREAD_LIMIT, OMP_DYNAMIC, KMP_AFFINITY or GOMP_CPU_AFFINITY"
        )
        return failed(name, first_of(of_threads), cure)
    return passed(name, f"as asked for, in {counted(len(launches), 'layout')}")


def _thread_fault(probe: ProbeLaunch, binding: Binding) -> str:
    """Each thread must stay on a core, or a hardware thread, that no other has."""
    core_of = {cpu: core.cpus for core in binding.cores for cpu in core.cpus}
    unit, asked = "hardware thread" if binding.uses_smt else "core", probe.layout.threads
    for record in probe.records:
        cpus = parse_cpu_list(record["threads_on"])
        units = [[cpu] if binding.uses_smt else core_of.get(cpu, [cpu]) for cpu in cpus]
        if record["threads"] != asked:
            return f"a rank on {record['host']} had {counted(record['threads'], 'thread')}"
        if asked > 1 and record["widest"] > max(map(len, units)):
            return f"a thread on {record['host']} was free to move over {record['widest']} CPUs"
        if (used := len({each[0] for each in units})) < asked:
            return f"the threads of a rank on {record['host']} shared {counted(used, unit)}"
    return ""


def _cards(launches: list[ProbeLaunch], nodes: Nodes) -> Iterator[Check]:
    if all(record["cards"] is None for each in launches for record in each.records):
        yield skipped(_CARDS, "the nodes have no CUDA driver, which tells the cards apart")
        return
    if faults := [f"{each.label}: {fault}" for each in launches if (fault := _card_fault(each))]:
        cure = "Unset CUDA_VISIBLE_DEVICES, also in your login scripts and the launcher's options"
        cure = nodes.launcher_cure("cards", cure) if _nvml_rows(launches) else _GET_NVML
        yield failed(_CARDS, first_of(faults), cure)
    else:
        yield passed(_CARDS, f"each had its own, by UUID, in {counted(len(launches), 'layout')}")
    yield _sensed(launches, nodes)


def _card_fault(probe: ProbeLaunch) -> str:
    for record in probe.records:
        if len(cards := record["cards"] or []) != probe.layout.gpus:
            return f"a rank on {record['host']} saw {counted(len(cards), 'card')}"
    users = Counter((record["host"], card) for record in probe.records for card in record["cards"])
    (host, card), ranks = users.most_common(1)[0]
    return f"{ranks} ranks on {host} shared {card}" if ranks > 1 else ""


def _nvml_rows(launches: list[ProbeLaunch]) -> list[Energy]:
    return [row for each in launches for row in each.launch.energy if row.source == nvml.SOURCE]


def _sensed(launches: list[ProbeLaunch], nodes: Nodes) -> Check:
    if not (rows := _nvml_rows(launches)):
        return skipped(_SENSED, "NVML reads no card", _GET_NVML)
    if any(row.boundary == "gpu" and SHARED in row.flags for row in rows):
        return skipped(_SENSED, "the cards are cut into MIG slices, which have no sensor")
    faults = []
    for each in launches:
        for host, records in by_host(each.records).items():
            used = {card for record in records for card in record["cards"] or ()}
            own = (row for row in each.launch.energy if row.host == host)
            read = {row.channel for row in own if row.source == nvml.SOURCE}
            if unread := sorted(used - read):
                faults.append(f"{each.label}: a rank on {host} had {unread[0]}, which was not read")
            elif unused := sorted(read - used):
                faults.append(f"{each.label}: {unused[0]} on {host} was read, and no rank had it")
    if faults:
        cure = "Set CUDA_DEVICE_ORDER=PCI_BUS_ID, and leave CUDA_VISIBLE_DEVICES to the scheduler"
        return failed(_SENSED, first_of(faults), nodes.launcher_cure("cards", cure))
    return passed(_SENSED, "NVML read the cards that the ranks had, and no others")
