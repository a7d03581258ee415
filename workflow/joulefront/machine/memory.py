"""The memory that this process may still use."""

import re
from collections.abc import Iterator
from pathlib import Path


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
