"""Ghost sites: start their exchange, work on the interior, then finish it."""

import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from joulefront.workloads.qcd.cpu.library import CpuKernels, Memory, address
from joulefront.workloads.qcd.cpu.site_order import DIRECTIONS, SiteOrder
from joulefront.workloads.qcd.cpu.tape import Tape, mpi_routine
from joulefront.workloads.ranks import mpi

_STATUS_BYTES = 64  # more than any MPI's


class CpuHalo:
    """For the sites of one parity, and fields shaped like `field`. Its calls go on the tape."""

    def __init__(
        self, layout: SiteOrder, parity: int, field: NDArray[Any], kernels: CpuKernels, tape: Tape
    ) -> None:
        faces, block = layout.halves[parity].faces, layout.domain.block
        self.ghosts = Memory((faces[-1].ghosts.stop, *field.shape[1:]), field.dtype)
        self._pack, self._merge = kernels["pack_face"], kernels["merge_face"]
        # The kernels' arguments, before and after the field. The requests keep the messages alive.
        self._leaving: list[tuple[tuple[int, ...], int]] = []
        self._to_merge: list[tuple[tuple[int, ...], int, int]] = []
        receives, sends, world = [], [], mpi().COMM_WORLD
        for face in faces:
            arriving = ghosts = self.ghosts.array[face.ghosts]
            leaving = Memory((*ghosts.shape[:-1], len(face.sent_lanes)), field.dtype).array
            sites = len(face.sent_sites), address(face.sent_sites), len(face.sent_lanes)
            self._leaving.append(((*sites, address(face.sent_lanes)), address(leaving)))
            if leaving.shape != ghosts.shape:
                arriving = np.empty_like(leaving)
                origins = address(face.origins)
                self._to_merge.append(((*sites, origins), address(arriving), address(ghosts)))
            mu, step = DIRECTIONS[face.direction]
            receives.append(world.Recv_init(arriving, block.neighbour(mu, step), face.direction))
            sends.append(world.Send_init(leaving, block.neighbour(mu, -step), face.direction))
        requests, self._tape = receives + sends, tape
        for request in requests:  # MPICH complains of each that is left at the end
            weakref.finalize(self, request.Free)
        handles = np.array([request.handle for request in requests], np.uint64)
        self._requests = len(requests), handles.astype(f"u{mpi()._sizeof(mpi().Request)}")
        self._statuses = np.zeros(len(requests) * _STATUS_BYTES, np.uint8)
        self._arrived = np.zeros(1, np.intc)

    def start(self, field: Memory) -> None:
        for face, message in self._leaving:
            self._tape.kernel(self._pack, *face, field.address, message)
        self._tape.meet()
        self._tape.mpi_call(mpi_routine("MPI_Startall", "halo_wait"), *self._requests)

    def progress(self) -> None:
        """Most MPIs move a large message only while they are being called."""
        test = mpi_routine("MPI_Testall", "halo_wait")
        self._tape.mpi_call(test, *self._requests, self._arrived, self._statuses)

    def finish(self, field: Memory) -> None:
        tape = self._tape
        tape.mpi_call(mpi_routine("MPI_Waitall", "halo_wait"), *self._requests, self._statuses)
        tape.meet()
        for face, message, ghosts in self._to_merge:
            tape.kernel(self._merge, *face, field.address, message, ghosts)
        if self._to_merge:
            tape.meet()
