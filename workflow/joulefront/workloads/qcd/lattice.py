"""The lattice and its division between ranks. Extents and coordinates are (x, y, z, t)."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from joulefront.errors import BadInput
from joulefront.units import counted

Extents = tuple[int, ...]

EVEN, ODD = 0, 1
TIME = 3
MAX_SITES = 2**36  # 512^4
MAX_SITES_PER_RANK = 2**28  # what an entry of a neighbour table can address
_WIDEST_VECTOR = 16


def lattice_name(extents: Extents) -> str:
    return "x".join(map(str, extents))


def check_extents(extents: Extents, source: str) -> Extents:
    if any(extent < 2 or extent % 2 for extent in extents):
        raise BadInput(f"{source}: every extent must be even and at least 2")
    if math.prod(extents) > MAX_SITES:
        raise BadInput(f"{source}: more sites than the limit of 512x512x512x512")
    return extents


def parse_lattice(text: str) -> Extents:
    words = re.split(r"\s*[xX\N{MULTIPLICATION SIGN}]\s*", text.strip())
    if len(words) != 4 or not all(re.fullmatch("[0-9]{1,18}", word) for word in words):
        raise BadInput(f"lattice '{text}': expected four extents, time last, such as 16x16x16x32")
    return check_extents(tuple(map(int, words)), f"lattice {text}")


def _cuts(extent: int) -> list[int]:
    """Into how many parts, of two sites or more, an extent can be cut."""
    small = [n for n in range(1, math.isqrt(extent) + 1) if extent % n == 0]
    return sorted({*small, *(extent // n for n in small)} - {extent})


def _grids(lattice: Extents, ranks: int) -> Iterator[Extents]:
    """A block needs one even extent, to hold as many even sites as odd ones."""
    cuts = [[n for n in _cuts(extent) if ranks % n == 0] for extent in lattice]
    if math.prod(lattice) % (2 * ranks) == 0:
        yield from (grid for grid in itertools.product(*cuts) if math.prod(grid) == ranks)


def rank_grid(lattice: Extents, ranks: int) -> Extents:
    """Ranks along each direction: the widest vectors, then the least surface, then time first."""

    def cost(grid: Extents) -> tuple[int, int, Extents]:
        block = [extent // parts for extent, parts in zip(lattice, grid, strict=True)]
        lanes = math.prod(max(1, (extent & -extent) // 2) for extent in block)
        surface = sum(math.prod(block) // block[mu] for mu in range(4) if grid[mu] > 1)
        return -min(lanes, _WIDEST_VECTOR), surface, grid

    name = f"lattice {lattice_name(lattice)}"
    best = min(_grids(lattice, ranks), key=cost, default=None)
    if best is None:
        near = range(max(1, ranks - 64), ranks + 64)
        fitting = sorted((n for n in near if any(_grids(lattice, n))), key=lambda n: abs(n - ranks))
        advice = " or ".join(map(str, sorted(fitting[:2]))) or "a power of two, or fewer"
        raise BadInput(f"{name} cannot be divided evenly between {ranks} ranks; use {advice}")
    if math.prod(lattice) > MAX_SITES_PER_RANK * ranks:
        raise BadInput(f"{name} is too large for {counted(ranks, 'rank')}; use more ranks")
    return best


@dataclass(frozen=True)
class Sublattice:
    """The part of the lattice that one rank holds."""

    lattice: Extents
    grid: Extents = (1, 1, 1, 1)
    rank: int = 0

    @property
    def extents(self) -> Extents:
        return tuple(extent // parts for extent, parts in zip(self.lattice, self.grid, strict=True))

    @property
    def position(self) -> Extents:
        """In the grid of ranks."""
        return tuple(self.rank // math.prod(self.grid[:mu]) % self.grid[mu] for mu in range(4))

    @property
    def origin(self) -> Extents:
        return tuple(at * extent for at, extent in zip(self.position, self.extents, strict=True))

    def is_cut(self, mu: int) -> bool:
        return self.grid[mu] > 1

    def neighbour(self, mu: int, step: int) -> int:
        here = self.position[mu]
        return self.rank + ((here + step) % self.grid[mu] - here) * math.prod(self.grid[:mu])
