"""A light load on one NVIDIA GPU, through the driver's own library, to see how fast it may run."""

import ctypes
import os
import select
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_WORDS = 2**18


@contextmanager
def loaded(uuid: str) -> Iterator[Callable[[], str]]:
    """Keep the card busy from another process, since a CUDA context lasts as long as its process.

    Gives a function that tells why the load has ended, or nothing while it goes on.
    """
    with subprocess.Popen(
        [sys.executable, "-I", "-S", __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": uuid},
        start_new_session=True,
    ) as process:

        def failure() -> str:
            assert process.stdout
            if process.poll() is None:
                return ""
            return process.stdout.read().strip() or f"exit status {process.returncode}"

        try:
            yield failure
        finally:
            process.kill()


def _fill_memory_until_input_ends() -> None:
    cuda = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        if status := getattr(cuda, name)(*arguments):
            raise OSError(f"{name} failed with status {status}")

    device, context, memory = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_uint64()
    call("cuInit", 0)
    call("cuDeviceGet", ctypes.byref(device), 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    call("cuCtxSetCurrent", context)
    call("cuMemAlloc_v2", ctypes.byref(memory), ctypes.c_size_t(4 * _WORDS))
    while not select.select([sys.stdin], [], [], 0)[0]:
        call("cuMemsetD32_v2", memory, 1, ctypes.c_size_t(_WORDS))
        call("cuCtxSynchronize")


if __name__ == "__main__":
    try:
        _fill_memory_until_input_ends()
    except (OSError, AttributeError) as error:
        print(error)
