"""Time and check collectives on buffers in the memory of each rank's GPU."""

import time
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from joulefront.native.gpu.array import DeviceArray
from joulefront.workloads.collectives.cases import OPERATIONS, Collective
from joulefront.workloads.collectives.libraries import ROOT, MpiCollectives, NcclCollectives
from joulefront.workloads.collectives.timing import MOST_CALLS, crowded, named_wrong
from joulefront.workloads.gpu import device_result, rank_device
from joulefront.workloads.ranks import World, on_every_rank, require_memory
from joulefront.workloads.result import Metrics, Result

_PERIOD = 251  # a prime, so that data which is shifted by a power of two does not match


def _blocks(
    case: Collective, rank: int, ranks: int, seed: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """What a rank sends, and what it must then have. A block tells its sender and receiver."""
    everyone, is_root = range(ranks), rank == ROOT

    def block(sender: int, receiver: int = ROOT) -> NDArray[Any]:
        return 1 + (np.arange(_PERIOD) + seed + sender + 16 * receiver) % _PERIOD

    own, of_all = [block(rank)], [block(sender) for sender in everyone]
    addressed, sums = [block(rank, receiver) for receiver in everyone], [np.sum(of_all, axis=0)]
    periods = {
        "bcast": (own * is_root, [block(ROOT)] * (not is_root)),
        "reduce": (own, sums * is_root),
        "allreduce": (own, sums),
        "gather": (own, of_all * is_root),
        "allgather": (own, of_all),
        "scatter": (addressed * is_root, [block(ROOT, rank)]),
        "alltoall": (addressed, [block(sender, rank) for sender in everyone]),
    }[case.operation]
    dtype = np.dtype(np.float64 if OPERATIONS[case.operation].element_bytes == 8 else np.uint8)
    count = case.size_bytes // dtype.itemsize
    sent, received = (
        np.tile(np.array(rows, dtype).reshape(-1, _PERIOD), count // _PERIOD + 1)[:, :count].copy()
        for rows in periods
    )
    return sent, received


class GpuTimer:
    """As the Timer of timing.py. A call ends when its result is on the device."""

    def __init__(self, ranks: World, cases: list[Collective], library: str) -> None:
        self._ranks, self._device = ranks, (device := rank_device(ranks))
        largest, what = max(case.buffer_bytes(ranks.size) for case in cases), "the largest message"
        on_every_rank(ranks, partial(device.require, 2 * largest, what, "Use smaller sizes"))
        require_memory(ranks, 6 * largest, what, "use smaller sizes")  # with the checks' copies
        self._library = (
            NcclCollectives(ranks, device)
            if library == "nccl"
            else MpiCollectives(ranks, device, largest)
        )
        self._details = {"ranks": ranks.size, "threads": 1, "library": library}
        self._rooms = [device.empty(largest, np.uint8) for _ in range(2)]
        self._wrong: set[Collective] = set()  # on this rank

    def times_us(self, case: Collective, seconds: float, seed: int) -> list[float]:
        ranks, device = self._ranks, self._device
        given, expected = _blocks(case, ranks.rank, ranks.size, seed)
        sent, received = (
            DeviceArray(room.pointer, blocks.shape, blocks.dtype, room)
            for room, blocks in zip(self._rooms, (given, expected), strict=True)
        )
        device.copy(sent, given)
        device.clear(received)
        device.synchronize()
        call, least = self._library.bind(case.operation, sent, received), 3 if seconds else 1
        times_us: list[float] = []
        deadline = time.perf_counter() + seconds
        while len(times_us) < MOST_CALLS:
            if ranks.allreduce(int(len(times_us) >= least and time.perf_counter() > deadline)):
                break
            ranks.Barrier()
            start = time.perf_counter()
            call()
            times_us.append(1e6 * (time.perf_counter() - start))
        if not np.array_equal(device.download(received), expected):
            self._wrong.add(case)
        slowest = list(map(max, zip(*ranks.allgather(times_us), strict=True)))
        return slowest[1 + len(slowest) // 10 :]

    def result(self, metrics: Metrics) -> Result:
        wrong = named_wrong(self._ranks, self._wrong)
        metrics["oversubscribed"] = any(self._ranks.allgather(crowded(self._ranks))), ""
        details = self._details | self._library.details | wrong
        return device_result(self._device, not wrong, metrics, details)
