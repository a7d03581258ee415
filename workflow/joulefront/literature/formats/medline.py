"""MEDLINE's tagged text, which PubMed saves as .nbib or .txt."""

import re
from collections.abc import Iterator

from joulefront.literature.formats import tagged
from joulefront.literature.formats.description import Description
from joulefront.literature.record import Agent, Document, Item

NAME = "PubMed (MEDLINE)"

_SIGNATURE = re.compile(r"PMID- *[0-9]")


def recognises(document: Document) -> bool:
    return document.opens_with(_SIGNATURE)


def read(document: Document) -> Iterator[Item]:
    return tagged.read(document.text, _DIALECT)


def _interpret(fields: tagged.Fields) -> Description:
    title, book = fields.first("TI"), fields.first("BTI")
    dois = (text.removesuffix("[doi]") for text in fields.all("AID", "LID") if "[doi]" in text)
    bodies = [Agent(name, is_body=True) for name in fields.all("CN")]
    return Description(
        kind=("book-chapter" if title else "book") if book else "journal-article",
        # The index adds the stop to every title.
        title=(title or book).removesuffix("."),
        authors=[*_persons(fields, "AU"), *bodies],
        editors=[*_persons(fields, "ED")],
        dates=fields.all("DP"),
        venue=fields.first("JT", "TA") or (book if title else ""),
        volume=fields.first("VI"),
        issue=fields.first("IP"),
        pages=_in_full(fields.first("PG")),
        publisher=fields.first("PB"),
        language=fields.first("LA"),
        abstract=" ".join(fields.all("AB")),
        keywords=[term.partition("/")[0].lstrip("*") for term in fields.all("MH")]
        + fields.all("OT"),
        doi=next(dois, ""),
        isbn="; ".join(fields.all("ISBN")),
        pmid=fields.first("PMID"),
        is_retracted=True if "Retracted Publication" in fields.all("PT") else None,
    )


def _persons(fields: tagged.Fields, tag: str) -> list[Agent]:
    """Read the full names, or the short ones (`Family AB`) where an older record has no other."""
    short = (re.sub(r" ([A-Z]{1,4})(?: (\w+))?$", r", \1, \2", name) for name in fields.all(tag))
    return [Agent(name.rstrip(", ")) for name in fields.all(f"F{tag}") or short]


def _in_full(pages: str) -> str:
    """1234-41 stands for 1234-1241."""
    found = re.fullmatch(r"([0-9]+)-([0-9]+)", pages)
    return f"{found[1]}-{found[1][: -len(found[2])]}{found[2]}" if found else pages


_DIALECT = tagged.Dialect(
    tagged=re.compile(r"([A-Z][A-Z0-9]{1,3}) {0,2}[-\u2013](?: (.*))?"),
    start="PMID",
    end=None,
    titles=("TI",),
    authors=("FAU", "AU", "CN"),
    year="DP",
    one_line=frozenset(("PMID", "DP")),
    interpret=_interpret,
    indented=True,
)
