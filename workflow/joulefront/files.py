"""Digests, whole-or-nothing writes and the cache folder."""

import hashlib
import json
import os
import re
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from joulefront.errors import JoulefrontError

SCRATCH_NAME = re.compile(r"\.[0-9a-f]{12}\.(.+)")  # of a file that `replacing` is writing


def digest(value: object) -> str:
    """A short, stable digest of anything that JSON can hold."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


@contextmanager
def replacing(path: Path, first_wins: bool = False) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` on success, so no reader sees half a file.

    With `first_wins` a file that exists stays: over NFS, replacing a library that another node has
    loaded would crash that node's ranks.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.urandom(6).hex()}.{path.name}")
    try:
        yield scratch
        if not (first_wins and _linked(scratch, path)):
            scratch.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):  # a failed write names no file
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


def _linked(source: Path, path: Path) -> bool:
    """Whether `path` now exists. Some file systems have no links."""
    with suppress(OSError):
        path.hardlink_to(source)
    return path.exists()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def cache_folder(part: str) -> Path:
    """A writable folder of the user's cache; a private temporary one if that is read-only."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "joulefront")
    with suppress(OSError, RuntimeError):  # the second is for a user who has no home
        folder = Path(os.environ.get("JOULEFRONT_CACHE") or usual, part).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder.absolute()
    folder = private_temp_folder() / part
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def private_temp_folder() -> Path:
    """This user's folder on this host. It can hold code that we run, so it must be ours alone."""
    folder = Path(tempfile.gettempdir(), f"joulefront-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or not stat.S_ISDIR(status.st_mode):
        raise JoulefrontError(f"{folder} is not your own folder: remove it, or set TMPDIR")
    return folder


def workflow_home() -> Path:
    """The folder with the Snakefile: inside an installed package, or the root of a checkout."""
    package = Path(__file__).parent
    return package / "_pipeline" if (package / "_pipeline").is_dir() else package.parents[1]
