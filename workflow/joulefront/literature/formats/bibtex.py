"""BibTeX and BibLaTeX: what the fields of an entry mean."""

import re
from collections.abc import Iterator

from joulefront.literature import latex, names
from joulefront.literature.formats.description import (
    Description,
    describe,
    references,
    split_keywords,
)
from joulefront.literature.record import Agent, Document, Item, Problem, deepest, tidy

NAME = "BibTeX or BibLaTeX"

_SIGNATURE = re.compile(r"^[ \t]*@[A-Za-z]+[ \t]*[{(]", re.MULTILINE)
_KINDS = {
    "article": "journal-article",
    **dict.fromkeys(("inproceedings", "conference"), "proceedings-article"),
    **dict.fromkeys(("book", "mvbook", "collection", "mvcollection", "reference"), "book"),
    **dict.fromkeys(("inbook", "incollection", "bookinbook", "inreference"), "book-chapter"),
    **dict.fromkeys(("proceedings", "mvproceedings"), "proceedings"),
    **dict.fromkeys(("phdthesis", "mastersthesis", "thesis"), "dissertation"),
    **dict.fromkeys(("techreport", "report"), "report"),
    "unpublished": "posted-content",
    "dataset": "dataset",
    "software": "software",
    "standard": "standard",
}
_LINK = re.compile(r"https?://[^\s}]+")
_ESCAPED_SIGN = re.compile(r"\\text(?:underscore|less|greater|asciitilde) ?")
_NOTE = re.compile(
    r"\\(?:thanks|footnote|inst|textsuperscript|orcid\w*|IEEEauthorrefmark)"
    r"\{(?:[^{}]|\{[^{}]*\})*\}"
)


def recognises(document: Document) -> bool:
    """Search the whole text, because any amount of comment may come before the first entry."""
    return bool(_SIGNATURE.search(document.text))


def read(document: Document) -> Iterator[Item]:
    from joulefront.literature.formats.bibtex_entries import read_entries

    for entry in read_entries(document):
        if isinstance(entry, Problem):
            yield entry
        else:
            work = _interpret(entry.kind, entry.key, entry.fields)
            yield from describe(work, entry.line, [entry.kind, entry.key, entry.fields])


def _interpret(entry_type: str, key: str, fields: dict[str, str]) -> Description:
    def source(*keys: str) -> str:
        return next((fields[name] for name in keys if fields.get(name, "").strip()), "")

    def text(*keys: str) -> str:
        return latex.decode(source(*keys))

    def verbatim(*keys: str) -> str:
        return _verbatim(source(*keys))

    kind = _KINDS.get(entry_type, "other")
    archive = text("eprinttype", "archiveprefix").lower() or "arxiv"
    mentioned = _LINK.search(verbatim("howpublished", "note"))
    # Web of Science lists a reference a line.
    cites, other_references = references(map(_verbatim, source("cited-references").split("\n")))
    # It may also put a second pair of braces around every value.
    is_doubled = all(_is_one_group(source(name)) for name in ("year", "title"))
    return Description(
        kind=kind,
        key=tidy(key),
        title=text("title"),
        subtitle=text("subtitle"),
        authors=[_names(source("author"), is_doubled), *_bodies(text("collaboration"))],
        editors=[_names(source("editor"), is_doubled)],
        is_bibtex=True,
        dates=[text("date"), _year_and_month(text("year"), text("month"))],
        venue=text("journaltitle", "journal", "booktitle") if kind != "book" else "",
        series=text("series"),
        volume=text("volume"),
        issue=text("number", "issue"),
        pages=text("pages", "eid", "articleno", "article-number", "art_number"),
        edition=text("edition"),
        publisher=text("publisher", "school", "institution", "organization"),
        place=text("address", "location"),
        language=text("language", "langid"),
        abstract=text("abstract", "abstractnote"),
        keywords=[
            word
            for name in ("keywords", "keyword", "author_keywords", "keywords-plus")
            for word in split_keywords(text(name))
        ],
        doi=verbatim("doi"),
        isbn=verbatim("isbn"),
        pmid=verbatim("pmid", "pubmed_id") or (verbatim("eprint") if archive == "pubmed" else ""),
        url=verbatim("url") or (mentioned[0] if mentioned else ""),
        clues=[
            f"{archive}:{verbatim('eprint', 'arxivid')}",
            *map(verbatim, ("journal", "adsurl", "biburl", "unique-id")),
        ],
        cites=cites,
        other_references=other_references,
        cited_by_count=verbatim("times-cited"),
    )


def _verbatim(source: str) -> str:
    """Undo the LaTeX escapes that exporters put in URLs and identifiers, and decode no more."""
    source = _ESCAPED_SIGN.sub(lambda found: latex.decode(found[0]), source)
    return tidy(re.sub(r"\\(?:url|doi)\b|\\(?=[_%&#$~])|[{}]", "", source))


def _year_and_month(year: str, month: str) -> str:
    return f"{year}{'-' if month.isdigit() else ' '}{month}".strip() if year else ""


def _bodies(collaborations: str) -> list[Agent]:
    """INSPIRE lists collaborations with commas, and without the word Collaboration."""
    found = filter(None, map(str.strip, collaborations.split(",")))
    return [Agent(n if names.is_body(n) else f"{n} Collaboration", is_body=True) for n in found]


def _names(source: str, is_doubled: bool) -> str:
    source = " ".join(re.sub(r"\\and\b|\\\\", ";", _NOTE.sub("", source)).split())
    if is_doubled and _is_one_group(source):
        source = source[1:-1]
    return names.protected(source, latex.decode)


def _is_one_group(source: str) -> bool:
    """Whether the first brace closes at the very end."""
    if not (source.startswith("{") and source.endswith("}")):
        return False
    return deepest(reversed(re.findall("[{}]", source[1:-1]))) <= 0
