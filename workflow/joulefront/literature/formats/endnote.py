"""EndNote's tagged text (.enw), which Google Scholar and ACM also write."""

import re
from collections.abc import Iterator

from joulefront.literature.formats import tagged
from joulefront.literature.formats.description import Description
from joulefront.literature.identifiers import find_dois
from joulefront.literature.record import Document, Item

NAME = "EndNote tagged text"

_SIGNATURE = re.compile(r"%0 [A-Za-z]")
_KINDS = {
    "journal article": "journal-article",
    "conference paper": "proceedings-article",
    "conference proceedings": "proceedings-article",
    "book": "book",
    "edited book": "book",
    "book section": "book-chapter",
    "thesis": "dissertation",
    "report": "report",
    "dataset": "dataset",
    "computer program": "software",
}


def recognises(document: Document) -> bool:
    return document.opens_with(_SIGNATURE)


def read(document: Document) -> Iterator[Item]:
    return tagged.read(document.text, _DIALECT)


def _interpret(fields: tagged.Fields) -> Description:
    kind = _KINDS.get(fields.first("0").lower(), "other")
    links = fields.lines("U")
    return Description(
        kind=kind,
        title=fields.first("T"),
        authors=tagged.agents(fields.lines("A")),
        editors=tagged.agents(fields.lines("E")),
        dates=fields.all("D", "8"),
        venue=fields.first("J", "B"),
        series=fields.first("S"),
        volume=fields.first("V"),
        issue=fields.first("N"),
        pages=fields.first("P"),
        edition=fields.first("7") if kind.startswith("book") else "",
        publisher=fields.first("I"),
        place=fields.first("C"),
        language=fields.first("G"),
        abstract=fields.first("X"),
        keywords=[word for line in fields.lines("K") for word in line.split(";")],
        # ADS puts its own number in R.
        doi=next((text for text in fields.all("R", "3") if find_dois(text)), ""),
        isbn="; ".join(fields.all("@")),
        url=next(iter(links), ""),
        clues=[*links[1:], *fields.all("M", "J")],
    )


_DIALECT = tagged.Dialect(
    tagged=re.compile(r"%(\S)(?:\s(.*))?"),
    start="0",
    end=None,
    titles=("T",),
    authors=("A", "E"),
    year="D",
    one_line=frozenset("0DVNP"),
    interpret=_interpret,
)
