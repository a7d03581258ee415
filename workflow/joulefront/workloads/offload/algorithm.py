"""How a benchmark of the suite describes itself."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from joulefront.workloads.offload.port import Port

FOLDER = Path(__file__).with_name("algorithms")

Numbers = Mapping[str, int]
Arrays = dict[str, NDArray[Any]]

# What an optimised version does to its kernels.
TILING = "shared-memory tiling"
REGISTERS = "register tiling"
COALESCING = "coalescing"
WIDE = "wide loads"
SHAPE = "gang and vector shape"


class Optimisations(NamedTuple):
    cuda: tuple[str, ...]
    openacc: tuple[str, ...]


@dataclass(frozen=True)
class Algorithm:
    sizes: Sequence[Numbers]  # in the order of suite.SIZES
    kernels: Mapping[str, Optimisations]
    inputs: Callable[[Numbers, np.random.Generator], Arrays]  # all arrays, as a pass finds them
    oracle: Callable[[Numbers, Arrays], Arrays]  # the outputs
    cuda: Callable[[Port], None]  # one pass
    records: Sequence[str] = ()  # arrays whose first axis comes last in the optimised versions
    streamed_bytes: Callable[[Numbers], int] | None = None  # read or written in a pass, at least


def blank(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An array that a pass must write before it reads: NaN, or -1."""
    array = np.empty(shape, dtype)
    array.view(np.uint8)[...] = 0xFF
    return array
