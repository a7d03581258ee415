"""Does MPI work across the nodes, and do ranks rest there while they wait?"""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

from joulefront.units import counted, format_duration
from joulefront.verify.checks import REPORT_IT, Check, failed, passed, skipped
from joulefront.verify.evidence import Evidence, ProbeLaunch, not_reached
from joulefront.verify.nodes import Nodes, Programs, program

MOST_CPU_SHARE = 0.25  # of a core, for a rank that rests
MOST_SLOWING = 0.25
_MPI, _WAITING, _PROGRAM = "MPI", "low-power waiting", "wait"
_MPI_CURE = (
    "Name the launcher of the MPI that mpi4py loads as `launcher` in the profile's site.yaml, and "
    "its modules as `modules`"
)
_WAITING_CURE = f"Leave `wait: lowpower` out of studies here. {REPORT_IT}"


def programs(nodes: Nodes) -> Programs:
    if not nodes.launcher or nodes.are_checked_as_cpus:
        return {}
    pool = nodes.pool
    on_each_node = max(min(2, pool.cores, nodes.gpus or 2), 2 // nodes.count)
    keys = nodes.ranks(on_each_node) | {"gpus": min(nodes.gpus, 1), "oversubscribe": True}
    waits = program("wait", seconds=min(nodes.load_s / 2, 2))
    return {_PROGRAM: waits | keys | {"knobs": {"wait": ["stock", "lowpower"]}}}


def judge(nodes: Nodes, evidence: Evidence) -> Iterator[Check]:
    if not programs(nodes):
        return
    by_policy = {each.entry.factors["wait"]: each for each in evidence.of(_PROGRAM)}
    stock, resting = by_policy.get("stock"), by_policy.get("lowpower")
    if not stock:
        yield from map(not_reached, (_MPI, _WAITING))
    elif fault := _fault(stock):
        yield failed(_MPI, fault, nodes.launcher_cure("mpi", _MPI_CURE))
        yield skipped(_WAITING, "MPI does not work without it either")
    else:
        where = f"{stock.layout.ranks} ranks on {counted(len(stock.launch.hosts), 'node')}"
        yield passed(_MPI, f"{where} ran as one job, with the right answer")
        yield _compared(stock, resting) if resting else not_reached(_WAITING)


def _fault(probe: ProbeLaunch) -> str:
    if probe.failure:
        return f"the launch failed: {probe.failure}"
    if sizes := {record["size"] for record in probe.records} - {probe.layout.ranks}:
        return f"{probe.layout.ranks} ranks ran as jobs of {min(sizes)}"
    wrong = [record["rank"] for record in probe.records if not record["is_right"]]
    return f"rank {min(wrong)} got a wrong answer" if wrong else ""


def _waiters(probe: ProbeLaunch) -> list[dict[str, Any]]:
    return sorted(probe.records, key=lambda record: record["rank"])[:-1]


def _compared(stock: ProbeLaunch, resting: ProbeLaunch) -> Check:
    if fault := _fault(resting):
        cure = f"Its library is built on the nodes, with the MPI's mpicc and mpi.h. {REPORT_IT}"
        return failed(_WAITING, fault, cure)
    answers = [{r["rank"]: r["answer"] for r in each.records} for each in (stock, resting)]
    if answers[0] != answers[1]:
        return failed(_WAITING, "the answer has other bits than without it", _WAITING_CURE)
    stock_s, resting_s = (max(r["step_s"] for r in each.records) for each in (stock, resting))
    if resting_s > (1 + MOST_SLOWING) * stock_s:
        text = f"a step took {format_duration(resting_s)}, in place of {format_duration(stock_s)}"
        return failed(_WAITING, text, _WAITING_CURE)
    before = fmean(record["cpu_share"] for record in _waiters(stock))
    busiest = max(_waiters(resting), key=lambda record: record["cpu_share"])
    after = busiest["cpu_share"]
    figures = f"{after:.0%} of a core, against {before:.0%} without it"
    if after > MOST_CPU_SHARE:
        text = f"a waiting rank on {busiest['host']} still used {figures}"
        cure = (
            f"Switch off the MPI's progress threads, if it has any. Otherwise: {REPORT_IT.lower()}"
        )
        return failed(_WAITING, text, cure)
    if before < 2 * after:
        because = f"this MPI rests by itself, or had too few cores: with it a rank used {figures}"
        return skipped(_WAITING, because)
    where = "across nodes" if len(resting.launch.hosts) > 1 else "on one node"
    return passed(_WAITING, f"{where}: the same answer, and {figures}")
