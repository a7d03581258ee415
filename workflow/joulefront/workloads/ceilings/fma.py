"""The peak rate of fused multiply-adds, each counted as two operations."""

import ctypes
import math
import time
from pathlib import Path

from joulefront.native.build import load
from joulefront.workloads.result import Result

REAL_BYTES = {"double": 8, "single": 4}
RATE = 2**-9
STEPS = 2**14  # a batch grows by e**32, which single precision still holds
# One step more or less changes the result by RATE; rounding changes it by far less.
TOLERANCE = {"double": 1e-10, "single": RATE / 20}
PASS_SECONDS = 0.003
PASSES = 40


class Chains:
    """Multiply-adds in registers, on every thread. Every pass is checked."""

    def __init__(self, threads: int) -> None:
        self._kernels = load(Path(__file__).with_name("fma.c"))
        self._kernels.fma_pass.restype = ctypes.c_long
        self._threads = threads
        self.verified = True

    def gflops(self, precision: str) -> float:
        real_bytes = REAL_BYTES[precision]
        total = ctypes.c_double()
        rate, duration = ctypes.c_double(RATE), ctypes.c_double(PASS_SECONDS)
        start = time.perf_counter()
        batches: int = self._kernels.fma_pass(
            self._threads, real_bytes, rate, STEPS, duration, ctypes.byref(total)
        )
        seconds = time.perf_counter() - start
        numbers: int = self._kernels.numbers_in_flight(real_bytes)
        expected = batches * numbers * (numbers + 1) / 2 * (1 + RATE) ** STEPS
        self.verified &= math.isclose(total.value, expected, rel_tol=TOLERANCE[precision])
        return 2 * batches * numbers * STEPS / seconds / 1e9


def measure(chains: Chains) -> Result:
    peaks = dict.fromkeys(REAL_BYTES, 0.0)
    for _ in range(PASSES):
        for precision, peak in peaks.items():
            peaks[precision] = max(peak, chains.gflops(precision))
    return Result(
        chains.verified,
        {f"peak_{precision}_gflops": (peak, "Gflop/s") for precision, peak in peaks.items()},
    )
