"""The state of the files that a command used, and whether they have changed since.

`states(trace, folder, named)` turns a `FileTrace` into `FileState`s, which msgspec can store.
`changes(states, folder)` says later which of them no longer hold. Where there is no whole trace,
`guessed(named, programs)` stands in for one.

Reference: rules, Changes
A case is measured again after any of these changes:

- A file that it read has other content. Above 1 GiB, only size and time are compared.
- A file that it looked for has appeared or gone, or a folder that it listed has other files of the
  kinds that it used.
- A variable has another value, and the command or a file that it read contains the name. Variables
  of the loader, OpenMP and MPI always count. Those of the login, the terminal and Slurm never do.
- `PATH` or `LD_LIBRARY_PATH` leads to another program or library.

The log, trajectories and checkpoints of another run of GROMACS are no inputs of `mdrun`, unless it
has `-cpi` or `-rerun`, or shares its launch with other commands.

A compute node's system library counts once the login node's copy has been updated. A results folder
that you copy or move keeps its launches, but its programs are built again.
"""

import os
import re
import socket
import stat
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import joulefront
from joulefront.files import cache_folder, digest, file_digest, write_text
from joulefront.launch.file_trace import LISTED, LOOKED_AT, READ, STARTED, FileTrace
from joulefront.store.dependencies import ABSENT, PRESENT, FileState

_REMEMBER_ABOVE_BYTES = 32 * 2**20
_DIGEST_BELOW_BYTES = {LOOKED_AT: 2**20, LISTED: 0, READ: 2**30, STARTED: 2**30}
# These describe the machine, the login or the job, and change by themselves.
_VOLATILE = re.compile(
    r"/(proc|sys|dev(?!/shm/)|run(?!/media/)|var/(run|spool|log|cache|lib/sss))(/|$)"
    r"|/etc/(passwd|group|host|resolv|nsswitch|ld\.so\.cache|localtime|mtab|machine-id|slurm|munge)"
    r"|.*/\.(Xauthority|\w+_history|(ssh|nv|ccache|cache/(ccache|fontconfig|matplotlib))/.*)$"
)
_OF_EACH_HOST = ("/usr/", "/lib", "/bin/", "/sbin/", "/etc/", "/var/", "/opt/", "/tmp/")
_FOUND_BY_NAME = {".py", ".pyc", ".so"}  # interpreters list folders to find these, not to read all
_WORD = re.compile(r"""[^\s'"=<>|;&(),:@]+""")


def signature(path: Path) -> tuple[int, ...]:
    """Changes whenever the file does, and costs no read."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def content_digest(path: Path) -> str:
    """Large files are read once: every dry run needs their digest."""
    return _content_digest(path.resolve(), signature(path))


@lru_cache(maxsize=2**16)
def _content_digest(path: Path, signed: tuple[int, ...]) -> str:
    if not os.access(path, os.R_OK):  # some sites install programs that can be run but not read
        return digest(signed[:2])
    if signed[0] < _REMEMBER_ABOVE_BYTES:
        return file_digest(path)
    memo = cache_folder("digests") / digest([str(path), signed])
    if not memo.exists():
        write_text(memo, file_digest(path))
    return memo.read_text()


def named_in(words: Iterable[str], folder: Path) -> set[str]:
    """The absolute paths that the words of a command could mean, whether or not they exist."""
    names = {name for word in words for name in [word, *_WORD.findall(word)]}
    return {os.path.normpath(folder / name) for name in names}


def guessed(named: Iterable[str], programs: Sequence[Path]) -> FileTrace:
    """The named files that exist, the programs, and the libraries that these are linked with."""
    used = dict.fromkeys(filter(os.path.isfile, named), READ)
    for program in programs:
        with suppress(OSError):
            listed = subprocess.run(["ldd", program], capture_output=True).stdout
            used |= dict.fromkeys(re.findall(r"=> (/.*) \(0x", os.fsdecode(listed)), READ)
        used[str(program.absolute())] = STARTED
    return FileTrace(used)


def is_within(name: str, folder: Path | str) -> bool:
    return f"{name}/".startswith(f"{str(folder).rstrip('/')}/")


def states(
    trace: FileTrace,
    folder: Path,
    named: Collection[str] = (),
    *,
    ours: Iterable[Path] = (),
    private: Collection[str] = (),
) -> list[FileState]:
    """What the command depended on, less all that lies in the folders that are `ours`.

    A file that it wrote is its output, unless it wrote only a `private` copy: the original is
    then still what the next launch will find. `named` holds the paths in its command line.
    """
    skipped = [*ours, Path(joulefront.__file__).parent, cache_folder("")]
    used = {
        name: use
        for name, use in (dict(_interpreters(trace)) | trace.used).items()
        if (name in private or name not in trace.written)
        and "/__pycache__" not in name
        and not any(is_within(name, each) for each in skipped if not is_within(str(folder), each))
        and (is_within(name, folder) or not _VOLATILE.match(name))
    }
    siblings = defaultdict(set)
    for name in used.keys() - named:
        parent, _, last = name.rpartition("/")
        siblings[parent].add(last)
    found = []
    for name, use in sorted(used.items()):
        is_near = is_within(name, folder) or name in private
        path = os.path.relpath(name, folder) if is_near else name
        if use == LISTED and Path(name).is_dir():
            state = _listing(Path(name), path, siblings[name], is_near and name != str(folder))
        elif use == LOOKED_AT and name in trace.written:
            state = FileState(path, use, PRESENT if Path(name).exists() else ABSENT)
        else:
            state = _state(Path(name), path, use)
        if state and (is_near or state.size >= 0 or _is_lasting(Path(name), state)):
            found.append(state)
    return found


def _interpreters(trace: FileTrace) -> Iterator[tuple[str, str]]:
    """The kernel opens a script's interpreter itself, where no trace sees it."""
    for name in (name for name, use in trace.used.items() if use == STARTED):
        with suppress(OSError), Path(name).open("rb") as file:
            if line := re.match(rb"#!\s*(/\S+)", file.read(256)):
                yield os.fsdecode(line[1]), STARTED


def _is_lasting(path: Path, state: FileState) -> bool:
    """A missing file is worth noting, unless it was a launcher's temporary one."""
    temporary = {Path(tempfile.gettempdir()), Path("/tmp"), Path("/dev/shm")}
    is_gone = path.parent in temporary or not os.path.isdir(path.parent)  # noqa: PTH112
    return state.size == ABSENT and not (is_gone and temporary.intersection(path.parents))


def _state(file: Path, path: str, use: str) -> FileState:
    try:
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            return FileState(path, use, PRESENT)
        content = content_digest(file) if status.st_size < _DIGEST_BELOW_BYTES[use] else ""
    except OSError:
        return FileState(path, use, ABSENT)
    return FileState(path, use, status.st_size, status.st_mtime_ns, status.st_ctime_ns, content)


def _names(folder: Path, prefixes: Sequence[str] = (), suffixes: Sequence[str] = ()) -> set[str]:
    """Those with one of the suffixes, and its prefix. Without any, all of them."""
    starts = dict(zip(suffixes, prefixes, strict=True))
    with suppress(OSError):
        return {
            entry.name
            for entry in folder.iterdir()
            if entry.name != "__pycache__"
            and (not starts or entry.name.startswith(starts.get(entry.suffix, "/")))
        }
    return set()


def _listing(folder: Path, path: str, used: set[str], is_subfolder: bool) -> FileState | None:
    """A command that used every `*.dat`, or every `in_*.dat`, would use a new one too."""
    names, starts = _names(folder), {}
    for suffix in sorted({Path(name).suffix for name in names & used} - _FOUND_BY_NAME):
        alike = {name for name in names if Path(name).suffix == suffix}
        stems = [name.removesuffix(suffix) for name in alike & used]
        common = os.path.commonprefix(stems)  # noqa: RUF071 (these are names, not paths)
        tried = (common[:length] for length in range(len(common) + 1))
        fitting = (each for each in tried if not any(n.startswith(each) for n in alike - used))
        if (prefix := next(fitting, None)) is not None:
            starts[suffix] = prefix
    if not (starts or (is_subfolder and not names & used)):
        return None
    suffixes, prefixes = tuple(starts), tuple(starts.values())
    listed = digest(sorted(_names(folder, prefixes, suffixes)))
    return FileState(path, LISTED, 0, digest=listed, suffixes=suffixes, prefixes=prefixes)


def change(state: FileState, folder: Path, host: str = "", time: float = 0) -> str:
    """How the file differs from its state, in words; empty if it does not.

    A login node has other system files than the `host` that measured at that `time`. There such a
    file counts as changed only if it has been installed since.
    """
    file = folder / state.path
    is_foreign = host not in ("", socket.gethostname()) and state.path.startswith(_OF_EACH_HOST)
    try:
        status = file.stat()
    except OSError:
        return "" if state.size == ABSENT or is_foreign else f"{state.path} is gone"
    if state.size == PRESENT or (is_foreign and status.st_ctime < time):
        return ""
    if state.size == ABSENT:
        return f"{state.path} is new"
    if state.use == LISTED and state.digest:
        is_same = digest(sorted(_names(file, state.prefixes, state.suffixes))) == state.digest
        return "" if is_same else f"the files in {state.path}/ are others"
    is_same = (status.st_size, status.st_mtime_ns) == (state.size, state.modified_ns)
    if state.digest and not (is_same and status.st_ctime_ns == state.changed_ns):
        is_same = status.st_size == state.size and file.is_file()
        try:
            is_same = is_same and content_digest(file) == state.digest
        except FileNotFoundError:
            return f"{state.path} is gone"
    return "" if is_same else f"{state.path} has changed"


def changes(files: Iterable[FileState], folder: Path, host: str = "", time: float = 0) -> list[str]:
    return list(filter(None, (change(state, folder, host, time) for state in files)))
