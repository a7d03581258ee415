"""On PYTHONPATH, this gives a step that holds GPUs the two cards of libcuda.c."""

import os
import socket
import sys
import uuid
from pathlib import Path

if not os.environ.get("CUDA_VISIBLE_DEVICES"):
    raise ImportError("no card")

sys.path.remove(str(Path(__file__).parent))
del sys.modules["pynvml"]

import pynvml  # noqa: E402 (the real one)

from energy.fake_nvml import FakeGpu, FakeNvml  # noqa: E402


class WithoutKnobs(FakeNvml):
    __spec__ = None

    def __getattr__(self, name):
        def unsupported(*_):
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

        return unsupported if name.startswith("nvml") else super().__getattr__(name)


letter = ord(socket.gethostname()[-1])
uuids = (f"GPU-{uuid.UUID(bytes=bytes([n, letter, *[0] * 14]))}" for n in range(2))
sys.modules["pynvml"] = WithoutKnobs(*(FakeGpu(each, watts=20.0) for each in uuids))
