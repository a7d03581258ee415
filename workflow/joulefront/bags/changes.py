"""Finds the finished tasks whose inputs have changed since they ran."""

import os
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from joulefront.bags.changed_variables import ChangedVariables
from joulefront.bags.file_table import stored_states
from joulefront.bags.ledger import QUEUED, Ledger, Record, attempts
from joulefront.bags.masking import public_variables
from joulefront.bags.slots import Task
from joulefront.launch import dependencies
from joulefront.launch.file_trace import LISTED, LOOKED_AT
from joulefront.launch.variables import snapshot
from joulefront.store.dependencies import FileState

_MOST_NAMESAKES = 20  # among more outputs of one name, no link to the file is sought
_CLOCKS_DIFFER_S = 1.0  # those of a node and its file server


@dataclass
class Changes:
    causes: list[tuple[Task, str]] = field(default_factory=list)  # the first for each task
    unrecorded: int = 0  # finished tasks of which the journal does not say what they read
    guessed: Counter[str] = field(default_factory=Counter)  # untraced tasks, by the reason

    @property
    def tasks(self) -> list[Task]:
        return [task for task, _ in self.causes]


class _Outputs:
    """The files that the bag's own tasks wrote, and when they last did."""

    def __init__(self, stints: Iterable[Sequence[Record]], folder: Path) -> None:
        self._folder = folder
        self._ends: dict[str, float] = {}
        for stint in stints:
            for attempt in attempts(stint):
                self._ends |= dict.fromkeys(attempt.get("wrote", ()), _end(attempt))
        self._by_name, self._suffixes = defaultdict(list), defaultdict(set)
        for path in self._ends:
            parent, name = os.path.split(path)
            self._by_name[name].append(path)
            self._suffixes[parent or "."].add(os.path.splitext(name)[1])  # noqa: PTH122

    def explain(self, state: FileState) -> bool:
        """Whether the bag itself has made the difference, and nobody has written after it."""
        if state.use == LISTED and state.digest:
            written = self._suffixes.get(state.path, set())
            return bool(written.intersection(state.suffixes) if state.suffixes else written)
        file = self._folder / state.path
        paths = [state.path] if state.path in self._ends else self._links_to(file)
        ends = [self._ends[path] for path in paths]
        return bool(ends) and (file.is_dir() or _modified(file) < max(ends) + _CLOCKS_DIFFER_S)

    def _links_to(self, file: Path) -> list[str]:
        real = Path(os.path.realpath(file))
        alike = {*self._by_name.get(file.name, ()), *self._by_name.get(real.name, ())}
        few = alike if len(alike) < _MOST_NAMESAKES else ()
        return [path for path in few if os.path.realpath(self._folder / path) == str(real)]


def _end(attempt: Record) -> float:
    return float(attempt.get("started", 0) + attempt.get("slot_s", 0))


def _modified(file: Path) -> float:
    with suppress(OSError):
        return file.stat().st_mtime
    return 0


def find(book: Ledger, tasks: Sequence[Task], folder: Path) -> Changes:
    """Each distinct file is looked at once for each stint, however many tasks have read it."""
    stints = list(book.stints())
    latest, outputs = book.latest(), _Outputs(stints, folder)
    done = {task.key: task for task in tasks if latest.get(task.key, {}).get("status") == "ok"}
    by_array = {path.name: _modified(path) for path in book.markers.glob("*")}
    array_end = max(by_array.values(), default=0)
    now = snapshot(public_variables())
    found, recorded = Changes(), set()
    for stint in reversed(stints):
        records = [
            record
            for record in reversed(stint)
            if record["kind"] == (QUEUED if record.get("key") in by_array else "attempt")
            and record["key"] in done
        ]
        if not records:
            continue
        # Nobody saw what an array's tasks wrote, so all that changed while it ran is their work.
        since = array_end if records[0]["kind"] == QUEUED else 0
        inputs = _Inputs(stint, folder, outputs, since)
        variables = ChangedVariables(stint, inputs.states, now, folder)
        for record in records:
            if record["key"] in recorded:
                continue
            recorded.add(record["key"])
            task = done[record["key"]]
            if not inputs.has(record):
                found.unrecorded += 1
            elif cause := inputs.cause(record) or variables.cause(task, record["read"]):
                found.causes.append((task, cause))
            if why := record.get("untraced"):
                found.guessed[why] += 1
    found.unrecorded += len(done) - len(recorded)
    found.causes.sort(key=lambda pair: pair[0].number)
    return found


class _Inputs:
    """The files that the tasks of one stint read, as they differ now."""

    def __init__(
        self, stint: Sequence[Record], folder: Path, outputs: _Outputs, since: float
    ) -> None:
        self._changed: dict[int, str] = {}
        self._young: dict[int, FileState] = {}  # written after the stint began
        stored = list(stored_states(stint))
        began = min((time for _, _, _, time in stored), default=0)
        for index, state, host, time in stored:
            cause = dependencies.change(state, folder, host, time)
            if cause and not outputs.explain(state):
                if not 0 < _modified(folder / state.path) <= since:
                    self._changed[index] = cause
            elif state.use != LOOKED_AT and state.modified_ns > 1e9 * began:
                self._young[index] = state
        self._young = {i: state for i, state in self._young.items() if not outputs.explain(state)}
        self.states = {index: state for index, state, _, _ in stored}
        self._known = list(self.states)
        self._changed_at, self._young_at = list(self._changed), list(self._young)

    def has(self, record: Record) -> bool:
        """Not if the journal is damaged, or older than the recording of inputs."""
        return "read" in record and all(
            bisect_left(self._known, stop) - bisect_left(self._known, start) == stop - start
            for start, stop in record["read"]
        )

    def cause(self, record: Record) -> str:
        for index in _within(self._changed_at, record["read"]):
            return self._changed[index]
        for state in map(self._young.__getitem__, _within(self._young_at, record["read"])):
            if record.get("started", 0) < state.modified_ns / 1e9 < _end(record):
                return f"{state.path} changed while the task ran"
        return ""


def _within(indices: Sequence[int], ranges: Iterable[Sequence[int]]) -> Iterator[int]:
    for start, stop in ranges:
        yield from (
            indices[i] for i in range(bisect_left(indices, start), bisect_left(indices, stop))
        )
