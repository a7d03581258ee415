"""Settings as they were before a knob was turned, kept where the next process finds them.

They lie in the user's cache, since a batch job's temporary folder dies with the job. They need
no fsync: they must outlive the process, but a crash of the machine resets the settings too.
"""

import fcntl
import json
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from joulefront.energy.knobs.base import Knob, Refused, Write
from joulefront.energy.sensors.base import text_or_empty
from joulefront.files import cache_folder, digest, write_text


class Busy(Refused):
    """A live process has the knob."""


@cache
def _this_boot() -> str:
    """Unique to a host and a boot, and the same in every container there."""
    return text_or_empty(Path("/proc/sys/kernel/random/boot_id")) or socket.gethostname()


def path_for(knob: Knob) -> Path:
    return cache_folder("knobs") / f"{_this_boot()}.{knob.name}.{digest(str(knob.sysfs))}.json"


def saved() -> list[Path]:
    return sorted(cache_folder("knobs").glob(f"{_this_boot()}.*.json"))


def save(knob: Knob, changes: Sequence[Write]) -> None:
    record = {"knob": knob.name, "sysfs": str(knob.sysfs), "changes": changes}
    write_text(path_for(knob), json.dumps(record))


def load(path: Path) -> tuple[str, Path, list[Write]]:
    """The knob's name, its sysfs root and its changes."""
    try:
        record = json.loads(path.read_bytes())
        changes = [Write(str(target), int(a), int(b)) for target, a, b in record["changes"]]
        return str(record["knob"]), Path(record["sysfs"]), changes
    except (ValueError, KeyError, TypeError):
        raise Refused("the record is damaged; check the setting by hand and delete it") from None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The kernel frees the lock when its holder dies, so a held lock means a live process."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_CLOEXEC)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Busy("another process is turning this knob") from None
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child may hold a copy
        os.close(descriptor)
