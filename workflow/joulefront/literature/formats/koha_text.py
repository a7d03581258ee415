"""A MARC 21 record as a Koha catalogue shows it in text: a subfield a line, blanks collapsed.

    000 03202nam a22005415i 4500
    245 1 0 _aA title :
    _ba subtitle

A file may hold several records, one after another.
"""

import re
from collections.abc import Iterator

from joulefront.literature.formats.marc import MarcField, describe_all
from joulefront.literature.record import Document, Problem, Record, excerpt

NAME = "MARC text as Koha shows it"

_CONTROL_FIELD = re.compile(r"(00[0-9]|LDR)(?:\s+(.*))?")
_DATA_FIELD = re.compile(r"([0-9]{3})\s+((?:[0-9a-z#|\\]\s*){0,2})(_[0-9a-zA-Z].*)")
_SUBFIELD = re.compile(r"_([0-9a-zA-Z])\s*(.*)")


def recognises(document: Document) -> bool:
    return document.opens_with(_DATA_FIELD)


def read(document: Document) -> Iterator[Record | Problem]:
    return describe_all(read_fields(document.text))


def read_fields(text: str) -> list[MarcField | Problem]:
    items: list[MarcField | Problem] = []
    # None after a damaged line, which may have begun another field.
    open_field: MarcField | None = None
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if found := _CONTROL_FIELD.fullmatch(line):
            open_field = None
            items.append(MarcField(number, found[1].replace("LDR", "000"), data=found[2] or ""))
            continue
        if found := _DATA_FIELD.fullmatch(line):
            open_field = MarcField(number, found[1], indicators=re.sub(r"[\s#|\\]", "", found[2]))
            items.append(open_field)
            line = found[3]
        subfield = _SUBFIELD.fullmatch(line)
        if subfield and open_field:
            open_field.subfields.append((subfield[1], subfield[2]))
        elif line:
            open_field = None
            cause = "a subfield of no readable field" if subfield else "not a MARC field"
            items.append(Problem(number, f"line skipped: {cause}: {excerpt(line)}"))
    return items
