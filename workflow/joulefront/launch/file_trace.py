"""Which files a command used, as the supervisor traced them (see file_trace.h).

With `JOULEFRONT_TRACE=all` in its environment, `supervisor launch RECORD ...` writes the trace to
RECORD.files, and `supervisor rank` writes it beside the rank's record.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

VARIABLE = "JOULEFRONT_TRACE"
SUFFIX = ".files"
# How a path was used, in rising order of what its user learns.
LOOKED_AT, LISTED, READ, STARTED = USES = "ldrx"
_WRITTEN, _OPENED_FOR_UPDATE, _ITS_TIME = "wu@"
_COPIED, _DIVERTED, _STOPPED, _INCOMPLETE, _END = "c>!?."


@dataclass
class FileTrace:
    """Paths are absolute, and need not exist. Their links are not resolved."""

    used: dict[str, str] = field(default_factory=dict)  # one of USES, before any write to it
    written: set[str] = field(default_factory=set)  # also created, moved or removed
    copied: set[str] = field(default_factory=set)  # into the launch's folder, while it ran
    diverted: bool = False  # it works in the mirror only while its reading calls are traced too
    stopped: str = ""  # why the command was killed or never started: run it again, untraced
    incomplete: str = ""  # why files may be missing here, although the command ran as usual

    @classmethod
    def read(cls, path: Path) -> Self:
        """On the node that wrote it, as soon as the command has ended."""
        trace, entries = cls(), []
        with suppress(FileNotFoundError):
            entries = os.fsdecode(path.read_bytes()).split("\0")[:-1]
        if _END not in entries[-1:]:
            trace.incomplete = "the trace of its files was cut short"
        name = ""
        for kind, text in ((entry[0], entry[1:]) for entry in entries if entry):
            if kind == _STOPPED:
                trace.stopped = text
            elif kind == _INCOMPLETE:
                trace.incomplete = text
            elif kind == _ITS_TIME:
                if _modified_ns(name) != int(text):
                    trace.written.add(name)
            elif kind != _END:
                trace._add(kind, name := _normalised(text))
        return trace

    def _add(self, kind: str, name: str) -> None:
        if kind in USES and name not in self.written:
            self._use(name, kind)
        elif kind == _WRITTEN:
            self.written.add(name)
        elif kind == _COPIED:
            self.copied.add(name)
        self.diverted |= kind == _DIVERTED

    def _use(self, name: str, use: str) -> None:
        self.used[name] = max(self.used.get(name, use), use, key=USES.index)

    @classmethod
    def merged(cls, traces: Iterable["FileTrace"]) -> Self:
        """Of the ranks of one launch."""
        whole = cls()
        for trace in traces:
            for name, use in trace.used.items():
                whole._use(name, use)
            whole.written |= trace.written
            whole.copied |= trace.copied
            whole.diverted |= trace.diverted
            whole.stopped = whole.stopped or trace.stopped
            whole.incomplete = whole.incomplete or trace.incomplete
        return whole


def _modified_ns(name: str) -> int | None:
    with suppress(OSError):
        return Path(name).stat().st_mtime_ns
    return None


def _normalised(name: str) -> str:
    """Only the part before a `..` is resolved, because a link there changes what `..` means."""
    head, dots, tail = f"{name}/".rpartition("/../")
    whole = f"{os.path.realpath(head + dots)}/{tail}" if dots else name
    return "/" + os.path.normpath(whole).lstrip("/")
