"""Give each node's agent a stand-in for NVML, with a card for each of the node's fake GPUs."""

import socket
import sys

if sys.orig_argv[-1].endswith(".agent"):
    from energy.fake_nvml import FakeGpu, FakeNvml

    sys.modules["pynvml"] = FakeNvml(*(FakeGpu(f"GPU-{socket.gethostname()}-{n}") for n in (0, 1)))
