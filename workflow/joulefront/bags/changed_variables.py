"""Whether a variable that a finished task could read has changed since its stint."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from joulefront.bags.ledger import Record
from joulefront.bags.slots import Task
from joulefront.measure import variables
from joulefront.measure.file_trace import STARTED
from joulefront.store.dependencies import FileState, Inputs

_SET_BY_THE_SLOT = ("OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES")
# Files are searched for a variable's name. Large ones are data, and so is each task's own file in
# a large stint: searching those would cost as much as a run of the bag.
_LARGEST_SCRIPT_BYTES, _MOST_TASKS_SEARCHED = 2**18, 1000
_CODE = re.compile(r"\.(so|py|jar)\b")


class ChangedVariables:
    def __init__(
        self, stint: Sequence[Record], states: Mapping[int, FileState], folder: Path
    ) -> None:
        now = variables.snapshot(os.environ)
        then = stint[0].get("variables", now)
        self._names = {name for name in now.keys() | then if now.get(name) != then.get(name)}
        self._names -= set(_SET_BY_THE_SLOT)
        self._then = {name: then[name] for name in self._names & then.keys()}
        differing = {name: now[name] for name in self._names & now.keys()}
        self._changes, self._states = variables.VariableChanges(differing, folder), states
        reads = [record["read"] for record in stint if self._names and "read" in record]
        self._readers = Counter((start, stop) for ranges in reads for start, stop in ranges)
        self._least_readers = 1 if len(reads) <= _MOST_TASKS_SEARCHED else 2
        self._cause = cache(self._first_change)

    def cause(self, task: Task, ranges: Sequence[Sequence[int]]) -> str:
        if not self._names:
            return ""
        text = f"{task.command} {task.values}"
        named = tuple(name for name in self._names if re.search(rf"\b{re.escape(name)}\b", text))
        searched = [(a, b) for a, b in ranges if self._readers[a, b] >= self._least_readers]
        causes = (self._cause(start, stop, ()) for start, stop in searched)
        return self._cause(0, 0, named) or next(filter(None, causes), "")

    def _first_change(self, start: int, stop: int, words: tuple[str, ...]) -> str:
        files = [
            state
            for state in map(self._states.__getitem__, range(start, stop))
            if state.size < _LARGEST_SCRIPT_BYTES
            or state.use == STARTED
            or _CODE.search(state.path)
        ]
        inputs = Inputs("", "", 0, files, self._then, is_traced=True)
        return next(iter(self._changes.since(inputs, words, ())), "")
