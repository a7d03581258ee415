"""Run one command under the supervisor, with a time limit and bounded output."""

import json
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from joulefront.errors import JoulefrontError
from joulefront.machine.disks import lack_of_room
from joulefront.native.build import build
from joulefront.native.preload import build_preload

KEPT_BYTES = 4 * 2**20  # of the output's start, and again of its end
GAP = "\n[joulefront left out some output here]\n"
STOP = "\n[joulefront stopped the launch here]\n"
_STOP_S = 15  # far beyond the supervisor's own grace period


@cache
def supervisor() -> Path:
    return build(Path(__file__).with_name("supervisor.c"), ["-O2", "-pthread"])


@cache
def world_probe() -> Path:
    return build_preload(Path(__file__).with_name("world.c"), ["-O2"])


@dataclass(frozen=True)
class ProcessUsage:
    """What the supervisor saw of a launch, or of one rank."""

    host: str
    started: float
    time_s: float
    cpu_s: float
    code: int  # the exit status, or minus the signal
    max_rss_bytes: int
    survivors: bool
    suspended: bool
    cpus: list[int]
    step: str  # of Slurm
    system_s: float = 0.0
    minor_faults: int = 0
    major_faults: int = 0
    counters: list[int] = field(default_factory=list)  # each a count, or minus an error number
    interrupted: bool = False  # it was told to stop, so a status of 0 says nothing
    gpus: str = ""  # those that it was given, with commas; empty if nothing limits them

    @classmethod
    def read(cls, path: Path) -> "ProcessUsage | None":
        try:
            return cls(**json.loads(path.read_text()))
        except (OSError, ValueError):
            return None


@dataclass(frozen=True)
class Finished:
    usage: ProcessUsage
    output: str
    timed_out: bool  # or was stopped on request


class Output:
    """The start and the end of a stream of any length."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._has_gap = False

    def add(self, chunk: bytes) -> None:
        self._kept += chunk
        if len(self._kept) > 3 * KEPT_BYTES:
            self._has_gap = True
            del self._kept[KEPT_BYTES:-KEPT_BYTES]

    def text(self) -> str:
        if not self._has_gap:
            return self._kept.decode(errors="replace")
        start, end = self._kept[:KEPT_BYTES], self._kept[KEPT_BYTES:]
        # Half a line could hold half a number.
        start, end = start[: max(start.rfind(b"\n"), 0)], end[end.find(b"\n") + 1 :]
        return (start + GAP.encode() + end).decode(errors="replace")


def run(
    argv: Sequence[str],
    environment: Mapping[str, str],
    scratch: Path,
    timeout_s: float | None,
    *,
    attached_to: int | None = None,
    folder: Path | None = None,
    wants_stop: Callable[[bytes], bool] | None = None,
    output: Output | None = None,
) -> Finished:
    """Run to the end. Output is kept, unless the command is `attached_to` a descriptor of ours.

    `wants_stop` is given each piece of output, or an empty one after a tenth of a second.
    """
    record = scratch / "launch.json"
    attached = attached_to is not None
    process = subprocess.Popen(
        [supervisor(), "launch", record, *argv],
        cwd=folder,
        env=environment,
        stdin=None if attached else subprocess.DEVNULL,
        stdout=attached_to if attached else subprocess.PIPE,
        stderr=None if attached else subprocess.STDOUT,
        # In its own session the supervisor outlives a kill of our group, and cleans up.
        start_new_session=not attached,
    )
    output = output or Output()
    with process:
        try:
            timed_out = not _await(process, output, timeout_s, wants_stop)
        finally:
            if process.poll() is None:
                process.send_signal(signal.SIGTERM)
                if not _await(process, output, _STOP_S):
                    process.kill()
    if usage := ProcessUsage.read(record):
        return Finished(usage, output.text(), timed_out)
    if not attached:  # it may have been killed before it could end what it had started
        _kill_session(process.pid)
    raise JoulefrontError(
        lack_of_room(scratch.parent)
        or f"the launch's supervisor ended with status {process.returncode} and left no record. "
        f"Finished launches are kept; run again for the rest. {output.text()[-300:]}"
    )


def _kill_session(leader: int) -> None:
    for pid in (int(path.name) for path in Path("/proc").glob("[0-9]*")):
        with suppress(OSError):
            if os.getsid(pid) == leader:
                os.kill(pid, signal.SIGKILL)


def _await(
    process: subprocess.Popen[bytes],
    output: Output,
    timeout_s: float | None,
    wants_stop: Callable[[bytes], bool] | None = None,
) -> bool:
    """Whether the process ended in time. The supervisor holds the pipe open until it is done."""
    deadline = None if timeout_s is None else time.monotonic() + timeout_s
    if process.stdout:
        pipe = select.poll()
        pipe.register(process.stdout, select.POLLIN)
        while True:
            left_s = 60 if deadline is None else deadline - time.monotonic()
            if left_s <= 0:
                return False
            chunk = b""
            if pipe.poll(1000 * min(left_s, 0.1 if wants_stop else 1)):
                if not (chunk := os.read(process.stdout.fileno(), 2**20)):
                    break
                output.add(chunk)
            elif process.poll() is not None:  # something outside the launch holds the pipe
                break
            if wants_stop and wants_stop(chunk):
                output.add(STOP.encode())
                return False
        process.wait()
        return True
    try:
        process.wait(timeout_s)
    except subprocess.TimeoutExpired:
        return False
    return True
