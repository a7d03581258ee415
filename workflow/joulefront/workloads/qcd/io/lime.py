"""LIME, the container of ILDG files: a row of named records."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from joulefront.errors import BadInput

MAGIC = bytes.fromhex("456789ab")
LINKS = "ildg-binary-data"
FIRST, LAST = 0x8000, 0x4000  # flags of a record, within its message
_HEADER = struct.Struct(">4sHHQ128s")  # magic, version, flags, length, name
_MOST_RECORDS, _LONGEST_TEXT = 1000, 2**16


@dataclass(frozen=True)
class LimeRecord:
    offset: int
    length: int
    start: str  # of its content, as text


def read_records(path: Path, file: BinaryIO, size: int) -> dict[str, LimeRecord]:
    """The first record of each name. Only one may hold links."""
    records: dict[str, LimeRecord] = {}
    offset = 0
    for _ in range(_MOST_RECORDS):
        if offset >= size:
            return records
        file.seek(offset)
        if len(header := file.read(_HEADER.size)) < _HEADER.size:
            raise BadInput(f"{path}: truncated inside the LIME header at byte {offset:,}")
        magic, _, _, length, padded = _HEADER.unpack(header)
        if magic != MAGIC:
            raise BadInput(f"{path}: corrupt: no LIME record starts at byte {offset:,}")
        name, offset = padded.partition(b"\0")[0].decode("latin-1"), offset + _HEADER.size
        if offset + length > size:
            raise BadInput(
                f"{path}: truncated: its record {name!r} claims {length:,} bytes, "
                f"where {size - offset:,} are left"
            )
        if name == LINKS and name in records:
            raise BadInput(
                f"{path}: it holds several gauge fields; save the one to use in a file of its own"
            )
        start = file.read(min(length, _LONGEST_TEXT)).decode("latin-1")
        records.setdefault(name, LimeRecord(offset, length, start))
        offset += length + -length % 8
    raise BadInput(f"{path}: more than {_MOST_RECORDS:,} LIME records; not one gauge field")


def record_header(name: str, length: int, flags: int = 0) -> bytes:
    return _HEADER.pack(MAGIC, 1, flags, length, name.encode())


def xml_record(name: str, xml: str, flags: int = 0) -> bytes:
    content = f'<?xml version="1.0" encoding="UTF-8"?>{xml}\0'.encode()
    return record_header(name, len(content), flags) + content + bytes(-len(content) % 8)
