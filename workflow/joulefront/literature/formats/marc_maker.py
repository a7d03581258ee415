"""MARC 21 as MARCMaker and MarcEdit write it (.mrk): `=245  10$aA title :$ba subtitle`."""

import re
from collections.abc import Iterator
from html.entities import name2codepoint
from io import StringIO
from typing import Any

from joulefront.literature.formats.marc import MarcField, describe_all, fields_of
from joulefront.literature.record import Document, Item, Problem, excerpt

NAME = "MARC text (.mrk)"

_SIGNATURE = re.compile(r"=(?:LDR|00[0-9]|245)  ")
_SIGNS = {"dollar": "$", "bsol": "\\", "lcub": "{", "rcub": "}", "lstrok": "ł", "Lstrok": "Ł"}
# These stand before their letter.
_ACCENTS = {
    "grave": "\u0300",
    "acute": "\u0301",
    "circ": "\u0302",
    "tilde": "\u0303",
    "macr": "\u0304",
    "breve": "\u0306",
    "dot": "\u0307",
    "uml": "\u0308",
    "ring": "\u030a",
    "dblac": "\u030b",
    "caron": "\u030c",
    "dotb": "\u0323",
    "cedil": "\u0327",
    "ogon": "\u0328",
}
_ACCENTED = re.compile(rf"\{{({'|'.join(_ACCENTS)})\}}(\w)")


def recognises(document: Document) -> bool:
    return document.opens_with(_SIGNATURE)


def read(document: Document) -> Iterator[Item]:
    return describe_all(_fields(document.text))


def _fields(text: str) -> Iterator[MarcField | Problem]:
    """pymarc reads one line at a time here, so that a damaged line costs only its own field."""
    import pymarc

    for number, line in enumerate(map(str.lstrip, text.split("\n")), 1):
        if not line:
            continue
        # As field 000, a leader need not have all its 24 letters. A string could name a file.
        source: Any = StringIO(re.sub("^=LDR", "=000", line))
        try:
            (record,) = pymarc.MARCMakerReader(source)
            (field,) = fields_of(record, number)
        except (pymarc.PymarcException, ValueError):
            field = None
        # pymarc does not check for the `$` after the two indicators.
        if not field or (field.subfields and line[8:9] != "$"):
            yield Problem(number, f"line skipped: not a MARC field: {excerpt(line)}")
            continue
        field.data = field.data.replace("\\", " ")
        field.subfields = [(code, _decoded(value)) for code, value in field.subfields]
        yield field


def _decoded(text: str) -> str:
    """Replace mnemonics such as `{dollar}` and `{acute}e`, which pymarc leaves as they are."""

    def sign(found: re.Match[str]) -> str:
        code = name2codepoint.get(found[1])
        return _SIGNS.get(found[1]) or (chr(code) if code else found[0])

    return re.sub(r"\{(\w+)\}", sign, _ACCENTED.sub(lambda a: a[2] + _ACCENTS[a[1]], text))
