"""The real nodes of a bag: this computer, or those of the Slurm job that we are in."""

import os
import pickle
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from joulefront import schedulers, secrets
from joulefront.bags import dispatch, ledger
from joulefront.bags.metering import Drawn, Meter
from joulefront.bags.output import DiskFull, full_folder
from joulefront.bags.slots import DISK_FULL, Setup, Task
from joulefront.bags.space import Batch, Configuration, NodeKind
from joulefront.config.bags import Bag
from joulefront.config.site import Site
from joulefront.config.study import EnergySettings
from joulefront.energy.channel import MODELLED
from joulefront.errors import BadInput, JoulefrontError
from joulefront.launch import process
from joulefront.launch.command import Command
from joulefront.launch.node_group import Job, NodeGroup, this_computer
from joulefront.launch.node_monitor import Description, Order, Report
from joulefront.machine.layout import Layout
from joulefront.machine.locks import machine
from joulefront.machine.topology import usable_cores
from joulefront.units import format_duration

_IDLE_S = 1.0
_HICCUP_S = 0.5  # a delay that says nothing of a configuration
_WAVES_A_NODE = 4  # a probe spreads to another node only if it keeps that one so busy


class Nodes:
    def __init__(self, bag: Bag, tasks: Sequence[Task], book: ledger.Ledger, site: Site) -> None:
        self._bag, self._tasks, self._book, self._site = bag, tasks, book, site
        self.places = {task.key: place for place, task in enumerate(tasks)}  # as probes name them
        self.hosts: dict[str, list[str]] = {}  # by node type
        self.kinds: list[NodeKind] = []
        self.flags: set[str] = set()
        self._crews: dict[str, NodeGroup] = {}
        self._tried: set[int] = set()
        self._untraced = book.why_untraced()

    @contextmanager
    def held(self, settings: EnergySettings) -> Iterator[None]:
        self._scheduler = scheduler = schedulers.detect(self._site)
        job = scheduler.current_job()
        is_here = not job or job.nodes == [socket.gethostname().partition(".")[0]]
        with ExitStack() as stack:
            if not job:
                stack.enter_context(machine(alone=True))
            self._crew = node_group = stack.enter_context(
                scheduler.hold(settings.sensors(), job.nodes)
                if job and not is_here
                else this_computer(settings.sensors())
            )
            for node in node_group.nodes:
                self.hosts.setdefault(_type_name(node), []).append(node.host)
            for name, hosts in self.hosts.items():
                first = next(node for node in node_group.nodes if node.host == hosts[0])
                self.kinds.append(_kind(first, node_group.job, len(hosts)))
                self._crews[name] = node_group
                if node_group.job and len(self.hosts) > 1:  # each type has its own knobs
                    pairs = zip(node_group.job.nodes, node_group.nodes, strict=True)
                    own = [n for n, node in pairs if node.host in hosts]
                    self._crews[name] = stack.enter_context(scheduler.hold(settings.sensors(), own))
            self._set_meters(settings)
            yield

    def _set_meters(self, settings: EnergySettings) -> None:
        nodes, uses_gpu = self._crew.nodes, bool(self._bag.gpus)
        # Nodes must share a boundary, if only the model's.
        for idle in (self._crew.idle(_IDLE_S), []):
            self._meters = {node.host: Meter(node, idle, settings, uses_gpu) for node in nodes}
            if len({(m.method == MODELLED, m.boundary) for m in self._meters.values()}) == 1:
                break
        self.meter = self._meters[nodes[0].host]
        if self.meter.method == MODELLED and any(values for _, values in self._bag.knobs):
            raise BadInput(
                "clocks and power caps cannot be compared without an energy sensor, and these "
                "nodes have none: see `joulefront doctor`, or leave out the knobs"
            )

    def probe(
        self, configuration: Configuration, tasks: Sequence[int], limit_s: float | None = None
    ) -> Batch:
        wanted = max(len(tasks) // (_WAVES_A_NODE * configuration.at_once), 1)
        hosts = self.hosts[configuration.node_type][:wanted]
        again = [self._tasks[task].key for task in tasks if task in self._tried]
        self._tried.update(tasks)
        journal = self._book.begin(ledger.PROBE, label=str(configuration), again=again)
        limit_s = min(
            filter(None, [limit_s and limit_s + _HICCUP_S, self._bag.timeout]), default=None
        )
        chosen = [self._tasks[task] for task in tasks]
        attempts, drawn = self.work(
            journal, dict.fromkeys(hosts, configuration), chosen, limit_s, 0
        )
        time_s = attempts[-1]["end_s"]
        if not drawn:
            raise JoulefrontError(
                f"the sensor of {self.meter.boundary} gave no figure for a probe of "
                f"{format_duration(time_s)}: it failed, or is too slow for such short tasks"
            )
        energy_j, idle_j = sum(each.energy_j for each in drawn), sum(each.idle_j for each in drawn)
        idle_w = idle_j / time_s / len(drawn)
        full_s = sum(each.slot_s for each in drawn) / configuration.at_once
        return Batch(
            configuration=configuration,
            tasks=[self.places[each["key"]] for each in attempts],
            seconds=[each["slot_s"] for each in attempts],
            finished=[each["status"] == "ok" for each in attempts],
            busy_w=idle_w + (energy_j - idle_j) / full_s
            if energy_j > idle_j
            else energy_j / time_s / len(drawn),
            idle_w=idle_w,
            time_s=time_s,
            energy_j=energy_j,
        )

    def work(
        self,
        journal: Path,
        placed: Mapping[str, Configuration],
        tasks: Sequence[Task],
        timeout_s: float | None,
        retries: int,
    ) -> tuple[list[ledger.Record], list[Drawn]]:
        """Returns the attempts, and the energy of each of the hosts if all are known."""
        setups = {host: self._setup(each, timeout_s) for host, each in placed.items()}
        orders = dispatch.Orders(tasks, setups, retries, journal.absolute())
        used = {each.node_type: each for each in placed.values()}
        folder = orders.journal.parent  # a station wants one for records of ranks, and finds none
        for name, each in used.items():
            self._crews[name].begin(Order(folder, Command([], {}, knobs=dict(each.knobs))))
        if self._crew.job:
            self._on_ranks(orders)
        else:
            dispatch.on_this_node(orders)
        reports = [r for name in used for r in self._crews[name].end() if r.trace.host in placed]
        _require_knobs(reports)
        attempts = ledger.attempts(ledger.records(journal))
        for attempt in attempts:
            if attempt["status"] == DISK_FULL:
                raise DiskFull(attempt["folder"])
            if attempt.get("stops_tracer"):
                self._untraced = attempt["untraced"]
        time_s = attempts[-1]["end_s"]
        read = [self._meters[r.trace.host].read(r.trace, attempts, time_s) for r in reports]
        drawn = [each for each in read if each] if all(read) else []
        flags = sorted({flag for each in drawn for flag in each.flags})
        self.flags.update(flags)
        ledger.append(
            journal,
            kind="end",
            makespan_s=time_s,
            energy_j=sum(each.energy_j for each in drawn) if drawn else None,
            energy_method=self.meter.method,
            energy_boundary=self.meter.boundary,
            energy_flags=flags,
        )
        return attempts, drawn

    def _setup(self, each: Configuration, timeout_s: float | None) -> Setup:
        _, environment = self._crew.placed(Command([], {"OMP_NUM_THREADS": str(each.threads)}))
        cards, logs = each.cards_by_slot(self._bag.gpus), self._book.logs.absolute()
        return Setup(
            each.at_once, each.factors, environment, cards, timeout_s, logs, self._untraced
        )

    def _on_ranks(self, orders: dispatch.Orders) -> None:
        nodes = len(self._crew.nodes)
        ranks = nodes * (1 + max(setup.at_once for setup in orders.setups.values()))
        start, environment = self._crew.placed(self._scheduler.worker_command(Layout(nodes, ranks)))
        # The orders hold our environment, so they lie in a folder that only we can read.
        with tempfile.TemporaryDirectory(prefix="orders-", dir=self._book.folder) as name:
            path = Path(name).absolute() / "orders.pickle"
            path.write_bytes(pickle.dumps(orders))
            program = [sys.executable, "-m", "mpi4py", "-m", dispatch.__name__, str(path)]
            ended = process.run([*start, *program], environment, path.parent, None)
        if ended.usage.code:
            self._crew.require_running()
            if full := full_folder([str(self._book.folder)]):
                raise DiskFull(full)
            last_words = secrets.blank(ended.output).strip()[-600:]
            raise JoulefrontError(
                f"the MPI engine ended with status {ended.usage.code}. Finished tasks are kept; "
                f"run again for the rest. Its last words: {last_words}"
            )


def _type_name(node: Description) -> str:
    return ", ".join(
        [f"{node.node.cores}-core {node.node.cpu_model}", *sorted(set(node.gpu_models))]
    )


def _kind(node: Description, job: Job | None, count: int) -> NodeKind:
    cores, gpus = node.node.cores, len(node.gpu_models)
    if job:
        share = job.cpus // len(job.nodes) * cores // node.node.hardware_threads
        cores = cores if job.exclusive else min(cores, max(share, 1))
        gpus = job.gpus // len(job.nodes)
    else:
        cores = usable_cores()
        if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
            gpus = len([card for card in visible.split(",") if card])
    return NodeKind(_type_name(node), cores, gpus, count)


def _require_knobs(reports: Sequence[Report]) -> None:
    for report in reports:
        if report.not_restored:
            raise JoulefrontError(report.not_restored)
        for name, knob in report.knobs.items():
            if not knob.effective:
                raise JoulefrontError(
                    f"{report.trace.host}: {name} could not be set: {knob.reason}. Finished tasks "
                    "are kept; see `joulefront doctor`, or leave out that knob"
                )
