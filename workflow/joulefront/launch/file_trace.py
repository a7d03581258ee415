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
_REPLACED, _ALTERED, _OPENED_FOR_UPDATE, _ITS_TIME, _MOVED, _MOVED_TO = "wau@m="
_COPIED, _DIVERTED, _STOPPED, _INCOMPLETE, _BUSY, _END = "c>!?t."
_DENIED, _READ_ONLY, _NEW_FOLDER = "Nnf"


@dataclass
class FileTrace:
    """Paths are absolute, and need not exist. Their links are not resolved."""

    used: dict[str, str] = field(default_factory=dict)  # one of USES, before it was replaced
    written: set[str] = field(default_factory=set)  # also created, moved or removed
    read_back: set[str] = field(default_factory=set)  # after it was written
    copied: set[str] = field(default_factory=set)  # into the launch's folder, while it ran
    diverted: bool = False  # it works in the mirror only while its reading calls are traced too
    stopped: str = ""  # why the command was killed or never started: run it again, untraced
    incomplete: str = ""  # why files may be missing here, although the command ran as usual
    new_folders: set[str] = field(default_factory=set)  # of one command; they are not merged
    denied: str = ""  # a file of the user's outside the mirror, which it tried to destroy
    read_only: str = ""  # such a file that it tried to open for update, and could only read
    busy_s: float = 0.0  # for how long the supervisor held the command's calls

    @classmethod
    def read(cls, path: Path) -> Self:
        """On the node that wrote it, as soon as the command has ended."""
        trace, entries = cls(), []
        with suppress(FileNotFoundError):
            entries = os.fsdecode(path.read_bytes()).split("\0")[:-1]
        if _END not in entries[-1:]:
            trace.incomplete = "the trace of its files was cut short"
        name, replaced, sources = "", set[str](), dict[str, str]()
        for kind, text in ((entry[0], entry[1:]) for entry in entries if entry):
            before, name = name, _normalised(text)
            if kind in USES:
                if kind in (READ, STARTED) and name in trace.written:
                    trace.read_back.add(name)
                if (first := _before_moves(name, sources)) not in replaced:
                    trace._use(first, kind)
            elif kind in (_REPLACED, _ALTERED):
                trace.written.add(name)
                replaced.update([name] * (kind == _REPLACED))
            elif kind == _MOVED_TO:
                sources[name] = _before_moves(before, sources)
            elif kind == _ITS_TIME and _modified_ns(before) != int(text):
                trace.written.add(before)
            else:
                trace._add_fact(kind, text)
        return trace

    def _add_fact(self, kind: str, text: str) -> None:
        if kind == _STOPPED:
            self.stopped = text
        elif kind == _INCOMPLETE:
            self.incomplete = text
        elif kind == _NEW_FOLDER:
            self.new_folders.add(_normalised(text))
        elif kind == _DENIED:
            self.denied = self.denied or _normalised(text)
        elif kind == _READ_ONLY:
            self.read_only = _normalised(text)
        elif kind == _BUSY:
            self.busy_s = float(text)
        elif kind == _COPIED:
            self.copied.add(_normalised(text))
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
            whole.read_back |= trace.read_back
            whole.busy_s = max(whole.busy_s, trace.busy_s)
            whole.copied |= trace.copied
            whole.diverted |= trace.diverted
            whole.denied = whole.denied or trace.denied
            whole.read_only = whole.read_only or trace.read_only
            whole.stopped = whole.stopped or trace.stopped
            whole.incomplete = whole.incomplete or trace.incomplete
        return whole


def _before_moves(name: str, sources: dict[str, str]) -> str:
    """The path that a file had before the command renamed a folder above it."""
    folder = name
    while sources and (folder := folder.rpartition("/")[0]):
        if folder in sources:
            return sources[folder] + name[len(folder) :]
    return name


def _modified_ns(name: str) -> int | None:
    with suppress(OSError):
        return Path(name).stat().st_mtime_ns
    return None


def _normalised(name: str) -> str:
    """Only the part before a `..` is resolved, because a link there changes what `..` means."""
    head, dots, tail = f"{name}/".rpartition("/../")
    whole = f"{os.path.realpath(head + dots)}/{tail}" if dots else name
    return "/" + os.path.normpath(whole).lstrip("/")
