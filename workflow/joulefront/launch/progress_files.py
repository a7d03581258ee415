"""Read what a running program adds to its logs, and nothing that they held before."""

import glob
import os
import time
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

_SAMPLE = 1024
_MOST_AT_ONCE = 4 * 2**20
_MOST_FILES = 32
_OLD_BYTES = 4 * 2**20  # of the ends of all old files together
# A program can write this much again, byte for byte, before we first look at its new log.
_REWRITABLE = 8 * 2**10


def _state(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _before(file: BinaryIO, offset: int, count: int = _SAMPLE) -> bytes:
    return os.pread(file.fileno(), min(offset, count), max(0, offset - count))


class _OldFile:
    """A file that was there before the launch, known by its first and last bytes."""

    def __init__(self, path: Path, tail_bytes: int) -> None:
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            self.state, self.size = _state(status), status.st_size
            self._head, self._tail = file.read(_REWRITABLE), _before(file, self.size, tail_bytes)

    def length_in(self, file: BinaryIO, size: int) -> int:
        """How many bytes at the start of `file` may come from this one."""
        if os.pread(file.fileno(), len(self._head), 0) != self._head:
            return 0
        start = self.size - len(self._tail)
        same = int(min(self._changes(file, start)[:1], default=min(size, self.size)))
        return same if same - start >= min(_SAMPLE, len(self._tail)) else size

    def written_to(self, file: BinaryIO, offset: int, size: int) -> int:
        """Where the new text ends. GROMACS goes back to its checkpoint and writes over the rest."""
        if size != self.size or not size - len(self._tail) <= offset < size:
            return size
        return int(self._changes(file, offset).max(initial=offset - 1)) + 1

    def _changes(self, file: BinaryIO, start: int) -> NDArray[np.intp]:
        """The offsets from `start` at which the two files have different bytes."""
        old = self._tail[len(self._tail) - (self.size - start) :]
        new = os.pread(file.fileno(), len(old), start)
        differs = np.frombuffer(new, np.uint8) != np.frombuffer(old[: len(new)], np.uint8)
        return start + np.flatnonzero(differs)


class GrowingFile:
    """Gives a file's new lines. If it is truncated or replaced, reading starts again."""

    def __init__(self, path: Path, old_files: list[_OldFile]) -> None:
        self._path, self._old_files = path, old_files
        self._state: tuple[int, int, int] | None = None
        self._offset, self._tail, self._unfinished = 0, b"", b""
        self._continued: _OldFile | None = None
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
        # While it has only its old content, the program may still go back in that.
        is_untouched = self._state is None or (
            self._continued and self._continued.size == self._offset
        )
        if is_untouched or _before(file, self._offset) != self._tail:
            self._skip_old_content(file, status.st_size)
        self._state, self.age_s = _state(status), time.time() - status.st_mtime
        end = status.st_size
        if self._continued:
            end = self._continued.written_to(file, self._offset, end)
        count = min(_MOST_AT_ONCE, max(0, end - self._offset))
        data = os.pread(file.fileno(), count, self._offset)
        self._offset += len(data)
        self._tail, self.is_behind = _before(file, self._offset), self._offset < end
        if data and self._continued and self._offset >= self._continued.size:
            self._continued = None
        return data

    def _skip_old_content(self, file: BinaryIO, size: int) -> None:
        self._offset, self._unfinished, self._continued = 0, b"", None
        for old in self._old_files:
            if (length := old.length_in(file, size)) > self._offset:
                self._offset, self._continued = length, old
        if not self._continued:  # whatever it gains from now on is new, even if it looks old
            self._old_files = []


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
