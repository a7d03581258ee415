"""The records of a bag's journal. Each batch of tasks has a file, with one record a line.

A batch begins with `begin`, has an `attempt` for each task that ran, and ends with `end`. Each
distinct state of an input file is written once, in a `files` record, and gets the next index. A
task names its inputs by ranges of indices, so the modules that all tasks import are one range.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import msgspec

from joulefront.store.dependencies import FileState
from joulefront.store.lines import whole_records
from joulefront.store.version import require_readable

BagRecord = dict[str, Any]
PROBE, RUN, ARRAY, REDO = "probe", "run", "array", "redo"  # the phases of batches
QUEUED = "queued"  # the record of a task that was written into an array script
INTERRUPTED = "interrupted"  # the status of an attempt that says nothing about its task
_FIELDS = {
    "begin": {"phase"},
    "attempt": {"task", "key", "status", "code"},
    "files": {"first", "host", "time", "states"},
    QUEUED: {"task", "key", "read"},
    "end": {"makespan_s", "energy_j", "energy_method", "energy_boundary", "energy_flags"},
}


def _decode(line: bytes) -> BagRecord:
    with suppress(KeyError, TypeError, RecursionError):
        record: BagRecord = json.loads(line)
        if _FIELDS[record["kind"]] <= record.keys():
            return record
    raise ValueError("not a record of a bag")


def parse(lines: bytes) -> list[BagRecord]:
    return list(whole_records(lines.splitlines(), _decode))


def records(path: Path) -> list[BagRecord]:
    """The records of one batch. If its `begin` is lost, its tasks are done all the same."""
    content = path.read_bytes()
    if version := re.match(rb'.*"format_version": (\d{1,9})', content):
        require_readable(int(version[1]), path)
    found = parse(content)
    if found and found[0]["kind"] != "begin":
        found.insert(0, {"kind": "begin", "phase": PROBE})
    return found


def attempts(batch: Sequence[BagRecord]) -> list[BagRecord]:
    return [record for record in batch if record["kind"] == "attempt"]


def why_untraced(records: Iterable[BagRecord]) -> str:
    """Why the tracer had to stop one of these tasks; empty if it never did."""
    return next((each["untraced"] for each in records if each.get("stops_tracer")), "")


def append(path: Path, **record: object) -> None:
    with path.open("a") as file:
        print(json.dumps(record), file=file)


class TaskWriter:
    """Writes the records of tasks to a batch's open file."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._indices: dict[FileState, int] = {}

    def write(self, kind: str, record: BagRecord) -> None:
        """The file states in `read` are stored as ranges, each a start and a stop."""
        if "read" in record:
            record["read"] = self._ranges(record["read"], record["host"], record["started"])
        print(json.dumps({"kind": kind, **record}), file=self._file, flush=True)

    def _ranges(self, states: Iterable[FileState], host: str, time: float) -> list[list[int]]:
        first, states = len(self._indices), dict.fromkeys(states)
        if new := [state for state in states if state not in self._indices]:
            self._indices |= {state: index for index, state in enumerate(new, first)}
            record = {"kind": "files", "first": first, "host": host, "time": time}
            print(json.dumps(record | {"states": msgspec.to_builtins(new)}), file=self._file)
        ranges: list[list[int]] = []
        for index in sorted(map(self._indices.__getitem__, states)):
            if ranges and ranges[-1][1] == index:
                ranges[-1][1] += 1
            else:
                ranges.append([index, index + 1])
        return ranges


def stored_states(batch: Iterable[BagRecord]) -> Iterator[tuple[int, FileState, str, float]]:
    """Each undamaged file state, with its index, the host that saw it, and when."""
    for record in batch:
        if record["kind"] == "files":
            with suppress(TypeError, msgspec.ValidationError):
                states = msgspec.convert(record["states"], list[FileState])
                for index, state in enumerate(states, record["first"]):
                    yield index, state, record["host"], record["time"]
