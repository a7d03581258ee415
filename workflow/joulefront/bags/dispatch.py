"""Self-scheduling: each free slot takes the next task. Slots are threads, or MPI ranks.

As a program, this is every rank of the MPI engine: `python -m joulefront.bags.dispatch BATCH`.
"""

import json
import os
import pickle
import socket
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import TextIO, cast

from joulefront.bags.journal import BagRecord, TaskWriter
from joulefront.bags.slots import Slot, SlotSettings, Task

_SYNC_S = 1.0  # a record survives a kill at once, and a crash of the node after this long
_SPARE_RANK_POLL_S = 0.05
_here = threading.local()


@dataclass(frozen=True)
class Batch:
    tasks: Sequence[Task]
    settings: Mapping[str, SlotSettings]  # by host
    retries: int
    journal: Path


def own_cpu_s() -> float:
    """The CPU time of this process so far, with that of the children that have ended."""
    return sum(os.times()[:4])


def cpu_times_path(batch_path: Path) -> Path:
    """Where the MPI engine leaves the CPU time of its ranks and their tasks, by host."""
    return batch_path.with_suffix(".cpu.json")


def _attempt(task: Task) -> BagRecord:
    slot: Slot = _here.slot
    return slot.run(task)


@contextmanager
def _synced(path: Path) -> Iterator[TextIO]:
    """Open for appending. A thread syncs the file, so that no slot waits for the disk."""
    over = threading.Event()

    def sync() -> None:
        while not over.wait(_SYNC_S):
            os.fdatasync(file)
        os.fdatasync(file)

    with path.open("a") as file, ThreadPoolExecutor(1) as aside:
        syncing = aside.submit(sync)
        try:
            yield file
        finally:
            over.set()
        syncing.result()


def _feed(executor: Executor, batch: Batch) -> None:
    """A slot gets a task only once its last is recorded, so a kill repeats only running tasks."""
    free = sum(own.at_once for own in batch.settings.values())
    waiting = deque((task, batch.retries) for task in batch.tasks)
    running: dict[Future[BagRecord], tuple[Task, int, float]] = {}
    ended: SimpleQueue[Future[BagRecord]] = SimpleQueue()
    start = time.monotonic()
    with _synced(batch.journal) as file:
        journal, must_stop = TaskWriter(file), False
        while waiting or running:
            while waiting and len(running) < free:
                (task, retries), now = waiting.popleft(), time.monotonic()
                running[future := executor.submit(_attempt, task)] = task, retries, now
                future.add_done_callback(ended.put)
            task, retries, sent = running.pop(future := ended.get())
            now = time.monotonic()
            attempt = future.result() | {"slot_s": now - sent, "end_s": now - start}
            journal.write("attempt", attempt)
            must_stop |= "stop" in attempt
            if must_stop:
                waiting.clear()
            elif attempt["status"] != "ok" and retries:
                waiting.appendleft((task, retries - 1))


def on_this_node(batch: Batch) -> None:
    (own,) = batch.settings.values()
    slots = [Slot(own, index) for index in range(own.at_once)]
    unclaimed = deque(slots)

    def claim() -> None:
        _here.slot = unclaimed.popleft()

    with ExitStack() as stack:
        for slot in slots:
            stack.enter_context(closing(slot))
        pool = stack.enter_context(ThreadPoolExecutor(len(slots), initializer=claim))
        for slot in slots:
            stack.callback(slot.stop)
        _feed(pool, batch)


def _as_a_rank(path: Path) -> None:
    """Rank 0 hands out tasks. Each node's first other ranks are its slots, and the rest sleep."""
    from mpi4py import MPI
    from mpi4py.futures import MPICommExecutor

    world, host = MPI.COMM_WORLD, socket.gethostname()
    batch = None if world.rank else pickle.loads(path.read_bytes())
    own = world.bcast(batch and batch.settings).get(host)
    index = world.allgather(host)[1 : world.rank].count(host)
    is_slot = world.rank > 0 and own is not None and index < own.at_once
    workers = world.Split(0 if batch or is_slot else MPI.UNDEFINED)
    if is_slot:
        _here.slot = Slot(own, index)
    if batch or is_slot:
        assert isinstance(workers, MPI.Intracomm)
        with MPICommExecutor(workers) as executor:
            if executor and batch:
                _feed(cast(Executor, executor), batch)
    if is_slot:
        _here.slot.close()
    everyone = world.Ibarrier()
    while not everyone.Test():  # a plain wait would spin beside the tasks
        time.sleep(_SPARE_RANK_POLL_S)
    if ranks := world.gather((host, own_cpu_s())):
        by_host = dict.fromkeys(dict(ranks), 0.0)
        for name, seconds in ranks:
            by_host[name] += seconds
        cpu_times_path(path).write_text(json.dumps(by_host))


if __name__ == "__main__":
    _as_a_rank(Path(sys.argv[1]))
