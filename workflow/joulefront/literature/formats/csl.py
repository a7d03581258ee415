"""CSL-JSON, and Crossref's JSON, which grew out of it: titles are lists there, and kinds differ."""

import re
from typing import Any

from joulefront.literature.formats.description import Description, split_keywords
from joulefront.literature.formats.json_values import at, each, prose, text
from joulefront.literature.identifiers import doi_iri, parse_doi
from joulefront.literature.names import protected
from joulefront.literature.record import Agent

_KINDS = {
    **dict.fromkeys(("article-journal", "article-magazine"), "journal-article"),
    "paper-conference": "proceedings-article",
    "chapter": "book-chapter",
    "thesis": "dissertation",
    "article": "posted-content",
    **{kind: kind for kind in ("book", "report", "dataset", "software", "standard")},
}
_DATES = ("issued", "published", "published-print", "published-online")
_REFERENCE_PARTS = ("author", "year", "article-title", "volume-title", "journal-title")
# Zotero's and Semantic Scholar's own JSON have a title too, but other names for all else.
# So has the error that a web API answers with.
_FOREIGN = {"itemType", "paperId", "creators", "authors", "detail"}


def is_work(item: dict[str, Any]) -> bool:
    if item.keys() & _FOREIGN:
        return False
    if "DOI" in item:
        return True
    if "title" in item:
        return bool(item.keys() & {"id", "type", "author", "issued"})
    return "type" in item and bool(item.keys() & {"author", "issued", "container-title"})


def interpret(item: dict[str, Any]) -> Description:
    get = item.get
    kind = text(get("type")).lower()
    is_crossref = isinstance(get("title"), list) or "member" in item
    references = [(parse_doi(text(at(cited, "DOI"))), cited) for cited in each(get("reference"))]
    retractions = (at(update, "type") == "retraction" for update in each(get("updated-by")))
    key = text(get("citation-key"), get("id"))
    return Description(
        kind=_KINDS.get(kind) or (kind if is_crossref or not kind else "other"),
        key=key if "://" not in key and not key.isdigit() else "",
        title=prose(get("title")),
        subtitle=prose(get("subtitle")),
        authors=[*map(_agent, each(get("author")))],
        editors=[*map(_agent, each(get("editor")))],
        dates=[_date(get(name)) for name in _DATES],
        # Crossref lists a series before the book in it.
        venue=prose(each(get("container-title"))[::-1], get("event-title")),
        series=prose(get("collection-title"), each(get("container-title"))[:-1]),
        volume=text(get("volume")),
        issue=text(get("issue")),
        pages=text(get("page"), get("article-number")),
        edition=text(get("edition")),
        publisher=prose(get("publisher")),
        place=text(get("publisher-place"), get("publisher-location")),
        language=text(get("language")),
        abstract=prose(get("abstract")),
        keywords=[
            *(word for words in each(get("keyword")) for word in split_keywords(text(words))),
            *map(text, each(get("subject")) + each(get("categories"))),
        ],
        doi=text(get("DOI"), get("doi")),
        isbn="; ".join(map(text, each(get("ISBN")))),
        pmid=text(get("PMID")),
        url=text(get("URL")),
        clues=[text(get("number"))],
        cites=[doi_iri(doi) for doi, _ in references if doi],
        other_references=[_citation(reference) for doi, reference in references if not doi],
        cited_by_count=text(get("is-referenced-by-count")),
        is_retracted=any(retractions) or None,
    )


def _agent(name: Any) -> Agent | str:
    def joined(*parts: str) -> str:
        return " ".join(filter(None, (prose(at(name, part)) for part in parts)))

    if not isinstance(name, dict):
        return protected(prose(name))
    parts = joined("non-dropping-particle", "family"), joined("given", "dropping-particle")
    if parts[0] and not parts[1] and re.search("[,;]| and ", parts[0]):
        return parts[0]  # a whole list, typed into the field for one family name
    if any(parts):
        return Agent(", ".join(filter(None, [*parts, joined("suffix")])))
    return Agent(prose(name.get("literal"), name.get("name")), is_body=True)


def _date(value: Any) -> str:
    if not isinstance(value, dict):
        return text(value)
    parts = each(value.get("date-parts"))
    start = parts[0] if parts and isinstance(parts[0], list) else parts
    return "-".join(filter(None, map(text, start))) or text(value.get("raw"), value.get("literal"))


def _citation(reference: Any) -> str:
    parts = filter(None, (prose(at(reference, name)) for name in _REFERENCE_PARTS))
    return prose(at(reference, "unstructured")) or ", ".join(parts) or text(at(reference, "key"))
