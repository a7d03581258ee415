"""Check a launch's arguments against the kernel's parameters. CuPy passes on whatever it gets."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from joulefront.native.gpu.array import DeviceArray

# As in signature.h.
SIGNATURE = np.dtype([("count", np.int32), ("parameters", np.int32, (48, 5))])

_NULL = np.uint64(0)


@dataclass(frozen=True, eq=False)
class Parameter:
    is_pointer: bool
    number: np.dtype[Any] | None  # None: a structure whose members are unknown
    size_bytes: int
    alignment: int

    def __str__(self) -> str:
        what = f"{self.size_bytes}-byte structures" if self.number is None else str(self.number)
        return f"a device array of {what}" if self.is_pointer else f"one value of {what}"

    def convert(self, value: object) -> object:
        """What CuPy must be given, so that the kernel receives `value`."""
        if self.is_pointer:
            return _NULL if value is None else self._address(value)
        if self.number is None or self.size_bytes != self.number.itemsize:
            if isinstance(value, np.ndarray | np.generic) and value.nbytes == self.size_bytes:
                return np.frombuffer(value.tobytes(), f"V{self.size_bytes}")
            raise TypeError(f"expected {self.size_bytes} bytes in a NumPy value, got {value!r}")
        if not isinstance(value, Real if self.number.kind == "f" else Integral):
            raise TypeError(f"expected {self}, got {value!r}")
        try:
            return self.number.type(int(value) if isinstance(value, Integral) else value)
        except OverflowError:
            raise TypeError(f"{value} does not fit in {self.number}") from None

    def _address(self, array: object) -> np.uint64:
        if not isinstance(array, DeviceArray):
            raise TypeError(f"expected {self}, got {type(array).__name__}")
        if (address := array.accepted.get(self)) is not None:
            return address
        number = np.finfo(array.dtype).dtype if array.dtype.kind == "c" else array.dtype
        if (self.number is not None and number != self.number) or array.nbytes % self.size_bytes:
            raise TypeError(f"expected {self}, {self.size_bytes} bytes apiece, got {array!r}")
        if array.pointer % self.alignment:
            raise TypeError(f"{array!r} does not start at a multiple of {self.alignment} bytes")
        return array.accepted.setdefault(self, np.uint64(array.pointer))


def parameters(signature: np.void) -> list[Parameter]:
    rows = signature["parameters"][: signature["count"]].tolist()
    return [
        Parameter(
            bool(is_pointer),
            None if chr(kind) == "V" else np.dtype(f"{chr(kind)}{number_bytes}"),
            size_bytes,
            alignment,
        )
        for is_pointer, kind, number_bytes, size_bytes, alignment in rows
    ]
