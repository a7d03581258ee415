"""Ghost sites: start their exchange, work on the interior, then finish it."""

import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from joulefront.workloads.qcd.cpu.library import CpuKernels, Memory, address
from joulefront.workloads.qcd.cpu.site_order import DIRECTIONS, SiteOrder
from joulefront.workloads.qcd.phases import clocked
from joulefront.workloads.ranks import mpi


class CpuHalo:
    """For the sites of one parity, and fields shaped like `field`."""

    def __init__(
        self, layout: SiteOrder, parity: int, field: NDArray[Any], kernels: CpuKernels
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
        self._requests = receives + sends
        for request in self._requests:  # MPICH complains of each that is left at the end
            weakref.finalize(self, request.Free)
        self._start_all, self._test_all, self._wait_all = (
            clocked("halo_wait", getattr(mpi().Prequest, name))
            for name in ("Startall", "Testall", "Waitall")
        )

    def start(self, field: Memory) -> None:
        for face, message in self._leaving:
            self._pack(*face, field.address, message)
        self._start_all(self._requests)

    def arrived(self) -> bool:
        """Most MPIs move a large message only while they are being called."""
        return bool(self._test_all(self._requests))

    def finish(self, field: Memory) -> None:
        self._wait_all(self._requests)
        for face, message, ghosts in self._to_merge:
            self._merge(*face, field.address, message, ghosts)
