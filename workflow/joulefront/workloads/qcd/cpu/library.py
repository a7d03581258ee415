"""Load the C kernels, and hand them arrays."""

import ctypes
import math
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from joulefront.files import digest, file_digest
from joulefront.native.build import load
from joulefront.workloads.qcd.cost import ARITHMETIC_BYTES
from joulefront.workloads.qcd.phases import PHASES, clocked

ARITHMETIC = Path(__file__).parents[1] / "arithmetic"
# The kernels pass vectors by value only to functions that are inlined, so no ABI is at stake.
FLAGS = ("-fno-math-errno", "-Wno-psabi", "-lm")
_ALIGNMENT = 64


def address(array: NDArray[Any]) -> int:
    """Raises TypeError unless the array is contiguous. A third of the time of `ctypes.data`."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array)) if array.size else 0  # type: ignore[arg-type]


class _Array:
    """An argument type of ctypes, for a NumPy array or None."""

    @staticmethod
    def from_param(array: NDArray[Any] | None) -> Any:
        return None if array is None else ctypes.byref(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]


class Memory:
    """An untouched array that starts a cache line. NumPy asks for huge pages if it is large."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        raw = np.empty(size + _ALIGNMENT, np.uint8)
        start = -address(raw) % _ALIGNMENT
        self.array: NDArray[Any] = raw[start : start + size].view(dtype).reshape(shape)
        self.address = address(raw) + start

    @classmethod
    def holding(cls, values: Any, dtype: DTypeLike) -> "Memory":
        memory = cls(np.shape(values), dtype)
        memory.array[...] = values
        return memory


# An argument is an array, a pointer as a number, a long or a double.
_ARGUMENT_TYPES = {"a": _Array, "p": ctypes.c_void_p, "l": ctypes.c_long, "d": ctypes.c_double}
# Each kernel's phase and arguments.
_HOST = {
    "vector_bytes": ("links", ""),
    "use_threads": ("links", "l"),
    "noise": ("links", "lallla"),
    "gaussians": ("links", "llallla"),
    "reunitarise": ("links", "la"),
    "temporal_gauge": ("links", "lllaa"),
}
_GAUGE = {
    "assign": ("links", "ppp"),
    "reunitarise": ("links", "pp"),
    "project_all": ("links", "pp"),
    "norm2": ("links", "ppa"),
    "loops": ("links", "ppa"),
    "drift": ("links", "ppdp"),
    "kick": ("forces", "ppdpp"),
    "gauge_kick": ("forces", "ppddp"),
    "stout": ("smearing", "ppdp"),
    "unsmear_first": ("smearing", "pppdp"),
    "unsmear_second": ("smearing", "pppp"),
}
_QUARKS = {"convert": ("vectors", "lplapp"), "pack_links": ("links", "lpalaaa")}
_HALF = {"pack_turns": ("links", "laap"), "leave_gauge": ("vectors", "lppp")}
_FERMIONS = {"add_outer": ("forces", "lpdpppp"), "take_outer": ("forces", "lppla")}
# The kernels that a tape calls, each with its phase. They have no parallel region of their own.
_QUARK_ROUTINES = {
    "hop": "interior",
    "hop.surface": "surface",
    **dict.fromkeys(("dot", "axpy", "advance", "assign"), "vectors"),
    **dict.fromkeys(("pack_face", "merge_face"), "packing"),
}
_FERMION_ROUTINES = {"advance_shifted": "vectors"}


class Routine(NamedTuple):
    """A C function for a tape."""

    address: int
    phase: int

    @classmethod
    def of(cls, function: Any, phase: str) -> "Routine":
        return cls(ctypes.cast(function, ctypes.c_void_p).value or 0, PHASES.index(phase))


CpuKernels = dict[str, Any]  # functions, and routines


def _load(
    source: str, table: dict[str, tuple[str, str]], routines: dict[str, str], **sizes: int
) -> CpuKernels:
    # The cache of builds sees only the headers that lie beside a source.
    headers = digest([file_digest(path) for path in sorted(ARITHMETIC.glob("*.h"))])
    flags = [f"-D{name}={value}" for name, value in (sizes | {"HEADERS": headers}).items()]
    library = load(Path(__file__).with_name(source), [*flags, *FLAGS])
    kernels: CpuKernels = {
        name: Routine.of(library[name.partition(".")[0]], phase) for name, phase in routines.items()
    }
    for name, (phase, arguments) in table.items():
        function = library[name]
        function.argtypes = [_ARGUMENT_TYPES[letter] for letter in arguments]
        kernels[name] = clocked(phase, function)
    return kernels


@cache
def tape_library() -> ctypes.CDLL:
    library = load(Path(__file__).with_name("tape.c"))
    library.run.argtypes, library.run.restype = [ctypes.c_void_p], ctypes.c_long
    return library


@cache
def host_kernels() -> CpuKernels:
    return _load("host.c", _HOST, {})


@cache
def gauge_kernels(lanes: int) -> CpuKernels:
    return _load("gauge.c", _GAUGE, {}, LANES=lanes)


@cache
def quark_kernels(precision: str, lanes: int, rhs: int, link_reals: int) -> CpuKernels:
    sizes = {"REAL_BYTES": ARITHMETIC_BYTES[precision], "HALF": int(precision == "half")}
    sizes |= {"LANES": lanes, "RHS": rhs, "LINK_REALS": link_reals}
    table = _QUARKS | _HALF if precision == "half" else _QUARKS
    return _load("quarks.c", table, _QUARK_ROUTINES, **sizes)


@cache
def fermion_kernels(real_bytes: int, lanes: int) -> CpuKernels:
    return _load("fermions.c", _FERMIONS, _FERMION_ROUTINES, REAL_BYTES=real_bytes, LANES=lanes)
