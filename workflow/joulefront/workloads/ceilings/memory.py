"""How much memory the streaming arrays take."""

import re
from collections.abc import Iterator
from pathlib import Path

from joulefront.errors import JoulefrontError

MIB = 2**20
# A cache that holds on to a part of a cyclic stream can serve 1/16 of it at most.
WANTED_CACHES = 16
LEAST_CACHES = 4
SMALLEST_BYTES = 512 * MIB
ASSUMED_CACHE_BYTES = 64 * MIB  # where Linux does not tell


def _number(path: Path, pattern: str = r"(\d+)") -> int | None:
    try:
        found = re.search(pattern, path.read_text(), re.MULTILINE)
    except OSError:
        return None
    return int(found[1]) if found else None


def _cgroup_room(root: Path) -> Iterator[int]:
    """What each enclosing control group has left. Slurm and containers limit memory this way."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers == "":
            mount, limit_file, used_field = "", "memory.max", "anon"
        elif "memory" in controllers.split(","):
            mount, limit_file, used_field = "memory", "memory.limit_in_bytes", "total_rss"
        else:
            continue
        own = Path(group.lstrip("/"))
        for level in (own, *own.parents):
            folder = root / "sys/fs/cgroup" / mount / level
            if limit := _number(folder / limit_file):
                yield limit - (_number(folder / "memory.stat", rf"^{used_field} (\d+)") or 0)


def available_bytes(root: Path = Path("/")) -> int | None:
    free_kib = _number(root / "proc/meminfo", r"^MemAvailable:\s*(\d+)")
    return min([*_cgroup_room(root), *([free_kib * 1024] if free_kib else [])], default=None)


def working_set_bytes(cache_bytes: int | None, available: int | None) -> int:
    """Far more than the last-level cache, and at most half of the available memory."""
    cache_bytes = cache_bytes or ASSUMED_CACHE_BYTES
    wanted = max(WANTED_CACHES * cache_bytes, SMALLEST_BYTES)
    if available is None:
        return wanted
    if available // 2 < LEAST_CACHES * cache_bytes:
        raise JoulefrontError(
            f"too little memory to measure bandwidth past {cache_bytes // MIB:,} MiB of cache: "
            f"{available // MIB:,} MiB are available, and "
            f"{2 * LEAST_CACHES * cache_bytes // MIB:,} MiB are needed"
        )
    return min(wanted, available // 2)
