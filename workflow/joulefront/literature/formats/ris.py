"""RIS, in its older tags (T1, A1, Y1) and its newer (TI, AU, PY)."""

import re
from collections.abc import Iterator

from joulefront.literature.formats import tagged
from joulefront.literature.formats.description import Description
from joulefront.literature.identifiers import parse_doi
from joulefront.literature.record import Document, Item

NAME = "RIS"

_SIGNATURE = re.compile(r"(?:TY {1,2}- ?[A-Za-z]|ER  -)")
_KINDS = {
    **dict.fromkeys(("JOUR", "EJOUR", "JFULL", "MGZN", "INPR"), "journal-article"),
    **dict.fromkeys(("CONF", "CPAPER"), "proceedings-article"),
    **dict.fromkeys(("BOOK", "EBOOK", "EDBOOK"), "book"),
    **dict.fromkeys(("CHAP", "ECHAP"), "book-chapter"),
    "THES": "dissertation",
    "RPRT": "report",
    "UNPB": "posted-content",
    "DATA": "dataset",
    "COMP": "software",
    "STAND": "standard",
}


def recognises(document: Document) -> bool:
    return document.opens_with(_SIGNATURE)


def read(document: Document) -> Iterator[Item]:
    return tagged.read(document.text, _DIALECT)


def _interpret(fields: tagged.Fields) -> Description:
    kind = _KINDS.get(fields.first("TY").upper(), "other")
    is_book = kind == "book"
    links = re.split(r";? (?=https?:)", " ".join(fields.lines("UR", "L2", "LK")))
    # Some publishers put the DOI where the standard has other things.
    strays = (text for text in fields.all("M3", "L3", "N1") if parse_doi(text))
    authors = fields.all("AU")  # some exporters repeat them under the older tag
    return Description(
        kind=kind,
        title=fields.first("TI", "T1", "CT") or (fields.first("BT") if is_book else ""),
        authors=tagged.agents(authors + [name for name in fields.all("A1") if name not in authors]),
        editors=tagged.agents(fields.all("ED", "A3" if is_book else "A2")),
        dates=fields.all("PY", "Y1", "DA"),
        venue="" if is_book else fields.first("JF", "T2", "JO", "BT", "JA", "J2", "J1", "C3"),
        series=fields.first("T3") or (fields.first("T2") if is_book else ""),
        volume=fields.first("VL", "VO"),
        issue=fields.first("IS"),
        pages=_pages(fields.first("SP"), fields.first("EP")) or fields.first("C7"),
        edition=fields.first("ET") if kind.startswith("book") else "",
        publisher=fields.first("PB"),
        place=fields.first("CY", "PP"),
        language=fields.first("LA"),
        abstract=" ".join(fields.all("AB") or fields.all("N2")),
        keywords=[word for line in fields.lines("KW") for word in line.split(";")],
        doi=fields.first("DO", "DI", "DOI") or next(strays, ""),
        isbn="; ".join(fields.all("SN")),
        pmid=_pmid(fields),
        url=links[0],
        clues=[*links[1:], *fields.all("AN", "JO", "T2")],
    )


def _pmid(fields: tagged.Fields) -> str:
    if re.search("pubmed|medline|nlm", " ".join(fields.all("DB", "DP")), re.IGNORECASE):
        return fields.first("AN")
    named = re.search(r"PUBMED ([0-9]+)", " ".join(fields.all("PM", "C3")))
    return named[1] if named else fields.first("PM")


def _pages(start: str, end: str) -> str:
    """Join the first and last page, unless the tag SP already holds the whole range."""
    return f"{start}-{end}" if start.isalnum() and end else start or end


_DIALECT = tagged.Dialect(
    tagged=re.compile(r"\s*([A-Z][A-Z0-9]|DOI)(?: {1,2}|\t)[-\u2013](?: |$|(?<=  -))(.*)"),
    start="TY",
    end="ER",
    titles=("TI", "T1"),
    authors=("AU", "A1"),
    year="PY",
    one_line=frozenset(("TY", "AU", "A1", "A2", "PY", "Y1", "DO", "VL", "IS", "SP", "EP")),
    interpret=_interpret,
    banner=re.compile(
        r"\s*(?:<?[0-9]+\.\s*>?\s*$|Record #|Link to |(?:Provider|Database|Content|Tagformat):)",
        re.I,
    ),
)
