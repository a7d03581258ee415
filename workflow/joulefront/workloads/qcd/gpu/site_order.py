"""Where the sites of one parity lie in memory, and in which order a hop visits them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from joulefront.native.gpu.kernel import blocks_for
from joulefront.workloads.qcd.domain import Domain
from joulefront.workloads.qcd.gpu.sources import WARP
from joulefront.workloads.qcd.lattice import TIME, Extents


def _division(divisor: int) -> tuple[int, int]:
    """For n below 2^31, n // divisor is n * multiplier >> 32 >> shift. The divisor is above 1."""
    shift = (divisor - 1).bit_length() - 1
    return 2 ** (32 + shift) // divisor + 1, shift


class GpuHalf:
    """The sites of one parity, in the order of stencil.h. A face is filled up to whole chunks."""

    def __init__(self, domain: Domain, parity: int) -> None:
        block = domain.block
        shape, count = block.extents[::-1], math.prod(block.extents)
        distances: Any = sum(np.indices(shape, np.int32, sparse=True), start=sum(block.origin))
        is_ours = distances % 2 == parity
        indices = np.arange(count).reshape(shape) // 2
        self.numbers = np.flatnonzero(is_ours)  # in the block
        padded = np.arange(domain.sites).reshape(domain.widths[::-1])
        self.natural = domain.inner(padded)[is_ours]  # in a field with margins
        self.faces, first_ghost, ghosts = {}, [-1] * 8, 0
        on_surface = np.zeros(shape, bool)
        for d in (d for d in range(8) if block.is_cut(d // 2)):
            plane = (slice(None),) * (3 - d // 2) + (-(d % 2),)
            on_surface[plane] = True
            chunks = blocks_for(indices[plane].size, 2 * WARP)
            face = self.faces[d] = np.zeros((chunks, WARP), np.int64)
            face.flat[np.flatnonzero(is_ours[plane]) // 2] = indices[plane][is_ours[plane]]
            first_ghost[d], ghosts = ghosts, ghosts + face.size
        self.surface = indices[is_ours & on_surface].astype(np.int32)
        multipliers, shifts = zip(*map(_division, block.extents[:TIME]), strict=True)
        numbers = parity, block.lattice[TIME] - 1, *block.extents, *block.origin
        self.stencil = np.array([*numbers, *multipliers, *shifts, *first_ghost]).astype(np.int32)


def chunk_order(extents: Extents, side: int) -> NDArray[np.int32]:
    """The chunks, column by column. A column has all x and t, and at most `side` of y and of z.

    A quark is needed in three time slices. In natural order a whole slice passes through the L2
    cache between two uses; here it is only a column's. And four chunks in a row are a square in z
    and t, so the warps of a block find some of their neighbours in L1.
    """
    firsts = np.arange(0, math.prod(extents), 2 * WARP)
    t, z, y, x = np.unravel_index(firsts, extents[::-1])
    _, ny, nz, _ = extents
    column_y = y * blocks_for(ny, side) // ny
    column_z = z // 2 * 2 * blocks_for(nz, side) // nz
    in_plane = (y * extents[0] + x) // (2 * WARP)
    keys = column_z, column_y, t // 2, z // 2, in_plane, t, z
    return np.lexsort(keys[::-1]).astype(np.int32)
