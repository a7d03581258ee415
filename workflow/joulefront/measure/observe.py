"""One launch of one command: its time, its regions, its energy and whether it was sound."""

import re
import signal
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from joulefront.energy import marks
from joulefront.energy.account import Energy, account
from joulefront.energy.marks import WHOLE_LAUNCH, Region, read_regions
from joulefront.energy.sampler import Sampler
from joulefront.energy.trace import Trace
from joulefront.measure import process, proof
from joulefront.measure.launchers import Command
from joulefront.store.records import RegionRow
from joulefront.units import format_duration

_COMPLAINT = re.compile(r"error|fatal|abort|fail|cannot|not found|denied|exception", re.IGNORECASE)


@dataclass
class Observation:
    usage: process.Usage
    output: str
    ranks: list[proof.Rank]
    traces: list[Trace]
    regions: dict[str, list[Region]] = field(default_factory=dict)  # by host
    energy: list[Energy] = field(default_factory=list)
    outcome: str = "ok"
    reason: str = ""
    warnings: list[str] = field(default_factory=list)

    @property
    def processes(self) -> list[process.Usage]:
        """The ranks, or the one process of a launch without a launcher."""
        return [rank.usage for rank in self.ranks] or [self.usage]

    def region_rows(self) -> list[RegionRow]:
        by_host = self.regions.items()
        return [(host, r.name, r.time_s, r.cpu_s) for host, regions in by_host for r in regions]

    def raw(self) -> dict[str, Any]:
        """Enough to read the output again, recompute the energy and plot the power."""
        return {
            "output": self.output,
            "traces": [trace.to_json() for trace in self.traces],
            "regions": {host: [vars(r) for r in each] for host, each in self.regions.items()},
        }


def observe(
    command: Command,
    sampler: Sampler,
    timeout_s: float | None,
    *,
    scratch_in: Path | None = None,
    attached_to: int | None = None,
) -> Observation:
    """`scratch_in` is a folder that every rank can write to."""
    with tempfile.TemporaryDirectory(prefix="launch-", dir=scratch_in) as name:
        scratch = Path(name).absolute()
        own_marks = scratch / "launch.marks"
        argv = list(command.argv)
        if command.launcher:
            around_rank = [process.supervisor(), "rank", scratch, process.world_probe()]
            argv = [*command.launcher, *map(str, around_rank), *argv]
        environment = command.environment() | {marks.VARIABLE: str(own_marks)}
        process.supervisor()  # built before the sensors start
        sampler.begin()
        try:
            finished = process.run(argv, environment, scratch, timeout_s, attached_to=attached_to)
        finally:
            trace = sampler.end()
        seen = Observation(finished.usage, finished.output, proof.read_ranks(scratch), [trace])
        unlaunched = proof.Rank(finished.usage, None, proof.text_of(own_marks))
    _add_regions(seen, seen.ranks or [unlaunched])
    _judge(seen, command, timeout_s if finished.timed_out else None)
    return seen


def _add_regions(seen: Observation, ranks: list[proof.Rank]) -> None:
    launch = seen.usage
    start, end = launch.started, launch.started + launch.time_s
    hosts = sorted({rank.usage.host for rank in ranks})
    for host in hosts:
        here = [rank for rank in ranks if rank.usage.host == host]
        cpu_s = sum(rank.usage.cpu_s for rank in here)
        if hosts == [launch.host]:  # with the launcher's own time, where it is the ranks' ancestor
            cpu_s = max(cpu_s, launch.cpu_s)
        marked, warnings = read_regions([rank.marks for rank in here], start, end)
        seen.regions[host] = [Region(WHOLE_LAUNCH, ((start, end),), cpu_s), *marked]
        seen.warnings += warnings
    for trace in seen.traces:
        seen.energy += account(trace, seen.regions.get(trace.host, []))


def _judge(seen: Observation, command: Command, exceeded_s: float | None) -> None:
    layout = command.layout
    if exceeded_s:
        seen.outcome, seen.reason = "timeout", f"still running after {format_duration(exceeded_s)}"
        return
    failure = (
        (layout and proof.wrong_world(seen.ranks, layout))
        or _crash(seen)
        or (layout and proof.wrong_placement(seen.ranks, layout))
        or (seen.usage.suspended and "the computer was suspended during the launch")
    )
    if failure:
        seen.outcome, seen.reason = "failed", failure
        return
    if layout:
        seen.warnings += proof.doubts(seen.ranks, layout, command.bind)
    if any(rank.usage.survivors for rank in seen.ranks) or (seen.usage.survivors and not layout):
        seen.warnings.append("it left processes running; they were ended, and not waited for")


def _crash(seen: Observation) -> str | None:
    # A launcher ends the other ranks once one has failed: name the cause, not those.
    codes = [rank.usage.code for rank in seen.ranks] + [seen.usage.code]
    failures = sorted(
        filter(None, codes), key=lambda code: -code in (signal.SIGTERM, signal.SIGKILL)
    )
    if not failures:
        return None
    code = failures[0]
    cause = f"exit status {code}" if code > 0 else f"signal {-code} ({signal.strsignal(-code)})"
    lines = [line.strip() for line in seen.output[-4000:].splitlines() if re.search(r"\w", line)]
    complaints = [line for line in lines if _COMPLAINT.search(line)]
    own_words = [line for line in complaints if not re.search("mpiexec|mpirun|Primary job", line)]
    last_words = (own_words or complaints or lines or [""])[-1]
    printable = "".join(filter(str.isprintable, last_words))[:200]
    return f"{cause}: {printable}" if printable else cause
