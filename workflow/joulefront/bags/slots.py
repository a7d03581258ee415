"""A task, and the slot of a node that runs it. Every MPI worker imports this, so it stays light."""

import json
import os
import subprocess
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from joulefront.errors import JoulefrontError
from joulefront.machine.topology import group_by_core, usable_cpus
from joulefront.measure import process
from joulefront.measure.expansion import template


@dataclass(frozen=True)
class Task:
    number: int  # from 1; it stays the same when the bag is edited
    key: str  # digests its command, so that it is known again after the bag is edited
    command: str | tuple[str, ...]  # a shell script, or arguments
    values: Mapping[str, str] | None  # None: the command is no template

    def argv(self, factors: Mapping[str, object]) -> list[str]:
        values = {**factors, **(self.values or {})}
        if not isinstance(self.command, str):
            return [template.fill(word, values) for word in self.command]
        if self.values is None:
            return ["sh", "-c", self.command]
        return ["sh", "-c", template.fill_script(self.command, values)]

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
    def __init__(self, setup: Setup, index: int) -> None:
        self._setup, self._cpus = setup, _own_cpus(index, setup.at_once)
        self._environment = {**setup.environment, **_own_gpus(setup.cards[index])}
        self._supervisor = process.supervisor()
        self._running: subprocess.Popen[bytes] | None = None
        self._is_closed = False

    def run(self, task: Task) -> dict[str, Any]:
        """One attempt. Its output is added to the task's log."""
        os.sched_setaffinity(0, self._cpus)  # of this thread alone, and the task inherits it
        log = task.log(self._setup.logs)
        log.parent.mkdir(parents=True, exist_ok=True)
        timed_out = threading.Event()
        # The supervisor writes its record to a pipe: a file would cost as much as the dispatch.
        reading, writing = os.pipe()
        with os.fdopen(reading, "rb") as record:
            with os.fdopen(writing, "wb"), log.open("ab") as output:
                argv = task.argv(self._setup.factors)
                self._running = running = subprocess.Popen(
                    [self._supervisor, "launch", f"/proc/{os.getpid()}/fd/{writing}", *argv],
                    env=self._environment | {"JOULEFRONT_TASK": str(task.number)},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    process_group=0,  # so it outlives a kill of our group, and cleans up
                )
                if self._is_closed:
                    running.terminate()
                self._await(running, timed_out)
            if not (written := record.read()):
                raise JoulefrontError(f"the supervisor of task {task.number} was killed; see {log}")
        usage = json.loads(written)
        status = "timeout" if timed_out.is_set() else "failed" if usage["code"] else "ok"
        figures = {name: usage[name] for name in ("host", "started", "cpu_s", "code")}
        return {"task": task.number, "key": task.key, "status": status, **figures}

    def _await(self, running: subprocess.Popen[bytes], timed_out: threading.Event) -> None:
        """A wait with a time limit would poll, and so lengthen every short task."""

        def end() -> None:
            timed_out.set()
            running.terminate()

        timer = threading.Timer(self._setup.timeout_s, end) if self._setup.timeout_s else None
        if timer:
            timer.start()
        running.wait()
        if timer:
            timer.cancel()

    def close(self) -> None:
        """From any thread: end the task that is running."""
        self._is_closed = True
        if self._running:
            with suppress(ProcessLookupError):
                self._running.terminate()
