"""Whether ranks that showed no MPI_Init may still have shared their work.

The preloaded probe cannot see a static MPI, an unknown one or one in a container, and a program may
split its work by the launcher's rank variable. So the files that the command runs are searched for
a sign of one of these. What cannot be read is given the benefit of the doubt.
"""

import mmap
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path

from joulefront.cases.case import Case

_STARTS_MPI = rb"MPI_Init|mpi_init|MPI_INIT|MPI_Session_init|PMI[2x]?_Init|shmem_init"
_RANK_VARIABLE = (
    rb"_COMM_WORLD_(?:LOCAL_|NODE_)?RANK|PMIX?_RANK|PMI_ID|SLURM_(?:PROC|LOCAL|NODE)ID"
    rb"|MPI_(?:LOCAL)?RANKID|MPIRUN_RANK|PALS_(?:LOCAL_)?RANKID|ALPS_APP_PE|FLUX_TASK_RANK"
)
_IN_LIBRARY = re.compile(_STARTS_MPI)
_IN_PROGRAM = re.compile(_STARTS_MPI + b"|" + _RANK_VARIABLE)
_IN_SCRIPT = re.compile(
    _IN_PROGRAM.pattern.decode() + r"|mpi4py|\bMPI\.Init|\b(module|spack) (load|add)\b"
    r"|\b(apptainer|singularity|docker|podman|shifter|sarus|enroot|ch-run|udocker)\b|\.sif\b"
)
_PART_OF_MPI = re.compile(r"lib(mpi|pmi|open-|hcoll|uc[a-z]\.)")
_SOURCES = {".sh", ".bash", ".py", ".pl", ".rb", ".R", ".jl", ".js", ".lua", ".tcl"}
_SOURCES |= {".c", ".cc", ".cpp", ".cu", ".f", ".f90", ".F", ".F90"}
_COMMENT = re.compile(r"(^|\s)#.*")
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_WORD = re.compile(r"[\w./+~-]+")
_MOST_FILES = 200
_SCRIPT_BYTES = 2**20


def may_share_work(case: Case) -> bool:
    variables = {**os.environ, **case.env}
    command = " ".join([*case.argv, *case.env.values()])
    if _IN_SCRIPT.search(command):
        return True
    if not (case.inputs or shutil.which(case.argv[0], path=variables.get("PATH"))):
        return True
    given = [*case.inputs, *map(Path, case.argv)]  # whole, since a path may hold spaces
    queue = list(dict.fromkeys([*filter(_is_code, given), *_named(command, variables)]))
    try:
        for path in queue:  # it grows by what each script names
            with path.open("rb") as file:
                start = file.read(_SCRIPT_BYTES)
            if b"\0" in start:
                if _binary_has_sign(path.absolute(), path.stat().st_mtime_ns):
                    return True
                continue
            text = _COMMENT.sub("", start.decode(errors="replace"))
            if _IN_SCRIPT.search(text):
                return True
            named = dict.fromkeys(_named(text, variables, path.parent))
            queue += [each for each in named if each not in queue][: _MOST_FILES - len(queue)]
    except OSError:
        return True
    return False


def _is_code(path: Path) -> bool:
    # Path.is_file raises for a name that is too long.
    return os.path.isfile(path) and (path.suffix in _SOURCES or os.access(path, os.X_OK))  # noqa: PTH113


def _named(text: str, variables: Mapping[str, str], home: Path = Path()) -> Iterator[Path]:
    """The programs, scripts and Python modules that a command or a script in `home` names."""
    text = _VARIABLE.sub(lambda match: variables.get(match[1], ""), text)
    words = [os.path.expanduser(word) for word in dict.fromkeys(_WORD.findall(text))]  # noqa: PTH111
    # A script may put a path together, as in `$(dirname $0)/solver` or `cd bin; ./solver`.
    folders = [Path(), home, *(Path(word) for word in words if os.path.isdir(word))][:20]  # noqa: PTH112
    for word in words:
        if found := shutil.which(word, path=variables.get("PATH")):
            yield Path(found)
        module = word.replace(".", "/").strip("/")
        names = word, word.lstrip("/"), f"{module}.py", f"{module}/__main__.py"
        yield from filter(_is_code, (folder / name for folder in folders for name in names))


@lru_cache(maxsize=1024)
def _binary_has_sign(path: Path, modified_ns: int) -> bool:
    """An MPI's own libraries prove nothing: `mpicc` links them to any program."""
    if _holds(path, _IN_PROGRAM):
        return True
    listed = subprocess.run(["ldd", path], capture_output=True, text=True, errors="replace").stdout
    libraries = map(Path, re.findall(r"=> (/.*) \(0x", listed))
    return "not found" in listed or any(
        _library_starts_mpi(each) for each in libraries if not _PART_OF_MPI.match(each.name)
    )


@lru_cache(maxsize=1024)
def _library_starts_mpi(path: Path) -> bool:
    return _holds(path, _IN_LIBRARY)


def _holds(path: Path, pattern: re.Pattern[bytes]) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        return bool(pattern.search(content))
