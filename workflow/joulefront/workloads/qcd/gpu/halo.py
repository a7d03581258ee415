"""Send some sites of a field to the neighbouring ranks, while the main stream works on."""

from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from joulefront.native.gpu.array import DeviceArray
from joulefront.native.gpu.kernel import Stream
from joulefront.workloads.gpu import mpi_takes_device_memory
from joulefront.workloads.qcd.domain import Indices
from joulefront.workloads.qcd.gpu.card import Card
from joulefront.workloads.ranks import mpi

# Queues the copy of some places of a field to a message, on a stream.
Pack = Callable[[DeviceArray, DeviceArray, DeviceArray, Stream], object]


class GpuHalo:
    """Direction 2 mu is forward, and 2 mu + 1 backward."""

    def __init__(
        self,
        card: Card,
        faces: Mapping[int, Indices],
        row_shape: tuple[int, ...],
        dtype: DTypeLike,
        pack: Pack,
    ) -> None:
        """`faces` are our places that a neighbour sees when it looks in each direction.

        A message has a row for each row of its face, which is one site or a chunk of sites.
        """
        self._card, self._pack, device, block = card, pack, card.device, card.domain.block
        self._places = device.upload(np.concatenate(list(faces.values())).astype(np.int32))
        shape = len(self._places), *row_shape
        self._leaving, self.ghosts = (device.empty(shape, dtype) for _ in range(2))
        self._is_staged = not mpi_takes_device_memory()
        self._sent: Any = device.pinned(shape, dtype) if self._is_staged else self._leaving
        self._received: Any = device.pinned(shape, dtype) if self._is_staged else self.ghosts
        self._messages = []
        for (d, places), end in zip(
            faces.items(), accumulate(map(len, faces.values())), strict=True
        ):
            span, step = slice(end - len(places), end), -1 if d % 2 else 1
            source, destination = block.neighbour(d // 2, step), block.neighbour(d // 2, -step)
            self._messages.append((self._received[span], source, self._sent[span], destination, d))

    def start(self, field: DeviceArray) -> None:
        """Queue the packing, after all the work so far, which may also read the last ghosts."""
        card, stream = self._card, self._card.halo_stream
        stream.wait_event(card.device.stream.record())
        self._pack(self._places, field, self._leaving, stream)
        if self._is_staged:
            card.device.copy(self._sent, self._leaving, stream)

    def finish(self) -> None:
        """Work that is queued after this finds the `ghosts`."""
        device, stream = self._card.device, self._card.halo_stream
        world, byte, requests = mpi().COMM_WORLD, mpi().BYTE, []
        stream.synchronize()  # MPI knows nothing of streams
        for received, source, sent, destination, tag in self._messages:
            requests.append(world.Irecv([received, byte], source, tag))
            requests.append(world.Isend([sent, byte], destination, tag))
        mpi().Request.Waitall(requests)
        if self._is_staged:
            device.copy(self.ghosts, self._received, stream)
            device.stream.wait_event(stream.record())
