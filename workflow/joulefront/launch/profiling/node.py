"""A node's part in profiling: what it did during a launch, and what it can do."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from joulefront.launch.profiling.gpus import GpuWatch
from joulefront.launch.profiling.pages import PageWatch, marking_s_per_byte
from joulefront.machine.layout import Layout
from joulefront.machine.provenance import system_settings
from joulefront.machine.topology import group_by_core, this_node, usable_cpus
from joulefront.store.profile import Ceiling, NodeProfile

_USUAL_CACHE_BYTES = 64 * 2**20  # where Linux does not tell
_PROBE_S = 60


def _cache_bytes() -> int:
    return this_node().last_level_cache_bytes or _USUAL_CACHE_BYTES


def _totals() -> tuple[float, float, int]:
    """Since boot: the usable CPUs' waits for I/O and for the hypervisor, and the bytes swapped."""
    names = {f"cpu{cpu}" for cpu in usable_cpus()}
    rows = [line.split() for line in Path("/proc/stat").read_text().splitlines()]
    io_wait_s, stolen_s = (
        sum(int(row[column]) for row in rows if row[0] in names) / os.sysconf("SC_CLK_TCK")
        for column in (5, 8)
    )
    events = (line.split() for line in Path("/proc/vmstat").read_text().splitlines())
    pages = sum(int(count) for name, count in events if name in ("pswpin", "pswpout"))
    return io_wait_s, stolen_s, pages * os.sysconf("SC_PAGE_SIZE")


class NodeWatch:
    def __init__(
        self,
        host: str,
        sysfs: Path,
        layout: Layout,
        processes: Callable[[], set[int]],
        moments_s: Sequence[float],
        gpus: GpuWatch | None,
    ):
        self._host, self._sysfs, self._gpus = host, sysfs, gpus
        self._before = _totals()
        self._pages = PageWatch(
            processes, moments_s, layout.threads, _cache_bytes() // layout.ranks_per_node
        )

    def stop(self) -> NodeProfile:
        self._pages.stop()
        io_wait_s, stolen_s, swapped = (a - b for a, b in zip(_totals(), self._before, strict=True))
        profile = NodeProfile(
            host=self._host,
            cores=group_by_core(usable_cpus()),
            io_wait_s=max(io_wait_s, 0),
            stolen_s=stolen_s,
            swapped_bytes=int(swapped),
            settings=system_settings(self._sysfs),
            pages=self._pages.samples,
            has_paused=self._pages.has_paused,
        )
        if self._gpus:
            profile.gpus, profile.no_gpus = self._gpus.stop(), self._gpus.refusal
        return profile


def ceiling(host: str, threads: int) -> Ceiling | None:
    """By the benchmark `ceilings`. None if it cannot run here."""
    module = [
        "-m",
        "joulefront.workloads.ceilings",
        "all",
        f"--threads={min(threads, len(usable_cpus()))}",
        "--json",
    ]
    # The agents of a cluster are tasks of one step, which the benchmark would take for its ranks.
    alone = {name: text for name, text in os.environ.items() if not name.startswith("SLURM_")}
    try:
        done = subprocess.run(
            [sys.executable, *module], capture_output=True, env=alone, timeout=_PROBE_S, check=True
        )
    except subprocess.SubprocessError:
        return None
    found = json.loads(done.stdout)
    marking = marking_s_per_byte(min(4 * _cache_bytes(), 2**29))
    return Ceiling(host, threads, found["read_gbs"], found["peak_double_gflops"], marking)
