"""How a benchmark of the suite describes itself, and one problem of it with its right answer."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from joulefront.workloads.offload.suite import OPTIMISED, SIZES

if TYPE_CHECKING:
    from joulefront.workloads.offload.cuda import Port

FOLDER = Path(__file__).with_name("algorithms")

Numbers = Mapping[str, int]
Arrays = dict[str, NDArray[Any]]

# What an optimised version does to its kernels.
TILING = "shared-memory tiling"
REGISTERS = "register tiling"
COALESCING = "coalescing"
WIDE = "wide loads"
SHAPE = "gang and vector shape"

# Of an element's size plus the mean size, by the bytes of a real number. Integers are exact.
TOLERANCE = {4: 1e-5, 8: 1e-11}


class Optimisations(NamedTuple):
    cuda: tuple[str, ...]
    openacc: tuple[str, ...]


@dataclass(frozen=True)
class Algorithm:
    sizes: Sequence[Numbers]  # in the order of SIZES
    kernels: Mapping[str, Optimisations]
    inputs: Callable[[Numbers, np.random.Generator], Arrays]  # all arrays, as a pass finds them
    oracle: Callable[[Numbers, Arrays], Arrays]  # the outputs
    cuda: Callable[["Port"], None]  # one pass
    records: Sequence[str] = ()  # arrays whose first axis comes last in the optimised versions
    streamed_bytes: Callable[[Numbers], int] | None = None  # that no cache can spare a pass


def algorithm(name: str) -> Algorithm:
    found: Algorithm = importlib.import_module(f"{__package__}.algorithms.{name}").ALGORITHM
    return found


def blank(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An array that a pass must write before it reads: NaN, or -1."""
    array = np.empty(shape, dtype)
    array.view(np.uint8)[...] = 0xFF
    return array


class Problem:
    def __init__(self, name: str, size: str, seed: int) -> None:
        self.name, self.size, self.algorithm = name, size, algorithm(name)
        self.numbers = self.algorithm.sizes[SIZES.index(size)]
        self._arrays = self.algorithm.inputs(self.numbers, np.random.default_rng(seed))
        self.size_bytes = sum(array.nbytes for array in self._arrays.values())

    @cached_property
    def expected(self) -> Arrays:
        return self.algorithm.oracle(self.numbers, self._arrays)

    def _laid_out(self, arrays: Arrays, version: str) -> Arrays:
        moved = self.algorithm.records if version == OPTIMISED else ()
        return {name: np.moveaxis(a, 0, -1) if name in moved else a for name, a in arrays.items()}

    def inputs(self, version: str) -> Arrays:
        """Views, which need not be contiguous."""
        return self._laid_out(self._arrays, version)

    def fault(self, outputs: Arrays, version: str) -> str:
        """What is wrong with a version's outputs; empty if nothing is."""
        for name, expected in self._laid_out(self.expected, version).items():
            if name not in outputs:
                return f"'{name}' was never copied back"
            found, size = outputs[name].reshape(expected.shape), np.abs(expected)
            tolerance = TOLERANCE[found.real.itemsize] if found.dtype.kind in "fc" else 0
            wrong = ~(np.abs(found - expected) <= tolerance * (size + size.mean()))
            if wrong.any():
                first = np.unravel_index(wrong.argmax(), wrong.shape)
                return (
                    f"{wrong.sum():,} of {wrong.size:,} elements of '{name}' are wrong: "
                    f"{list(map(int, first))} is {found[first]:.8g}, not {expected[first]:.8g}"
                )
        return ""
