"""Fields in natural order: [t][z][y][x] over one rank's block, in double precision.

In each direction that is cut between ranks, an array has a margin of one site, which mirrors the
neighbours' sites. An index may therefore always wrap round the array's own shape.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from joulefront.workloads.qcd.lattice import Block, Extents, rank_grid
from joulefront.workloads.ranks import World, mpi

Natural = NDArray[np.complex128]  # links [t][z][y][x][mu][3][3], or quarks [t][z][y][x][rhs][3]
Indices = NDArray[np.int64]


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
    block: Block

    @classmethod
    def divide(cls, lattice: Extents, ranks: World) -> "Domain":
        return cls(ranks, Block(lattice, rank_grid(lattice, ranks.size), ranks.rank))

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

    def inner(self, field: Natural) -> Natural:
        """A view of the block's own sites."""
        spans = zip(self.margins, self.block.extents, strict=True)
        return field[tuple(slice(m, m + n) for m, n in spans)[::-1]]

    def fill_margins(self, field: Natural) -> Natural:
        """One direction after another, so that edges and corners arrive too."""
        for mu in filter(self.block.is_cut, range(4)):
            planes = np.moveaxis(field, 3 - mu, 0)
            arriving = np.empty_like(planes[0], order="C")
            for step, leaving, margin in ((1, 1, -1), (-1, -2, 0)):
                mpi().COMM_WORLD.Sendrecv(
                    np.ascontiguousarray(planes[leaving]),
                    dest=self.block.neighbour(mu, -step),
                    recvbuf=arriving,
                    source=self.block.neighbour(mu, step),
                )
                planes[margin] = arriving
        return field
