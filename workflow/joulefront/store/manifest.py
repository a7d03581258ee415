"""The files that joulefront has written into a folder that users keep their own in too."""

import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from joulefront.files import SCRATCH_NAME, file_digest, replacing, write_text

NAME = "joulefront-files"
FIGURE_FILES = ("{}.svg", "{}.pdf", "{}.png", "{}.csv", "captions/{}.html")
_ENTRY = re.compile(r"^([0-9a-f]{16}) ((?:\w+/)?[\w-]+\.\w+)$", re.MULTILINE)


class Manifest:
    """A list of names and digests. A file that has been edited since is the user's.

    `recognise` names our files in a folder that has no list.
    """

    def __init__(self, folder: Path, recognise: Callable[[Path], Iterable[str]]) -> None:
        self.folder, self._list, self._recognise = folder, folder / NAME, recognise

    def _entries(self) -> set[tuple[str, str]]:
        if self._list.exists():
            return set(_ENTRY.findall(self._list.read_text(errors="replace")))
        return {(self._digest(name), name) for name in self._recognise(self.folder)}

    def _digest(self, name: str) -> str:
        path = self.folder / name
        return file_digest(path) if path.is_file() and not path.is_symlink() else ""

    def own(self) -> dict[str, str]:
        """The digests of the files that are as we wrote them, by name."""
        return {name: then for then, name in self._entries() if then and then == self._digest(name)}

    def lacks_files(self) -> bool:
        names = (self.folder / name for _, name in self._entries())
        return not (self.folder.exists() and all(map(os.path.lexists, names)))

    def free_stems(self, wanted: Collection[str], forms: Collection[str]) -> list[str]:
        """Each stem, with a number added if one of its files, such as `{}.svg`, is the user's."""
        own, stems = self.own(), list[str]()

        def taken(stem: str) -> list[str]:
            names = (form.format(stem) for form in forms)
            return [n for n in names if n not in own and os.path.lexists(self.folder / n)]

        for stem in wanted:
            if theirs := taken(stem):
                numbered = (f"{stem}-{number}" for number in count(2))
                stem = next(n for n in numbered if not (n in wanted or n in stems or taken(n)))
                note = f"{self.folder / theirs[0]} is yours and is kept; ours is named {stem}"
                print(f"warning: {note}", file=sys.stderr)
            stems.append(stem)
        return stems

    def keep_only(self, names: Collection[str]) -> None:
        """Delete our other files. Call it before writing, and again after, to tidy the list."""
        own = self.own()
        for name in own.keys() - set(names):
            (self.folder / name).unlink()
        for folder in {(self.folder / name).parent for name in [*own, *names]}:
            for path in folder.glob(".*"):  # what a killed process had half written
                if SCRATCH_NAME.fullmatch(path.name):
                    path.unlink()
        if names or own or self._list.exists():
            kept = sorted(own.keys() & set(names))
            write_text(self._list, "".join(f"{own[name]} {name}\n" for name in kept))

    @contextmanager
    def replacing(self, name: str) -> Iterator[Path]:
        """As `files.replacing`. A file is listed before it appears, so a kill leaves it ours."""
        with replacing(self.folder / name) as scratch:
            yield scratch
            with self._list.open("a") as file:
                file.write(f"{file_digest(scratch)} {name}\n")

    def write_text(self, name: str, text: str) -> None:
        with self.replacing(name) as scratch:
            scratch.write_text(text, encoding="utf-8")


def figures(folder: Path) -> Manifest:
    def with_our_caption(folder: Path) -> Iterator[str]:
        for path in folder.glob("captions/*.html"):
            if path.is_file() and re.fullmatch(
                rb"<p><b>.*\.</b> .*</p>\n", path.read_bytes(), re.S
            ):
                yield from (form.format(path.stem) for form in FIGURE_FILES)

    return Manifest(folder, with_our_caption)


def mpi_settings(folder: Path) -> Manifest:
    def named_after_their_program(folder: Path) -> Iterator[str]:
        for path in filter(Path.is_file, folder.glob("*.env")):
            program = re.sub(r"-[0-9a-f]{8}$", "", path.stem)
            start = re.sub(rb"[^\w-]", b"_", path.read_bytes()[:300])
            if start.startswith(os.fsencode(f"__MPI_settings_for_{program}_")):
                yield path.name

    return Manifest(folder, named_after_their_program)


def scripts(results: Path) -> Manifest:
    """The recommended commands. Without the folder's list, no file in it is ours."""
    return Manifest(results / "recommended", lambda _: ())
