"""A bag's folder: what has been done, and what was found out. Its journal only grows."""

import fcntl
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from joulefront.bags.file_table import FILES
from joulefront.bags.folder import require_own
from joulefront.bags.masking import public_variables
from joulefront.bags.probing import Reading
from joulefront.bags.slots import DISK_FULL, INTERRUPTED, Task
from joulefront.bags.space import Configuration
from joulefront.bags.survey import Survey
from joulefront.errors import JoulefrontError
from joulefront.files import write_text
from joulefront.launch import variables
from joulefront.launch.dependencies import signature
from joulefront.store.version import FORMAT_VERSION, require_readable

Record = dict[str, Any]
PROBE, RUN, ARRAY, REDO = "probe", "run", "array", "redo"  # the phases of stints
QUEUED = "queued"  # the record of a task that was written into an array script
_NO_VERDICT = (DISK_FULL, INTERRUPTED)
_FIELDS = {
    "begin": {"phase"},
    "attempt": {"task", "key", "status", "code"},
    FILES: {"first", "host", "time", "states"},
    QUEUED: {"task", "key", "read"},
    "end": {"makespan_s", "energy_j", "energy_method", "energy_boundary", "energy_flags"},
}


@dataclass(frozen=True)
class Findings:
    """A survey, with what it holds for."""

    key: str
    survey: Survey
    held: dict[str, int]  # the nodes of each type that it had
    left: int  # the tasks that it did not finish
    energy_method: str
    energy_boundary: str
    warnings: list[str]


def parse(lines: bytes) -> list[Record]:
    """A line that a kill or a crash has damaged is no record."""
    found = []
    for line in lines.splitlines():
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            record = json.loads(line.lstrip(b"\0"))  # a crash leaves zeros for unwritten blocks
            if _FIELDS[record["kind"]] <= record.keys():
                found.append(record)
    return found


def records(path: Path) -> list[Record]:
    """Of one stint, from its `begin` on."""
    content = path.read_bytes()
    if version := re.match(rb'.*"format_version": (\d{1,9})', content):
        require_readable(int(version[1]), path)
    found = parse(content)
    if found and found[0]["kind"] != "begin":  # its tasks are done all the same
        found.insert(0, {"kind": "begin", "phase": PROBE})
    return found


def attempts(stint: Sequence[Record]) -> list[Record]:
    return [record for record in stint if record["kind"] == "attempt"]


def append(path: Path, **record: object) -> None:
    with path.open("a") as file:
        print(json.dumps(record), file=file)


class Ledger:
    def __init__(self, folder: Path) -> None:
        require_own(folder)
        self.folder, self.logs = folder, folder / "logs"
        self.markers = folder / "done"  # an empty file for each task that an array job finished
        self.numbers = folder / "journal/numbers.json"
        self._parsed: dict[Path, tuple[object, list[Record]]] = {}
        self._findings = folder / "survey.json"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        (self.folder / "journal").mkdir(parents=True, exist_ok=True)
        with (self.folder / "lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise JoulefrontError(f"another run is working on {self.folder}") from None
            except OSError:
                pass  # some cluster file systems have no locks
            yield

    def files(self) -> list[Path]:
        return sorted(p for p in self.folder.glob("journal/*.jsonl") if p.stem.isdecimal())

    def stints(self) -> Iterator[list[Record]]:
        """A file is parsed again only once it has changed."""
        for path in self.files():
            signed = signature(path)
            if self._parsed.get(path, (None,))[0] != signed:
                self._parsed[path] = signed, records(path)
            if stint := self._parsed[path][1]:
                yield stint

    def begin(self, phase: str, **facts: object) -> Path:
        """The file of a new stint. Its `again` lists the tasks that are about to be repeated."""
        last = max((int(path.stem) for path in self.files()), default=0)
        path = self.folder / "journal" / f"{last + 1:06d}.jsonl"
        facts["variables"] = variables.snapshot(public_variables())
        append(path, kind="begin", format_version=FORMAT_VERSION, phase=phase, **facts)
        return path

    def latest(self) -> dict[str, Record]:
        """Each task's last attempt, by key. A repeat that never ended may have spoilt its work."""
        found: dict[str, Record] = {}
        for begin, *rest in self.stints():
            for key in begin.get("again", []):
                found.pop(key, None)
            found |= {each["key"]: each | {"phase": begin["phase"]} for each in attempts(rest)}
        found = {k: each for k, each in found.items() if each["status"] not in _NO_VERDICT}
        return found | {path.name: {"status": "ok"} for path in self.markers.glob("*")}

    def unfinished(self, tasks: Sequence[Task]) -> list[Task]:
        latest = self.latest()
        return [task for task in tasks if latest.get(task.key, {}).get("status") != "ok"]

    def reopen(self, tasks: Sequence[Task]) -> None:
        """These finished tasks are to be done again."""
        self.begin(REDO, again=[task.key for task in tasks])
        for task in tasks:
            (self.markers / task.key).unlink(missing_ok=True)

    def why_untraced(self) -> str:
        """Why the tracer had to stop a task in an earlier stint; empty if it never did."""
        tried = (each for stint in self.stints() for each in attempts(stint))
        return next((each["untraced"] for each in tried if each.get("stops_tracer")), "")

    def save(self, findings: Findings) -> None:
        require_own(self.folder)
        write_text(self._findings, json.dumps(asdict(findings)))

    def findings(self, key: str) -> Findings | None:
        """None unless they are whole, and of this very bag."""
        try:
            data = json.loads(self._findings.read_text())
            data["survey"]["readings"] = list(map(_reading, data["survey"]["readings"]))
            found = Findings(**data | {"survey": Survey(**data["survey"])})
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None
        return found if found.key == key else None


def _reading(data: Record) -> Reading:
    its = data["configuration"]
    pairs = {name: tuple(map(tuple, its[name])) for name in ("knobs", "alternatives")}
    data["configuration"] = Configuration(**its | pairs)
    return Reading(**data)
