"""A task, and the slot of a node that runs it. Every MPI worker imports this, so it stays light."""

import math
import os
import select
import subprocess
import tempfile
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from joulefront import secrets
from joulefront.bags import task_files
from joulefront.bags.masking import Mask, secrets_in
from joulefront.bags.output import NO_ROOM, Log, full_folder
from joulefront.cases.expansion import template
from joulefront.errors import JoulefrontError
from joulefront.launch import file_trace, process
from joulefront.launch.crash import crash
from joulefront.launch.file_trace import FileTrace
from joulefront.machine import shell
from joulefront.machine.topology import group_by_core, usable_cpus

# An attempt that ends in one of these ways says nothing about its task, which is still to do.
INTERRUPTED, DISK_FULL = "interrupted", "disk full"
_LEFT_RUNNING = (
    "it left processes running, which were ended; keep its work in the foreground, without "
    "`setsid` or a script that returns early"
)


@dataclass(frozen=True)
class Task:
    number: int  # from 1; it stays the same when the bag is edited
    key: str  # digests its command, so that it is known again after the bag is edited
    command: str | tuple[str, ...]  # a shell script, or arguments
    values: Mapping[str, str] | None  # None: the command is no template
    place: int | None = None  # in the list, where that is not its number

    def __str__(self) -> str:
        return f"task {self.number}" + (f" (entry {self.place} of the list)" if self.place else "")

    def argv(self, factors: Mapping[str, object]) -> list[str]:
        values = {**factors, **(self.values or {})}
        if not isinstance(self.command, str):
            return [template.fill(word, values) for word in self.command]
        if self.values is None:
            return shell.argv(self.command)
        return shell.argv(template.fill_script(self.command, values))

    def log(self, folder: Path) -> Path:
        """A thousand to a folder, which shared file systems can bear."""
        return folder / f"{self.number // 1000:03d}" / f"{self.number}.log"


@dataclass(frozen=True)
class Setup:
    """How one node runs tasks."""

    at_once: int
    factors: Mapping[str, object]
    environment: Mapping[str, str]
    cards: list[list[int]]  # of each slot, as places among the visible GPUs
    timeout_s: float | None
    logs: Path
    untraced: str = ""  # why tasks must run without a trace of their files


def _own_cpus(index: int, at_once: int) -> set[int]:
    """An equal share of the cores; all of them where there are more slots than cores."""
    cores = group_by_core(usable_cpus())
    share = len(cores) // at_once
    return {cpu for core in cores[index * share :][:share] or cores for cpu in core}


def _own_gpus(places: list[int]) -> dict[str, str]:
    cards = [card for card in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if card]
    own = (cards[place % len(cards)] if cards else str(place) for place in places)
    return {"CUDA_VISIBLE_DEVICES": ",".join(own)} if places else {}


@dataclass(frozen=True)
class _Ended:
    usage: process.Usage
    trace: FileTrace
    timed_out: bool
    tail: str


class Slot:
    def __init__(self, setup: Setup, index: int) -> None:
        self._setup, self._cpus = setup, _own_cpus(index, setup.at_once)
        self._environment = {**setup.environment, **_own_gpus(setup.cards[index])}
        self._environment.pop(secrets.VARIABLE, None)
        self._secrets = secrets_in((), self._environment) | set(secrets.kept().values())
        self._supervisor, self._untraced = process.supervisor(), setup.untraced
        self._folder = Path.cwd()
        ours = [setup.logs, setup.logs.with_name("journal")]
        self._inspector = task_files.Inspector(self._folder, ours)
        self._scratch = tempfile.TemporaryDirectory(prefix="joulefront-slot-")
        self._running: subprocess.Popen[bytes] | None = None
        self._is_closed = False

    def run(self, task: Task) -> dict[str, Any]:
        """One attempt, as its record for the journal. `read` still holds the files' states."""
        os.sched_setaffinity(0, self._cpus)  # of this thread alone, and the task inherits it
        argv = task.argv(self._setup.factors)
        mask = Mask(task_files.words_of(argv), task.values or {}, self._secrets)
        record: dict[str, Any] = {"task": task.number, "key": task.key}
        try:
            ended = self._launch(task, argv, mask)
            if ended.trace.stopped and not self._untraced:  # the tracer had to end it
                self._untraced = ended.trace.stopped
                ended = self._launch(task, argv, mask)
        except OSError as error:
            if error.errno not in NO_ROOM:
                raise
            folder = full_folder([self._scratch.name]) and tempfile.gettempdir()
            full = folder or str(self._setup.logs)
            return record | {"status": DISK_FULL, "code": 0, "folder": full}
        usage, trace = ended.usage, ended.trace
        record |= {name: getattr(usage, name) for name in ("host", "started", "cpu_s", "code")}
        if why := self._untraced or trace.incomplete:
            record |= {"untraced": why, "stops_tracer": bool(self._untraced)}
            trace = FileTrace.merged([trace, task_files.guessed(argv, self._folder, usage.started)])
        files = self._inspector.files(trace, argv, usage.started)
        record["wrote"] = [path for path in files.written if mask(path) == path]
        folders = {(self._folder / path).parent for path in files.written}
        if full := full_folder(map(str, folders | {self._folder} if why else folders)):
            return record | {"status": DISK_FULL, "folder": full}
        if ended.timed_out or usage.interrupted:
            return record | {"status": "timeout" if ended.timed_out else INTERRUPTED}
        if cause := crash([usage.code], ended.tail) or _LEFT_RUNNING * usage.survivors:
            return record | {"status": "failed", "cause": cause}
        read = [state for state in files.read if mask(state.path) == state.path]
        return record | {"status": "ok", "read": read}

    def _launch(self, task: Task, argv: list[str], mask: Mask) -> _Ended:
        path, record = task.log(self._setup.logs), Path(self._scratch.name, "record")
        traced = record.with_suffix(file_trace.SUFFIX)
        variables = {"JOULEFRONT_TASK": str(task.number)}
        variables |= {} if self._untraced else {file_trace.VARIABLE: "all"}
        with (
            closing(Log(path, mask.of_bytes if mask.secrets else None)) as log,
            subprocess.Popen(
                [self._supervisor, "launch", record, *argv],
                env=self._environment | variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                process_group=0,  # so it outlives a kill of our group, and cleans up
            ) as running,
        ):
            self._running = running
            try:
                timed_out = self._follow(running, log)
            except BaseException:
                running.terminate()
                raise
        usage, trace = process.Usage.read(record), FileTrace.read(traced)
        if not usage:
            if full_folder([self._scratch.name]):
                raise OSError(NO_ROOM[0], os.strerror(NO_ROOM[0]))
            raise JoulefrontError(f"the supervisor of {task} was killed; see {path}")
        record.unlink()
        traced.unlink(missing_ok=True)
        return _Ended(usage, trace, timed_out, log.tail())

    def _follow(self, running: subprocess.Popen[bytes], log: Log) -> bool:
        """Copy the output until the task has ended. Returns whether it ran out of time."""
        assert running.stdout
        if self._is_closed:
            running.terminate()
        deadline, timed_out = time.monotonic() + (self._setup.timeout_s or math.inf), False
        pipe = select.poll()
        pipe.register(running.stdout, select.POLLIN)
        while True:
            if (left_s := deadline - time.monotonic()) <= 0:
                deadline, timed_out = math.inf, True
                running.terminate()
            elif pipe.poll(1000 * min(left_s, 1)):
                if not (chunk := os.read(running.stdout.fileno(), 2**16)):
                    return timed_out
                log.add(chunk)
            elif running.poll() is not None and not pipe.poll(0):
                return timed_out  # something outside the task holds the pipe

    def stop(self) -> None:
        """From any thread: end the task that is running."""
        self._is_closed = True
        if self._running:
            with suppress(ProcessLookupError):
                self._running.terminate()

    def close(self) -> None:
        self._scratch.cleanup()
