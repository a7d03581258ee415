"""Merge records into works by DOI or another identifier, never by title."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from joulefront.literature.identifiers import doi_iri, parse_doi
from joulefront.literature.record import Facts, Record
from joulefront.literature.vocabulary import DATACITE, SEMOPENALEX


class Source(NamedTuple):
    """A file: its path as given, for messages, and its name in the results."""

    path: Path
    name: str


class Entry(NamedTuple):
    """A record and the file that it came from."""

    source: Source
    record: Record


@dataclass
class Work:
    """The records of one work, in the order that they were read, and all IRIs that name it."""

    iri: str
    names: set[str]
    entries: list[Entry]


def dois(record: Record | Facts) -> list[str]:
    return [doi for text in record.texts(DATACITE + "doi") if (doi := parse_doi(text))]


def work_ids(works: list[Work]) -> dict[str, str]:
    """From every name of a work to its IRI."""
    return {name: work.iri for work in works for name in work.names}


def merge(entries: list[Entry]) -> list[Work]:
    groups = _Groups()
    for _, record in entries:
        groups.join([record.subject], dois(record))

    holders: dict[str, list[str]] = defaultdict(list)
    for _, record in entries:
        for identifier in {record.subject, *record.identifiers}:
            holders[identifier].append(record.subject)
    for identifier in sorted(holders):
        # Catalogues reuse ISBNs, so a shared identifier does not join records whose DOIs differ.
        if len({root for root in map(groups.root, holders[identifier]) if groups.dois[root]}) < 2:
            groups.join(holders[identifier])

    members: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        members[groups.root(entry.record.subject)].append(entry)
    works = (_work(group, groups.dois[root]) for root, group in members.items())
    return sorted(works, key=lambda work: work.iri)


def _work(entries: list[Entry], known_dois: set[str]) -> Work:
    subjects = {record.subject for _, record in entries}
    # SemOpenAlex's name comes first, since citations use it.
    preferred = (SEMOPENALEX, doi_iri(""), "https:")
    iri = min(subjects, key=lambda name: ([not name.startswith(p) for p in preferred], name))
    return Work(iri, subjects | set(map(doi_iri, known_dois)), entries)


class _Groups:
    """Disjoint sets of IRIs, each with the DOIs that it holds, kept under its root."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self.dois: dict[str, set[str]] = defaultdict(set)

    def root(self, name: str) -> str:
        while (parent := self._parents.setdefault(name, name)) != name:
            self._parents[name] = self._parents[parent]
            name = parent
        return name

    def join(self, names: list[str], new_dois: Sequence[str] = ()) -> None:
        root = self.root(names[0])
        self.dois[root].update(new_dois)
        for other in map(self.root, [*names, *map(doi_iri, new_dois)]):
            if other != root:
                self._parents[other] = root
                self.dois[root] |= self.dois.pop(other, set())
