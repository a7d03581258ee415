"""Self-scheduling: each free slot takes the next task. Slots are threads, or MPI ranks.

As a program, this is every rank of the MPI engine: `python -m joulefront.bags.dispatch ORDERS`.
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
from typing import Any, TextIO, cast

from joulefront.bags.file_table import FileTable
from joulefront.bags.slots import DISK_FULL, Setup, Slot, Task

_SYNC_S = 1.0  # a record outlives our death at once, and the node's after this long
_SPARE_RANK_POLL_S = 0.05
_here = threading.local()


@dataclass(frozen=True)
class Orders:
    tasks: Sequence[Task]
    setups: Mapping[str, Setup]  # by host
    retries: int
    journal: Path


def _attempt(task: Task) -> dict[str, Any]:
    slot: Slot = _here.slot
    return slot.run(task)


@contextmanager
def _synced(path: Path) -> Iterator[TextIO]:
    """Open for appending. It reaches the disk from a thread, so that no slot waits for that."""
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


def _feed(executor: Executor, orders: Orders) -> None:
    """A slot gets a task only once its last is in the journal, so a kill repeats no other."""
    free = sum(setup.at_once for setup in orders.setups.values())
    waiting = deque((task, orders.retries) for task in orders.tasks)
    flying: dict[Future[dict[str, Any]], tuple[Task, int, float]] = {}
    landed: SimpleQueue[Future[dict[str, Any]]] = SimpleQueue()
    start = time.monotonic()
    with _synced(orders.journal) as journal:
        files, has_room = FileTable(journal), True
        while waiting or flying:
            while waiting and len(flying) < free:
                (task, retries), now = waiting.popleft(), time.monotonic()
                flying[future := executor.submit(_attempt, task)] = task, retries, now
                future.add_done_callback(landed.put)
            task, retries, sent = flying.pop(future := landed.get())
            now = time.monotonic()
            attempt = future.result()
            attempt |= {"slot_s": now - sent, "end_s": now - start}
            if "read" in attempt:
                attempt["read"] = files.store(attempt["read"], attempt["host"], attempt["started"])
            print(json.dumps({"kind": "attempt", **attempt}), file=journal, flush=True)
            has_room &= attempt["status"] != DISK_FULL
            if not has_room:
                waiting.clear()
            elif attempt["status"] != "ok" and retries:
                waiting.appendleft((task, retries - 1))


def on_this_node(orders: Orders) -> None:
    (setup,) = orders.setups.values()
    slots = [Slot(setup, index) for index in range(setup.at_once)]
    unclaimed = deque(slots)

    def claim() -> None:
        _here.slot = unclaimed.popleft()

    with ExitStack() as stack:
        for slot in slots:
            stack.enter_context(closing(slot))
        pool = stack.enter_context(ThreadPoolExecutor(len(slots), initializer=claim))
        for slot in slots:
            stack.callback(slot.stop)
        _feed(pool, orders)


def _as_a_rank(path: Path) -> None:
    """Rank 0 feeds. On each node the first other ranks are its slots, and the rest sleep."""
    from mpi4py import MPI
    from mpi4py.futures import MPICommExecutor

    world, host = MPI.COMM_WORLD, socket.gethostname()
    orders = None if world.rank else pickle.loads(path.read_bytes())
    setup = world.bcast(orders and orders.setups).get(host)
    index = world.allgather(host)[1 : world.rank].count(host)
    is_slot = world.rank > 0 and setup is not None and index < setup.at_once
    team = world.Split(0 if orders or is_slot else MPI.UNDEFINED)
    if is_slot:
        _here.slot = Slot(setup, index)
    if orders or is_slot:
        assert isinstance(team, MPI.Intracomm)
        with MPICommExecutor(team) as executor:
            if executor and orders:
                _feed(cast(Executor, executor), orders)
    if is_slot:
        _here.slot.close()
    everyone = world.Ibarrier()
    while not everyone.Test():  # a plain wait would spin beside the tasks
        time.sleep(_SPARE_RANK_POLL_S)


if __name__ == "__main__":
    _as_a_rank(Path(sys.argv[1]))
