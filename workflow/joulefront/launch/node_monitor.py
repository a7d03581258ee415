"""One node's part in a launch: its sensors, its knobs, and the records of its ranks."""

import os
import shutil
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from joulefront import lowpower
from joulefront.energy.account import Energy
from joulefront.energy.idle import measure_idle
from joulefront.energy.knobs.control import Applied, Controls, NotRestored, recover
from joulefront.energy.model import known_tdp_w, load_calibration
from joulefront.energy.sampler import Sampler, SensorSettings
from joulefront.energy.sensors import nvml
from joulefront.energy.trace import Trace
from joulefront.errors import JoulefrontError
from joulefront.files import private_temp_folder
from joulefront.launch import placement_check, process, unbuffered
from joulefront.launch.clock_watch import ClockWatch
from joulefront.launch.command import Command
from joulefront.launch.file_trace import SUFFIX, FileTrace
from joulefront.launch.gpu_check import GpuCheck
from joulefront.launch.knob_watchdog import guarded
from joulefront.launch.profiling import inside
from joulefront.launch.profiling.gpus import GpuWatch
from joulefront.launch.profiling.node import NodeWatch, ceiling
from joulefront.launch.running_ranks import STOPPABLE, Load, RunningRanks
from joulefront.launch.workspace import LaunchPlace
from joulefront.lowpower.loader import preloading
from joulefront.machine.provenance import provenance
from joulefront.machine.topology import Core, Node, cores_of, gpu_models, this_node, usable_cpus
from joulefront.native.build import c_compiler, compiler_version
from joulefront.store.profile import Ceiling, NodeProfile


@dataclass(frozen=True)
class NodeDescription:
    host: str
    node: Node
    gpu_models: list[str]
    tdp_w: float | None
    calibration: dict[str, Any] | None
    sensors: list[dict[str, str]]
    provenance: dict[str, str]
    temp_folder: Path
    supervisor: Path  # these two were built on the node
    world_probe: Path
    cores: list[Core]
    sensor_spans_s: list[float]  # the shortest time that each sensor can measure


@dataclass(frozen=True)
class NodeOrder:
    """What a node must do around one launch."""

    folder: Path  # where ranks leave their records; it has this name on every node
    command: Command
    sample_at_s: tuple[float, ...] | None = None  # given, if empty, for a profiled launch
    place: LaunchPlace = field(default_factory=LaunchPlace)
    followed_files: tuple[str, ...] | None = None  # given, even if empty, for a followed probe


@dataclass(frozen=True)
class NodeReport:
    trace: Trace
    ranks: list[placement_check.RankRecord]
    knobs: dict[str, Applied]
    waits: list[lowpower.Rank]
    not_restored: str  # what is still changed, if anything
    node: NodeProfile | None = None
    mpi_refusal: str = ""  # why a profiled launch's MPI calls could not be timed
    files: FileTrace = field(default_factory=FileTrace)
    load: Load | None = None  # of a followed probe
    gpu_fault: str = ""  # how the launch had other GPUs than it should


class NodeMonitor:
    def __init__(self, settings: SensorSettings) -> None:
        self._sampler = Sampler(settings)
        self._controls = Controls(settings.sysfs)
        self._sysfs = settings.sysfs
        self._launch, self._job = ExitStack(), ExitStack()
        self._is_guarded = False
        self._gpus: list[str] = []
        self._libraries: dict[tuple[str, ...], Path] = {}

    def __enter__(self) -> Self:
        self._job.enter_context(self._sampler)
        return self

    def __exit__(self, *_: object) -> None:
        with self._job:
            self._launch.close()

    def describe(self) -> NodeDescription:
        node = this_node()
        calibration = load_calibration(node.node_type)
        return NodeDescription(
            host=self._sampler.host,
            node=node,
            gpu_models=gpu_models(),
            tdp_w=known_tdp_w(self._sysfs),
            calibration=calibration.to_json() if calibration else None,
            sensors=[asdict(status) for status in self._sampler.statuses],
            provenance=provenance(self._sysfs) | {"compiler": compiler_version(c_compiler())},
            temp_folder=private_temp_folder(),
            supervisor=process.supervisor(),
            world_probe=process.world_probe(),
            cores=cores_of(usable_cpus()),
            sensor_spans_s=[channel.shortest_s for channel in self._sampler.channels],
        )

    def idle(self, seconds: float) -> list[Energy]:
        return measure_idle(self._sampler, seconds)

    def begin(self, order: NodeOrder) -> float:
        """Set the knobs and start the sensors. Returns the node's time, to compare its clock."""
        self._folder, command = order.folder, order.command
        self._launch.callback(self._clear)
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        variables = self._choose_gpus(command) | self._load_lowpower(command, command.policy)
        self._gpu_check = GpuCheck(self._sysfs, self._folder, command, self._gpus)
        self._launch.callback(self._gpu_check.stop)
        variables |= self._gpu_check.variables
        variables |= order.place.tracing
        if order.place.folder:  # over NFS, this makes the node forget the last launch's files
            with suppress(FileNotFoundError):  # `before` made it on one node only
                os.close(os.open(order.place.folder, os.O_RDONLY))
        self._mpi_refusal = ""
        if order.sample_at_s is not None:
            variables |= self._load_profiler(command, variables)
        self._ranks = None
        if order.followed_files is not None:
            variables |= unbuffered.variables(
                order.followed_files, command.environment() | variables
            )
            variables[STOPPABLE] = "1"
            self._ranks = RunningRanks(self._folder, self._sampler.host)
            self._launch.callback(self._ranks.load)
        if variables:
            lines = (f"{name}={value}\n" for name, value in variables.items())
            self._own("all.env").write_text("".join(lines))
        if command.knobs and not self._is_guarded:
            self._job.enter_context(guarded())
            self._is_guarded = True
        self._applied = self._launch.enter_context(self._controls.applied(command.knobs))
        self._watch = ClockWatch(self._sysfs, command)
        self._launch.callback(self._watch.stop)
        self._node_watch = self._watch_node(order)
        self._sampler.begin()
        return time.time()

    def trace_so_far(self) -> Trace:
        return self._of_own_gpus(self._sampler.so_far())

    def stop_ranks(self) -> None:
        if self._ranks:
            self._ranks.stop()

    def end(self) -> NodeReport:
        trace = self._sampler.end()
        activity = self._node_watch.stop() if self._node_watch else None
        ranks = placement_check.read_ranks(self._folder, trace.host)
        waits = lowpower.read_profile(self._own("waits")).ranks
        records = placement_check.files_of_host(self._folder, trace.host)
        traces = (path.with_suffix(SUFFIX) for path in records if path.suffix == ".rank")
        files = FileTrace.merged(
            map(FileTrace.read, {*traces, *(p for p in records if p.suffix == SUFFIX)})
        )
        not_restored = ""
        try:
            self._launch.close()
        except NotRestored as error:
            not_restored = f"{trace.host}: {error}"
        cpus = {cpu for rank in ranks for cpu in rank.usage.cpus}
        knobs = self._controls.checked(self._applied, trace)
        knobs |= self._watch.verdicts(cpus, self._gpus)
        return NodeReport(
            self._of_own_gpus(trace),
            ranks,
            knobs,
            waits,
            not_restored,
            activity,
            self._mpi_refusal,
            files,
            self._ranks.load() if self._ranks else None,
            self._gpu_check.fault(rank.usage for rank in ranks),
        )

    def _of_own_gpus(self, trace: Trace) -> Trace:
        ours = (
            series
            for series in trace.series
            if not nvml.is_card(series.channel) or series.channel.name in self._gpus
        )
        return replace(trace, series=tuple(ours)) if self._gpus else trace

    def ceiling(self, threads: int) -> Ceiling | None:
        return ceiling(self._sampler.host, threads)

    def _own(self, name: str) -> Path:
        return self._folder / f"{self._sampler.host}@{name}"

    def _choose_gpus(self, command: Command) -> dict[str, str]:
        """A launch sees only as many cards as it asks for, and is charged only for those."""
        wanted = command.layout.gpus * command.layout.ranks_per_node if command.layout else 0
        cards = list(filter(nvml.is_card, self._sampler.channels))
        uuids = list(dict.fromkeys(channel.name for channel in cards))
        whole = not any(channel.shared_with for channel in cards)  # else they are MIG slices
        self._gpus = uuids[:wanted] if whole and wanted < len(uuids) else []
        return {"CUDA_VISIBLE_DEVICES": ",".join(self._gpus)} if self._gpus else {}

    def _load_lowpower(self, command: Command, policy: str | None) -> dict[str, str]:
        if not policy:
            return {}
        inherited, launcher = command.environment(), command.launcher[0]
        if (key := (launcher, command.argv[0])) not in self._libraries:
            self._libraries[key] = lowpower.library_for(command.argv, launcher, inherited)
        self._own("waits").mkdir()
        if policy == "dvfs":  # a rank that is killed cannot restore its clock
            self._launch.callback(recover)
        return lowpower.environment(
            self._libraries[key],
            policy,
            self._own("waits"),
            sysfs=self._sysfs,
            inherited=inherited,
        )

    def _load_profiler(self, command: Command, given: dict[str, str]) -> dict[str, str]:
        variables = inside.counter_variables()
        if command.is_mpi and not command.policy:
            try:
                variables |= self._load_lowpower(command, "spin")
            except JoulefrontError as error:
                self._mpi_refusal = str(error)
        return variables | preloading(inside.library(), command.environment() | given | variables)

    def _watch_node(self, order: NodeOrder) -> NodeWatch | None:
        if order.sample_at_s is None:
            return None
        host, layout = self._sampler.host, order.command.layout
        assert layout
        processes = partial(inside.live_processes, order.folder, host)
        is_ours = partial(inside.is_of_launch, order.folder)
        gpus = GpuWatch(self._sysfs, self._gpus, is_ours) if layout.gpus else None
        watch = NodeWatch(host, self._sysfs, layout, processes, order.sample_at_s, gpus)
        self._launch.callback(watch.stop)
        return watch

    def _clear(self) -> None:
        shutil.rmtree(self._own("waits"), ignore_errors=True)
        for path in placement_check.files_of_host(self._folder, self._sampler.host):
            path.unlink()
        with suppress(OSError):  # nodes that share their temporary folder share this one too
            self._folder.rmdir()
