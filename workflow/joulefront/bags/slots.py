"""A task, and the slot of a node that runs it. Every MPI worker imports this, so it stays light."""

import os
import tempfile
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from joulefront import secrets
from joulefront.bags import task_files
from joulefront.bags.journal import INTERRUPTED, BagRecord
from joulefront.bags.masking import Mask
from joulefront.bags.task_log import TaskLog
from joulefront.cases.expansion import template
from joulefront.errors import JoulefrontError
from joulefront.launch import file_trace, process
from joulefront.launch.crash import crash
from joulefront.launch.file_trace import FileTrace
from joulefront.machine import disks, shell
from joulefront.machine.topology import group_by_core, usable_cpus

_LEFT_RUNNING = (
    "it left processes running, which were ended; keep its work in the foreground, without "
    "`setsid` or a script that returns early"
)


@dataclass(frozen=True)
class Task:
    number: int  # from 1; it stays the same when the bag is edited
    key: str  # a digest of its command, by which it is known after the bag is edited
    command: str | tuple[str, ...]  # a shell script, or arguments
    values: Mapping[str, str] | None  # None: the command is no template
    place: int | None = None  # its place in the list, if that differs from its number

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
        """A folder holds a thousand logs, which shared file systems can bear."""
        return folder / f"{self.number // 1000:03d}" / f"{self.number}.log"


@dataclass(frozen=True)
class SlotSettings:
    """How one node runs tasks."""

    at_once: int
    factors: Mapping[str, object]
    environment: Mapping[str, str]
    cards: list[list[int]]  # each slot's indices among the visible GPUs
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


class Slot:
    def __init__(self, settings: SlotSettings, index: int) -> None:
        self._settings, self._cpus = settings, _own_cpus(index, settings.at_once)
        self._environment = {**settings.environment, **_own_gpus(settings.cards[index])}
        self._environment.pop(secrets.VARIABLE, None)
        self._secrets = set(dict(secrets.known_in((), self._environment.items())))
        self._untraced = settings.untraced
        self._files = task_files.TaskFiles([settings.logs, settings.logs.with_name("journal")])
        self._scratch = tempfile.TemporaryDirectory(prefix="joulefront-slot-")
        self._is_stopped = False
        process.supervisor()  # built now, so that no task's time includes that
        disks.writes_to(settings.logs)

    def run(self, task: Task) -> BagRecord:
        """Make one attempt. Its record has `stop` if the bag cannot go on, as on a full disk."""
        os.sched_setaffinity(0, self._cpus)  # of this thread alone, and the task inherits it
        record = {"task": task.number, "key": task.key}
        try:
            return record | self._attempt(task)
        except (OSError, JoulefrontError) as error:
            cause = disks.explained(error) if isinstance(error, OSError) else str(error)
            return record | {"status": INTERRUPTED, "code": 0, "stop": cause}

    def _attempt(self, task: Task) -> BagRecord:
        argv = task.argv(self._settings.factors)
        mask = Mask(task_files.words_of(argv), task.values or {}, self._secrets)
        ended, trace = self._launch(task, argv, mask)
        if trace.stopped and not self._untraced:  # the tracer had to end it
            self._untraced = trace.stopped
            ended, trace = self._launch(task, argv, mask)
        usage = ended.usage
        record = {name: getattr(usage, name) for name in ("host", "started", "cpu_s", "code")}
        if why := self._untraced or trace.incomplete:
            record |= {"untraced": why, "stops_tracer": bool(self._untraced)}
            trace = FileTrace.merged([trace, task_files.guessed(argv, usage.started)])
        read, written = self._files.of(trace, argv, usage.started, mask)
        record["wrote"] = [path for path in written if mask(path) == path]
        folders = {Path(path).absolute().parent for path in written}
        disks.require_some_room(folders | {Path.cwd()} if why else folders)
        if ended.timed_out or usage.interrupted:
            return record | {"status": "timeout" if ended.timed_out else INTERRUPTED}
        if cause := crash([usage.code], ended.output) or _LEFT_RUNNING * usage.survivors:
            return record | {"status": "failed", "cause": cause}
        return record | {"status": "ok", "read": read}

    def _launch(
        self, task: Task, argv: list[str], mask: Mask
    ) -> tuple[process.Finished, FileTrace]:
        scratch = Path(self._scratch.name)
        for path in scratch.iterdir():  # the last task's record and trace
            path.unlink()
        variables = {"JOULEFRONT_TASK": str(task.number)}
        variables |= {} if self._untraced else {file_trace.VARIABLE: "all"}
        with closing(TaskLog(task.log(self._settings.logs), mask)) as log:
            ended = process.run(
                argv,
                self._environment | variables,
                scratch,
                self._settings.timeout_s,
                output=log,
                wants_stop=lambda _: self._is_stopped,
            )
        return ended, FileTrace.read(scratch / f"launch.json{file_trace.SUFFIX}")

    def stop(self) -> None:
        """End the task that is running. Any thread may call this."""
        self._is_stopped = True

    def close(self) -> None:
        self._scratch.cleanup()
