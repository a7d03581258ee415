"""The collectives on device buffers, by MPI or by NCCL. Rank 0 is the root."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from joulefront.errors import BadInput
from joulefront.native.gpu.array import DeviceArray
from joulefront.native.gpu.device import Device
from joulefront.native.gpu.discovery import nccl_module
from joulefront.workloads.gpu import mpi_takes_device_memory
from joulefront.workloads.ranks import World, library_name, mpi, on_every_rank

ROOT = 0
BoundCall = Callable[[], object]


class MpiCollectives:
    """`bind` takes buffers of [block][element]. Its call returns with the result on the device."""

    def __init__(self, ranks: World, device: Device, largest_bytes: int) -> None:
        self._device, self._is_root = device, ranks.rank == ROOT
        is_aware = mpi_takes_device_memory()
        self._pinned = [] if is_aware else [device.pinned(largest_bytes, np.uint8) for _ in "io"]
        self.details = {"mpi": library_name(), "buffers": "cuda-aware" if is_aware else "pinned"}

    def _call(self, operation: str, dtype: np.dtype[Any], *buffers: Any) -> BoundCall:
        kind = mpi().DOUBLE if dtype == np.float64 else mpi().BYTE
        sent, received = ([buffer, kind] if buffer.size else None for buffer in buffers)
        function = getattr(mpi().COMM_WORLD, operation.capitalize())
        if operation == "bcast":
            return partial(function, sent if self._is_root else received)
        return partial(function, sent, received)

    def bind(self, operation: str, sent: DeviceArray, received: DeviceArray) -> BoundCall:
        if not self._pinned:
            return self._call(operation, sent.dtype, sent, received)
        leaving, arriving = (
            room[: buffer.nbytes].view(buffer.dtype)
            for room, buffer in zip(self._pinned, (sent, received), strict=True)
        )
        device, on_host = self._device, self._call(operation, sent.dtype, leaving, arriving)

        def staged() -> None:
            device.copy(leaving, sent)
            device.stream.synchronize()
            on_host()
            device.copy(received, arriving)
            device.stream.synchronize()

        return staged


def _required_nccl() -> Any:
    if not (nccl := nccl_module()):
        raise BadInput(
            "library nccl: CuPy finds no NCCL. Install it (pip install nvidia-nccl-cu13, or -cu12 "
            "beside cupy-cuda12x), or use the library mpi"
        )
    return nccl


class NcclCollectives:
    """As `MpiCollectives`. Gather, scatter and alltoall are groups of sends and receives."""

    def __init__(self, ranks: World, device: Device) -> None:
        self._stream = device.stream
        self._nccl = nccl = on_every_rank(ranks, _required_nccl)
        name = ranks.bcast(nccl.get_unique_id() if ranks.rank == ROOT else None)
        self._world = nccl.NcclCommunicator(ranks.size, name, ranks.rank)
        self.details = {"nccl": str(nccl.get_version())}

    def _calls(self, operation: str, sent: DeviceArray, received: DeviceArray) -> list[BoundCall]:
        nccl, world, stream = self._nccl, self._world, self._stream.ptr
        form = sent.shape[1], nccl.NCCL_FLOAT64 if sent.dtype == np.float64 else nccl.NCCL_UINT8
        ends = sent.pointer, received.pointer
        if operation == "bcast":
            buffer = sent.pointer if len(sent) else received.pointer
            return [partial(world.broadcast, buffer, buffer, *form, ROOT, stream)]
        if operation == "reduce":
            return [partial(world.reduce, *ends, *form, nccl.NCCL_SUM, ROOT, stream)]
        if operation == "allreduce":
            return [partial(world.allReduce, *ends, *form, nccl.NCCL_SUM, stream)]
        if operation == "allgather":
            return [partial(world.allGather, *ends, *form, stream)]
        # Block n is rank n's, and so a lone one is the root's.
        return [
            partial(move, blocks[peer].pointer, *form, peer, stream)
            for move, blocks in ((world.send, sent), (world.recv, received))
            for peer in range(len(blocks))
        ]

    def bind(self, operation: str, sent: DeviceArray, received: DeviceArray) -> BoundCall:
        calls = self._calls(operation, sent, received)
        steps = [self._nccl.groupStart, *calls, self._nccl.groupEnd, self._stream.synchronize]
        return lambda: [step() for step in steps]
