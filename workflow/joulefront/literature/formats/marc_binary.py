"""MARC 21 as ISO 2709 has it. Where other formats give a line, this gives the record's number."""

import io
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import redirect_stderr
from itertools import pairwise

from joulefront.literature.formats.marc import Field, describe, fields_of
from joulefront.literature.record import Document, Item, Problem

NAME = "MARC 21 binary"

_LEADER = re.compile(rb"[0-9]{5}[ -~]{5}22[0-9]{5}[ -~]{7}(?:[0-9A-Za-z]{3}[0-9]{9})+\x1e")
_END = b"\x1d"


def recognises(document: Document) -> bool:
    return bool(_LEADER.search(document.data, 0, 2**17))


def read(document: Document) -> Iterator[Item]:
    # A field without indicators loses nothing that is read here.
    logging.getLogger("pymarc").setLevel(logging.ERROR)
    for number, (place, data) in enumerate(_records(document.data), 1):
        for item in _read_record(data, number):
            where = f"record {number}, at byte {place}"
            yield (
                Problem(number, f"{item.message} ({where})") if isinstance(item, Problem) else item
            )


def _records(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Split at end marks and leaders. pymarc's reader would stop at the first wrong length."""
    place = 0
    for part in data.split(_END):
        starts = [0, *(leader.start() for leader in _LEADER.finditer(part)), len(part)]
        for start, end in pairwise(starts):
            if part[start:end].strip(b"\r\n \0\x1a\xef\xbb\xbf"):
                yield place + start, part[start:end] + _END
        place += len(part) + 1


def _read_record(data: bytes, number: int) -> Iterator[Item]:
    import pymarc

    if not _LEADER.match(data):
        yield Problem(number, "record skipped: its leader or directory is damaged")
        return
    if int(data[:5]) != len(data):
        yield Problem(number, f"record skipped: it has {len(data)} bytes, not {int(data[:5])}")
        return
    try:
        # The library names an unknown MARC-8 letter on standard error, and puts a blank.
        with redirect_stderr(io.StringIO()) as complaints, warnings.catch_warnings():
            warnings.simplefilter("error")
            record = pymarc.Record(data, force_utf8=_is_utf8(data), utf8_handling="replace")
    except (pymarc.PymarcException, ValueError, IndexError, TypeError, Warning) as error:
        yield Problem(number, f"record skipped: {error!r:.200}")
        return
    if complaints.getvalue() or (data[9:10] == b"a" and not _decodes(data)):
        yield Problem(number, "some letters are lost: they are not valid in the record's encoding")
    yield from describe([Field(number, "000", str(record.leader)), *fields_of(record, number)])


def _is_utf8(data: bytes) -> bool:
    """Many leaders claim MARC-8 for UTF-8. Real MARC-8 has escapes, or is no valid UTF-8."""
    return b"\x1b" not in data and _decodes(data)


def _decodes(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data
