"""Which files a task read and wrote, worked out on its node as soon as it has ended."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from joulefront.machine import shell
from joulefront.measure import dependencies
from joulefront.measure.file_trace import LISTED, LOOKED_AT, FileTrace
from joulefront.store.dependencies import FileState

CLOCK_TICK_S = 0.02  # a file's time can lag behind the clock by this much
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


def files_of(
    trace: FileTrace, argv: Sequence[str], folder: Path, bag: Sequence[Path], started: float
) -> TaskFiles:
    """Nothing inside the `bag`'s own folders is an input."""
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
        if name.rpartition("/")[2] not in own_names or _is_older(name, started)
    }
    named = dependencies.named_in(words_of(argv), folder) if LISTED in used.values() else ()
    read = dependencies.states(FileTrace(used, written), folder, named, ours=bag)
    return TaskFiles(read, sorted(name.removeprefix(f"{folder}/") for name in written))


def _is_older(name: str, time: float) -> bool:
    return os.path.isfile(name) and os.path.getmtime(name) < time - CLOCK_TICK_S  # noqa: PTH113, PTH204


def _is_crowded(folder: str, used: int) -> bool:
    """Whether it has far more files than the task used. Listing it for each task would be slow."""
    try:
        return Path(folder).stat().st_size > _FOLDER_BYTES + _FOLDER_BYTES_A_FILE * used
    except OSError:
        return False
