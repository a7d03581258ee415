"""Which files a task read and wrote, worked out on its node as soon as it has ended."""

import re
import shutil
import stat
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from joulefront.launch import dependencies
from joulefront.launch.file_trace import LISTED, LOOKED_AT, FileTrace
from joulefront.machine import shell
from joulefront.store.dependencies import FileState

_SHARED_FOR_S = 2.0
_CLOCK_TICK_S = 0.02  # a file's time can lag behind the clock by this much
_DEVICES = re.compile(r"/(proc|sys|dev(?!/shm/))/")
_PROGRAM = re.compile(r"(?:^|[;&|(\n])\s*(?:\w+=\S*\s+)*([\w./+-]+)")
_FOLDER_BYTES, _FOLDER_BYTES_A_FILE = 2**15, 200


@dataclass(frozen=True)
class TaskFiles:
    """Paths inside the working folder are relative to it, so that the folder can be moved."""

    read: list[FileState]
    written: list[str]


def words_of(argv: Sequence[str]) -> Sequence[str]:
    script = shell.script_of(argv)
    return argv if script is None else [script]


def programs_of(argv: Sequence[str]) -> list[Path]:
    """The programs that a command starts, as far as its text shows."""
    script = shell.script_of(argv)
    names = argv[:1] if script is None else _PROGRAM.findall(script)
    return [Path(found) for name in names if (found := _which(name, Path.cwd()))]


@lru_cache(maxsize=1024)
def _which(name: str, _folder: Path) -> str | None:
    return shutil.which(name)


@lru_cache(maxsize=1024)
def _with_libraries(program: Path) -> FileTrace:
    return dependencies.guessed((), [program])


def guessed(argv: Sequence[str], folder: Path, started: float) -> FileTrace:
    """In place of a trace: the files that the command names. It wrote those that are newer."""
    named = dependencies.guessed(dependencies.named_in(words_of(argv), folder), [])
    named.written = {name for name in named.used if not _is_older(name, started)}
    programs = (_with_libraries(folder / program) for program in programs_of(argv))
    return FileTrace.merged([named, *programs])


class Inspector:
    """Turns the traces of tasks that run in one `folder` into the states of their files."""

    def __init__(self, folder: Path, ours: Sequence[Path] = ()) -> None:
        self._folder, self._ours = folder, ours
        self._shared_states = lru_cache(maxsize=16)(self._states)

    def _states(self, used: frozenset[tuple[str, str]], _period: int) -> list[FileState]:
        return dependencies.states(FileTrace(dict(used)), self._folder, ours=self._ours)

    def files(self, trace: FileTrace, argv: Sequence[str], started: float) -> TaskFiles:
        # An input that the task only linked to, or made executable, is still an input.
        written = {
            name
            for name in trace.written
            if not _DEVICES.match(name) and not (name in trace.used and _is_older(name, started))
        }
        # It may have read its own output by another path: through a link, or in a renamed folder.
        own_names = {name.rpartition("/")[2] for name in written}
        used = {
            name: LOOKED_AT if use == LISTED and _is_crowded(name, len(trace.used)) else use
            for name, use in trace.used.items()
            if name not in written
            and (name.rpartition("/")[2] not in own_names or _is_older(name, started))
        }
        # Most tasks use the same libraries and modules, which need no new look for each of them.
        named, inside = dependencies.named_in(words_of(argv), self._folder), f"{self._folder}/"
        own = {n: use for n, use in used.items() if n in named or f"{n}/".startswith(inside)}
        shared = frozenset(used.items() - own.items())
        read = [*self._shared_states(shared, int(time.monotonic() / _SHARED_FOR_S))]
        if own:
            states = dependencies.states(FileTrace(own), self._folder, named, ours=self._ours)
            read += [state for state in states if not _is_a_flag(state)]
        return TaskFiles(read, sorted(name.removeprefix(inside) for name in written))


def _is_a_flag(state: FileState) -> bool:
    """A missing or empty file that was only tested for, as in `test -e STOP`, steers a run."""
    return state.use == LOOKED_AT and state.size <= 0 and not state.path.startswith("/")


def _is_older(name: str, started: float) -> bool:
    try:
        status = Path(name).stat()
    except (OSError, ValueError):
        return False
    return stat.S_ISREG(status.st_mode) and status.st_mtime < started - _CLOCK_TICK_S


def _is_crowded(folder: str, used: int) -> bool:
    """Whether it has far more files than the task used. Listing it for each task would be slow."""
    try:
        return Path(folder).stat().st_size > _FOLDER_BYTES + _FOLDER_BYTES_A_FILE * used
    except OSError:
        return False
