"""MARC 21 as ISO 2709 has it. Where other formats give a line, this gives the record's number."""

import io
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import redirect_stderr

from joulefront.errors import BadInput
from joulefront.literature.formats.marc import MarcField, describe, fields_of
from joulefront.literature.record import Document, Item, Problem

NAME = "MARC 21 binary"

_LEADER = re.compile(rb"[0-9]{5}[ -~]{5}22[0-9]{5}[ -~]{7}(?:[0-9A-Za-z]{3}[0-9]{9})+\x1e")
_END = b"\x1d"
_PADDING = b"\r\n \0\x1a\xef\xbb\xbf"  # what editors and `cat` leave between records


def recognises(document: Document) -> bool:
    return bool(_LEADER.search(document.data, 0, 2**17))


def read(document: Document) -> Iterator[Item]:
    import pymarc

    # A field without indicators loses nothing that is read here.
    logging.getLogger("pymarc").setLevel(logging.ERROR)
    parts = (part.lstrip(_PADDING) for part in document.data.split(_END))
    for number, data in enumerate((part + _END for part in parts if part), 1):
        try:
            if data[:5] != b"%05d" % len(data):
                raise ValueError(f"it has {len(data)} bytes, not as many as its leader says")
            # The library names an unknown MARC-8 letter on standard error, and puts a blank.
            with redirect_stderr(io.StringIO()) as complaints, warnings.catch_warnings():
                warnings.simplefilter("error")
                record = pymarc.Record(data, force_utf8=_is_utf8(data), utf8_handling="replace")
        except (pymarc.PymarcException, ValueError, IndexError, TypeError, Warning) as error:
            raise BadInput(f"{document.path}, record {number}: damaged MARC: {error}") from None
        if complaints.getvalue() or (data[9:10] == b"a" and not _decodes(data)):
            yield Problem(number, "some letters are lost: they do not fit the record's encoding")
        yield from describe(
            [MarcField(number, "000", str(record.leader)), *fields_of(record, number)]
        )


def _is_utf8(data: bytes) -> bool:
    """Many leaders claim MARC-8 for UTF-8. Real MARC-8 has escapes, or is no valid UTF-8."""
    return b"\x1b" not in data and _decodes(data)


def _decodes(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data
