"""Web of Science's plain text export, which often has the suffix .ris or .ciw."""

import re
from collections.abc import Iterator

from joulefront.literature.formats import tagged
from joulefront.literature.formats.description import Description, references
from joulefront.literature.record import Agent, Document, Item, Problem

NAME = "Web of Science plain text"

_SIGNATURE = re.compile(r"PT [A-Z]$|FN (?:Clarivate|Thomson|ISI)")
_KINDS = {"J": "journal-article", "C": "proceedings-article", "S": "book-chapter", "B": "book"}


def recognises(document: Document) -> bool:
    return document.opens_with(_SIGNATURE)


def read(document: Document) -> Iterator[Item]:
    text = document.text.rstrip()
    yield from tagged.read(text, _DIALECT)
    if text.lstrip().startswith("FN ") and not text.endswith("EF"):
        yield Problem(text.count("\n") + 1, "no EF line at the end, so the file may be cut short")


def _interpret(fields: tagged.Fields) -> Description:
    kind, form = _KINDS.get(fields.first("PT"), "other"), fields.first("DT")
    if kind != "journal-article" and "Proceedings Paper" in form:
        kind = "proceedings-article"
    elif "Book Chapter" in form or (kind == "book" and fields.first("BP")):
        kind = "book-chapter"
    cites, other_references = references(fields.lines("CR"))
    bodies = [Agent(name, is_body=True) for name in fields.lines("CA")]
    return Description(
        kind=kind,
        title=fields.first("TI"),
        authors=[*map(Agent, fields.lines("AF") or fields.lines("AU")), *bodies],
        editors=[*map(Agent, fields.lines("BE"))],
        # DA is the day of the export, and PD lacks the year. EA dates an early access.
        dates=[" ".join(fields.all("PY", "PD")), fields.first("EA")],
        venue=fields.first("SO"),
        series=fields.first("SE"),
        volume=fields.first("VL"),
        issue=fields.first("IS"),
        pages="-".join(fields.all("BP", "EP")) or fields.first("AR"),
        publisher=fields.first("PU"),
        place=fields.first("PI"),
        language=fields.first("LA"),
        abstract=fields.first("AB"),
        keywords=";".join(fields.all("DE", "ID")).split(";"),
        doi=fields.first("DI"),
        isbn=fields.first("BN"),
        pmid=fields.first("PM"),
        clues=fields.all("UT"),
        cites=cites,
        other_references=other_references,
        cited_by_count=fields.first("TC"),
        is_retracted=True if "Retracted Publication" in form else None,
    )


_DIALECT = tagged.Dialect(
    tagged=re.compile(r"([A-Z][A-Z0-9])(?: (.*))?"),
    start="PT",
    end="ER",
    titles=("TI",),
    authors=("AU", "AF", "CA", "BE"),
    year="PY",
    one_line=frozenset(("PT", "PY", "DI")),
    interpret=_interpret,
    banner=re.compile(r"(?:EF)?(?:FN |VR |\s*$)"),
    indented=True,
)
