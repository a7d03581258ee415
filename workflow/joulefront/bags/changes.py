"""Finds the finished tasks whose input files or variables have changed since they ran."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from joulefront.bags.folder import BagFolder
from joulefront.bags.journal import QUEUED, BagRecord, attempts, stored_states
from joulefront.bags.slots import Task
from joulefront.bags.task_files import real_name
from joulefront.launch import dependencies
from joulefront.launch.file_trace import LISTED, LOOKED_AT, STARTED
from joulefront.launch.variables import OF_RUNTIMES, VariableChanges, snapshot
from joulefront.store.dependencies import FileState, Inputs

_CLOCKS_DIFFER_S = 1.0  # between a node and its file server
_SET_BY_THE_SLOT = ("OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES")
# The settings of a login, of MPI or of OpenMP do not change what a task computes.
_OF_THE_LOGIN = r"(SHELL|USER|LOGNAME|HOME|LANG|LANGUAGE)$|LC_"
_SETTING = re.compile(rf"{_OF_THE_LOGIN}|(?!LD_LIBRARY_PATH$){OF_RUNTIMES.pattern}")
# Files are searched for a variable's name. Large ones are data, and so is each task's own file in
# a large batch: searching those would cost as much as a run of the bag.
_LARGEST_SCRIPT_BYTES, _MOST_TASKS_SEARCHED = 2**18, 1000
_CODE = re.compile(r"\.(so|py|jar)\b")


@dataclass
class Changes:
    causes: list[tuple[Task, str]] = field(default_factory=list)  # the first for each task
    unrecorded: int = 0  # finished tasks of which the journal does not say what they read
    guessed: Counter[str] = field(default_factory=Counter)  # untraced tasks, by the reason

    @property
    def tasks(self) -> list[Task]:
        return [task for task, _ in self.causes]


def find(folder: BagFolder, tasks: Sequence[Task]) -> Changes:
    """Each distinct file is looked at once for each batch, however many tasks have read it."""
    batches, latest, now = list(folder.batches()), folder.latest(), snapshot(os.environ)
    done = {task.key: task for task in tasks if latest.get(task.key, {}).get("status") == "ok"}
    by_array = {path.name: _modified(path) for path in folder.markers.glob("*")}
    found, outputs = Changes(), _Outputs(batches)
    for batch in reversed(batches):
        records = {
            record["key"]: record
            for record in batch
            if record["kind"] == (QUEUED if record.get("key") in by_array else "attempt")
            and record["key"] in done
        }
        if not records:
            continue
        # Nobody saw what an array's tasks wrote, so all that changed while it ran is their work.
        array_end = max(by_array.values()) if records.keys() & by_array else 0
        files = _Files(batch, outputs, array_end)
        variables = _Variables(batch, files.states, now)
        for key, record in records.items():
            task = done.pop(key)
            if not files.are_recorded(record):
                found.unrecorded += 1
            elif cause := files.cause(record) or variables.cause(task, record["read"]):
                found.causes.append((task, cause))
            if why := record.get("untraced"):
                found.guessed[why] += 1
    found.unrecorded += len(done)
    found.causes.sort(key=lambda pair: pair[0].number)
    return found


def _end(attempt: BagRecord) -> float:
    return float(attempt.get("started", 0) + attempt.get("slot_s", 0))


def _modified(file: Path) -> float:
    with suppress(OSError):
        return file.stat().st_mtime
    return 0


class _Outputs:
    """The files that the bag's own tasks wrote, and when they last did."""

    def __init__(self, batches: Iterable[Sequence[BagRecord]]) -> None:
        tried = (attempt for batch in batches for attempt in attempts(batch))
        self._ends = {path: _end(each) for each in tried for path in each.get("wrote", ())}
        self._suffixes = defaultdict(set)
        for path in self._ends:
            self._suffixes[path.rpartition("/")[0] or "."].add(os.path.splitext(path)[1])  # noqa: PTH122

    def explain(self, state: FileState) -> bool:
        """Whether the bag itself has made the difference, and nobody has written after it."""
        file, target = Path(state.path), real_name(os.path.realpath(state.path))
        if state.use == LISTED and state.digest:
            written = self._suffixes.get(target, set())
            return bool(written.intersection(state.suffixes) if state.suffixes else written)
        end = max(self._ends.get(name, 0) for name in (real_name(state.path), target))
        return bool(end) and (file.is_dir() or _modified(file) < end + _CLOCKS_DIFFER_S)


class _Files:
    """The files that the tasks of one batch read, as they differ now."""

    def __init__(self, batch: Sequence[BagRecord], outputs: _Outputs, array_end: float) -> None:
        stored, here = list(stored_states(batch)), Path.cwd()
        self.states = {index: state for index, state, _, _ in stored}
        began = min((time for _, _, _, time in stored), default=0)
        # A file without a cause is as it was recorded, but was written after the batch began.
        causes: dict[int, str] = {}
        for index, state, host, time in stored:
            cause = dependencies.change(state, here, host, time)
            if cause and array_end and 0 < _modified(Path(state.path)) <= array_end:
                continue
            is_young = state.use != LOOKED_AT and state.modified_ns > 1e9 * began
            if (cause or is_young) and not outputs.explain(state):
                causes[index] = cause
        self._is_whole = cache(lambda *ends: all(i in self.states for i in range(*ends)))
        self._suspects = cache(
            lambda *ends: [(self.states[i], causes[i]) for i in range(*ends) if i in causes]
        )

    def are_recorded(self, record: BagRecord) -> bool:
        """False if the journal is damaged, or is older than the recording of inputs."""
        return "read" in record and all(self._is_whole(*ends) for ends in record["read"])

    def cause(self, record: BagRecord) -> str:
        for state, cause in (each for ends in record["read"] for each in self._suspects(*ends)):
            if cause or record.get("started", 0) < state.modified_ns / 1e9 < _end(record):
                return cause or f"{state.path} changed while the task ran"
        return ""


class _Variables:
    """The variables that differ between one batch and the present environment, which is `now`."""

    def __init__(
        self, batch: Sequence[BagRecord], states: Mapping[int, FileState], now: Mapping[str, str]
    ) -> None:
        self._then, self._states = batch[0].get("variables", now), states
        self._changes = VariableChanges(now, Path.cwd())
        names = {name for name in now.keys() | self._then if now.get(name) != self._then.get(name)}
        self._names = frozenset(names.difference(_SET_BY_THE_SLOT))
        self._settings = frozenset(filter(_SETTING.match, self._names))
        reads = [record["read"] for record in batch if self._names and "read" in record]
        self._readers = Counter((start, stop) for ranges in reads for start, stop in ranges)
        self._least_readers = 1 if len(reads) <= _MOST_TASKS_SEARCHED else 2
        self._change = cache(self._first_change)

    def cause(self, task: Task, ranges: Sequence[Sequence[int]]) -> str:
        """A setting counts only if the command names it. Others also count if a file does."""
        if not self._names:
            return ""
        named = self._names.intersection(re.findall(r"\w+", f"{task.command} {task.values or ''}"))
        shared = [(a, b) for a, b in ranges if self._readers[a, b] >= self._least_readers]
        in_files = (self._change(range(*ends), frozenset()) for ends in shared)
        return self._change(range(0), named) or next(filter(None, in_files), "")

    def _first_change(self, indices: range, named: frozenset[str]) -> str:
        files = [
            state
            for state in map(self._states.__getitem__, indices)
            if state.size < _LARGEST_SCRIPT_BYTES
            or state.use == STARTED
            or _CODE.search(state.path)
        ]
        inputs = Inputs("", "", 0, files, self._then, is_traced=True)
        ignored = (self._settings - named).union(_SET_BY_THE_SLOT)
        return next(iter(self._changes.since(inputs, list(named), ignored)), "")
