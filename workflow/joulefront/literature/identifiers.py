"""One spelling for each identifier, so that equal ones compare equal."""

import re
from urllib.parse import quote, unquote

from joulefront.files import digest
from joulefront.literature.vocabulary import OWN

_DOI = re.compile(r"(?:((?:https?://)?(?:dx\.|www\.)?doi\.org/)|doi: ?)?(10\.[0-9.]{4,}/\S+)")
_ISBN = re.compile(r"(97[89][0-9]{10}|[0-9]{9}[0-9X])(?![0-9X])")


def parse_doi(text: str) -> str | None:
    """A DOI in lower case, without any prefix; None if the text is no DOI."""
    found = _DOI.fullmatch(text.strip().lower())
    if not found:
        return None
    return unquote(found[2]).lower() if found[1] else found[2]


def doi_iri(doi: str) -> str:
    return "https://doi.org/" + quote(doi, safe="/():;")


def parse_isbn(text: str) -> str | None:
    """The 13 digits of the ISBN that starts the text; None if its check digit is wrong."""
    found = _ISBN.match(re.sub(r"[- ]", "", text).upper())
    if not found:
        return None
    isbn = found[1]
    if len(isbn) == 13:
        return isbn if isbn == _with_check_digit(isbn[:12]) else None
    weighted = sum((10 - i) * "0123456789X".index(digit) for i, digit in enumerate(isbn))
    return None if weighted % 11 else _with_check_digit("978" + isbn[:9])


def _with_check_digit(digits: str) -> str:
    weighted = sum(int(digit) * (3 if i % 2 else 1) for i, digit in enumerate(digits))
    return digits + str(-weighted % 10)


def own_iri(kind: str, *parts: object) -> str:
    """A name for a thing that has none, the same in every run."""
    return f"{OWN}{kind}:{digest(parts)}"
