"""What both models count and time, and the figures that follow from it."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from joulefront.workloads.result import Metrics

EMPTY_LAUNCHES = 200  # as in harness.c


@dataclass(frozen=True)
class Length:
    """Passes go on until both are reached."""

    passes: int = 1
    time_s: float = 0.0


@dataclass
class CallCount:
    calls: int = 0
    size_bytes: int = 0
    time_s: float = 0.0

    def add(self, time_s: float, size_bytes: int = 0) -> None:
        self.calls += 1
        self.size_bytes += size_bytes
        self.time_s += time_s


@dataclass
class Tally:
    """Sums over the timed passes. Each time is the host's, from a call until the GPU is idle."""

    passes: CallCount = field(default_factory=CallCount)
    uploads: CallCount = field(default_factory=CallCount)
    downloads: CallCount = field(default_factory=CallCount)
    empty: CallCount = field(default_factory=CallCount)  # launches that do nothing
    kernels: dict[str, CallCount] = field(default_factory=dict)

    def counts(self) -> Metrics:
        """Of one pass. They are the same on any device."""
        passes = self.passes.calls
        return {
            "passes": (passes, ""),
            "launches": (sum(kernel.calls for kernel in self.kernels.values()) / passes, ""),
            "uploads": (self.uploads.calls / passes, ""),
            "downloads": (self.downloads.calls / passes, ""),
            "upload_bytes": (self.uploads.size_bytes / passes, "B"),
            "download_bytes": (self.downloads.size_bytes / passes, "B"),
        }

    def times_s(self) -> dict[str, float]:
        """Means over the passes, so that they belong with the region's energy."""
        sums = {
            "total_s": self.passes.time_s,
            "kernel_s": sum(kernel.time_s for kernel in self.kernels.values()),
            **{f"kernel_s.{name}": kernel.time_s for name, kernel in self.kernels.items()},
            "transfer_s": self.uploads.time_s + self.downloads.time_s,
            "upload_s": self.uploads.time_s,
            "download_s": self.downloads.time_s,
        }
        means = {name: time_s / self.passes.calls for name, time_s in sums.items()}
        return means | {"empty_launch_s": self.empty.time_s / self.empty.calls}


@dataclass(frozen=True)
class Execution:
    """What running one version gave."""

    tally: Tally
    outputs: dict[str, NDArray[Any]]
    device: str  # `gpu`, `host` or `emulator`: where the kernels really ran
    device_name: str
    compiler: str
