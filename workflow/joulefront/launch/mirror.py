"""The folder that a launch runs in: a mirror of the study's folder, put back after each launch.

ROOT/a/b stands for /a/b, so that `..` means what it does in the study's folder. Small files are
copies, made once for a job. The rest are links, which the supervisor replaces by copies just
before a program writes through them (see private_files.h).

Reference: rules, Limits of the mirror
Each job copies files of up to 64 MiB into the [mirror](../methods/isolation.md), up to 256 MiB and
4,000 files in all. A launch that had to wait for a larger copy is repeated. A compiled program that
reads an absolute path from an input file cannot use it to enter a folder, or start a program, that
the launch has just made. Launches fail if they become much faster by finding a file that an earlier
one left outside the mirror.
"""

import errno
import fcntl
import os
import shutil
import stat
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from joulefront.errors import JoulefrontError
from joulefront.launch.dependencies import is_within

LINK_MARK = "/./"
MOST_ENTRIES = 4000  # beyond these, whole folders are links
MOST_COPIED_BYTES = 256 * 2**20
LARGEST_COPY_BYTES = 64 * 2**20
# What a results folder holds that no program has a use for.
OUR_FOLDERS = ("build", "journal", "outputs", "state", "work")
_TOOLS_FOLDERS = {".git", ".hg", ".svn", ".snakemake"}
_SCRIPTS, _LARGEST_SCRIPT_BYTES = (".sh", ".bash", ".py", "Makefile"), 2**18
_FICLONE = 0x40049409
# What opening a file gives once it has been removed or replaced. NFS reports the last of them.
_GONE = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ESTALE)
_NO_VERSION = (-1, -1)


@dataclass
class _Link:
    target: str
    source: tuple[int, int] | None = None  # the size and time of a file that is too large to copy


@dataclass
class _Copy:
    source: tuple[int, int]  # the original's size and time
    made: tuple[int, ...] = ()  # the copy's signature


_Folder = dict[str, "_Link | _Copy | _Folder"]


def _version(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


def _signature(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder or "/") as entries:
        return list(entries)
    return []


def _link_to(original: str, version: tuple[int, int] | None = None) -> _Link:
    return _Link(LINK_MARK + original.lstrip("/"), version)


def _is_software(folder: Path) -> bool:
    is_installed = any(os.path.exists(folder / name) for name in ("pyvenv.cfg", "conda-meta"))  # noqa: PTH110
    return is_installed or folder.name in _TOOLS_FOLDERS


def _copy_file(source: str, target: str, edit_script: Callable[[str], str]) -> bool:
    """Copy by a reflink where the file system has them. Returns false if the source has gone."""
    try:
        with open(source, "rb") as original, open(target, "wb") as copy:  # noqa: PTH123
            status = os.fstat(original.fileno())
            is_script = original.peek(2).startswith(b"#!") or source.endswith(_SCRIPTS)
            if is_script and status.st_size < _LARGEST_SCRIPT_BYTES:
                copy.write(os.fsencode(edit_script(os.fsdecode(original.read()))))
            else:
                try:
                    fcntl.ioctl(copy, _FICLONE, original.fileno())
                except OSError:
                    shutil.copyfileobj(original, copy, 2**20)
    except OSError as error:
        if error.errno not in _GONE or error.filename == target:
            raise
        Path(target).unlink(missing_ok=True)
        return False
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
    os.chmod(target, status.st_mode & 0o777)  # noqa: PTH101
    return True


def remove(path: Path) -> None:
    """A file, a link or a tree of ours, even if a program made its folders read-only."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    path.chmod(0o700)
    for entry in path.iterdir():
        remove(entry)
    path.rmdir()


class Mirror:
    """Its root is RESULTS/work/JOB/NAME.

    Unless it `is_guarded` by the supervisor, every writable file is a copy. A script is copied
    through `edit_script`, since no system call can divert a `cd` to the study's absolute path.
    """

    def __init__(
        self, root: Path, study: Path, is_guarded: bool, edit_script: Callable[[str], str]
    ) -> None:
        self.root, self.study = str(root), str(study)
        self.folder = Path(self.root + self.study)
        self._is_guarded, self._edit_script = is_guarded, edit_script
        self._tree: _Folder = {}
        folder = self._tree
        for parent, name in zip(reversed(study.parents), study.parts[1:], strict=True):
            folder |= self._links_to_all(str(parent))
            inner: _Folder = {}
            folder[name], folder = inner, inner
        self._top = folder
        folder |= self._plan()
        root.mkdir(mode=0o700, parents=True)  # it may hold copies of private files
        self._restore(self._tree, "", lambda *_: None, ())

    def _shown(self, folder: str) -> list[os.DirEntry[str]]:
        """A results folder is shown without the parts that only joulefront uses."""
        is_own = folder == str(Path(self.root).parents[2])
        is_results = is_own or os.path.exists(f"{folder}/state/study.json")  # noqa: PTH110
        return [each for each in _entries(folder) if not (is_results and each.name in OUR_FOLDERS)]

    def _links_to_all(self, folder: str) -> _Folder:
        return {entry.name: _link_to(entry.path) for entry in self._shown(folder)}

    def _plan(self) -> _Folder:
        top: _Folder = {}
        files: list[tuple[os.stat_result, str, _Folder]] = []
        waiting: deque[tuple[str, _Folder]] = deque([(self.study, top)])
        count = 0
        while waiting:
            path, folder = waiting.popleft()
            for entry in self._shown(path):
                folder[entry.name] = _link_to(entry.path)
                with suppress(OSError):  # then it fails through the link as it would here
                    if entry.is_symlink() and (inner := self._inner_link(entry.path)):
                        folder[entry.name] = inner
                    elif entry.is_file() and os.access(entry.path, os.R_OK):
                        files.append((entry.stat(), entry.path, folder))
                    elif entry.is_dir(follow_symlinks=False) and not _is_software(Path(entry.path)):
                        count += len(os.listdir(entry.path))  # noqa: PTH208
                        if count <= MOST_ENTRIES or not self._is_guarded:
                            subfolder: _Folder = {}
                            folder[entry.name] = subfolder
                            waiting.append((entry.path, subfolder))
        total = 0
        for number, (status, path, folder) in enumerate(sorted(files, key=lambda f: f[0].st_size)):
            is_small = status.st_size <= min(LARGEST_COPY_BYTES, MOST_COPIED_BYTES - total)
            is_exposed = not self._is_guarded and status.st_mode & 0o222
            if (is_small and number < MOST_ENTRIES) or (is_exposed and os.access(path, os.W_OK)):
                folder[path.rpartition("/")[2]] = _Copy(_version(status))
                total += status.st_size
            else:
                folder[path.rpartition("/")[2]] = _link_to(path, _version(status))
        self._require_room(total)
        return top

    def _inner_link(self, link: str) -> _Link | None:
        """A link of the user's to another place in the study's folder stays such a link."""
        target = os.path.realpath(link)
        if not is_within(target, self.study):
            return None
        return _Link(os.path.relpath(target, link.rpartition("/")[0]))

    def _require_room(self, needed_bytes: int) -> None:
        work = Path(self.root).parent
        if not self._is_guarded and needed_bytes > shutil.disk_usage(work).free:
            raise JoulefrontError(
                f"the launches cannot be traced here, so they need a copy of the writable files in "
                f"{self.study} ({needed_bytes / 1e9:.3g} GB), and {work} has no room for it. Make "
                "large inputs read-only (chmod a-w), or run the study in a smaller folder"
            )

    def real_path(self, name: str) -> str:
        return name[len(self.root) :] or "/" if is_within(name, self.root) else name

    def files(self) -> Iterator[str]:
        """The paths of all that it shows of the study's folder, but for linked folders."""
        waiting = [(self.study, self._entry(self.study))]
        for path, entry in waiting:
            if isinstance(entry, dict):
                waiting += [(f"{path}/{name}", each) for name, each in entry.items()]
            elif os.path.isfile(path):  # noqa: PTH113
                yield path

    def _entry(self, path: str) -> "_Link | _Copy | _Folder | None":
        entry: _Link | _Copy | _Folder | None = self._tree
        for name in Path(path).parts[1:]:
            entry = entry.get(name) if isinstance(entry, dict) else None
        return entry

    def is_outdated(self, path: str) -> bool:
        """Whether launches may have seen a file that the user has since changed or removed."""
        if not isinstance(entry := self._entry(path), _Copy | _Link) or not entry.source:
            return False
        with suppress(OSError):
            return _version(os.stat(path)) != entry.source  # noqa: PTH116
        return isinstance(entry, _Link) or bool(entry.made)

    def hide(self, paths: Collection[str]) -> None:
        """Take these out until the next `restore`."""
        for path in paths:
            if isinstance(self._entry(path.rpartition("/")[0]), dict):
                remove(Path(self.root + path))

    def restore(
        self,
        keep: Callable[[Path, str], None],
        written: Collection[str],
        copied: Collection[str],
        is_inside: bool,
    ) -> None:
        """Undo a launch. `keep` may take away each file that it made, and is told its real path.

        Files that the supervisor `copied` while the launch waited are copied beforehand from now.
        The folders above the study's may be crowded, and are passed over if all `is_inside`.
        """
        for path in copied:
            self._copy_from_now_on(path)
        self._restore(self._top if is_inside else self._tree, self.study * is_inside, keep, written)

    def _copy_from_now_on(self, path: str) -> None:
        folder, parent = self._tree, ""
        *names, last = Path(path).parts[1:]
        for name in names:
            parent += f"/{name}"
            if isinstance(folder.get(name), _Link):
                folder[name] = self._links_to_all(parent)
            if not isinstance(inner := folder.get(name), dict):
                return
            folder = inner
        with suppress(OSError):
            source, copy = os.stat(path), os.lstat(self.root + path)  # noqa: PTH116
            # Fortran opens a file for update even if it only reads it. That copy is still good.
            is_intact = _version(copy) == _version(source) and copy.st_mode == source.st_mode
            folder[last] = _Copy(_version(source), _signature(copy) if is_intact else ())

    def _is_intact(self, found: os.DirEntry[str], entry: _Link | _Copy, was_written: bool) -> bool:
        if isinstance(entry, _Link):
            return found.is_symlink() and os.readlink(found.path) == entry.target  # noqa: PTH115
        if was_written or not self._is_guarded:
            with suppress(OSError):  # over NFS, only opening a file shows another node's writes
                os.close(os.open(found.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK))
        return _signature(found.stat(follow_symlinks=False)) == entry.made

    def _restore(
        self,
        folder: _Folder,
        path: str,
        keep: Callable[[Path, str], None],
        written: Collection[str],
    ) -> None:
        missing, here = set(folder), self.root + path
        if not os.access(here, os.R_OK | os.W_OK | os.X_OK):
            os.chmod(here, 0o700)  # noqa: PTH101
        for found in _entries(here):
            if found.name == "__pycache__":  # Python's cache stays, as it would between real runs
                missing.discard(found.name)
                continue
            entry, real = folder.get(found.name), f"{path}/{found.name}"
            is_folder = found.is_dir(follow_symlinks=False)
            if is_folder and isinstance(entry, _Link) and Path(real).is_dir():
                entry = folder[found.name] = self._links_to_all(real)  # as the supervisor left it
            if isinstance(entry, dict):
                is_intact = is_folder
            else:
                is_intact = entry is not None and self._is_intact(found, entry, real in written)
            if is_intact:
                missing.remove(found.name)
            else:
                self._clear(Path(found.path), real, keep)
        for name, entry in folder.items():
            if name in missing:
                self._make(entry, f"{path}/{name}")
            if isinstance(entry, dict) and (name != "__pycache__" or name in missing):
                self._restore(entry, f"{path}/{name}", keep, written)

    def _make(self, entry: "_Link | _Copy | _Folder", real: str) -> None:
        path = self.root + real
        if isinstance(entry, _Link):
            os.symlink(entry.target, path)  # noqa: PTH211
        elif isinstance(entry, dict):
            os.mkdir(path)  # noqa: PTH102
        elif _copy_file(real, path, self._edit_script):
            entry.made = _signature(os.lstat(path))
        else:  # Launches go on without it. Should it come back, they have missed it.
            entry.source = _NO_VERSION

    def _clear(self, path: Path, real: str, keep: Callable[[Path, str], None]) -> None:
        mode = path.lstat().st_mode
        if stat.S_ISDIR(mode):
            path.chmod(0o700)
            for entry in list(path.iterdir()):
                self._clear(entry, f"{real}/{entry.name}", keep)
        elif stat.S_ISREG(mode):
            keep(path, real)
        remove(path)
