"""Simulate a study's bags on each configuration that it measured.

Reference: rules, Simulated bags

A bag with neither `tasks` nor `run` is simulated on each measured configuration of its `program`.
Recorded `runtimes` are scaled by each configuration's speed. Contention is not measured, so
schedules with several tasks on a node are shown but not ranked.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from statistics import fmean

from joulefront.bags.rows import build_bag_tables
from joulefront.bags.runtimes import read_runtimes
from joulefront.bags.simulate import SimulatedNode, simulate
from joulefront.config.bags import Bag
from joulefront.config.study import Study
from joulefront.decision.choice import decide
from joulefront.decision.front import Option
from joulefront.energy.channel import MODELLED
from joulefront.energy.model import known_tdp_w, load_calibration
from joulefront.machine.topology import this_node
from joulefront.store.parquet import Row, read_table, write_table
from joulefront.store.schemas import SCHEDULES
from joulefront.units import counted, doublings

_CONTENTION = "tasks that share a node are assumed not to slow each other, which was not measured"
_OUTLIERS = "a few slow launches raise its mean, so its intervals are too narrow: measure more"


@dataclass(frozen=True)
class Worker:
    """One task on one configuration, and the nodes that it takes."""

    label: str
    runtimes: Sequence[float]
    busy_w: float
    idle_w: float | None
    nodes: int
    most_at_once: int
    case: Row  # its row of the cases table, or as much of one as is known


def _measured_workers(bag: Bag, recorded: list[float] | None, cases: list[Row]) -> Iterator[Worker]:
    """Recorded runtimes are taken to be those of the configuration with the fewest cores."""
    reference = min(cases, key=lambda case: (case["ranks"] * case["threads"], case["gpus"]))
    for case in cases:
        mean_s = fmean(case["times_s"])
        if recorded:
            slowness = mean_s / fmean(reference["times_s"])
            runtimes = [seconds * slowness for seconds in recorded]
        else:
            runtimes = list(islice(cycle(case["times_s"]), bag.count))
        cores = case["ranks"] * case["threads"]
        can_share = case["nodes"] == 1 and not case["gpus"] and case["idle_w"]
        yield Worker(
            label=case["label"],
            runtimes=runtimes,
            busy_w=case["energy_mean_j"] / mean_s,
            idle_w=case["idle_w"],
            nodes=case["nodes"],
            most_at_once=max(case["cores_per_node"] // cores, 1) if can_share else 1,
            case=case,
        )


def _recorded_worker(study: Study, recorded: list[float]) -> Worker:
    """With nothing measured, a task is one busy core of this computer, by the model."""
    node, settings = this_node(), study.energy
    model = settings.model(node, known_tdp_w(settings.sysfs), load_calibration(node.node_type))
    kind = {"energy_method": MODELLED, "energy_boundary": model.boundary}
    case = kind | {"group": "runtimes as recorded", "warnings": [model.assumptions]}
    busy_w = model.watts(1 / node.cores)
    return Worker("1 core", recorded, busy_w, model.idle_w, 1, node.cores, case)


def _schedule(bag: Bag, worker: Worker, nodes: int, at_once: int) -> Row:
    idle_w = worker.idle_w or worker.busy_w
    watts = [idle_w + tasks * max(worker.busy_w - idle_w, 0) for tasks in range(at_once + 1)]
    watts[1] = worker.busy_w
    costs = bag.switching.of_a_node(times=worker.nodes)
    outcome = simulate(
        worker.runtimes, [SimulatedNode(at_once, watts, **costs)] * (nodes // worker.nodes)
    )
    case = worker.case
    warnings = [*case["warnings"], *([_CONTENTION] if at_once > 1 else [])]
    if (high_s := case.get("time_high_s")) and fmean(case["times_s"]) > high_s:
        warnings.append(_OUTLIERS)
    if not worker.idle_w:
        warnings.append("idle power is unknown, so an idle node is charged as a busy one")
    row = {
        "group": case["group"],
        "case_id": case.get("case_id"),
        "label": f"{counted(nodes, 'node')}, {counted(at_once, 'task')} at once, {worker.label}",
        "tasks": len(worker.runtimes),
        "nodes": nodes,
        "tasks_at_once": at_once,
        "contention_measured": at_once == 1,
        **vars(outcome),
        "energy_method": case["energy_method"],
        "energy_boundary": case["energy_boundary"],
        "warnings": warnings,
    }
    # Every task is as uncertain as the measured case, and in the same direction.
    for name, source, unit in (("makespan", "time", "_s"), ("energy", "energy", "_j")):
        for end in ("low", "high"):
            if bound := case.get(f"{source}_{end}{unit}"):
                row[f"{name}_{end}{unit}"] = row[name + unit] * bound / case[source + unit]
    return row


def _ranked(bag: Bag, rows: list[Row], measured: bool) -> list[Row]:
    """A guess about contention is shown, but never recommended over a measurement."""
    rivals = [row for row in rows if row["contention_measured"] or not measured]
    # Rounded, so that the last bits of a sum do not decide between equal schedules.
    options = [
        Option(index, row["label"], {0: row["makespan_s"]}, {0: float(f"{row['energy_j']:.12g}")})
        for index, row in enumerate(rivals)
    ]
    if options:
        decision = decide(options, bag)
        for option, row in zip(options, rivals, strict=True):
            row["on_front"] = option in decision.front
            row["recommended"] = option is decision.choice
            row["remedy"] = decision.remedy or None
    return rows


def build_schedules(study: Study) -> None:
    folder = study.results / "tables"
    rows = schedule_rows(study, read_table(folder / "cases.parquet").to_pylist())
    write_table(folder / "schedules.parquet", rows, SCHEDULES)
    build_bag_tables(study)


def schedule_rows(study: Study, cases: list[Row]) -> list[Row]:
    """A bag that cannot be simulated has one row, whose `remedy` says why."""
    rows: list[Row] = []
    for name, bag in study.bags.items():
        if bag.has_commands:
            continue
        recorded = read_runtimes(bag.runtimes, bag.kind) if bag.runtimes else None
        seconds = recorded.seconds if recorded else None
        groups: dict[str, list[Row]] = defaultdict(list)
        own = [case for case in cases if bag.program in (None, case["program"])]
        for case in own:
            if case["on_front"] is not None and not case.get("rate_metric"):
                groups[case["group"]].append(case)
        rivals = [list(_measured_workers(bag, seconds, group)) for group in groups.values()]
        if seconds and not rivals and not bag.program:
            rivals = [[_recorded_worker(study, seconds)]]
        found: list[Row] = [
            row | {"bag": name, "deadline_s": bag.deadline}
            for workers in rivals
            for row in _ranked(bag, list(_schedules(bag, workers)), measured=bool(groups))
        ]
        for row in found:
            row["warnings"] += recorded.warnings if recorded else []
        remedy = "no ranked configuration that fits its node counts has been measured"
        if any(case.get("rate_metric") for case in own):
            remedy += "; launches with `rate` do unequal work, so they cannot stand for tasks"
        rows += found or [{"bag": name, "remedy": remedy, "warnings": []}]
    return rows


def _schedules(bag: Bag, workers: list[Worker]) -> Iterator[Row]:
    for worker in workers:
        for nodes in bag.nodes or doublings(bag.max_nodes):
            if nodes % worker.nodes == 0:
                for at_once in sorted({1, worker.most_at_once}):
                    yield _schedule(bag, worker, nodes, at_once)
