"""How a test gets a device: the emulator, or the real GPU when the GPU script runs the test.

The emulator, in standin/, takes CuPy's place, so all of joulefront's own code runs. It compiles the
same CUDA text with g++, and runs one block at a time, and each thread until it must wait, in
forward or reverse order. New device memory and shared memory are NaN. Queued work runs only when
something waits for it, so a missing wait reads stale data. Every time is NaN, and `device_result`
prints null metrics. It knows only the words in standin/builtins.h, and needs each `__shared__`
variable in a statement of its own.

It shows wrong results, and faults in barriers, shuffles, launch bounds and waits for a stream.
Under AddressSanitizer it also shows wrong bounds and alignment. It cannot show missing atomics or
fences, a GPU's rounding, or speed. `usage` shows that a kernel compiles for a real GPU, with its
registers, spills, stack and shared memory, and needs the package nvidia-cuda-nvrtc.
"""

import os
import sys
from contextlib import contextmanager

import pytest

from device.standin import cupy
from joulefront.native.gpu import nvrtc
from joulefront.native.gpu.device import Device
from support import ASAN_OPTIONS, ROOT, missing, run, tool

ORDERS = ("forward", "reverse")
ON_GPU = bool(os.environ.get("JOULEFRONT_TEST_GPU"))


@contextmanager
def emulated(order="forward"):
    """Within it, `Device()` and `rank_device` give the emulator. Yields such a device."""
    tool("g++")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "cupy", cupy)
        patch.setenv("EMULATOR_ORDER", order)
        device = Device()
        yield device
        device.synchronize()


@pytest.fixture(params=["gpu"] if ON_GPU else ORDERS)
def device(request):
    """Import it into a conftest.py. A test that takes it runs in both thread orders."""
    if ON_GPU:
        gpu = Device()
        assert not gpu.emulated
        yield gpu
    else:
        with emulated(request.param) as emulator:
            yield emulator


def environment(order="forward", *, gpus=1, sanitized=False):
    """For `support.run`: a process, or ranks under mpiexec, that find the emulator as CuPy."""
    compiler = tool("g++")
    folders = [ROOT / "tests/device/standin", ROOT / "tests", os.environ.get("PYTHONPATH")]
    variables = {
        "PYTHONPATH": os.pathsep.join(map(str, filter(None, folders))),
        "EMULATOR_ORDER": order,
        "EMULATOR_GPUS": str(gpus),
    }
    if sanitized:
        names = ("libasan.so", "libstdc++.so")
        paths = [run(compiler, f"-print-file-name={name}").stdout.strip() for name in names]
        if not all(map(os.path.isabs, paths)):
            missing("g++ has no AddressSanitizer")
        variables["LD_PRELOAD"] = " ".join(paths)
        variables["ASAN_OPTIONS"] = f"{ASAN_OPTIONS}:detect_stack_use_after_return=0"
    return variables


def usage(source, architecture):
    """What NVRTC says that each kernel takes."""
    try:
        return nvrtc.usage(source, architecture)
    except nvrtc.NoNvrtc as error:
        missing(str(error))
