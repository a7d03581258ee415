"""Whether a variable that a finished task could read has changed since its stint."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from joulefront.bags.ledger import Record
from joulefront.bags.slots import Task
from joulefront.launch.file_trace import STARTED
from joulefront.launch.variables import VariableChanges
from joulefront.store.dependencies import FileState, Inputs

_SET_BY_THE_SLOT = ("OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES")
_OF_THE_LOGIN = re.compile(r"SHELL|USER|LOGNAME|HOME|LANG(UAGE)?|LC_\w+")
# Files are searched for a variable's name. Large ones are data, and so is each task's own file in
# a large stint: searching those would cost as much as a run of the bag.
_LARGEST_SCRIPT_BYTES, _MOST_TASKS_SEARCHED = 2**18, 1000
_CODE = re.compile(r"\.(so|py|jar)\b")


class ChangedVariables:
    """`now` is the snapshot of the present environment, and `states` are the stint's files."""

    def __init__(
        self,
        stint: Sequence[Record],
        states: Mapping[int, FileState],
        now: Mapping[str, str],
        folder: Path,
    ) -> None:
        then = stint[0].get("variables", now)
        names = {name for name in now.keys() | then if now.get(name) != then.get(name)}
        self._names = names - set(_SET_BY_THE_SLOT)
        self._then = {name: then[name] for name in self._names & then.keys()}
        differing = {name: now[name] for name in self._names & now.keys()}
        self._changes, self._states = VariableChanges(differing, folder), states
        self._named = re.compile(rf"\b({'|'.join(map(re.escape, self._names))})\b")
        # The settings of a login, of MPI or of OpenMP do not change what a task computes, so they
        # count only if its command names them. The latter show even with no file to search.
        self._settings = {
            name
            for name in self._names
            if _OF_THE_LOGIN.fullmatch(name) or self._since([], (), self._names - {name})
        }
        reads = [record["read"] for record in stint if self._names and "read" in record]
        self._readers = Counter((start, stop) for ranges in reads for start, stop in ranges)
        self._least_readers = 1 if len(reads) <= _MOST_TASKS_SEARCHED else 2
        self._in_files = cache(self._change_in_files)
        self._in_words = cache(lambda names: self._since([], names, self._names - set(names)))

    def cause(self, task: Task, ranges: Sequence[Sequence[int]]) -> str:
        if not self._names:
            return ""
        named = tuple(self._named.findall(f"{task.command} {task.values or ''}"))
        searched = [(a, b) for a, b in ranges if self._readers[a, b] >= self._least_readers]
        causes = (self._in_files(start, stop) for start, stop in searched)
        return self._in_words(named) or next(filter(None, causes), "")

    def _since(self, files: list[FileState], words: Sequence[str], ignored: set[str]) -> str:
        inputs = Inputs("", "", 0, files, self._then, is_traced=True)
        return next(iter(self._changes.since(inputs, words, ignored)), "")

    def _change_in_files(self, start: int, stop: int) -> str:
        files = [
            state
            for state in map(self._states.__getitem__, range(start, stop))
            if state.size < _LARGEST_SCRIPT_BYTES
            or state.use == STARTED
            or _CODE.search(state.path)
        ]
        return self._since(files, (), self._settings)
