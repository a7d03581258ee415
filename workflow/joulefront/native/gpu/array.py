"""A contiguous array in a device's memory."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class DeviceArray:
    pointer: int = field(repr=False)
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    memory: object = field(repr=False)  # freed when the last array in it is gone

    @cached_property
    def accepted(self) -> dict[object, np.uint64]:
        """The kernels' parameters that it has been checked against, each with its address."""
        return {}

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: int | slice) -> "DeviceArray":
        """A view of one row, or of neighbouring rows."""
        rows, rest = range(len(self))[index], self.shape[1:]
        if isinstance(rows, int):
            first, shape = rows, rest
        elif rows.step == 1:
            first, shape = rows.start, (len(rows), *rest)
        else:
            raise IndexError("a device array is contiguous, so a slice of it has no step")
        offset = first * math.prod(rest) * self.dtype.itemsize
        return replace(self, pointer=self.pointer + offset, shape=shape)

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        """For mpi4py and CuPy. Neither waits for the stream that writes the array."""
        address = self.pointer if self.size else 0
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (address, False),
            "strides": None,
        }
