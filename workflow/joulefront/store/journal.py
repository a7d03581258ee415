"""The append-only record of all measurements.

Each writer has files of its own, so the journal needs neither locks nor atomic appends, and is
safe on a shared file system. NAME.jsonl holds a header line, then one record a line. NAME.raw
holds each launch's output and sensor readings, as gzip members that its record points to.
"""

import gzip
import json
import os
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self

from joulefront.errors import JoulefrontError
from joulefront.machine.disks import lack_of_room
from joulefront.store.lines import whole_records
from joulefront.store.records import Launch, LaunchOutline, Record, decode, encode
from joulefront.store.version import FORMAT_VERSION, require_readable

_RESERVE_BYTES = 2**18


class Journal:
    def __init__(self, results: Path) -> None:
        self.folder = results / "journal"
        self.damage: list[str] = []  # what the last reading could not use
        self.damaged_files: set[str] = set()  # as far as it has come

    def files(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.folder.glob("[0-9]*.jsonl"))

    def records(self, outline: bool = False) -> Iterator[tuple[str, Record | LaunchOutline]]:
        """Every whole record, with the name of its file. Launches may come in `outline`."""
        self.damage, self.damaged_files = [], set()
        for path in self.files():
            name, on_damage = path.stem, partial(self._note_damage, path)
            with path.open("rb", buffering=2**20) as file:
                for record in whole_records(file, lambda line: decode(line, outline), on_damage):
                    if isinstance(record, int):
                        require_readable(record, path)
                    else:
                        yield name, record

    def _note_damage(self, path: Path, number: int, line: bytes) -> None:
        problem = "is damaged" if line.endswith(b"\n") else "was cut short"
        self.damage.append(f"{path}:{number}: a record {problem}, and is not used")
        self.damaged_files.add(path.stem)

    def raw(self, name: str, place: tuple[int, int] | None) -> dict[str, Any] | None:
        """A launch's `output`, `traces` and `regions`, unless that file was lost."""
        if not place:
            return None
        offset, length = place
        try:
            with (self.folder / f"{name}.raw").open("rb") as file:
                file.seek(offset)
                return dict(json.loads(gzip.decompress(file.read(length))))
        except (OSError, EOFError, ValueError, zlib.error):
            return None


class Writer:
    """Appends to new files. A record is on the disk when `append` returns."""

    def __init__(self, journal: Journal) -> None:
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)
        stamp = time.strftime("%Y%m%dT%H%M%S", time.gmtime(seconds))
        self.name = f"{stamp}.{nanoseconds // 1000:06d}-{os.urandom(3).hex()}"
        self._folder = journal.folder
        self._descriptors: dict[str, int] = {}
        self._raw_bytes = 0
        with self._explaining(self._folder):
            self._folder.mkdir(parents=True, exist_ok=True)
            self._reserve = tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
            _append_whole(self._reserve.fileno(), os.urandom(_RESERVE_BYTES), durable=False)
        self._write("jsonl", b'{"format_version": %d}\n' % FORMAT_VERSION)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._reserve.close()
        for descriptor in self._descriptors.values():
            os.close(descriptor)

    def append(self, *records: Record) -> None:
        self._write("jsonl", b"".join(map(encode, records)), durable=True)

    def append_launch(self, launch: Launch, raw: dict[str, Any]) -> None:
        """On a full disk it raises, but only after the reserve has taken the launch's record."""
        packed = gzip.compress(json.dumps(raw).encode(), compresslevel=1)
        try:
            self._write("raw", packed)
            launch.raw = (self._raw_bytes, len(packed))
            self._raw_bytes += len(packed)
            self.append(launch)
        except JoulefrontError:
            self._reserve.close()
            self.append(launch)
            raise

    def _write(self, suffix: str, data: bytes, durable: bool = False) -> None:
        path = self._folder / f"{self.name}.{suffix}"
        with self._explaining(path):
            if suffix not in self._descriptors:
                flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_EXCL
                self._descriptors[suffix] = os.open(path, flags, 0o666)
            _append_whole(self._descriptors[suffix], data, durable)

    @contextmanager
    def _explaining(self, path: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = lack_of_room(self._folder) or f"{path}: {error.strerror}. Mend it and run again"
            raise JoulefrontError(f"{cause}. Finished launches are kept") from None


def _append_whole(descriptor: int, data: bytes, durable: bool) -> None:
    """Or not at all: a full disk takes the part that fits."""
    end = os.fstat(descriptor).st_size
    try:
        while data:
            data = data[os.write(descriptor, data) :]
        if durable:
            os.fdatasync(descriptor)
    except OSError:
        os.ftruncate(descriptor, end)
        raise
