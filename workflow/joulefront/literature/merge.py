"""Merge records into works by DOI or another identifier, never by title.

Reference: formats, Literature records

Records that share a DOI or an OpenAlex number are merged. So are records that share an arXiv,
PubMed, Web of Science, Scopus, dblp or ADS number, a book's ISBN or a catalogue's control number,
unless their DOIs differ. Titles never merge records. Where values differ, the table takes the first
file's and the graph keeps them all. Lists are pooled, except that authors and editors come from the
first record that has them, or from a later one if that list is shortened or unclear.
"""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from joulefront.literature.identifiers import doi_iri, parse_doi
from joulefront.literature.record import FactIndex, Record
from joulefront.literature.vocabulary import DATACITE, SEMOPENALEX


class InputFile(NamedTuple):
    """A file: its path as given, for messages, and its name in the results."""

    path: Path
    name: str


class Entry(NamedTuple):
    """A record and the file that it came from."""

    source: InputFile
    record: Record


@dataclass
class Work:
    """The records of one work, in the order that they were read, and all IRIs that name it."""

    iri: str
    names: set[str]
    entries: list[Entry]


def dois(record: Record | FactIndex) -> list[str]:
    return [doi for text in record.texts(DATACITE + "doi") if (doi := parse_doi(text))]


def work_ids(works: list[Work]) -> dict[str, str]:
    """From every name of a work to its IRI."""
    return {name: work.iri for work in works for name in work.names}


def merge(entries: list[Entry]) -> list[Work]:
    from scipy.cluster.hierarchy import DisjointSet

    names = DisjointSet(record.subject for _, record in entries)  # a set of IRIs for each work
    holders: dict[str, list[str]] = defaultdict(list)
    doi_iris = set()
    for _, record in entries:
        for iri in map(doi_iri, dois(record)):
            doi_iris.add(iri)
            names.add(iri)
            names.merge(record.subject, iri)
        for identifier in {record.subject, *record.identifiers}:
            holders[identifier].append(record.subject)
    for _, subjects in sorted(holders.items()):
        roots = {names[subject] for subject in subjects}
        # Catalogues reuse ISBNs, so a shared identifier does not join records whose DOIs differ.
        if len(roots) > 1 and sum(bool(doi_iris & names.subset(root)) for root in roots) < 2:
            for root in roots:
                names.merge(subjects[0], root)
    members: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        members[names[entry.record.subject]].append(entry)
    works = (Work(_best_iri(group), names.subset(root), group) for root, group in members.items())
    return sorted(works, key=lambda work: work.iri)


def _best_iri(entries: list[Entry]) -> str:
    subjects = {record.subject for _, record in entries}
    # SemOpenAlex's name comes first, since citations use it.
    preferred = (SEMOPENALEX, doi_iri(""), "https:")
    return min(subjects, key=lambda name: ([not name.startswith(p) for p in preferred], name))
