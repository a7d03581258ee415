"""One line of progress: redrawn on a terminal, and printed ever more seldom anywhere else."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TextIO

from rich.cells import cell_len, set_cell_size

_FIRST_LINE_S, _GROWTH, _LONGEST_SILENCE_S = 15.0, 4, 1800.0
_BAR, _NARROWEST_WITH_BAR = 12, 72
_ERASE = "\r\x1b[K"


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)


class StatusLine:
    """It never hides the cursor, which would stay hidden after `kill -9`."""

    def __init__(self, stream: TextIO, clock: Callable[[], float] = time.monotonic) -> None:
        self._stream, self._clock, self._began = stream, clock, clock()
        self.is_live = stream.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")
        self._due_s = _FIRST_LINE_S
        self._drawn = ""

    def show(self, when: str, doing: str, share_done: float | None = None) -> None:
        """`when` goes before `doing`, so that a narrow terminal keeps it."""
        elapsed_s = self._clock() - self._began
        minutes, seconds = divmod(int(elapsed_s), 60)
        elapsed = f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        text = _printable(" | ".join(filter(None, [when, doing])))
        if self.is_live:
            self._draw(elapsed, text, share_done)
        elif elapsed_s >= self._due_s:
            self._due_s = min(_GROWTH * elapsed_s, elapsed_s + _LONGEST_SILENCE_S)
            self._write(f"{elapsed} {text}\n")

    def _draw(self, elapsed: str, text: str, share_done: float | None) -> None:
        columns = 0
        with suppress(OSError):
            columns = os.get_terminal_size(self._stream.fileno()).columns
            if os.tcgetpgrp(self._stream.fileno()) != os.getpgrp():
                return  # in the background, it would draw over the user's prompt
        width = (columns or 80) - 1  # a full line would wrap on some terminals
        if share_done is not None and width >= _NARROWEST_WITH_BAR:
            text = f"[{'#' * round(_BAR * share_done):-<{_BAR}}] {text}"
        encoding = self._stream.encoding
        line = f"{elapsed} {text}".encode(encoding, "replace").decode(encoding)
        if cell_len(line) > width:
            line = set_cell_size(line, width)
        if line != self._drawn:
            self._drawn = line
            self._write(_ERASE + line)

    def say(self, text: str) -> None:
        """Print lines that stay. The next `show` draws below them."""
        self.clear()
        self._write("".join(f"{_printable(line)}\n" for line in text.split("\n")))

    def clear(self) -> None:
        if self._drawn:
            self._drawn = ""
            self._write(_ERASE)

    def _write(self, text: str) -> None:
        with suppress(OSError):  # the terminal has closed, or the pipe's reader has gone
            self._stream.write(text)
            self._stream.flush()
