"""Which files a task read and wrote, worked out on its node as soon as it has ended."""

import os
import re
import shutil
import stat
import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from joulefront.bags.masking import Mask
from joulefront.launch import dependencies
from joulefront.launch.file_trace import LISTED, LOOKED_AT, FileTrace
from joulefront.machine import shell
from joulefront.store.dependencies import FileState

_SHARED_FOR_S = 2.0
_CLOCK_TICK_S = 0.02  # a file's time can lag behind the clock by this much
_DEVICES = re.compile(r"/(proc|sys|dev(?!/shm/))/")
_PROGRAM = re.compile(r"(?:^|[;&|(\n])\s*(?:\w+=\S*\s+)*([\w./+-]+)")
_FOLDER_BYTES, _FOLDER_BYTES_A_FILE = 2**15, 200


def words_of(argv: Sequence[str]) -> Sequence[str]:
    script = shell.script_of(argv)
    return argv if script is None else [script]


def real_name(path: str) -> str:
    """The path with links among its folders resolved. In the working folder it is relative."""
    folder, name = os.path.split(path)
    real, here = Path(os.path.realpath(folder), name), Path.cwd()
    return str(real.relative_to(here) if real.is_relative_to(here) else real)


@lru_cache(maxsize=1024)
def _with_libraries(program: str, folder: Path) -> FileTrace:
    found = shutil.which(program)
    return dependencies.guessed((), [folder / found] if found else [])


def guessed(argv: Sequence[str], started: float) -> FileTrace:
    """Stands in for a trace, from what the command names. Newer files count as its outputs."""
    folder, script = Path.cwd(), shell.script_of(argv)
    named = dependencies.guessed(dependencies.named_in(words_of(argv), folder), [])
    named.written = {name for name in named.used if not _is_older(name, started)}
    programs = argv[:1] if script is None else _PROGRAM.findall(script)
    return FileTrace.merged([named, *(_with_libraries(name, folder) for name in programs)])


class TaskFiles:
    """Turns the traces of tasks into the states of the files that they read."""

    def __init__(self, ours: Sequence[Path] = ()) -> None:
        self._folder, self._ours = Path.cwd(), ours
        self._shared_states = lru_cache(maxsize=16)(self._states)

    def _states(self, used: frozenset[tuple[str, str]], _period: int) -> list[FileState]:
        return dependencies.states(FileTrace(dict(used)), self._folder, ours=self._ours)

    def of(
        self, trace: FileTrace, argv: Sequence[str], started: float, mask: Mask
    ) -> tuple[list[FileState], list[str]]:
        """What the task read, less paths with a secret, and the `real_name` of what it wrote."""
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
        read = [state for state in read if mask(state.path) == state.path]
        return read, sorted(map(real_name, written))


def _is_a_flag(state: FileState) -> bool:
    """A missing or empty file that was only tested for, as in `test -e STOP`, is no input."""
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
