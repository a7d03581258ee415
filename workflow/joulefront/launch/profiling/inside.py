"""What the supervisor and the preloaded library have learned of one rank."""

import errno
import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from joulefront.energy.sensors.base import text_or_empty
from joulefront.launch.placement_check import RankRecord, files_of_host, text_of
from joulefront.native.preload import build_preload
from joulefront.store.profile import RankProfile, Thread

# By perf_event_open's type and config.
COUNTERS = {"cycles": "0:0", "instructions": "0:1", "cache_misses": "0:3"}
_MOST_THREADS = 1024


@cache
def library() -> Path:
    return build_preload(Path(__file__).with_name("inside.c"), ["-O2", "-pthread"])


def counter_variables() -> dict[str, str]:
    return {"JOULEFRONT_COUNTERS": " ".join(COUNTERS.values())}


def _lines(text: str, kind: str, length: int) -> list[list[str]]:
    """A process that was killed may have left half a line."""
    whole = (line.split() for line in text.split("\n")[:-1])
    return [words[1:] for words in whole if words[:1] == [kind] and len(words) == length + 1]


def _is_ours(pid: int, folder: Path) -> bool:
    """An id may have been reused, or be that of a container."""
    try:
        return (
            os.fsencode(f"JOULEFRONT_THREADS={folder}/")
            in Path(f"/proc/{pid}/environ").read_bytes()
        )
    except OSError:
        return False


def is_of_launch(folder: Path, pid: int) -> bool:
    """Also if it was started with an environment of its own."""
    while pid and not _is_ours(pid, folder):
        parent = re.search(r"(?m)^PPid:\s*(\d+)", text_or_empty(Path(f"/proc/{pid}/status")))
        pid = int(parent[1]) if parent else 0
    return bool(pid)


def live_processes(folder: Path, host: str) -> set[int]:
    files = (path for path in files_of_host(folder, host) if path.suffix == ".threads")
    started = {int(pid) for path in files for (pid,) in _lines(text_of(path), "start", 1)}
    return {pid for pid in started if _is_ours(pid, folder)}


def _longest(threads: Iterable[Thread]) -> list[Thread]:
    """A program may start threads by the thousand. The briefest are summed, by their CPUs."""
    ordered = sorted(threads, key=lambda thread: -thread.cpu_s)
    sums: dict[tuple[bool, str], Thread] = {}
    for each in ordered[_MOST_THREADS:]:
        if (total := sums.setdefault((each.is_main, each.cpus), each)) is not each:
            total.cpu_s += each.cpu_s
            total.work_s += each.work_s
            total.io_bytes += each.io_bytes
            if total.queued_s is not None:
                total.queued_s += each.queued_s or 0
    return [*ordered[:_MOST_THREADS], *sums.values()]


def rank_profile(rank: RankRecord) -> RankProfile:
    threads = {
        (pid, tid): Thread(
            is_main=pid == tid,
            cpu_s=int(cpu) / 1e9,
            queued_s=int(queued) / 1e9 if int(queued) >= 0 else None,
            work_s=int(work) / 1e9,
            io_bytes=int(io_bytes),
            cpus=cpus,
        )
        for pid, tid, cpu, queued, work, io_bytes, cpus in _lines(rank.threads, "thread", 7)
    }
    openmp = [list(map(int, words[1:])) for words in _lines(rank.threads, "openmp", 5)]
    parallel_ns, alone_ns, regions, tasks = map(sum, zip([0] * 4, *openmp, strict=True))
    usage = rank.usage
    counts = zip(COUNTERS, usage.counters, strict=False)
    return RankProfile(
        host=usage.host,
        rank=rank.world_rank,
        wall_s=usage.time_s,
        cpu_s=usage.cpu_s,
        system_s=usage.system_s,
        minor_faults=usage.minor_faults,
        major_faults=usage.major_faults,
        threads=_longest(threads.values()),
        parallel_s=parallel_ns / 1e9,
        alone_s=alone_ns / 1e9,
        regions=regions,
        has_tasks=bool(tasks),
        counters={name: count for name, count in counts if count >= 0},
    )


def counter_refusal(ranks: list[RankRecord]) -> str:
    code = next((-count for rank in ranks for count in rank.usage.counters if count < 0), 0)
    if code in (errno.EACCES, errno.EPERM):
        return (
            "perf events are not permitted: they need kernel.perf_event_paranoid at 2 or less, "
            "and in a container the call perf_event_open"
        )
    if code in (errno.ENOENT, errno.EOPNOTSUPP, errno.ENODEV, errno.ENOSYS):
        return "the kernel offers no hardware counters here, as in most virtual machines"
    return f"perf events failed: {os.strerror(code)}" if code else ""
