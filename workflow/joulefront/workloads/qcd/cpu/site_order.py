"""Where each site of a block lies in memory, and who its neighbours are.

The block is cut into equal cells, one for each lane of a vector. A *site* of the kernels is the
same point in every cell, so a neighbour is a whole vector too; across a cell's edge its lanes are
rotated. Cut extents stay even, which gives all lanes the same parity and staggered phase.

Sites of each parity are numbered apart: first the interior, then the surface, which needs ghost
sites from other ranks. The kernels know the order only through the tables made here.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from joulefront.workloads.qcd.cpu.cells import LANE_BITS
from joulefront.workloads.qcd.domain import Domain, Indices, column, coordinates, site_index
from joulefront.workloads.qcd.lattice import EVEN, ODD, TIME, Extents, Sublattice

DIRECTIONS = [(mu, step) for mu in range(4) for step in (1, -1)]
# A neighbour's flags, as in stencil.h. ANTIPERIODIC negates only the lanes at the lattice's end.
NEGATIVE, ANTIPERIODIC, ROTATED, GHOST, FLAG_BITS = 1, 2, 4, 8, 4
# Sites along y and z. Time runs inside a tile, whose slices the cache can hold until their reuse.
_TILE = (32, 8)


def lane_grid(block: Sublattice, most_lanes: int) -> Extents:
    """Cells along each direction.

    Short rows along x leave a tile the least surface. Directions that ranks cut come last: their
    halos cost more.
    """
    lanes = [1, 1, 1, 1]
    while math.prod(lanes) < most_lanes:
        cell = [extent // count for extent, count in zip(block.extents, lanes, strict=True)]
        halvable = [mu for mu in range(4) if cell[mu] % 4 == 0]
        if not halvable:
            break
        lanes[min(halvable, key=block.is_cut)] *= 2
    return tuple(lanes)


@dataclass(frozen=True)
class Face:
    """The ghost sites in one direction. Every rank sends what its opposite neighbour needs."""

    direction: int
    ghosts: slice
    sent_sites: Indices
    sent_lanes: Indices
    origins: Indices  # of each ghost lane: a lane of our own `sent_sites`, or ~lane of the message


@dataclass(frozen=True)
class CpuHalf:
    """The sites of one parity. Their neighbours and ghosts are of the other."""

    places: Indices  # [site][lane], in a natural array
    interior: int
    neighbours: NDArray[np.uint32]  # [site][direction]
    faces: list[Face]


class SiteOrder:
    def __init__(self, domain: Domain, most_lanes: int) -> None:
        self.domain = domain
        block = domain.block
        self._grid = lane_grid(block, most_lanes)
        self.lanes = math.prod(self._grid)
        self.cell = tuple(n // count for n, count in zip(block.extents, self._grid, strict=True))

        self._cells = coordinates(self._grid)
        moved = [self._moved(self._cells, self._grid, d) for d in range(8)]
        self.rotations = np.array([lanes for lanes, _ in moved])
        self._edge_lanes = np.array([crosses for _, crosses in moved])
        ends = np.where(self._edge_lanes, -1, 1)
        self.signs = np.stack([abs(ends), -abs(ends), ends, -ends], axis=1)  # [direction][flags]

        self._points = coordinates(self.cell)
        self._parity = (self._points.sum(axis=0) + sum(block.origin)) % 2
        at_edge = (self._points == 0) | (self._points == column(self.cell) - 1)
        self._on_surface = np.asarray(at_edge[[block.is_cut(mu) for mu in range(4)]].any(axis=0))
        tiles = self._points[1:TIME] // column(_TILE)
        order = np.lexsort([*tiles, self._on_surface])
        members = [order[self._parity[order] == parity] for parity in (EVEN, ODD)]
        self.sites = len(members[EVEN])
        self._numbers = np.empty_like(order)
        for points in members:
            self._numbers[points] = np.arange(self.sites)
        self.halves = [self._half(parity, members[parity]) for parity in (EVEN, ODD)]

    def places(self) -> Indices:
        """Of each inner site of a natural array, in a field of its parity."""
        places = np.zeros(self.domain.sites, np.int64)
        for half in self.halves:
            places[half.places] = np.arange(self.sites)[:, None] << LANE_BITS | np.arange(
                self.lanes
            )
        return places

    @staticmethod
    def _moved(points: Indices, box: Extents, direction: int) -> tuple[Indices, NDArray[np.bool]]:
        """The index of each point's neighbour in a periodic box, and whether the step wraps."""
        mu, step = DIRECTIONS[direction]
        wraps = points[mu] == (box[mu] - 1 if step > 0 else 0)
        stride = math.prod(box[:mu])
        index = np.array([math.prod(box[:nu]) for nu in range(4)]) @ points
        return index + step * stride * (1 - box[mu] * wraps), wraps

    def _half(self, parity: int, members: Indices) -> CpuHalf:
        block, points = self.domain.block, self._points[:, members]
        neighbours = np.empty((self.sites, 8), np.uint32)
        faces: list[Face] = []
        for direction, (mu, step) in enumerate(DIRECTIONS):
            index, wraps = self._moved(points, self.cell, direction)
            numbers = self._numbers[index]
            negative = (points[:mu].sum(axis=0) + sum(block.origin[:mu]) + (step < 0)) % 2
            edge_flags = ROTATED if self._grid[mu] > 1 else 0
            if block.is_cut(mu):
                faces.append(self._face(parity, direction, faces[-1].ghosts.stop if faces else 0))
                # Sender and receiver both list a face in natural order.
                ghost_order = np.argsort(np.argsort(members[wraps]))
                numbers[wraps] = faces[-1].ghosts.start + ghost_order
                edge_flags = GHOST
            if mu == TIME and block.position[mu] == (block.grid[mu] - 1 if step > 0 else 0):
                edge_flags |= ANTIPERIODIC
            flags = negative * NEGATIVE | wraps * edge_flags
            neighbours[:, direction] = numbers << FLAG_BITS | flags

        widths = self.domain.widths
        first_lane = site_index(points + column(self.domain.margins), widths)
        places = first_lane[:, None] + site_index(self._cells * column(self.cell), widths)
        return CpuHalf(places, int((~self._on_surface[members]).sum()), neighbours, faces)

    def _face(self, parity: int, direction: int, first_ghost: int) -> Face:
        mu, step = DIRECTIONS[direction]
        far_side = self._points[mu] == (0 if step > 0 else self.cell[mu] - 1)
        sites = self._numbers[far_side & (self._parity != parity)]
        edge, rotation = self._edge_lanes[direction], self.rotations[direction]
        origins = np.where(edge, -np.cumsum(edge), rotation)
        ghosts = slice(first_ghost, first_ghost + len(sites))
        return Face(direction, ghosts, sites, rotation[edge], origins)
