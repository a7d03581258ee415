"""One launch of one command: its time, its regions, its energy and whether it was sound."""

import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from joulefront import lowpower, secrets
from joulefront.energy import marks
from joulefront.energy.account import Energy, account
from joulefront.energy.knobs.control import Applied
from joulefront.energy.marks import STEADY, WHOLE_LAUNCH, Region, read_regions
from joulefront.launch import placement_check, process
from joulefront.launch.command import Command
from joulefront.launch.crash import crash
from joulefront.launch.file_trace import FileTrace
from joulefront.launch.following import Following, ProbeObserver
from joulefront.launch.mdrun_outputs import old_outputs
from joulefront.launch.node_group import NodeGroup
from joulefront.launch.node_monitor import NodeOrder, NodeReport
from joulefront.launch.observers import Observer, Watch
from joulefront.launch.profiling import inside
from joulefront.launch.progress_stream import LABEL
from joulefront.launch.workspace import LaunchPlace
from joulefront.machine.mpi import identify
from joulefront.store.profile import LaunchProfile
from joulefront.store.records import STOPPED, Progressed, RegionRow
from joulefront.units import format_duration

_INTERRUPTED = "a signal told it to stop before it was done"
_UNFINISHED = (
    "it ended while processes that it had started were still running, and these were stopped. "
    "Have it wait for them, or end them itself"
)
_NOT_INTERCEPTED = "no MPI call was intercepted, so the `wait` policy did nothing"


@dataclass
class Observation:
    usage: process.ProcessUsage
    output: str
    reports: list[NodeReport]
    is_step: bool = False  # srun launched it
    regions: dict[str, list[Region]] = field(default_factory=dict)  # by host
    energy: list[Energy] = field(default_factory=list)
    outcome: str = "ok"
    reason: str = ""
    warnings: list[str] = field(default_factory=list)
    progressed: Progressed | None = None
    staged: FileTrace = field(default_factory=FileTrace)  # by `before` and `after`

    @property
    def ranks(self) -> list[placement_check.RankRecord]:
        return [rank for report in self.reports for rank in report.ranks]

    @property
    def waits(self) -> list[lowpower.Rank]:
        found = (rank for report in self.reports for rank in report.waits)
        return sorted(found, key=lambda rank: rank.rank)

    @property
    def processes(self) -> list[process.ProcessUsage]:
        """The ranks, or else the one process that was started."""
        return [rank.usage for rank in self.ranks] or [self.usage]

    @property
    def files(self) -> FileTrace:
        unseen = FileTrace(incomplete="" if self.ranks else "no rank was started")
        trace = FileTrace.merged([unseen, *(report.files for report in self.reports)])
        # What `before` made is no input of the launch. What it made that from is.
        if made := self.staged.written:
            trace.used = {
                name: use
                for name, use in trace.used.items()
                if name not in made and made.isdisjoint(map(str, Path(name).parents))
            }
        return FileTrace.merged([trace, self.staged])

    @property
    def knobs(self) -> dict[str, Applied]:
        """For each knob, the verdict of a node where it failed, if there is one."""
        verdicts = [pair for report in self.reports for pair in report.knobs.items()]
        return dict(sorted(verdicts, key=lambda pair: not pair[1].effective))

    @property
    def profile(self) -> LaunchProfile | None:
        if not (nodes := [report.node for report in self.reports if report.node]):
            return None
        refusals = (report.mpi_refusal for report in self.reports if report.mpi_refusal)
        lacks = {"mpi": next(refusals, ""), "counters": inside.counter_refusal(self.ranks)}
        ranks = sorted(map(inside.rank_profile, self.ranks), key=lambda rank: rank.rank or 0)
        return LaunchProfile(ranks, nodes, {name: why for name, why in lacks.items() if why})

    def region_rows(self) -> list[RegionRow]:
        by_host = self.regions.items()
        return [(host, r.name, r.time_s, r.cpu_s) for host, regions in by_host for r in regions]

    def raw(self) -> dict[str, Any]:
        """Enough to read the output again, recompute the energy and plot the power."""
        return {
            "output": self.output,
            "traces": [report.trace.to_json() for report in self.reports],
            "regions": {host: [vars(r) for r in each] for host, each in self.regions.items()},
        }


def observe(
    command: Command,
    node_group: NodeGroup,
    timeout_s: float | None,
    *,
    attached_to: int | None = None,
    sample_at_s: tuple[float, ...] | None = None,
    place: LaunchPlace | None = None,
    observers: Sequence[Observer] = (),
    following: Following | None = None,
) -> Observation:
    first, layout = node_group.nodes[0], command.layout
    folder = first.temp_folder / f"ranks-{os.urandom(8).hex()}"
    place = place or LaunchPlace()
    launcher, environment = node_group.placed(command)
    environment = {k: v for k, v in environment.items() if k not in place.unset} | {
        **place.variables
    }
    argv = list(command.argv)
    follower = following and ProbeObserver(following, place.folder or Path.cwd())
    if follower:
        observers = [*observers, follower]
        launcher += ["--unbuffered"] * command.is_step
    # Lines that are counted must be those of one rank, since all may print them.
    is_counted = following and following.progress.counts_output and layout and layout.ranks > 1
    labelling = identify(launcher[0]).labelling if is_counted else ()
    launcher[1:1] = labelling
    if layout:
        probe = first.world_probe if command.is_mpi else ""
        argv = [*launcher, *map(str, [first.supervisor, "rank", folder, probe]), *argv]
    with tempfile.TemporaryDirectory(prefix="launch-") as name:
        scratch = Path(name).absolute()
        own_marks = scratch / "launch.marks"
        environment[marks.VARIABLE] = str(own_marks)
        process.supervisor()  # built before the sensors start
        files = following.progress.files if following else None
        ahead_s = node_group.begin(NodeOrder(folder, command, sample_at_s, place, files))
        watch = Watch(observers, node_group.traces_so_far, node_group.stop_ranks)
        finished = process.run(
            [*place.wrapper, *argv],
            environment,
            scratch,
            timeout_s,
            attached_to=attached_to,
            folder=place.folder,
            wants_stop=watch.wants_stop if observers else None,
        )
        output = _unlabelled(finished.output) if labelling else finished.output
        output = secrets.blank(output, command.argv, command.variables)
        seen = Observation(finished.usage, output, node_group.end(), command.is_step)
        traces = [report.files for report in seen.reports]
        for name in old_outputs(command, environment, traces):
            for trace in traces:
                trace.used.pop(name, None)
        unlaunched = placement_check.RankRecord(
            finished.usage, None, placement_check.text_of(own_marks)
        )
    for report in seen.reports:
        if (ranks := report.ranks or ([] if layout else [unlaunched])) or (
            report.load and report.load.ranks
        ):
            _add_host(seen, report, ranks, ahead_s[report.trace.host])
    _lend_regions(seen, ahead_s)
    if follower and (progressed := follower.progressed(not finished.timed_out)):
        seen.progressed = progressed
        _add_steady(seen, progressed, watch.began, ahead_s)
    for report in seen.reports:
        seen.energy += account(report.trace, seen.regions.get(report.trace.host, []))
    if watch.reason_to_stop:
        failure = _failure_before_stop(seen, command, watch.stopped_at, ahead_s)
        _judge(seen, command, failure, STOPPED, watch.reason_to_stop)
    elif timeout_s and finished.timed_out:
        seen.outcome, seen.reason = "timeout", f"still running after {format_duration(timeout_s)}"
    else:
        _judge(seen, command, _failure_at_end(seen, command))
    if follower and follower.timeout and seen.outcome == STOPPED:
        seen.outcome = "timeout"
    elif follower and seen.outcome == "ok" and not seen.progressed:
        seen.outcome, seen.reason = "failed", follower.no_progress("before it ended")
    return seen


def _unlabelled(output: str) -> str:
    return re.sub(rf"(?m)^(?:{LABEL.pattern})", "", output)


def _add_steady(
    seen: Observation, progressed: Progressed, began: float, ahead_s: dict[str, float]
) -> None:
    first_s, last_s = progressed.times_s[progressed.steady_from], progressed.times_s[-1]
    for report in seen.reports:
        if (host := report.trace.host) in seen.regions:
            start, end = (began + ahead_s[host] + each for each in (first_s, last_s))
            cpu_s = report.load.cpu_s(start, end) if report.load else None
            others = [region for region in seen.regions[host] if region.name != STEADY]
            seen.regions[host] = [*others, Region(STEADY, ((start, end),), cpu_s)]


def _add_host(
    seen: Observation, report: NodeReport, ranks: list[placement_check.RankRecord], ahead_s: float
) -> None:
    """Readings and marks are by the host's own clock."""
    launch, host = seen.usage, report.trace.host
    start = launch.started + ahead_s
    end = start + launch.time_s
    cpu_s = sum(rank.usage.cpu_s for rank in ranks)
    if host == launch.host:  # with the launcher's own time, where it is the ranks' ancestor
        cpu_s = max(cpu_s, launch.cpu_s)
    marked, warnings = read_regions([rank.marks for rank in ranks], start, end)
    seen.regions[host] = [Region(WHOLE_LAUNCH, ((start, end),), cpu_s), *marked]
    seen.warnings += [warning for warning in warnings if warning not in seen.warnings]


def _lend_regions(seen: Observation, ahead_s: dict[str, float]) -> None:
    """Often only rank 0 marks. A host with no marks of a region takes another host's times."""
    marked = {region.name: (host, region) for host, own in seen.regions.items() for region in own}
    for host, own in seen.regions.items():
        for name in sorted(marked.keys() - {region.name for region in own}):
            lender, region = marked[name]
            shift_s = ahead_s[host] - ahead_s[lender]
            intervals = tuple((start + shift_s, end + shift_s) for start, end in region.intervals)
            own.append(Region(name, intervals, None))


def _failure_before_stop(
    seen: Observation, command: Command, stopped_at: float, ahead_s: dict[str, float]
) -> str | None:
    """How the ranks end once they are told to stop says nothing, and one may leave no record."""
    layout, started = command.layout, sum(each.load.ranks for each in seen.reports if each.load)
    usages = (rank.usage for rank in seen.ranks)
    ended = (u for u in usages if u.started + u.time_s - ahead_s[u.host] < stopped_at)
    is_whole = layout and started == layout.ranks and len(seen.regions) == layout.nodes
    return (
        (layout and placement_check.wrong_world(seen.ranks, layout))
        or crash((usage.code for usage in ended), seen.output)
        or (
            layout
            and started
            and not is_whole
            and placement_check.wrong_placement(seen.ranks, layout)
        )
        or None
    )


def _failure_at_end(seen: Observation, command: Command) -> str | None:
    layout, ranks, usages = command.layout, seen.ranks, [*seen.processes, seen.usage]
    return (
        (layout and placement_check.wrong_world(ranks, layout))
        or crash((usage.code for usage in usages), seen.output)
        or (any(usage.interrupted for usage in usages) and _INTERRUPTED)
        or (any(usage.survivors for usage in seen.processes) and _UNFINISHED)
        or (layout and placement_check.wrong_placement(ranks, layout))
        or (command.policy and not lowpower.Profile(seen.waits).intercepted and _NOT_INTERCEPTED)
        or None
    )


def _judge(
    seen: Observation, command: Command, failure: str | None, outcome: str = "ok", reason: str = ""
) -> None:
    layout, ranks = command.layout, seen.ranks
    unset = (f"{n} could not be set: {k.reason}" for n, k in seen.knobs.items() if not k.effective)
    suspended = "the computer was suspended during the launch" * seen.usage.suspended
    gpus = (f"on {each.trace.host} {each.gpu_fault}" for each in seen.reports if each.gpu_fault)
    if failure := failure or suspended or next(gpus, None) or next(unset, None):
        seen.outcome, seen.reason = "failed", failure
        return
    seen.outcome, seen.reason = outcome, reason
    if layout and command.launcher:
        seen.warnings += placement_check.doubts(ranks, layout, command.bind)
    if command.binding:
        seen.warnings += command.binding.doubts((r.usage.host, r.usage.cpus) for r in ranks)
