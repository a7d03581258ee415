"""Where the links of a block lie in memory: [t][z][y][x][mu][3][3][re, im][lane].

The block is halved along some directions, into one cell for each lane of a vector. In a direction
that ranks cut, each cell has a margin. In the others a step past a cell's edge wraps round, into
the lane of the other half. With one lane and a margin of one site, this is the natural order.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from joulefront.workloads.qcd.domain import Domain, Indices, fill_planes

LANE_BITS = 4  # a place is a site's index above a lane, as in vectors.h
SITE_REALS = 4 * 18


class CellLayout:
    def __init__(self, domain: Domain, most_lanes: int, margin: int) -> None:
        self.domain, block = domain, domain.block
        halves = [1, 1, 1, 1]
        for mu in sorted(range(4), key=lambda mu: (block.is_cut(mu), -block.extents[mu], -mu)):
            extent, least = block.extents[mu], margin if block.is_cut(mu) else 1
            if math.prod(halves) < most_lanes and extent % 2 == 0 and extent // 2 >= least:
                halves[mu] = 2
        self.lanes = math.prod(halves)
        # From here on, time comes first.
        self._halves = halves[::-1]
        self._extents = [n // h for n, h in zip(block.extents, halves, strict=True)][::-1]
        margins = [margin * block.is_cut(mu) for mu in range(4)][::-1]
        spans = list(zip(margins, self._extents, strict=True))
        self._margin = margin
        self._inner = tuple(slice(m, m + n) for m, n in spans)
        self._widths = tuple(n + 2 * m for m, n in spans)
        self.shape = (*self._widths, SITE_REALS, self.lanes)

    def _indices(self) -> Indices:
        return np.arange(math.prod(self._widths)).reshape(self._widths)

    def inner(self) -> Indices:
        return self._indices()[self._inner].flatten()

    @cached_property
    def steps(self) -> Indices:
        """[site][direction]: the next site, above the lane bits that the step flips."""
        steps, places = np.empty((*self._widths, 8), np.int64), self._indices() << LANE_BITS
        for direction in range(8):
            axis, backward = 3 - direction // 2, direction % 2
            moved = np.roll(places, 1 if backward else -1, axis)
            if self._halves[axis] > 1:
                edge = np.moveaxis(moved, axis, 0)[0 if backward else -1]
                edge |= math.prod(self._halves[axis + 1 :])
            steps[..., direction] = moved
        return steps

    def paired(self, natural: NDArray[Any], ours: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        """Views in one shape of the inner sites, of arrays with one axis for a site's numbers."""
        split = [n for pair in zip(self._halves, self._extents, strict=True) for n in pair]
        theirs = self.domain.inner(natural).reshape(*split, -1).transpose(1, 3, 5, 7, 8, 0, 2, 4, 6)
        return theirs, ours[self._inner].reshape(theirs.shape)

    def places(self) -> Indices:
        """Of each inner site of a natural array."""
        places = np.zeros((*self.domain.widths[::-1], 1), np.int64)
        ours = self._indices()[..., None, None] << LANE_BITS | np.arange(self.lanes)
        theirs, ours = self.paired(places, ours)
        theirs[...] = ours
        return places.ravel()

    def site_numbers(self) -> Indices:
        """[site][lane], in the whole lattice; zero on the margins."""
        numbers = np.zeros((*self._widths, 1, self.lanes), np.int64)
        theirs, ours = self.paired(self.domain.site_numbers()[..., None], numbers)
        ours[...] = theirs
        return numbers.reshape(-1, self.lanes)

    def fill_margins(self, field: NDArray[Any], depth: int) -> None:
        by_halves = field.reshape(*field.shape[:-1], *self._halves)
        for mu in filter(self.domain.block.is_cut, range(4)):
            planes = np.moveaxis(by_halves, (3 - mu, 8 - mu), (0, 1))
            fill_planes(self.domain.block, mu, planes, self._margin, depth)
