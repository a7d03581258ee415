"""One benchmark at one size: its inputs and its right answer."""

import importlib
from functools import cached_property

import numpy as np

from joulefront.workloads.offload.algorithm import Algorithm, Arrays
from joulefront.workloads.offload.suite import OPTIMISED, SIZES

# The error allowed in a result, by the bytes of a real number. It is relative to the element's
# size plus the mean size. Integers must be exact.
TOLERANCE = {4: 1e-5, 8: 1e-11}


def algorithm(name: str) -> Algorithm:
    found: Algorithm = importlib.import_module(f"{__package__}.algorithms.{name}").ALGORITHM
    return found


class Instance:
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
