"""A periodic cube of points, cut into one box for each rank. Rows along x stay whole."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate, pairwise

from joulefront.errors import BadInput

Z, Y = 0, 1
ROW_PADDING = 8  # so that neighbouring rows fall into different cache sets


def even_cuts(count: int, parts: int) -> list[int]:
    """Where each part begins, and where the last one ends."""
    return [count * part // parts for part in range(parts + 1)]


def _rising_cuts(count: int, parts: int, ratio: float) -> list[int]:
    """The parts grow in equal steps, until the last is `ratio` times the first."""
    if parts == 1 or ratio == 1:
        return even_cuts(count, parts)
    ends = list(accumulate(1 + (ratio - 1) * part / (parts - 1) for part in range(parts)))
    return [0, *(round(count * end / ends[-1]) for end in ends)]


@dataclass(frozen=True)
class CubeGrid:
    side: int
    cuts: tuple[list[int], list[int]]  # along Z and Y

    @classmethod
    def of(cls, side: int, ranks: int, imbalance: float = 1) -> "CubeGrid":
        along_y = max(count for count in range(1, math.isqrt(ranks) + 1) if ranks % count == 0)
        along_z = ranks // along_y
        if along_z > side:
            raise BadInput(
                f"{ranks:,} ranks make a grid of {along_y} x {along_z:,}, which is too long for a "
                f"side of {side} points; use a product of two numbers of at most {side}"
            )
        layers = _rising_cuts(side, along_z, imbalance)
        if any(start == stop for start, stop in pairwise(layers)):
            raise BadInput(
                f"an imbalance of {imbalance:g} on {ranks:,} ranks leaves some rank none of the "
                f"{side} planes; lower it, or raise the side"
            )
        return cls(side, (layers, even_cuts(side, along_y)))

    def coarser(self) -> "CubeGrid":
        """Coarse point j is fine point 2j + 1, and stays with its rank. A box may become empty."""
        return CubeGrid(
            self.side // 2, ([cut // 2 for cut in self.cuts[Z]], [cut // 2 for cut in self.cuts[Y]])
        )

    def _place(self, rank: int) -> tuple[int, int]:
        return divmod(rank, len(self.cuts[Y]) - 1)

    def span(self, rank: int, axis: int) -> range:
        place = self._place(rank)[axis]
        return range(*self.cuts[axis][place : place + 2])

    def line(self, rank: int, axis: int) -> list[int]:
        """The ranks whose boxes lie in one line with this rank's, along the axis."""
        step = len(self.cuts[Y]) - 1 if axis == Z else 1
        first = rank - step * self._place(rank)[axis]
        return [first + step * place for place in range(len(self.cuts[axis]) - 1)]

    def holder(self, axis: int, index: int) -> int:
        """The place in a line of the rank that holds that index."""
        return bisect_right(self.cuts[axis], index) - 1

    def shape(self, rank: int) -> tuple[int, int, int]:
        """Of a field, with its ghosts and padding."""
        return len(self.span(rank, Z)) + 2, len(self.span(rank, Y)) + 2, self.side + ROW_PADDING

    def rank_bytes(self, rank: int) -> int:
        """Three fields on the finest level, and two on each other."""
        total, level = 3 * math.prod(self.shape(rank)), self
        while level.side > 2:
            level = level.coarser()
            total += 2 * math.prod(level.shape(rank))
        return 8 * total

    @property
    def imbalance(self) -> float:
        """The largest box over the smallest."""
        widths = [[stop - start for start, stop in pairwise(cuts)] for cuts in self.cuts]
        return math.prod(max(each) / min(each) for each in widths)
