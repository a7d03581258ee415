"""Compile kernels for a GPU that need not be here, and tell what each takes of it."""

import ctypes
import os
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from joulefront.native.build import BuildError
from joulefront.native.gpu.source import Source

ARCHITECTURES = ("sm_80", "sm_90")
_ADDED_BY_CUPY = ("-ftz=true", "--device-as-default-execution-space")


class NoNvrtc(BuildError):
    pass


@dataclass(frozen=True)
class Usage:
    registers: int  # of a thread
    spilled_bytes: int  # stored and loaded
    stack_bytes: int  # arrays that are indexed at run time live there, in slow memory
    shared_bytes: int  # static, of a block


@cache
def library() -> ctypes.CDLL:
    """From NVIDIA's wheel, else from a CUDA toolkit."""
    wheels = [folder for entry in sys.path for folder in Path(entry).glob("nvidia/*/lib")]
    toolkit = Path(os.environ.get("CUDA_PATH") or "/usr/local/cuda", "lib64")
    for folder in [*wheels, toolkit]:
        for path in sorted(folder.glob("libnvrtc.so.*"))[:1]:
            for builtins in folder.glob("libnvrtc-builtins.so.*"):
                ctypes.CDLL(str(builtins))  # NVRTC opens it by its name alone
            return ctypes.CDLL(str(path))
    for major in (13, 12):
        with suppress(OSError):
            return ctypes.CDLL(f"libnvrtc.so.{major}")
    raise NoNvrtc("NVRTC is not installed: pip install nvidia-cuda-nvrtc")


def usage(source: Source, architecture: str) -> dict[str, Usage]:
    """For each kernel, compiled as CuPy would compile it."""
    nvrtc, program = library(), ctypes.c_void_p()
    text, file_name = source.text.encode(), source.path.name.encode()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), text, file_name, 0, None, None)
    try:
        for name in source.kernels:
            nvrtc.nvrtcAddNameExpression(program, name.encode())
        options = [*source.options, *_ADDED_BY_CUPY, f"-arch={architecture}", "--ptxas-options=-v"]
        words = (ctypes.c_char_p * len(options))(*map(str.encode, options))
        failed = nvrtc.nvrtcCompileProgram(program, len(options), words)
        log = _log(program)
        if failed:
            raise BuildError(f"NVRTC cannot compile {source.path.name} for {architecture}:\n{log}")
        return {name: _usage(log, _lowered(program, name)) for name in source.kernels}
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


def _log(program: ctypes.c_void_p) -> str:
    size = ctypes.c_size_t()
    library().nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value + 1)
    library().nvrtcGetProgramLog(program, log)
    return log.value.decode(errors="replace")


def _lowered(program: ctypes.c_void_p, name: str) -> str:
    lowered = ctypes.c_char_p()
    library().nvrtcGetLoweredName(program, name.encode(), ctypes.byref(lowered))
    return (lowered.value or b"").decode()


def _usage(log: str, symbol: str) -> Usage:
    found = re.search(
        rf"Function properties for {re.escape(symbol)}\n\D*(\d+) bytes stack frame, "
        r"(\d+) bytes spill stores, (\d+) bytes spill loads\n"
        r".*Used (\d+) registers(?:.*?(\d+) bytes smem)?",
        log,
    )
    if not found:
        raise BuildError(f"NVRTC did not report on the kernel {symbol}:\n{log}")
    stack, stores, loads, registers, shared = map(int, found.groups("0"))
    return Usage(registers, stores + loads, stack, shared)
