"""A GPU's ceilings: copy and read bandwidth, the FMA peak, and transfers to and from the host."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from joulefront.energy.marks import region
from joulefront.native.gpu.array import DeviceArray
from joulefront.native.gpu.device import Device
from joulefront.native.gpu.kernel import blocks_for
from joulefront.native.gpu.source import Source
from joulefront.native.gpu.tuning import tuned
from joulefront.workloads.ceilings.fma import RATE, STEPS, TOLERANCE
from joulefront.workloads.ceilings.memory import WANTED_CACHES
from joulefront.workloads.gpu import device_result
from joulefront.workloads.result import Metrics, Result

SOURCE = Source(
    Path(__file__).with_suffix(".cu"),
    ("fill", "find_wrong", "copy", "sum", "grow<float>", "grow<double>"),
)
CHAINS = 8  # as in gpu.cu
THREADS = 256
PASSES_S = 0.15
QUEUED = 4  # launches in a pass, so that the GPU does not wait for the host between them
MOST_TRANSFER_WORDS = 2**26


class Ceilings:
    """Each figure is the best pass, and what the passes computed is checked."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.verified = True
        self._kernels = device.load(SOURCE)
        self._wave = device.resident_threads // THREADS  # the blocks that fill the GPU once
        self._fills = 0

    def _gigas_a_second(self, amount: int, work: Callable[[], None]) -> float:
        def one_pass() -> None:
            for _ in range(QUEUED):
                work()

        return QUEUED * amount / self.device.best_time_s(one_pass, PASSES_S) / 1e9

    def _words(self) -> int:
        return WANTED_CACHES * self.device.cache_bytes // 16 * 4

    def _fill(self, array: DeviceArray) -> None:
        """Fill with new values each time, so that an earlier copy cannot pass the check."""
        self._fills += 1
        self._kernels["fill"](self._wave, THREADS, len(array), self._fills, array)

    def _check(self, array: DeviceArray) -> None:
        wrong = self.device.zeros(1, np.uint32)
        self._kernels["find_wrong"](self._wave, THREADS, len(array), self._fills, array, wrong)
        self.verified &= not self.device.download(wrong)[0]

    def _streaming(self, name: str, source: DeviceArray, out: DeviceArray) -> Callable[[], None]:
        kernel, vectors = self._kernels[name], len(source) // 4
        shapes = [
            (blocks_for(items, threads), threads)
            for threads in (256, 512, 1024)
            for items in (vectors, *(waves * self.device.resident_threads for waves in (1, 4, 16)))
            if threads <= kernel.most_threads
        ]
        arguments = vectors, source, out
        best = tuned(self.device, kernel, vectors, shapes, lambda shape: kernel(*shape, *arguments))
        return kernel.bind(*best, *arguments)

    def bandwidth(self) -> Metrics:
        device, words = self.device, self._words()
        device.require(8 * words, "measuring bandwidth past the cache", "Use an idle GPU")
        source, copied = device.empty(words, np.uint32), device.empty(words, np.uint32)
        self._fill(source)
        rates = []
        for copy in (self._streaming("copy", source, copied), partial(device.copy, copied, source)):
            self._fill(source)
            rates.append(self._gigas_a_second(2 * source.nbytes, copy))
            self._check(copied)
        total = device.zeros(1, np.uint32)
        read = self._streaming("sum", source, total)
        read_gbs = self._gigas_a_second(source.nbytes, read)
        device.clear(total)
        read()
        expected = words * self._fills + words * (words - 1) // 2
        self.verified &= int(device.download(total)[0]) == expected % 2**32
        return {
            "gpu_copy_gbs": (max(rates), "GB/s"),
            "gpu_read_gbs": (read_gbs, "GB/s"),
            "gpu_arrays_mib": (2 * source.nbytes / 2**20, "MiB"),
        }

    def fma(self) -> Metrics:
        metrics = {}
        for precision, real, dtype in (("double", "double", "f8"), ("single", "float", "f4")):
            sums = self.device.empty(self._wave * THREADS, dtype)
            grow = self._kernels[f"grow<{real}>"].bind(self._wave, THREADS, RATE, STEPS, sums)
            gflops = self._gigas_a_second(2 * CHAINS * STEPS * len(sums), grow)
            expected = CHAINS * (CHAINS + 1) / 2 * (1 + RATE) ** STEPS
            self.verified &= np.allclose(self.device.download(sums), expected, TOLERANCE[precision])
            metrics[f"gpu_peak_{precision}_gflops"] = (gflops, "Gflop/s")
        return metrics

    def transfer(self) -> Metrics:
        device, words = self.device, min(self._words(), MOST_TRANSFER_WORDS)
        sent, returned = device.empty(words, np.uint32), device.empty(words, np.uint32)
        metrics = {}
        for memory, allocate in (("pinned", device.pinned), ("pageable", np.empty)):
            host = allocate(words, np.uint32)
            self._fill(sent)
            for way, copy in (("download", (host, sent)), ("upload", (returned, host))):
                gbs = self._gigas_a_second(host.nbytes, partial(device.copy, *copy))
                metrics[f"gpu_{way}_{memory}_gbs"] = (gbs, "GB/s")
            self._check(returned)
        return metrics


def ceilings(kernel: str) -> Result:
    """`kernel` names a method of Ceilings, or is `all`."""
    roofs, metrics = Ceilings(Device()), {}
    with region():
        for part in (roofs.bandwidth, roofs.fma, roofs.transfer):
            if kernel in (part.__name__, "all"):
                metrics.update(part())
    return device_result(roofs.device, roofs.verified, metrics, {"ranks": 1})
