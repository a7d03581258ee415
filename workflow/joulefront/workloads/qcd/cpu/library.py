"""Load the C kernels, and hand them arrays."""

import ctypes
import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from joulefront.native.build import load

_ALIGNMENT = 64
_ARGUMENT_TYPES = {"p": ctypes.c_void_p, "l": ctypes.c_long, "d": ctypes.c_double}
# Each argument is a pointer, a long or a double.
_GAUGE = {
    "vector_bytes": "",
    "use_threads": "l",
    "noise": "lplllp",
    "reunitarise": "lp",
    "plaquettes": "ppp",
    "stout": "ppdp",
}
_QUARKS = {
    "hop": "ppppppppll",
    "dot": "lppp",
    "axpy": "lppp",
    "advance": "lpppppp",
    "assign": "lpp",
    "pack_links": "lpppp",
    "pack_face": "lplppp",
    "merge_face": "lplpppp",
}

Kernels = dict[str, Callable[..., int]]


def _checked(function: Any, signature: str) -> Callable[..., int]:
    function.argtypes = [_ARGUMENT_TYPES[letter] for letter in signature]

    def call(*arguments: Any) -> int:
        return int(function(*[address(a) if type(a) is np.ndarray else a for a in arguments]))

    return call


def _load(source: str, signatures: dict[str, str], *flags: str) -> Kernels:
    library = load(Path(__file__).with_name(source), flags)
    return {name: _checked(library[name], signature) for name, signature in signatures.items()}


@cache
def gauge_kernels() -> Kernels:
    # By default every complex product is checked for infinities.
    return _load("gauge.c", _GAUGE, "-fcx-limited-range", "-fno-math-errno", "-lm")


@cache
def quark_kernels(real_bytes: int, lanes: int, rhs: int) -> Kernels:
    sizes = f"-DREAL_BYTES={real_bytes}", f"-DLANES={lanes}", f"-DRHS={rhs}"
    return _load("quarks.c", _QUARKS, *sizes)


def address(array: NDArray[Any]) -> int:
    """Raises TypeError unless the array is contiguous. A third of the time of `ctypes.data`."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array.data)) if array.size else 0


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Untouched memory that starts a cache line. NumPy asks for huge pages if it is large."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + _ALIGNMENT, np.uint8)
    start = -address(raw) % _ALIGNMENT
    return raw[start : start + size].view(dtype).reshape(shape)


def aligned_copy(values: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    copy = aligned_empty(values.shape, dtype)
    copy[...] = values
    return copy
