"""The peak rate of fused multiply-adds, each counted as two operations."""

import ctypes
import math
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
        self._kernels.fma_pass.restype = ctypes.c_double
        self._threads = threads
        self.verified = True

    def gflops(self, precision: str) -> float:
        real_bytes = REAL_BYTES[precision]
        mean = ctypes.c_double()
        rate, duration = ctypes.c_double(RATE), ctypes.c_double(PASS_SECONDS)
        batches_a_second = 0.0
        while not batches_a_second:  # on a busy machine a pass can end before any thread runs
            batches_a_second = self._kernels.fma_pass(
                self._threads, real_bytes, rate, STEPS, duration, ctypes.byref(mean)
            )
        numbers: int = self._kernels.numbers_in_flight(real_bytes)
        expected = numbers * (numbers + 1) / 2 * (1 + RATE) ** STEPS
        self.verified &= math.isclose(mean.value, expected, rel_tol=TOLERANCE[precision])
        return 2 * numbers * STEPS * batches_a_second / 1e9


def measure(chains: Chains) -> Result:
    peaks = dict.fromkeys(REAL_BYTES, 0.0)
    for _ in range(PASSES):
        for precision, peak in peaks.items():
            peaks[precision] = max(peak, chains.gflops(precision))
    return Result(
        chains.verified,
        {f"peak_{precision}_gflops": (peak, "Gflop/s") for precision, peak in peaks.items()},
    )
