"""One spelling for each identifier, so that equal ones compare equal."""

import re
from urllib.parse import quote, unquote

from joulefront.files import digest
from joulefront.literature.vocabulary import OWN, SEMOPENALEX

_DOI = re.compile(r"(?:((?:https?://)?(?:dx\.|www\.)?doi\.org/)|doi: ?)?(10\.[0-9.]{4,}/\S+)")
_ISBN = re.compile(r"(97[89][0-9]{10}|[0-9]{9}[0-9X])(?![0-9X])")
_DOI_IN_TEXT = re.compile(r"\b10\.[0-9.]{4,}/\S*[^\s.,;\]]")
_ARXIV = re.compile(
    r"arxiv(?:\.org/(?:abs|pdf)/|[:.] ?)([0-9]{4}\.[0-9]{4,5}|[a-z-]+/[0-9]{7})(?![0-9])", re.I
)
_PUBMED = re.compile(r"(?:pubmed\.ncbi\.nlm\.nih\.gov|ncbi\.nlm\.nih\.gov/pubmed)/([0-9]+)")
_OPENALEX = re.compile(r"openalex\.org/(?:[a-z]+/)?([WAC][0-9]+)")
_OPENALEX_FOLDERS = {"W": "work", "A": "author", "C": "concept"}
# Numbers of databases, which show in links and accession fields.
_ACCESSIONS = {
    "wos": re.compile(r"\b(?:WOS|ISI):([0-9A-Z]{15})\b"),
    "scopus": re.compile(r"\b(2-s2\.0-[0-9]+)"),
    "dblp": re.compile(r"dblp\.(?:org|uni-trier\.de)/rec/(?:bib/)?(\w+/[\w-]+/[\w-]+)", re.A),
    "ads": re.compile(r"adsabs\.harvard\.edu/abs/([0-9]{4}[\w.&%]{15,17})", re.A),
}


def parse_doi(text: str) -> str | None:
    """A DOI in lower case, without any prefix; None if the text is no DOI."""
    found = _DOI.fullmatch(text.strip().lower())
    if not found:
        return None
    return unquote(found[2]).lower() if found[1] else found[2]


def checked_doi(text: str) -> str:
    """Return the text unchanged, or raise ValueError if it is no DOI."""
    if not parse_doi(text):
        raise ValueError(text)
    return text


def find_dois(text: str) -> list[str]:
    return [doi.lower() for doi in _DOI_IN_TEXT.findall(text)]


def find_arxiv(text: str) -> str | None:
    """An arXiv number without its version, from `arXiv:...`, a link or arXiv's own DOI."""
    found = _ARXIV.search(text)
    return found[1].lower() if found else None


def find_pmid(text: str) -> str | None:
    found = _PUBMED.search(text)
    return found[1] if found else None


def find_openalex(text: str) -> str | None:
    """SemOpenAlex's IRI for what an OpenAlex link names: the two share their numbers."""
    found = _OPENALEX.search(text)
    return f"{SEMOPENALEX}{_OPENALEX_FOLDERS[found[1][0]]}/{found[1]}" if found else None


def find_accessions(text: str) -> list[str]:
    """IRIs for the numbers that Web of Science, Scopus, dblp and ADS give a work."""
    return [
        f"{OWN}{database}:{quote(unquote(found[1]))}"
        for database, pattern in _ACCESSIONS.items()
        if (found := pattern.search(text))
    ]


def doi_iri(doi: str) -> str:
    return "https://doi.org/" + quote(doi, safe="/():;")


def arxiv_iri(number: str) -> str:
    return f"https://arxiv.org/abs/{number}"


def pubmed_iri(number: str) -> str:
    return f"https://pubmed.ncbi.nlm.nih.gov/{number}"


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
    """Make an IRI for a thing that has none. The same parts always give the same IRI."""
    return f"{OWN}{kind}:{digest(parts)}"
