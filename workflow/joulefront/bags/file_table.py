"""How a stint's journal stores the files that its tasks read.

Each distinct state of a file is written once, in a `files` record, and gets the next index. A task
refers to its files by ranges of indices, so the modules that all tasks import are one range.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, TextIO

import msgspec

from joulefront.store.dependencies import FileState

FILES = "files"


class FileTable:
    def __init__(self, journal: TextIO) -> None:
        self._journal = journal
        self._indices: dict[FileState, int] = {}

    def store(self, states: Iterable[FileState], host: str, time: float) -> list[list[int]]:
        """Write the states that are new, and return all as ranges: each a start and a stop."""
        first, states = len(self._indices), dict.fromkeys(states)
        if new := [state for state in states if state not in self._indices]:
            self._indices |= {state: index for index, state in enumerate(new, first)}
            record = {"kind": FILES, "first": first, "host": host, "time": time}
            print(json.dumps(record | {"states": msgspec.to_builtins(new)}), file=self._journal)
        ranges: list[list[int]] = []
        for index in sorted(map(self._indices.__getitem__, states)):
            if ranges and ranges[-1][1] == index:
                ranges[-1][1] += 1
            else:
                ranges.append([index, index + 1])
        return ranges


def stored_states(
    stint: Iterable[Mapping[str, Any]],
) -> Iterator[tuple[int, FileState, str, float]]:
    """Each after its index, and with the host that saw it and when. Damaged ones are left out."""
    for record in stint:
        if record["kind"] == FILES:
            with suppress(TypeError, msgspec.ValidationError):
                states = msgspec.convert(record["states"], list[FileState])
                for index, state in enumerate(states, record["first"]):
                    yield index, state, record["host"], record["time"]
