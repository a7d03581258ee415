"""Which GPUs CUDA shows this process, or else why none."""

import ctypes
import importlib
import uuid
from typing import Any

from joulefront.errors import BadInput

_OLDEST_CUPY = 14
_INSTALL = "pip install 'cupy-cuda13x[ctk]' (cupy-cuda12x for a driver older than 580)"
_INSUFFICIENT_DRIVER, _NO_DEVICE = 35, 100  # cudaError_t


class NoGpu(BadInput):
    """A GPU was asked for, and none can be used."""


def cupy_module() -> Any:
    try:
        cupy = importlib.import_module("cupy")
    except ImportError as error:
        if error.name == "cupy":
            raise NoGpu(f"no GPU can be used without CuPy: {_INSTALL}") from None
        cause = " ".join(str(error).replace("=", "").split())
        raise NoGpu(f"CuPy is installed, but does not load: {cause}") from None
    if int(cupy.__version__.partition(".")[0]) < _OLDEST_CUPY:
        raise NoGpu(f"CuPy {cupy.__version__} is older than {_OLDEST_CUPY}: {_INSTALL}")
    return cupy


def nccl_module() -> Any:
    """CuPy's NCCL, or None. Without the library, the module may still import."""
    cupy_module()
    try:
        nccl = importlib.import_module("cupy.cuda.nccl")
    except ImportError:
        return None
    return nccl if nccl.available else None


def is_emulator(cupy: Any) -> bool:
    """The tests put an emulator in CuPy's place."""
    return hasattr(cupy, "emulated_uuid")


def cuda_version(number: int) -> str:
    return f"{number // 1000}.{number % 1000 // 10}"


def visible_uuids() -> list[str]:
    """In CUDA's order, spelt as NVML spells a card's. No context is made on any of them."""
    cupy = cupy_module()
    runtime = cupy.cuda.runtime
    try:
        count = runtime.getDeviceCount()
    except runtime.CUDARuntimeError as error:
        raise NoGpu(_why_none(runtime, error)) from None
    read = cupy.emulated_uuid if is_emulator(cupy) else driver_uuid
    return [f"GPU-{uuid.UUID(bytes=read(index))}" for index in range(count)]


def _why_none(runtime: Any, error: Any) -> str:
    driver = runtime.driverGetVersion()
    if not driver:
        return "no GPU: this machine has no NVIDIA driver. Use a node with a GPU, or the CPU"
    if error.status == _INSUFFICIENT_DRIVER:
        return (
            f"the NVIDIA driver is too old: it supports CUDA {cuda_version(driver)}, and this CuPy "
            f"needs {runtime.runtimeGetVersion() // 1000}. Update the driver, or install "
            f"cupy-cuda{driver // 1000}x in place of this CuPy"
        )
    if error.status == _NO_DEVICE:
        return (
            "no GPU is visible to this process: ask for one (`gpus: 1` in a study, --gpus with "
            "Slurm or Docker), and check CUDA_VISIBLE_DEVICES"
        )
    return f"no GPU can be used ({error}): see whether nvidia-smi works"


def driver_uuid(index: int) -> bytes:
    """From the driver itself, since CuPy cuts a UUID short at its first zero byte."""
    driver = ctypes.CDLL("libcuda.so.1")
    device, found = ctypes.c_int(), ctypes.create_string_buffer(16)
    status = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), index)
        or driver.cuDeviceGetUuid_v2(found, device)  # tells MIG slices of one card apart
    )
    if status:
        raise NoGpu(f"the driver does not identify GPU {index}: CUDA error {status}")
    return found.raw
