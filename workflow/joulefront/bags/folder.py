"""A bag's folder: its journal, which only grows, its logs and its survey."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from joulefront.bags import journal
from joulefront.bags.journal import BagRecord, attempts
from joulefront.bags.slots import Task
from joulefront.bags.spending import NOTHING, Spent
from joulefront.bags.survey import Survey
from joulefront.errors import BadInput
from joulefront.files import write_text
from joulefront.launch.dependencies import signature
from joulefront.launch.variables import snapshot
from joulefront.schedulers.folder_lock import locked
from joulefront.store.version import FORMAT_VERSION

_NAMES = ("journal", "logs", "done", "lock", "options.json", "survey.json")
# A crash of the node can leave our file empty, or full of zeros.
_OUR_SURVEY = re.compile(rb'\{"key": "|\0|\Z')


@dataclass(frozen=True)
class StoredSurvey:
    """A survey, with the bag and the nodes that it is valid for."""

    key: str
    survey: Survey
    held: dict[str, int]  # the nodes of each type that it had
    left: int  # the tasks that it did not finish
    energy_method: str
    energy_boundary: str
    warnings: list[str]
    spent: Spent = NOTHING  # when it ended


class BagFolder:
    def __init__(self, path: Path) -> None:
        _require_own(path)
        self.path, self.logs, self._survey = path, path / "logs", path / "survey.json"
        self.markers = path / "done"  # an empty file for each task that an array job finished
        self.numbers = path / "journal/numbers.json"
        self._parsed: dict[Path, tuple[object, list[BagRecord]]] = {}

    def locked(self) -> AbstractContextManager[None]:
        (self.path / "journal").mkdir(parents=True, exist_ok=True)
        return locked(self.path / "lock", f"another run is working on {self.path}")

    def files(self) -> list[Path]:
        return sorted(p for p in self.path.glob("journal/*.jsonl") if p.stem.isdecimal())

    def batches(self) -> Iterator[list[BagRecord]]:
        """The records of each batch. A file is parsed again only once it has changed."""
        for path in self.files():
            signed = signature(path)
            if self._parsed.get(path, (None,))[0] != signed:
                self._parsed[path] = signed, journal.records(path)
            if batch := self._parsed[path][1]:
                yield batch

    def begin(self, phase: str, **facts: object) -> Path:
        """Start the file of a new batch. The fact `again` lists the tasks that it will repeat."""
        last = max((int(path.stem) for path in self.files()), default=0)
        path = self.path / "journal" / f"{last + 1:06d}.jsonl"
        facts["variables"] = snapshot(os.environ)
        journal.append(path, kind="begin", format_version=FORMAT_VERSION, phase=phase, **facts)
        return path

    def latest(self) -> dict[str, BagRecord]:
        """Each task's last attempt, by key. A repeat that never ended may have spoilt its work."""
        found: dict[str, BagRecord] = {}
        for begin, *rest in self.batches():
            for key in begin.get("again", []):
                found.pop(key, None)
            found |= {each["key"]: each | {"phase": begin["phase"]} for each in attempts(rest)}
        found = {k: each for k, each in found.items() if each["status"] != journal.INTERRUPTED}
        return found | {path.name: {"status": "ok"} for path in self.markers.glob("*")}

    def reopen(self, tasks: Sequence[Task]) -> None:
        """Mark finished tasks as still to do."""
        self.begin(journal.REDO, again=[task.key for task in tasks])
        for task in tasks:
            (self.markers / task.key).unlink(missing_ok=True)

    def save(self, stored: StoredSurvey) -> None:
        _require_own(self.path)
        write_text(self._survey, json.dumps(msgspec.to_builtins(stored)))

    def stored_survey(self, key: str) -> StoredSurvey | None:
        """None unless it is whole, and is of the bag with that key."""
        with suppress(FileNotFoundError, ValueError, msgspec.ValidationError):
            stored = msgspec.convert(json.loads(self._survey.read_text()), StoredSurvey)
            return stored if stored.key == key else None
        return None


def _require_own(folder: Path) -> None:
    """Refuse a folder in which something else has one of the names that a bag writes to."""
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is a file, and a bag needs a folder for its progress")
    present = [folder / name for name in _NAMES if (folder / name).exists()]
    if _is_a_bag(folder):
        present = [path for path in present if path.name == "survey.json" and not _is_ours(path)]
    if present:
        raise BadInput(
            f"{present[0]} was not made by joulefront, and the bag would write to it. Move it, or "
            f"give the bag a folder of its own, such as {folder / 'bag'}"
        )


def _is_ours(survey: Path) -> bool:
    with survey.open("rb") as file:
        return bool(_OUR_SURVEY.match(file.read(64)))


def _is_a_bag(folder: Path) -> bool:
    """A bag is known by its journal, which is empty if no task has started."""
    files, lock = folder / "journal", folder / "lock"
    if not files.is_dir():
        return False
    names = [path.name for path in files.iterdir() if not path.name.startswith(".")]
    if any(re.fullmatch(r"\d{6,}\.jsonl|numbers\.json", name) for name in names):
        return True
    return not names and (not lock.exists() or lock.stat().st_size == 0)
