"""Whether joulefront made a file. It replaces and deletes no other.

Tables, graphs and the report are known by their content, so they stay ours when they are copied.
"""

import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from joulefront.errors import BadInput
from joulefront.files import cache_folder, file_digest, replacing
from joulefront.store.parquet import VERSION_KEY

_SIGNATURES = (
    (b"<!DOCTYPE html>", b"<title>joulefront report"),
    (b"@prefix jf: <urn:joulefront:>", b"@prefix cito:", b"@prefix prov:"),
)
_START_BYTES = 4096


def in_the_way(path: Path, other_cure: str) -> BadInput:
    return BadInput(
        f"{path} was not made by joulefront, which would replace it. Move it, or {other_cure}"
    )


def require_replaceable(paths: Iterable[Path], other_cure: str) -> None:
    """Refuse unless each file is absent, empty or ours."""
    for path in paths:
        with suppress(FileNotFoundError, NotADirectoryError):  # a live run may remove it just now
            if not _is_replaceable(path):
                raise in_the_way(path, other_cure)


def write_own(path: Path, text: str, other_cure: str) -> None:
    """Write a file that bears no sign of its maker. The cache remembers that it is ours."""
    if not (path.is_file() and not path.is_symlink() and path.read_bytes() == text.encode()):
        require_replaceable([path], other_cure)
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
        (cache_folder("written") / file_digest(scratch)).touch()


def is_our_table(file: Path | BinaryIO) -> bool:
    with suppress(OSError, pa.ArrowInvalid):
        return VERSION_KEY in (pq.read_metadata(file).metadata or {})
    return False


def _is_replaceable(path: Path) -> bool:
    if not stat.S_ISREG(path.lstat().st_mode):
        return False
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
        if start.startswith(b"PAR1"):
            return is_our_table(file)
    is_signed = any(all(mark in start for mark in marks) for marks in _SIGNATURES)
    return not start or is_signed or (cache_folder("written") / file_digest(path)).exists()
