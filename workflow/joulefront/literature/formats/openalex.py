"""A work in OpenAlex's JSON. It gets SemOpenAlex's IRIs, so the two sources join."""

import math
from typing import Any

from joulefront.literature.formats.description import Description
from joulefront.literature.formats.json_values import at, each, prose, text
from joulefront.literature.identifiers import find_openalex
from joulefront.literature.record import Agent


def is_work(item: dict[str, Any]) -> bool:
    return (
        "openalex.org/W" in text(item.get("id"))
        or "authorships" in item
        or "publication_year" in item
    )


def interpret(item: dict[str, Any]) -> Description:
    get = item.get
    location = get("primary_location")
    source = at(location, "source") or get("host_venue")
    pages = (text(at(item, "biblio", end)) for end in ("first_page", "last_page"))
    concepts = {_iri(at(concept, "id")): text(concept) for concept in each(get("concepts"))}
    more = ["et al."] if get("is_authors_truncated") is True else []
    return Description(
        iri=_iri(get("id")),
        kind=text(get("type_crossref"), at(location, "raw_type")),
        work_type=text(get("type")),
        title=prose(get("title"), get("display_name")),
        authors=[*map(_author, each(get("authorships"))), *more],
        dates=[text(get("publication_year")), text(get("publication_date"))],
        venue=prose(source, at(location, "raw_source_name")),
        volume=text(at(item, "biblio", "volume")),
        issue=text(at(item, "biblio", "issue")),
        pages="-".join(filter(None, pages)),
        publisher=text(at(source, "host_organization_name"), at(source, "publisher")),
        language=text(get("language")),
        abstract=prose(_uninverted(get("abstract_inverted_index")), get("abstract")),
        keywords=[text(word, at(word, "keyword")) for word in each(get("keywords"))],
        concepts={iri: name for iri, name in concepts.items() if iri},
        doi=text(get("doi"), at(item, "ids", "doi")),
        url=text(at(location, "landing_page_url")),
        clues=[text(at(item, "ids", "pmid"))],
        cites=[*filter(None, map(_iri, each(get("referenced_works"))))],
        related=[*filter(None, map(_iri, each(get("related_works"))))],
        cited_by_count=text(get("cited_by_count")),
        is_retracted=retracted if isinstance(retracted := get("is_retracted"), bool) else None,
    )


def _iri(link: Any) -> str | None:
    return find_openalex(link) if isinstance(link, str) else None


def _author(authorship: Any) -> Agent:
    author = at(authorship, "author")
    return Agent(text(author, at(authorship, "raw_author_name")), iri=_iri(at(author, "id")))


def _uninverted(index: Any) -> str:
    """Rebuild an abstract, which OpenAlex gives as the positions of each word."""
    if not isinstance(index, dict):
        return ""
    words = [(_position(n), word) for word, places in index.items() for n in each(places)]
    return " ".join(word for _, word in sorted(words))


def _position(value: Any) -> float:
    """A word with no readable position goes last."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.inf
