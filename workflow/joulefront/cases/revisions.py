"""Which results still hold, given what their launches read.

The config gives each case a fingerprint, and its launches note what they read. When any of that
changes, the case goes on to its next revision, which has another fingerprint and no launches yet.
A change that is undone brings the earlier revision back.
"""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from joulefront.cases.history import History
from joulefront.files import digest
from joulefront.launch import dependencies, variables
from joulefront.store.dependencies import Depended, Inputs

_ENVIRONMENT, _REVISIONS = "environment", "revisions"


class Subject(NamedTuple):
    """A case or a build."""

    fingerprint: str
    words: Sequence[str]  # of its command
    overridden: Collection[str]  # the variables that its command sets


def _revised(fingerprint: str, number: int) -> str:
    return digest([fingerprint, number]) if number else fingerprint


class Revisions:
    """Revisions are chosen where the study is resolved, and reach each job through `system`."""

    def __init__(self, history: History, system: dict[str, str]) -> None:
        self._history, self._system = history, system
        self._is_settled = _REVISIONS in system
        self._numbers: dict[str, int] = json.loads(system.setdefault(_REVISIONS, "{}"))
        if _ENVIRONMENT not in system:
            system[_ENVIRONMENT] = json.dumps(variables.snapshot(os.environ))
        self.environment: dict[str, str] = json.loads(system[_ENVIRONMENT])
        self._variables = variables.VariableChanges(self.environment, Path.cwd())
        self._changed_files = cache(self._find_changed_files)
        self._examined: set[str] = set()

    def number(self, fingerprint: str) -> int:
        return self._numbers.get(fingerprint, 0)

    def fingerprint(self, subject: Subject) -> str:
        """The fingerprint of the subject's present revision."""
        key = subject.fingerprint
        if not self._is_settled and key in self._history.depended and key not in self._examined:
            self._examined.add(key)
            if number := self._settle(subject):
                self._numbers[key] = number
                self._system[_REVISIONS] = json.dumps(self._numbers, sort_keys=True)
        return _revised(key, self.number(key))

    def records(self, fingerprint: str) -> list[Depended]:
        """The records of the subject's present revision."""
        known = self._history.depended.get(fingerprint, ())
        return [each for each in known if each.revision == self.number(fingerprint)]

    def inputs(self, fingerprint: str) -> Iterator[Inputs]:
        ids = dict.fromkeys(each.inputs_id for each in self.records(fingerprint))
        return (self._history.inputs[key] for key in ids if key in self._history.inputs)

    def _settle(self, subject: Subject) -> int:
        records = self._history.depended[subject.fingerprint]
        for number in dict.fromkeys(each.revision for each in reversed(records)):
            if not self._changes(subject, (r.inputs_id for r in records if r.revision == number)):
                return number
        return max(each.revision for each in records) + 1

    def changes(self, subject: Subject, since: str = "") -> list[str]:
        """What has changed since the launches of a fingerprint, or else the subject's last ones."""
        if not since and (records := self._history.depended.get(subject.fingerprint)):
            since = _revised(subject.fingerprint, records[-1].revision)
        return self._changes(subject, self.ids_by_fingerprint.get(since, ()))

    @cached_property
    def ids_by_fingerprint(self) -> dict[str, list[str]]:
        ids = defaultdict(list)
        for key, records in self._history.depended.items():
            for each in records:
                ids[_revised(key, each.revision)].append(each.inputs_id)
        return ids

    def _changes(self, subject: Subject, ids: Iterable[str]) -> list[str]:
        found = []
        for key in dict.fromkeys(ids):
            if not (inputs := self._history.inputs.get(key)):
                return ["the journal's record of what it read is damaged"]
            found += self._changed_files(key)
            found += self._variables.since(inputs, subject.words, subject.overridden)
        return list(dict.fromkeys(found))

    def _find_changed_files(self, inputs_id: str) -> list[str]:
        inputs = self._history.inputs[inputs_id]
        return dependencies.changes(inputs.files, Path.cwd(), inputs.host, inputs.time)
