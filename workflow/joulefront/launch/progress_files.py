"""Read what a running program adds to its logs, and nothing that they held before."""

import glob
import os
import time
from bisect import bisect_left
from pathlib import Path
from typing import BinaryIO

_SAMPLE = 1024
_MOST_AT_ONCE = 4 * 2**20
_MOST_FILES = 32
_OLD_BYTES = 4 * 2**20  # of the ends of all old files together
# A program can write this much again, byte for byte, before we first look at its new log.
_REWRITABLE = 16 * 2**10


def _state(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _before(file: BinaryIO, offset: int, count: int = _SAMPLE) -> bytes:
    return os.pread(file.fileno(), min(offset, count), max(0, offset - count))


class _OldFile:
    """A file that was there before the launch, known by its first and last bytes."""

    def __init__(self, path: Path, tail_bytes: int) -> None:
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            self.state, self._size = _state(status), status.st_size
            self._head, self._tail = file.read(_REWRITABLE), _before(file, self._size, tail_bytes)

    def length_in(self, file: BinaryIO, size: int) -> int:
        """How many bytes at the start of `file` may come from this one."""
        if os.pread(file.fileno(), len(self._head), 0) != self._head:
            return 0
        # GROMACS, for one, cuts its log back to the checkpoint before it appends.
        start = self._size - len(self._tail)
        found = os.pread(file.fileno(), len(self._tail), start)
        same = bisect_left(
            range(len(found)), True, key=lambda n: found[: n + 1] != self._tail[: n + 1]
        )
        return start + same if same >= min(_SAMPLE, len(self._tail)) else size


class GrowingFile:
    """Gives a file's new lines. If it is truncated or replaced, reading starts again."""

    def __init__(self, path: Path, old_files: list[_OldFile]) -> None:
        self._path, self._old_files = path, old_files
        self._state: tuple[int, int, int] | None = None
        self._offset, self._tail, self._unfinished = 0, b"", b""
        self.age_s = 0.0  # how long before the last read the file was written
        self.is_behind = False  # the last read did not reach the end

    def new_lines(self) -> list[str]:
        try:
            # Opening a file, unlike `stat`, makes NFS fetch what another node has written.
            with self._path.open("rb") as file:
                data = self._read(file)
        except OSError:
            return []
        if not data:
            return []
        whole, _, rest = (self._unfinished + data).replace(b"\r", b"\n").rpartition(b"\n")
        self._unfinished = rest[-(2**16) :]
        return list(filter(None, whole.decode(errors="replace").split("\n")))

    def _read(self, file: BinaryIO) -> bytes:
        status = os.fstat(file.fileno())
        if _state(status) == self._state and not self.is_behind:
            return b""
        if self._state is None or _before(file, self._offset) != self._tail:
            lengths = (old.length_in(file, status.st_size) for old in self._old_files)
            self._offset, self._unfinished = max(lengths, default=0), b""
            if not self._offset:  # whatever it gains from now on is new, even if it looks old
                self._old_files = []
        self._state, self.age_s = _state(status), time.time() - status.st_mtime
        data = os.pread(
            file.fileno(), min(_MOST_AT_ONCE, max(0, status.st_size - self._offset)), self._offset
        )
        self._offset += len(data)
        self._tail, self.is_behind = _before(file, self._offset), self._offset < status.st_size
        return data


class LogFiles:
    """The files that match some globs in a folder, from the moment that they are written."""

    def __init__(self, folder: Path, globs: tuple[str, ...]) -> None:
        self._folder, self._globs = folder, globs
        self._old_files: list[_OldFile] = []
        self.growing: dict[Path, GrowingFile] = {}
        for path in (paths := self._matches()):
            try:
                self._old_files.append(_OldFile(path, max(_SAMPLE, _OLD_BYTES // len(paths))))
            except OSError:
                continue
        self._old_states = {old.state for old in self._old_files}

    def _matches(self) -> list[Path]:
        names = set(self._globs)  # a name may hold brackets
        for pattern in self._globs:
            # `Path.glob` takes no absolute pattern.
            names.update(glob.glob(pattern, root_dir=self._folder, recursive=True))  # noqa: PTH207
        paths = (self._folder / name for name in sorted(names))
        return [path for path in paths if os.path.isfile(path)]  # noqa: PTH113

    def look_for_new(self) -> None:
        for path in self._matches():
            if path not in self.growing and len(self.growing) < _MOST_FILES:
                try:
                    if _state(path.stat()) not in self._old_states:
                        self.growing[path] = GrowingFile(path, self._old_files)
                except OSError:
                    continue
