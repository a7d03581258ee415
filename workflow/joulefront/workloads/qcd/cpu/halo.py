"""Ghost sites: start their exchange, work on the interior, then finish it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from joulefront.workloads.qcd.cpu.layout import DIRECTIONS, Face, Layout
from joulefront.workloads.qcd.cpu.library import Kernels, aligned_empty
from joulefront.workloads.ranks import mpi


class Halo:
    """For the sites of one parity, and fields shaped like `field`."""

    def __init__(self, layout: Layout, parity: int, field: NDArray[Any], kernels: Kernels) -> None:
        faces, block = layout.halves[parity].faces, layout.domain.block
        self.ghosts = aligned_empty((faces[-1].ghosts.stop, *field.shape[1:]), field.dtype)
        self._kernels = kernels
        self._leaving: list[tuple[Face, NDArray[Any]]] = []
        self._to_merge: list[tuple[Face, NDArray[Any]]] = []
        self._receives, self._sends = [], []
        world = mpi().COMM_WORLD
        for face in faces:
            arriving = self.ghosts[face.ghosts]
            leaving = np.empty((*arriving.shape[:-1], len(face.sent_lanes)), field.dtype)
            self._leaving.append((face, leaving))
            if leaving.shape != arriving.shape:
                arriving = np.empty_like(leaving)
                self._to_merge.append((face, arriving))
            mu, step = DIRECTIONS[face.direction]
            tag = face.direction
            self._receives.append(world.Recv_init(arriving, block.neighbour(mu, step), tag))
            self._sends.append(world.Send_init(leaving, block.neighbour(mu, -step), tag))

    def start(self, field: NDArray[Any]) -> None:
        mpi().Prequest.Startall(self._receives)
        for (face, message), send in zip(self._leaving, self._sends, strict=True):
            sites, lanes = face.sent_sites, face.sent_lanes
            self._kernels["pack_face"](len(sites), sites, len(lanes), lanes, field, message)
            send.Start()

    def arrived(self) -> bool:
        """Most MPIs move a large message only while they are being called."""
        return bool(mpi().Request.Testall(self._receives + self._sends))

    def finish(self, field: NDArray[Any]) -> None:
        mpi().Request.Waitall(self._receives + self._sends)
        for face, message in self._to_merge:
            sites, width, ghosts = face.sent_sites, len(face.sent_lanes), self.ghosts[face.ghosts]
            self._kernels["merge_face"](
                len(sites), sites, width, face.origins, field, message, ghosts
            )
