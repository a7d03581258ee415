"""The ranks of a probe on one node: how much CPU time they use, and how they are stopped."""

import os
import signal
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from joulefront.launch.placement_check import files_of_host
from joulefront.launch.process import ProcessUsage

STOPPABLE = "JOULEFRONT_STOPPABLE"  # see supervisor.c
_RECORD_S = 10  # far beyond the supervisor's grace period
# Each sample disturbs a rank a little, so they grow rarer as the launch goes on.
_LEAST_PAUSE_S, _PAUSE_SHARE = 0.25, 0.15


@dataclass(frozen=True)
class Load:
    ranks: int  # that have started on the node
    samples: list[tuple[float, float]]  # a unix time, and the ranks' CPU seconds until then

    def cpu_s(self, start: float, end: float) -> float | None:
        """By the mean load between the samples that lie nearest to the two times."""
        if not self.samples:
            return None
        first = min(self.samples, key=lambda each: (each[0] < start, abs(each[0] - start)))
        last = min(self.samples, key=lambda each: abs(each[0] - end))
        if last[0] <= first[0] or last[1] < first[1]:
            return None
        return (last[1] - first[1]) / (last[0] - first[0]) * (end - start)


def _tree_cpu_s(pid: int) -> float:
    """Of a process, its living descendants, and those that have ended."""
    ticks, waiting = 0, [pid]
    while waiting:
        folder = Path(f"/proc/{waiting.pop()}")
        with suppress(OSError):  # it has just ended, and its parent has its time
            ticks += sum(
                map(int, (folder / "stat").read_bytes().rpartition(b")")[2].split()[11:15])
            )
            for task in (folder / "task").iterdir():
                waiting += map(int, (task / "children").read_bytes().split())
    return ticks / os.sysconf("SC_CLK_TCK")


class RunningRanks:
    def __init__(self, folder: Path, host: str) -> None:
        self._folder, self._host = folder, host
        self._samples: list[tuple[float, float]] = []
        self._started = 0
        self._is_over = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def _supervisors(self) -> dict[int, Path]:
        """Those that still run, by their process id, each with the path of its record."""
        paths = [p for p in files_of_host(self._folder, self._host) if p.suffix == ".running"]
        self._started = max(self._started, len(paths))
        found = {}
        for path in paths:
            pid = int(path.stem.rpartition("@")[2])
            with suppress(OSError):  # an id may have been reused
                if os.fsencode(self._folder) in Path(f"/proc/{pid}/cmdline").read_bytes():
                    found[pid] = path.with_suffix(".rank")
        return found

    def _sample(self) -> None:
        supervisors = self._supervisors()
        sees_children = Path("/proc/thread-self/children").exists()
        if sees_children and supervisors and len(supervisors) == self._started:
            self._samples.append((time.time(), sum(map(_tree_cpu_s, supervisors))))

    def _watch(self) -> None:
        began = time.monotonic()
        while not self._is_over.wait(
            max(_LEAST_PAUSE_S, _PAUSE_SHARE * (time.monotonic() - began))
        ):
            self._sample()

    def load(self) -> Load:
        """End the sampling."""
        self._is_over.set()
        self._thread.join()
        return Load(self._started, self._samples)

    def stop(self) -> None:
        self.load()
        self._sample()
        supervisors = self._supervisors()
        for pid in supervisors:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGURG)
        last_moment = time.monotonic() + _RECORD_S
        while time.monotonic() < last_moment:
            if all(map(ProcessUsage.read, self._supervisors().values())):
                return
            time.sleep(0.02)
