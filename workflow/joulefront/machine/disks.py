"""Find the disk that is full. A failed write seldom names its file."""

import errno
import os
import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from joulefront.errors import JoulefrontError
from joulefront.files import cache_folder

_FULL = (errno.ENOSPC, errno.EDQUOT)
_TRIAL_BYTES = 2**20  # a program may have removed what it had written
_noise = cache(os.urandom)  # random, because some file systems compress
_written_to: list[Path] = []


def writes_to(folder: Path) -> None:
    """Name a folder that this process fills, so that a failed write can be traced to it."""
    _written_to.append(folder.absolute())


def _is_full(folder: Path, trial_bytes: int = _TRIAL_BYTES) -> bool:
    """Try a write, since a quota does not show in a disk's free space."""
    try:
        existing = next(filter(Path.is_dir, [folder, *folder.absolute().parents]))
        with tempfile.TemporaryFile(dir=existing) as file:
            file.write(_noise(trial_bytes))
    except OSError as error:
        return error.errno in _FULL
    return False


def _remedy(folder: Path, other: str = "") -> str:
    return f"the disk or quota of {folder} is full. Make room{other}, and run again"


def _movable() -> dict[Path, str]:
    """Our folders that a variable can move, and the words that say so."""
    return {
        Path(tempfile.gettempdir()): " or set TMPDIR",
        cache_folder(""): " or set JOULEFRONT_CACHE",
    }


def require_room(*folders: Path) -> None:
    for folder in filter(_is_full, folders):
        raise JoulefrontError(_remedy(folder))


def require_some_room(folders: Iterable[Path]) -> None:
    """A check that is cheap enough for every task of a bag: one small write for each disk."""
    for folder in {each.stat().st_dev: each for each in folders if each.is_dir()}.values():
        if _is_full(folder, 2**16):
            raise JoulefrontError(_remedy(folder))


def lack_of_room(*folders: Path) -> str:
    """What to do about the first full one of these folders and of ours. Empty if all have room."""
    remedies = dict.fromkeys([*folders, *_written_to, Path.cwd()], "") | _movable()
    return next((_remedy(each, other) for each, other in remedies.items() if _is_full(each)), "")


def explained(error: OSError) -> str:
    text = f"{error.filename or 'system'}: {error.strerror or error}"
    if error.errno not in _FULL:
        return text
    if isinstance(name := error.filename2 or error.filename, str | Path):
        folder = Path(name).absolute().parent
        cures = (cure for ours, cure in _movable().items() if folder.is_relative_to(ours))
        is_the_studys = any(map(folder.is_relative_to, [*_written_to, Path.cwd()]))
        return _remedy(folder, "" if is_the_studys else next(cures, ""))
    return lack_of_room() or f"{text}. Make room, and run again"
