"""Fill the ghosts of a field from the ranks that hold those points."""

from typing import Any, NamedTuple

from joulefront.workloads.npb.partition import CubeGrid, Y, Z
from joulefront.workloads.npb.team import Array
from joulefront.workloads.ranks import mpi


class _Message(NamedTuple):
    layer: int  # its index in this rank's field
    peer: int
    tag: int


class _Exchange:
    """Along one axis. On coarse levels some boxes are empty, so a layer may go to several ranks."""

    def __init__(self, partition: CubeGrid, rank: int, axis: int) -> None:
        self._axis = axis
        self._copies: list[tuple[int, int]] = []
        self._sends: list[_Message] = []
        self._receives: list[_Message] = []
        line, own = partition.line(rank, axis), partition.span(rank, axis)
        for receiver in line:
            span = partition.span(receiver, axis)
            for tag, ghost in enumerate((0, len(span) + 1)):
                index = (span.start - 1 + ghost) % partition.side
                sender, layer = line[partition.holder(axis, index)], index - own.start + 1
                if sender == receiver == rank:
                    self._copies.append((layer, ghost))
                elif sender == rank:
                    self._sends.append(_Message(layer, receiver, tag))
                elif receiver == rank:
                    self._receives.append(_Message(ghost, sender, tag))
        planes, rows, pitch = partition.shape(rank)
        self._layer_step = rows * pitch if axis == Z else pitch
        if self._sends or self._receives:
            pieces = 1 if axis == Z else planes
            self._type = mpi().DOUBLE.Create_vector(pieces, self._layer_step, rows * pitch).Commit()

    def _post(self, call: Any, field: Array, messages: list[_Message]) -> list[Any]:
        flat = field.reshape(-1)
        return [
            call((flat[layer * self._layer_step :], 1, self._type), peer, tag)
            for layer, peer, tag in messages
        ]

    def __call__(self, field: Array) -> None:
        layers = field.swapaxes(0, self._axis)
        for layer, ghost in self._copies:
            layers[ghost] = layers[layer]
        if self._sends or self._receives:
            world = mpi().COMM_WORLD
            receives = self._post(world.Irecv, field, self._receives)
            mpi().Request.Waitall(receives + self._post(world.Isend, field, self._sends))


class Halo:
    def __init__(self, partition: CubeGrid, rank: int) -> None:
        # The planes go last, with their ghost rows, and so carry the edges of the box.
        self._exchanges = [_Exchange(partition, rank, axis) for axis in (Y, Z)]

    def fill(self, field: Array) -> None:
        for exchange in self._exchanges:
            exchange(field)
