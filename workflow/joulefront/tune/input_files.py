"""Find the file that a program will read under a name, without running what comes before it."""

import fnmatch
import glob
import os
from dataclasses import dataclass, field
from pathlib import Path

from joulefront.errors import BadInput
from joulefront.inputs.text import read_text

UNKNOWN = "\N{REPLACEMENT CHARACTER}"  # stands in a word for a part that only the job will know
_LARGEST_INPUT_BYTES = 32 * 2**20


class NotSure(Exception):
    """The input does not state something beyond doubt. The message says why."""


def shown(text: str) -> str:
    return text.replace(UNKNOWN, "...")


@dataclass
class InputFiles:
    """The folder that a program starts in, after a script's copies and changes."""

    folder: str = "."
    made: set[str] = field(default_factory=set)  # folders that the script makes
    # In the script's order: the path or pattern that is written, its source, and the place.
    # There is no source where the content cannot be told.
    _written: list[tuple[str, str | None, str]] = field(default_factory=list)

    def absolute(self, name: str) -> str:
        return os.path.normpath(Path.cwd() / self.folder / name)

    def enter(self, name: str) -> None:
        self.folder = os.path.normpath(Path(self.folder, name))

    def copy(self, source: str, target: str, place: str) -> None:
        """A file or a folder is copied, moved or linked to exactly this path."""
        self._written.append((self.absolute(target), self.absolute(source), place))

    def change(self, pattern: str, place: str) -> None:
        self._written.append((self.absolute(pattern).replace(UNKNOWN, "*"), None, place))

    def matches(self, pattern: str) -> list[str]:
        """The paths of the files that match now."""
        return sorted(glob.glob(str(Path(glob.escape(self.absolute(".")), pattern))))  # noqa: PTH207

    def find(self, name: str) -> Path | None:
        """Where the content of that file or folder is now, or None if there will be none."""
        if UNKNOWN in name:
            raise NotSure(f"the name '{shown(name)}' is known only inside the job")
        path = self.absolute(name)
        for target, source, place in reversed(self._written):
            if source is None:
                if fnmatch.fnmatchcase(path, target) or path == target:
                    raise NotSure(f"{place} may write {name}")
            elif path == target or path.startswith(f"{target}/"):
                origin = source + path.removeprefix(target)
                if UNKNOWN in origin:
                    raise NotSure(f"{place} takes {name} from a place that only the job knows")
                if path == target or os.path.lexists(origin):
                    path = origin
        return Path(path) if os.path.exists(path) else None  # noqa: PTH110 (a name may be too long)

    def require(self, name: str) -> Path:
        if not (path := self.find(name)):
            raise NotSure(f"{name} is not there")
        return path

    def text(self, name: str) -> str:
        try:
            return read_text(self.require(name), _LARGEST_INPUT_BYTES)
        except BadInput as error:
            raise NotSure(str(error)) from None
