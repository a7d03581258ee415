"""Fields in natural order: [t][z][y][x] over one rank's block, in double precision.

In each direction that is cut between ranks, an array has a margin of one site, which mirrors the
neighbours' sites. An index may therefore always wrap round the array's own shape.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from joulefront.workloads.qcd.lattice import Extents, Sublattice, rank_grid
from joulefront.workloads.qcd.phases import clocked
from joulefront.workloads.ranks import World, mpi

Natural = NDArray[np.complex128]  # links [t][z][y][x][mu][3][3], or quarks [t][z][y][x][rhs][3]
Indices = NDArray[np.int64]
Number = TypeVar("Number", bound=np.generic)


def coordinates(extents: Extents) -> Indices:
    """[mu][site] for all sites of a box, x running fastest."""
    return np.indices(extents[::-1]).reshape(4, -1)[::-1]


def site_index(points: Indices, extents: Extents) -> Indices:
    """The inverse of `coordinates`, on a periodic box."""
    return np.asarray(np.ravel_multi_index(tuple(points), extents, mode="wrap", order="F"))


def column(extents: Extents) -> Indices:
    """Four numbers, shaped to be added to `coordinates`."""
    return np.array(extents)[:, None]


@dataclass(frozen=True)
class Domain:
    ranks: World
    block: Sublattice

    @classmethod
    def divide(cls, lattice: Extents, ranks: World) -> "Domain":
        return cls(ranks, Sublattice(lattice, rank_grid(lattice, ranks.size), ranks.rank))

    @cached_property
    def margins(self) -> Extents:
        return tuple(int(self.block.is_cut(mu)) for mu in range(4))

    @cached_property
    def widths(self) -> Extents:
        return tuple(n + 2 * m for n, m in zip(self.block.extents, self.margins, strict=True))

    @property
    def corner(self) -> Extents:
        """The lattice coordinates of an array's first site."""
        return tuple(x - m for x, m in zip(self.block.origin, self.margins, strict=True))

    @property
    def sites(self) -> int:
        """Of an array, margins included."""
        return math.prod(self.widths)

    def zeros(self, *site_shape: int) -> Natural:
        return np.zeros((*self.widths[::-1], *site_shape), np.complex128)

    def inner(self, field: NDArray[Number]) -> NDArray[Number]:
        """A view of the block's own sites."""
        spans = zip(self.margins, self.block.extents, strict=True)
        return field[tuple(slice(m, m + n) for m, n in spans)[::-1]]

    def site_numbers(self) -> Indices:
        """[t][z][y][x]: each site's index in the whole lattice."""
        points = coordinates(self.widths) + column(self.corner)
        return site_index(points, self.block.lattice).reshape(self.widths[::-1])

    def fill_margins(self, field: Natural) -> Natural:
        """One direction after another, so that edges and corners arrive too."""
        for mu in filter(self.block.is_cut, range(4)):
            fill_planes(self.block, mu, np.moveaxis(field, 3 - mu, 0)[:, None], 1, 1)
        return field

    def total(self, part: NDArray[np.float64]) -> NDArray[np.float64]:
        """The sum over all ranks."""
        if self.ranks.size == 1:
            return part
        whole = np.empty_like(part)
        self._allreduce(part, whole)
        return whole

    @cached_property
    def _allreduce(self) -> Callable[..., None]:
        return clocked("reductions", mpi().COMM_WORLD.Allreduce)


def from_neighbour(block: Sublattice, mu: int, step: int, ours: NDArray[Number]) -> NDArray[Number]:
    """What the rank that lies `step` along mu gives as `ours`."""
    theirs = np.empty_like(ours, order="C")
    mpi().COMM_WORLD.Sendrecv(
        np.ascontiguousarray(ours),
        dest=block.neighbour(mu, -step),
        recvbuf=theirs,
        source=block.neighbour(mu, step),
    )
    return theirs


def fill_planes(
    block: Sublattice, mu: int, planes: NDArray[Number], margin: int, depth: int
) -> None:
    """Fill `depth` planes of both margins of [x_mu][cell], whose cells lie in a row along mu."""
    end = len(planes) - margin
    first, last = planes[margin : margin + depth], planes[end - depth : end]
    above, below = planes[end : end + depth], planes[margin - depth : margin]
    above[:, :-1], above[:, -1] = first[:, 1:], from_neighbour(block, mu, 1, first[:, 0])
    below[:, 1:], below[:, 0] = last[:, :-1], from_neighbour(block, mu, -1, last[:, -1])
