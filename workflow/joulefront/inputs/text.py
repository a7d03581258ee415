"""The one place where a user's file becomes text."""

import json
import logging
import re
from pathlib import Path

from joulefront.errors import BadInput, naming_file

MAX_BYTES = 512 * 2**20
# An accented letter or a dash in UTF-8. No real text in Windows-1252 has these bytes in a row.
_UTF_8_LETTER = re.compile(rb"\xc3[\x80-\xbf]|\xe2\x80[\x80-\xbf]")

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it warns about every empty file


def read_bytes(path: Path, max_bytes: int = MAX_BYTES) -> bytes:
    with naming_file(path), path.open("rb") as file:
        too_large = path.stat().st_size > max_bytes
        data = b"" if too_large else file.read(max_bytes + 1)
    if too_large or len(data) > max_bytes:
        raise BadInput(f"{path}: larger than the limit of {max_bytes // 2**20} MiB")
    return data


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    """The text of a file in UTF-8, UTF-16, UTF-32 or Windows-1252, with `\\n` line ends."""
    return decode(read_bytes(path, max_bytes), str(path))


def decode(data: bytes, source: str) -> str:
    """Decode `data` in the first supported encoding that fits all of it."""
    from bs4 import UnicodeDammit

    # `detect_encoding` names the UTF. Latin-1 fits any bytes, so nothing is left to statistics.
    encodings = [json.detect_encoding(data), "windows-1252", "latin-1"]
    decoded = UnicodeDammit(data, user_encodings=encodings)
    text = decoded.unicode_markup or ""
    if "\0" in text:
        raise BadInput(f"{source}: not a text file")
    if decoded.original_encoding in encodings[1:] and (found := _UTF_8_LETTER.search(data)):
        line = data.count(b"\n", 0, found.start()) + 1
        raise BadInput(
            f"{source}, line {line}: this line is in UTF-8, but other bytes of the file are not. "
            "Save the file again as UTF-8"
        )
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")
