"""What the fields of a MARC 21 bibliographic record mean, however they were written down.

Reference: formats, Literature records

From MARC, joulefront takes the year and language (fields 008 and 041), identifiers (001, 003, 020,
024 and 776), authors and editors (100, 110, 700 and 710), title and edition (245 and 250),
publisher (260 and 264), series and venue (440, 490 and 773), abstract (520), subjects (650, 651 and
653) and links (856). The text may be in UTF-8 or MARC-8.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from joulefront.literature import markers
from joulefront.literature.identifiers import doi_iri, own_iri, parse_doi, parse_isbn
from joulefront.literature.names import add_names
from joulefront.literature.record import Agent, Iri, Problem, Record, excerpt, tidy
from joulefront.literature.vocabulary import DATACITE, DCT, FABIO, OWN, PRISM, RDF, SCHEMA, SOA

if TYPE_CHECKING:
    import pymarc

# These match with blanks collapsed too, where positions past the first blank cannot be counted.
_BOOK_LEADER = re.compile(r"(?:[0-9]{5})?\s*[acdnp][at]m")
_YEAR_IN_008 = re.compile(r"[0-9]{6}.([12][0-9]{3})")
_LANGUAGE_IN_008 = re.compile(r".{16,}?([a-z]{3})(?:[ |dorsx][ |cdu])?$")

_YEAR = re.compile(r"(?<![0-9])([12][0-9]{3})(?![0-9])")
_ABBREVIATION = re.compile(r"(?:\b[^\W\d]|\b(?:Jr|Sr|Inc|Ltd|Co|etc)|\.)\.$")


@dataclass
class MarcField:
    """A control field has `data`; any other has subfields, and its indicators without blanks."""

    line: int
    tag: str
    data: str = ""
    indicators: str = ""
    subfields: list[tuple[str, str]] = field(default_factory=list)

    def values(self, codes: str) -> list[str]:
        return [
            text for code, value in self.subfields if code in [*codes] and (text := tidy(value))
        ]


def fields_of(record: "pymarc.Record", line: int) -> list[MarcField]:
    """The fields of a record that pymarc has read, without its leader."""
    return [
        MarcField(
            line, f.tag, f.data or "", "".join(f.indicators or "").strip("\\ #"), [*f.subfields]
        )
        for f in record.fields
    ]


def describe_all(items: Iterable[MarcField | Problem]) -> Iterator[Record | Problem]:
    """Group the fields of a MARC text into records, each of which starts at its leader."""
    fields: list[MarcField] = []
    has_title = False
    for item in items:
        if isinstance(item, Problem):
            yield item
            continue
        # Tags below 010 come first in a record, so one after a title shows a lost leader.
        if fields and (item.tag == "000" or (item.tag < "010" and has_title)):
            yield from describe(fields)
            fields, has_title = [], False
        fields.append(item)
        has_title |= item.tag == "245"
    if fields:
        yield from describe(fields)


def describe(fields: list[MarcField]) -> Iterator[Record | Problem]:
    """The record that the fields make, after any problems with them."""
    line, titles = fields[0].line, _tagged(fields, "245")
    if not _values(titles, "a"):
        yield Problem(line, "record skipped: it has no title (245, subfield a)")
        return
    if len(titles) > 1:
        yield Problem(
            titles[1].line, "record skipped: a second title (245), as if two ran into one"
        )
        return

    problems: list[Problem] = []
    doi_fields = [f for f in _tagged(fields, "024") if "doi" in map(str.lower, f.values("2"))]
    dois = _parsed(doi_fields, "a", parse_doi, "DOI", problems)
    isbns = _parsed(_tagged(fields, "020"), "a", parse_isbn, "ISBN", problems)
    other_isbns = _parsed(_tagged(fields, "776"), "z", parse_isbn, "ISBN", problems)
    yield from problems

    identifiers = [*map(doi_iri, dois), *_identifiers(fields)]
    content = [(f.tag, f.data.split(), f.subfields) for f in fields]
    record = Record(_first(identifiers) or own_iri("work", content), line, identifiers)
    record.add(DATACITE + "doi", *map(doi_iri, dois))
    record.add(PRISM + "isbn", *isbns)
    record.add(OWN + "otherEditionIsbn", *other_isbns)
    _add_description(record, fields)
    _add_publication(record, fields)
    yield from _add_agents(record, fields)
    yield record


def _identifiers(fields: list[MarcField]) -> Iterator[str]:
    """The IRIs to merge by. An article's or a set's ISBN is left out, since others share it."""
    if _is_book(fields):
        for entry in _tagged(fields, "020"):
            if not re.search(r"\bset\b", " ".join(entry.values("aq")), re.IGNORECASE):
                isbns = filter(None, map(parse_isbn, entry.values("a")))
                yield from (f"urn:isbn:{isbn}" for isbn in isbns)
    catalogue, number = _control(fields, "003"), _control(fields, "001")
    if catalogue and number:
        yield own_iri("work", catalogue.strip(), number.strip())


def _add_description(record: Record, fields: list[MarcField]) -> None:
    title = _tagged(fields, "245")
    record.add(RDF + "type", Iri(SOA + "Work"))
    record.add(SOA + "workType", "book" if _is_book(fields) else None)
    record.add(DCT + "title", _trim(" ".join(_values(title, "anp"))))
    record.add(FABIO + "hasSubtitle", _trim(" ".join(_values(title, "b"))))
    record.add(DCT + "abstract", " ".join(_values(_tagged(fields, "520"), "ab")))
    for subject in _tagged(fields, "650", "651", "653"):
        record.add(DCT + "subject", " -- ".join(map(_trim, subject.values("avxyz"))))
    language = _LANGUAGE_IN_008.match(_control(fields, "008").rstrip())
    stated = _first(_values(_tagged(fields, "041"), "a"))[:3]
    record.add(DCT + "language", stated or (language[1] if language else None))
    record.add(PRISM + "url", *_values(_tagged(fields, "856"), "u"))


def _add_publication(record: Record, fields: list[MarcField]) -> None:
    # The second indicator of 264 tells publication (1) from printing or copyright.
    imprint = [f for f in _tagged(fields, "264") if f.indicators.endswith("1")]
    imprint += _tagged(fields, "260")
    year = _YEAR_IN_008.match(_control(fields, "008")) or _YEAR.search(
        _first(_values(imprint, "c"))
    )
    record.add(FABIO + "hasPublicationYear", int(year[1]) if year else None)
    record.add(DCT + "publisher", _trim(_first(_values(imprint, "b"))))
    record.add(PRISM + "location", _trim(_first(_values(imprint, "a"))))
    hosts = [] if _is_book(fields) else _tagged(fields, "773")
    record.add(PRISM + "publicationName", _trim(_first(_values(hosts, "t"))))
    record.add(PRISM + "seriesTitle", _trim(_first(_values(_tagged(fields, "440", "490"), "a"))))
    record.add(SCHEMA + "bookEdition", _first(_values(_tagged(fields, "250"), "a")).rstrip(" /"))


def _add_agents(record: Record, fields: list[MarcField]) -> Iterator[Problem]:
    roles: dict[str, list[Agent]] = defaultdict(list)
    for agent in _tagged(fields, "100", "110", "700", "710"):
        name = _trim(" ".join(agent.values("ab")))
        # With a title (t), the field names another work.
        if name and not agent.values("t"):
            roles[_role(agent)].append(Agent(name, is_body=agent.tag.endswith("10")))
    authors, editors = roles[DCT + "creator"], roles[SCHEMA + "editor"]
    # Only the statement on the title page shows that the cataloguer left names out.
    statement = " ".join(_values(_tagged(fields, "245"), "c")).partition(";")[0]
    if markers.without_et_al(statement.replace("...", ""))[1]:
        (authors or editors).append(Agent("et al."))
    yield from add_names(record, authors, editors)
    others = roles[DCT + "contributor"]
    record.add_agents(DCT + "contributor", [a for a in others if markers.is_name(a.name)])


def _role(agent: MarcField) -> str:
    """The predicate for an agent's role, in any language that spells it aut... or ed...

    An agent with no stated role is an author, unless it is a body in field 710.
    """
    roles = " ".join(agent.values("e4")).lower()
    if re.search(r"\baut", roles) if roles else agent.tag != "710":
        return DCT + "creator"
    return SCHEMA + "editor" if re.search(r"\b[eé]d", roles) else DCT + "contributor"


def _is_book(fields: list[MarcField]) -> bool:
    return bool(_BOOK_LEADER.match(_control(fields, "000")))


def _parsed(
    fields: list[MarcField],
    code: str,
    parse: Callable[[str], str | None],
    kind: str,
    problems: list[Problem],
) -> list[str]:
    valid = []
    for entry in fields:
        for text in entry.values(code):
            if identifier := parse(text):
                valid.append(identifier)
            else:
                problems.append(
                    Problem(entry.line, f"{kind} skipped: {excerpt(text)} is not valid")
                )
    return valid


def _trim(text: str) -> str:
    """Remove the punctuation that cataloguers put between parts. An initial keeps its stop."""
    text = text.rstrip(" /:;,=")
    return text if _ABBREVIATION.search(text) else text.removesuffix(".")


def _tagged(fields: list[MarcField], *tags: str) -> list[MarcField]:
    return [entry for entry in fields if entry.tag in tags]


def _values(fields: list[MarcField], codes: str) -> list[str]:
    return [value for entry in fields for value in entry.values(codes)]


def _control(fields: list[MarcField], tag: str) -> str:
    return _first([entry.data for entry in _tagged(fields, tag)])


def _first(texts: list[str]) -> str:
    return texts[0] if texts else ""
