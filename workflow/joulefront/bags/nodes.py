"""The real nodes of a bag, as a backend of the search loop: this computer, or those of our job."""

import json
import os
import pickle
import socket
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from joulefront import schedulers, secrets
from joulefront.bags import dispatch, journal
from joulefront.bags.folder import BagFolder
from joulefront.bags.metering import EnergyReader
from joulefront.bags.slots import SlotSettings, Task
from joulefront.config.bags import Bag
from joulefront.config.site import Site
from joulefront.config.study import EnergySettings
from joulefront.errors import BadInput, JoulefrontError
from joulefront.launch import process
from joulefront.launch.command import Command
from joulefront.launch.crash import crash
from joulefront.launch.node_group import Job, this_computer
from joulefront.launch.node_monitor import NodeDescription, NodeOrder, NodeReport
from joulefront.machine.disks import require_room
from joulefront.machine.layout import Layout
from joulefront.machine.locks import machine
from joulefront.machine.topology import usable_cores
from joulefront.search.bag_space import Configuration, NodeType
from joulefront.search.prober import BatchRequest, BatchResult
from joulefront.units import format_duration

_IDLE_S = 1.0
_HICCUP_S = 0.5  # so short a delay says nothing about a configuration
_WAVES_A_NODE = 4  # a probe takes one more node only if it can fill that one so many times


class BagNodes:
    def __init__(
        self,
        bag: Bag,
        tasks: Sequence[Task],
        folder: BagFolder,
        energy: EnergySettings,
        site: Site,
        stack: ExitStack,
    ) -> None:
        """The nodes are held until `stack` is closed."""
        self._bag, self._tasks, self._folder = bag, tasks, folder
        self._scheduler = scheduler = schedulers.detect(site)
        self.places = {task.key: place for place, task in enumerate(tasks)}  # a probe's task ids
        self.flags: set[str] = set()
        self._tried: set[int] = set()
        self._untraced = journal.why_untraced(chain.from_iterable(folder.batches()))
        job, sensors = scheduler.current_job(), energy.sensors()
        if not job:
            stack.enter_context(machine(alone=True))
        if job and job.nodes != [socket.gethostname().partition(".")[0]]:
            self._all = stack.enter_context(scheduler.hold(sensors, job.nodes))
        else:
            self._all = stack.enter_context(this_computer(sensors))
        types = [_node_type(node, self._all.job, at) for at, node in enumerate(self._all.nodes)]
        # Nodes of one type may hold unequal numbers of GPUs, and all must have what is planned.
        fewest_last = sorted(types, key=lambda each: -each.gpus)
        self.types = list({each.name: each for each in [*types, *fewest_last]}.values())
        self.hosts: dict[str, list[str]] = {}  # by node type
        for node, each in zip(self._all.nodes, types, strict=True):
            self.hosts.setdefault(each.name, []).append(node.host)
        self._groups = dict.fromkeys(self.hosts, self._all)
        if job and len(self.hosts) > 1:  # each type has its own knobs, and so its own monitors
            for name in self.hosts:
                own = [n for n, each in zip(job.nodes, types, strict=True) if each.name == name]
                self._groups[name] = stack.enter_context(scheduler.hold(sensors, own))
        self.energy = EnergyReader(self._all.nodes, self._all.idle(_IDLE_S), energy, bool(bag.gpus))
        self.require_sensors()

    def require_sensors(self) -> None:
        """Raises if the bag lists a clock or a cap of a part whose energy is only modelled."""
        unseen = [name for name in self.energy.unseen_knobs if getattr(self._bag.knobs, name)]
        if self.energy.has_lost_a_sensor and unseen:
            raise JoulefrontError(
                f"other work shares the nodes, so their energy cannot judge {unseen[0]}. Finished "
                "tasks are kept; run on quiet nodes, or leave out that knob"
            )
        if unseen:
            raise BadInput(
                "clocks and power caps cannot be compared without an energy sensor, and these "
                f"nodes have none for {unseen[0]}: see `joulefront doctor`, or leave out that knob"
            )

    def probe(self, request: BatchRequest) -> BatchResult:
        configuration, tasks = request.configuration, [self._tasks[n] for n in request.tasks]
        wanted = max(len(tasks) // (_WAVES_A_NODE * configuration.at_once), 1)
        placed = dict.fromkeys(self.hosts[configuration.node_type][:wanted], configuration)
        again = [self._tasks[place].key for place in request.tasks if place in self._tried]
        self._tried.update(request.tasks)
        path = self._folder.begin(journal.PROBE, label=str(configuration), again=again)
        limits_s = [request.limit_s and request.limit_s + _HICCUP_S, self._bag.timeout]
        limit_s = min(filter(None, limits_s), default=None)
        attempts, energy_j = self.work(path, placed, tasks, limit_s, 0)
        time_s = attempts[-1]["end_s"]
        if energy_j is None:
            raise JoulefrontError(
                f"the sensor of {self.energy.boundary} gave no figure for a probe of "
                f"{format_duration(time_s)}: it failed, or is too slow for such short tasks"
            )
        seconds = [each["slot_s"] for each in attempts]
        idle_w = sum(self.energy.idle_w[host] for host in placed) / len(placed)
        # The energy above idle is charged to the time for which the tasks would fill one node.
        node_s, full_s = time_s * len(placed), sum(seconds) / configuration.at_once
        above_idle_j = energy_j - idle_w * node_s
        return BatchResult(
            configuration=configuration,
            tasks=[self.places[each["key"]] for each in attempts],
            seconds=seconds,
            finished=[each["status"] == "ok" for each in attempts],
            busy_w=idle_w + above_idle_j / (full_s if above_idle_j > 0 else node_s),
            idle_w=idle_w,
            time_s=time_s,
            energy_j=energy_j,
        )

    def work(
        self,
        path: Path,
        placed: Mapping[str, Configuration],
        tasks: Sequence[Task],
        timeout_s: float | None,
        retries: int,
    ) -> tuple[list[journal.BagRecord], float | None]:
        """Run a batch on the `placed` hosts. Returns its attempts, and its energy if known."""
        settings = {host: self._settings(each, timeout_s) for host, each in placed.items()}
        batch = dispatch.Batch(tasks, settings, retries, path.absolute())
        used = {each.node_type: each for each in placed.values()}
        for name, each in used.items():
            # A monitor looks for the records of ranks in the order's folder, and finds none.
            order = NodeOrder(batch.journal.parent, Command([], {}, knobs=dict(each.knobs)))
            self._groups[name].begin(order)
        if self._all.job:
            cpu_s = self._on_ranks(batch)
        else:
            before_s = dispatch.own_cpu_s()
            dispatch.on_this_node(batch)
            cpu_s = dict.fromkeys(placed, dispatch.own_cpu_s() - before_s)
        reports = [r for name in used for r in self._groups[name].end() if r.trace.host in placed]
        _require_knobs(reports)
        attempts = journal.attempts(journal.records(path))
        if cause := next((each["stop"] for each in attempts if "stop" in each), None):
            raise JoulefrontError(f"{cause}. Finished tasks are kept; the others run again")
        self._untraced = self._untraced or journal.why_untraced(attempts)
        time_s = attempts[-1]["end_s"]
        read = [self.energy.read(r.trace, attempts, time_s, cpu_s[r.trace.host]) for r in reports]
        known = [total for total in read if total] if all(read) else []
        energy_j = sum(total.energy_j for total in known) if known else None
        flags = sorted({flag for total in known for flag in total.flags})
        self.flags.update(flags)
        journal.append(
            path,
            kind="end",
            makespan_s=time_s,
            energy_j=energy_j,
            energy_method=self.energy.method,
            energy_boundary=self.energy.boundary,
            energy_flags=flags,
        )
        return attempts, energy_j

    def _settings(self, each: Configuration, timeout_s: float | None) -> SlotSettings:
        _, env = self._all.placed(Command([], {"OMP_NUM_THREADS": str(each.threads)}))
        cards, logs = each.cards_by_slot(self._bag.gpus), self._folder.logs.absolute()
        return SlotSettings(each.at_once, each.factors, env, cards, timeout_s, logs, self._untraced)

    def _on_ranks(self, batch: dispatch.Batch) -> dict[str, float]:
        """Returns the CPU time of the ranks and their tasks, by host."""
        nodes = len(self._all.nodes)
        ranks = nodes * (1 + max(each.at_once for each in batch.settings.values()))
        start, environment = self._all.placed(self._scheduler.worker_command(Layout(nodes, ranks)))
        # The batch holds our environment, so it lies in a folder that only we can read.
        with tempfile.TemporaryDirectory(prefix="batch-", dir=self._folder.path) as name:
            path = Path(name).absolute() / "batch.pickle"
            path.write_bytes(pickle.dumps(batch))
            program = [sys.executable, "-m", "mpi4py", "-m", dispatch.__name__, str(path)]
            ended = process.run([*start, *program], environment, path.parent, None)
            if cause := crash([ended.usage.code], secrets.blank(ended.output)):
                self._all.require_running()
                require_room(self._folder.path)
                raise JoulefrontError(
                    f"the MPI engine ended with {cause}. Finished tasks are kept; run it again"
                )
            return dict(json.loads(dispatch.cpu_times_path(path).read_text()))


def _node_type(node: NodeDescription, job: Job | None, place: int) -> NodeType:
    """`place` is the node's among those of the job."""
    cores, gpus = node.node.cores, len(node.gpu_models)
    name = ", ".join([f"{cores}-core {node.node.cpu_model}", *sorted(set(node.gpu_models))])
    if job:
        share = job.cpus // len(job.nodes) * cores // node.node.hardware_threads
        cores = cores if job.exclusive else min(cores, max(share, 1))
        gpus = job.gpus_on(job.nodes[place])
    else:
        cores = usable_cores()
        if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
            gpus = len([card for card in visible.split(",") if card])
    return NodeType(name, cores, gpus)


def _require_knobs(reports: Sequence[NodeReport]) -> None:
    for report in reports:
        if report.not_restored:
            raise JoulefrontError(report.not_restored)
        for name, knob in report.knobs.items():
            if not knob.effective:
                raise JoulefrontError(
                    f"{report.trace.host}: {name} could not be set: {knob.reason}. Finished tasks "
                    "are kept; see `joulefront doctor`, or leave out that knob"
                )
