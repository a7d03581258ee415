"""Who holds a lock, and what another process, perhaps on another host, can know of that one."""

import json
import os
import socket
import time
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path

_DISKS = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay"}
_ONE_HOST = "one host"  # the reach of a lock on a file system that is not known to do better


def _read(path: str) -> str:
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""


def flock_reach(folder: Path, mounts: str | None = None) -> str:
    """Locks of equal reach exclude each other, whichever hosts take them.

    `mounts` is the text of /proc/self/mountinfo.
    """
    found, place = (0, "", [""]), f"{folder.resolve()}/"
    for line in (_read("/proc/self/mountinfo") if mounts is None else mounts).splitlines():
        mount, _, system = (part.split(" ") for part in line.partition(" - "))
        point = mount[4].replace("\\040", " ").rstrip("/") + "/"
        if place.startswith(point) and len(point) >= found[0]:
            found = len(point), system[0], system[-1].split(",")
    _, kind, options = found
    if kind in _DISKS:  # only one kernel at a time has it mounted
        return "disk"
    if kind in ("nfs", "nfs4") and {"local_lock=none", "local_lock=posix"} & set(options):
        return _ONE_HOST if "nolock" in options else "nfs"
    return kind if kind == "ceph" or (kind == "lustre" and "flock" in options) else _ONE_HOST


def _start(pid: int) -> str | None:
    """When a living process began, which tells it from a later one with its id."""
    fields = _read(f"/proc/{pid}/stat").rpartition(")")[2].split()
    return fields[19] if fields and fields[0] not in "ZX" else None


@dataclass(frozen=True)
class Holder:
    host: str
    boot: str
    namespace: str  # of process ids
    user: int
    pid: int
    start: str | None
    since: float  # unix time
    reach: str | None  # of its flock; None if it got none
    job: str | None  # the batch job that it ends with, in words
    folder: str  # that it has locked
    inode: int  # of that folder

    @classmethod
    def this_process(cls, folder: Path, reach: str | None, job: str | None) -> "Holder":
        boot, namespace, pid = _read("/proc/sys/kernel/random/boot_id").strip(), "", os.getpid()
        with suppress(OSError):
            namespace = str(Path("/proc/self/ns/pid").readlink())
        process = socket.gethostname(), boot, namespace, os.getuid(), pid, _start(pid)
        return cls(*process, time.time(), reach, job, str(folder.resolve()), folder.stat().st_ino)

    @classmethod
    def parse(cls, text: bytes) -> "Holder | None":
        try:
            facts = json.loads(text)
            return cls(*(facts[field.name] for field in fields(cls)))
        except (ValueError, TypeError, KeyError):
            return None

    def is_running(self, asker: "Holder") -> bool | None:
        """Whether it runs in the asker's folder. None if the asker, this process, cannot know."""
        is_here = bool(self.boot) and self.boot == asker.boot
        # Hosts may mount one folder at other paths, or number its inodes in their own ways.
        if self.inode != asker.inode and (is_here or self.folder != asker.folder):
            return False  # its file has come with a copy of the folder
        if self.reach and asker.reach and (is_here or self.reach == asker.reach != _ONE_HOST):
            return False  # or else the asker would not have got its flock
        if is_here and self.namespace == asker.namespace:
            start = _start(self.pid)
            if start is None and self.user != asker.user:  # /proc may hide others' processes
                return None
            return start is not None and start == self.start
        booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
        return False if self.host == asker.host and self.since < booted else None
