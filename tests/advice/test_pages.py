"""Sampling a process's pages, with a given cache and a given amount of traffic."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from joulefront.launch.profiling import pages

MIB = 2**20
# For each line of its input, it writes to that many MiB from the start of its memory.
TOUCHING = """if True:
    import contextlib, mmap, sys
    memory = mmap.mmap(-1, 192 << 20, flags=mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError):
        memory.madvise(mmap.MADV_NOHUGEPAGE)
    for line in sys.stdin:
        for offset in range(0, int(line) << 20, mmap.PAGESIZE):
            memory[offset] = 1
        print(flush=True)
"""


@pytest.fixture
def process():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", TOUCHING], text=True, **pipes) as started:

        def touch(mib):
            print(mib, file=started.stdin, flush=True)
            started.stdout.readline()

        touch(192)
        yield SimpleNamespace(pid=started.pid, touch=touch)


@pytest.mark.parametrize(("cache_mib", "traffic_mib"), [(8, 96), (128, 0)])
def test_what_it_touches_in_the_window_is_traffic_unless_the_cache_holds_it(
    process, monkeypatch, cache_mib, traffic_mib
):
    amounts = iter([0, 96])  # while the marks settle, and in the window
    clock = SimpleNamespace(sleep=lambda _: process.touch(next(amounts)), perf_counter=lambda: 0)
    monkeypatch.setattr(pages, "time", clock)
    sample = pages.sample(process.pid, 1, cache_mib * MIB)
    assert sample.touched_bytes / MIB == pytest.approx(traffic_mib, rel=0.1)
    assert sample.resident_bytes > 192 * MIB


@pytest.mark.parametrize(("cache_mib", "samples"), [(32, 1), (128, 0)])
def test_only_a_process_of_more_than_twice_the_cache_is_sampled(process, cache_mib, samples):
    watch = pages.PageWatch(lambda: {process.pid}, [0], 1, cache_mib * MIB)
    watch._thread.join()
    assert len(watch.samples) == samples
