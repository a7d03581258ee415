"""A task's output on its way to its log, and whether a full disk has cut any of it."""

import errno
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from joulefront.errors import JoulefrontError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_TAIL_BYTES = 200_000
_LONGEST_HELD_LINE_BYTES = 2**20
_TRIAL = os.urandom(2**16)  # random, because some file systems compress


class DiskFull(JoulefrontError):
    def __init__(self, folder: str) -> None:
        super().__init__(
            f"the disk or quota of {folder} is full. Make room, and run again: finished tasks are "
            "kept, and those whose output may have been cut are repeated"
        )


class Log:
    """The output of one attempt. It passes through us, as many programs ignore a failed write."""

    def __init__(self, path: Path, masked: Callable[[bytes], bytes] | None) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._cut = path, path.with_name(f"{path.name}.cut")
        self._cut.unlink(missing_ok=True)
        if path.exists():
            earlier = (path.with_name(f"{path.name}.{number}") for number in count(1))
            path.rename(next(each for each in earlier if not each.exists()))
        self._file, self._masked = path.open("wb"), masked
        self._held = self._tail = b""

    def add(self, chunk: bytes) -> None:
        """A line waits for its end if it may hold the first half of a secret."""
        chunk, self._held = self._held + chunk, b""
        if self._masked:
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
            if len(chunk) - end < _LONGEST_HELD_LINE_BYTES:
                chunk, self._held = chunk[:end], chunk[end:]
        self._write(chunk)

    def _write(self, chunk: bytes) -> None:
        if chunk:
            chunk = self._masked(chunk) if self._masked else chunk
            self._tail = (self._tail + chunk[-_TAIL_BYTES:])[-_TAIL_BYTES:]
            with self._marked_if_cut():
                self._file.write(chunk)
                self._file.flush()

    @contextmanager
    def _marked_if_cut(self) -> Iterator[None]:
        """So that nobody takes it for the task's whole output. The next attempt removes it."""
        try:
            yield
        except OSError:
            with suppress(OSError):
                self._path.rename(self._cut)
            raise

    def close(self) -> None:
        with self._marked_if_cut(), self._file:
            self._write(self._held)

    def tail(self) -> str:
        return self._tail.decode(errors="replace")


def full_folder(folders: Iterable[str]) -> str:
    """One of the folders whose disk or quota is full; empty if all have room.

    Only a write shows a quota. This runs after each task, so it is one small write for each disk.
    """
    disks = {}
    for folder in folders:
        with suppress(OSError):
            disks[Path(folder).stat().st_dev] = folder
    for folder in disks.values():
        try:
            with tempfile.TemporaryFile(dir=folder) as file:
                file.write(_TRIAL)
        except OSError as error:
            if error.errno in NO_ROOM:
                return folder
    return ""
