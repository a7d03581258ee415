"""Rows of the `works` table as BibTeX that both BibTeX and Biber read.

A work keeps the key that it came with. Text is escaped, so that a title cannot run a LaTeX command.
Citations and concepts have no BibTeX field, and are left out.
"""

import re
import unicodedata
from collections.abc import Iterator
from urllib.parse import quote

from joulefront.literature import latex
from joulefront.literature.formats.description import MONTHS
from joulefront.store.parquet import Row

# By Crossref's kind or else OpenAlex's: the entry's type and the field that names its venue.
_ENTRIES = {
    **dict.fromkeys(("journal-article", "article", "review"), ("article", "journal")),
    **dict.fromkeys(("proceedings-article", "conference-paper"), ("inproceedings", "booktitle")),
    **dict.fromkeys(("book", "monograph", "edited-book"), ("book", "booktitle")),
    "book-chapter": ("incollection", "booktitle"),
    "proceedings": ("proceedings", "booktitle"),
    "dissertation": ("phdthesis", "booktitle"),
    "report": ("techreport", "booktitle"),
    "posted-content": ("unpublished", "journal"),
    **{kind: (kind, "journal") for kind in ("dataset", "software", "standard")},
}
_PUBLISHERS = {"phdthesis": "school", "techreport": "institution"}
_USABLE_KEY = re.compile(r"""[^\s,{}()"#%=\\~@]+""")
_ARTICLES = {"a", "an", "the", "on"}


def bibtex(works: list[Row]) -> str:
    entries = sorted(zip(_keys(works), works, strict=True), key=lambda pair: pair[0].lower())
    return "\n".join(_entry(key, work) for key, work in entries)


def _keys(works: list[Row]) -> list[str]:
    """A work keeps the key that it came with, since papers cite it. BibTeX ignores capitals."""
    given = [key if _USABLE_KEY.fullmatch(key := w["citation_key"] or "") else "" for w in works]
    keys = [""] * len(works)
    uses: dict[str, int] = {}
    for index in sorted(range(len(works)), key=lambda index: not given[index]):
        key = stem = given[index] or _made_key(works[index])
        while key.lower() in uses:
            uses[stem.lower()] += 1
            key = f"{stem}-{uses[stem.lower()]}"
        keys[index], uses[key.lower()] = key, 1
    return keys


def _made_key(work: Row) -> str:
    """Make a key from the first author, the year and the title, as `supalov2014optimizing`."""

    def words(text: str) -> list[str]:
        letters = unicodedata.normalize("NFKD", text.lower())
        return re.sub(r"[^a-z0-9 ]", "", letters).split()

    name = next(iter(work["authors"] or work["editors"] or []), "")
    family = words(name.partition(",")[0])[-1:]
    title = [word for word in words(work["title"] or "") if word not in _ARTICLES][:1]
    return "".join([*family, str(work["year"] or ""), *title]) or "work"


def _entry(key: str, work: Row) -> str:
    found = _ENTRIES.get(work["crossref_type"]) or _ENTRIES.get(work["work_type"])
    kind, venue = found or ("misc", "journal")
    lines = [f"  {name} = {{{value}}}" for name, value in _fields(work, kind, venue) if value]
    if work["month"] and not work["date"]:
        lines.append(f"  month = {MONTHS[work['month'] - 1]}")
    return ",\n".join([f"@{kind}{{{key}", *lines, "}\n"])


def _fields(work: Row, kind: str, venue: str) -> Iterator[tuple[str, str]]:
    def text(column: str) -> str:
        return latex.encode(str(work[column] or ""), keep_capitals=column.endswith("title"))

    for name in ("author", "editor"):
        whole = work["organisations"] + work["unclear_names"]
        names = [_name(each, each in whole) for each in work[f"{name}s"] or []]
        more = ["others"] if f"{name}s" in work["shortened"] else []
        yield name, " and ".join(names + more)
    yield from ((name, text(name)) for name in ("title", "subtitle", "year"))
    # Indexes write 1 January where they know only the year.
    if (day := work["date"]) and (day.month, day.day) != (1, 1) and day.year == work["year"]:
        yield "date", day.isoformat()
    yield venue, text("venue")
    yield from ((name, text(name)) for name in ("series", "volume", "edition", "language"))
    yield "number", text("issue")
    yield "pages", "--".join(filter(None, map(text, ("first_page", "last_page"))))
    yield _PUBLISHERS.get(kind, "publisher"), text("publisher")
    yield "address", text("place")
    yield "isbn", ", ".join(map(latex.encode, work["isbn"]))
    yield "doi", _verbatim(work["doi"] or "")
    yield "url", _verbatim(work["url"] or _own_address(work))
    yield "eprint", _verbatim(work["arxiv"] or "")
    yield "archiveprefix", "arXiv" if work["arxiv"] else ""
    yield "pmid", text("pmid")
    # A semicolon shows that the commas belong to the keywords.
    keywords = [latex.encode(keyword) for keyword in work["subjects"]]
    has_commas = any("," in keyword for keyword in keywords)
    yield "keywords", "; ".join(keywords) + ";" if has_commas else ", ".join(keywords)
    yield "abstract", text("abstract")


def _own_address(work: Row) -> str:
    """The IRI of a work without a DOI, so that its export merges with the original record."""
    iri: str = work["work_id"]
    return iri if iri.startswith("https:") and not work["doi"] else ""


def _name(name: str, is_whole: bool) -> str:
    parts = [latex.encode(part) for part in name.split(",")]
    if is_whole or len(parts) > 3 or not all(parts) or re.search(r"(?i) (?:and|&) |[=;]", name):
        return f"{{{latex.encode(name)}}}"
    # Without braces, two names of several words each could be two persons.
    if parts[1:] and " " in parts[0] and " " in parts[1] and parts[0][0].isupper():
        parts[0] = f"{{{parts[0]}}}"
    # BibTeX puts Jr. before the given names.
    return ", ".join([parts[0], *reversed(parts[1:])])


def _verbatim(address: str) -> str:
    return re.sub(r"[\\{}\s]", lambda found: quote(found[0]), address)
