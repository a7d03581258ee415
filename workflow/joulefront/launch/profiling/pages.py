"""A running program's memory traffic, without counters: from the pages that it touches.

Linux lets a user clear the marks on their processes' pages and count them again. What it uses all
the time is marked again at once, and lies in the cache. What it goes on to mark is traffic.
"""

import mmap
import os
import random
import re
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from joulefront.store.profile import PageSample

_SETTLING_S, _LONGEST_WINDOW_S = 0.001, 0.03
LEAST_PERIOD_S, _MOST_SAMPLES = 6, 20
_TIME_PER_COST = 200  # so sampling takes half a percent at most, after the first
_GLANCE_S, _GROWING = 0.03, 1.02
_FEW_SMALL_PAGES_BYTES = 64 * 2**20
# The rates at which one thread can mark pages. They only size the window.
_SMALL_BYTES_PER_S, _HUGE_BYTES_PER_S = 7e9, 25e9


def _resident_bytes(pid: int) -> int:
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * mmap.PAGESIZE
    except OSError:
        return 0


def _totals(pid: int) -> dict[str, int]:
    text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return {name: 1024 * int(size) for name, size in re.findall(r"(?m)^(\w+): +(\d+) kB", text)}


@contextmanager
def _paused(pid: int) -> Iterator[None]:
    """Walking its pages takes as long as the window, which would blur it."""
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def _clear_marks(pid: int, codes: str) -> None:
    for code in codes:
        Path(f"/proc/{pid}/clear_refs").write_text(code)


def sample(pid: int, threads: int, cache_bytes: int) -> PageSample:
    with _paused(pid):
        _clear_marks(pid, "1")
    time.sleep(_SETTLING_S)
    with _paused(pid):
        first = _totals(pid)
        resident, huge = first["Rss"], first["AnonHugePages"]
        # Huge pages stay in the TLB, and are not marked again. Code 4 empties it, at the price
        # of a fault for each page that is written, so the small pages must be few.
        if huge and resident - huge < _FEW_SMALL_PAGES_BYTES:
            _clear_marks(pid, "4")
        started = time.perf_counter()
    rate = threads * (_HUGE_BYTES_PER_S if 2 * huge > resident else _SMALL_BYTES_PER_S)
    time.sleep(min(min(resident / 2, 8 * cache_bytes) / rate, _LONGEST_WINDOW_S))
    with _paused(pid):
        window_s = time.perf_counter() - started
        touched = _totals(pid)["Referenced"]
    fresh = touched - first["Referenced"] if touched > cache_bytes else 0
    return PageSample(window_s, max(fresh, 0), resident, huge)


def marking_s_per_byte(size_bytes: int) -> float:
    """The time that a streaming loop loses in marking small pages again, which can be large."""

    def pass_s() -> float:
        started = time.perf_counter()
        memory.find(b"\1")
        return time.perf_counter() - started

    with mmap.mmap(-1, size_bytes, flags=mmap.MAP_PRIVATE) as memory:
        with suppress(OSError):
            memory.madvise(mmap.MADV_NOHUGEPAGE)
        memory[:: mmap.PAGESIZE] = bytes(len(range(0, size_bytes, mmap.PAGESIZE)))
        cleared_s, marked_s = [], []
        for _ in range(3):
            with suppress(OSError):
                _clear_marks(os.getpid(), "1")
            cleared_s.append(pass_s())
            marked_s.append(pass_s())
    return max(min(cleared_s) - min(marked_s), 0) / size_bytes


def moments_s(launch_s: float, launch: int) -> tuple[float, ...]:
    """When to sample. They are evenly spread, and each launch's lie between the others'."""
    count = min(max(int(launch_s / LEAST_PERIOD_S), 1), _MOST_SAMPLES)
    offset = (0.5 + 0.27 * launch) % 0.81
    return tuple((index + offset) * launch_s / count for index in range(count))


class PageWatch:
    """Samples one of the large processes at each of the given moments, until it is stopped."""

    def __init__(
        self,
        processes: Callable[[], set[int]],
        moments_s: Sequence[float],
        threads: int,
        cache_bytes: int,
    ) -> None:
        self._processes, self._threads, self._cache_bytes = processes, threads, cache_bytes
        self.samples: list[PageSample] = []
        self.has_paused = False
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, args=[moments_s], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _settled(self) -> list[int]:
        """The large processes, once none is still filling its arrays."""
        sizes: dict[int, int] = {}
        while True:
            earlier, sizes = sizes, {pid: _resident_bytes(pid) for pid in self._processes()}
            if sizes and all(size <= _GROWING * earlier.get(pid, 0) for pid, size in sizes.items()):
                return [pid for pid, size in sizes.items() if size > 2 * self._cache_bytes]
            if not sizes or self._stopping.wait(_GLANCE_S):
                return []

    def _run(self, moments_s: Sequence[float]) -> None:
        started, spent_s = time.monotonic(), 0.0
        for moment_s in moments_s:
            if self._stopping.wait(max(started + moment_s - time.monotonic(), 0)):
                return
            if spent_s * _TIME_PER_COST <= moment_s and (large := self._settled()):
                began, self.has_paused = time.monotonic(), True
                with suppress(OSError, KeyError):  # it has ended
                    self.samples.append(
                        sample(random.choice(large), self._threads, self._cache_bytes)
                    )
                spent_s += time.monotonic() - began
