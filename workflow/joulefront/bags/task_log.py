"""The log of one attempt at a task. Output passes through us, as programs ignore failed writes."""

import os
from contextlib import suppress
from itertools import count
from pathlib import Path

from joulefront.bags.masking import Mask
from joulefront.launch.process import Output

_TAIL_BYTES = 200_000
_LONGEST_HELD_LINE_BYTES = 2**20


class TaskLog(Output):
    def __init__(self, path: Path, mask: Mask) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._cut = path, path.with_name(f"{path.name}.cut")
        self._cut.unlink(missing_ok=True)
        if path.exists():
            earlier = (path.with_name(f"{path.name}.{number}") for number in count(1))
            path.rename(next(each for each in earlier if not each.exists()))
        self._file, self._mask = path.open("wb"), mask
        self._held = self._tail = b""

    def add(self, chunk: bytes) -> None:
        """A line waits for its end if it may hold the first half of a secret."""
        chunk, self._held = self._held + chunk, b""
        if self._mask.secrets:
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
            if len(chunk) - end < _LONGEST_HELD_LINE_BYTES:
                chunk, self._held = chunk[:end], chunk[end:]
        self._write(chunk)

    def text(self) -> str:
        """Write the rest and close the log. Returns the end of the output."""
        self._write(self._held, is_last=True)
        return self._tail.decode(errors="replace")

    def _write(self, chunk: bytes, is_last: bool = False) -> None:
        if self._mask.secrets:
            chunk = os.fsencode(self._mask(os.fsdecode(chunk)))
        self._tail = (self._tail + chunk[-_TAIL_BYTES:])[-_TAIL_BYTES:]
        try:
            self._file.write(chunk)
            self._file.flush()
            if is_last:
                self._file.close()  # a network file system may report a full disk only now
        except OSError:
            with suppress(OSError):  # so that nobody takes it for the task's whole output
                self._path.rename(self._cut)
            raise

    def close(self) -> None:
        with suppress(OSError):  # `_write` has already raised it
            self._file.close()
