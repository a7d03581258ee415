"""Build the PMPI library against the mpi.h of the MPI that a program uses."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from joulefront.errors import BadInput
from joulefront.files import file_digest
from joulefront.lowpower.programs import executable, holds, linked_mpi
from joulefront.machine.mpi import identify, own_tool
from joulefront.native.preload import build_preload

SOURCE = Path(__file__).with_name("pmpi") / "lowpower.c"
# More optimisation triples the time to build, and gains nothing on a call.
_FLAGS = ("-O1", "-pthread")
_SYMBOLS_END = 4 << 20  # a library's names lie near its start


def _named_by(mpicc: str | None) -> list[Path]:
    if not mpicc:
        return []
    shown = subprocess.run([mpicc, "-show"], stdin=subprocess.DEVNULL, capture_output=True).stdout
    return [Path(word[2:]) for word in shlex.split(os.fsdecode(shown)) if word.startswith("-I")]


def _near_library(library: Path) -> Iterator[Path]:
    for folder in library.resolve().parents[:3]:  # lib, lib/release or lib/x86_64-linux-gnu
        yield folder / "include"
        yield folder / "openmpi/include"
        yield from _named_by(shutil.which("mpicc", path=folder / "bin"))
    yield from _named_by(shutil.which("mpicc.mpich"))


def _near_tool(tool: Path) -> Iterator[Path]:
    for folder in (tool.parent, tool.resolve().parent):
        yield folder.parent / "include"
        yield from _named_by(shutil.which("mpicc", path=folder))


def _usual_places() -> Iterator[Path]:
    for mpicc in dict.fromkeys(filter(None, [own_tool("mpicc"), shutil.which("mpicc")])):
        yield from _near_tool(Path(mpicc))


def _first_header(places: Iterable[Iterable[Path]], open_mpi: bool | None) -> Path | None:
    """Places are lazy, since asking an mpicc takes longer than all the rest."""
    for header in (folder / "mpi.h" for folders in places for folder in folders):
        if header.is_file():
            is_open_mpi = bool(re.search(rb"define\s+OPEN_MPI\b", header.read_bytes()))
            if open_mpi in (None, is_open_mpi):
                return header.resolve()
    return None


def _is_open_mpi(launcher: Path | None) -> bool | None:
    """None for a launcher that starts any MPI."""
    name = launcher.resolve().name if launcher else ""
    if name.startswith(("orte", "prte")) or "hydra" in name:
        return "hydra" not in name
    family = identify(str(launcher)).family if launcher else ""
    return {"openmpi": True, "mpich": False, "intel": False}.get(family)


def library_for(
    command: Sequence[str],
    launcher: str | None = None,
    variables: Mapping[str, str] | None = None,
) -> Path:
    """The library for one rank's command, which will run with `variables` as its environment.

    A script or an interpreter names no MPI, and is taken to use its launcher's. srun and the
    shells belong to no MPI, so one that is installed beside them says nothing.
    """
    variables = os.environ if variables is None else variables
    tool = executable(launcher, variables) if launcher else None
    near_launcher = _near_tool(tool) if tool and tool.name != "srun" else []
    if library := linked_mpi(command, variables):
        places = [_near_library(library), near_launcher, _usual_places()]
        header = _first_header(places, holds(library, b"ompi_mpi_comm_world", _SYMBOLS_END))
    else:
        named = (executable(word, variables) for word in command)
        python = next((path for path in named if path and path.name.startswith("python")), None)
        places = [near_launcher, _near_tool(python) if python else [], _usual_places()]
        header = _first_header(places, _is_open_mpi(tool))
    if not header:
        raise BadInput(
            f"cannot find the mpi.h of {library or tool or 'any MPI'} to build the low-power"
            " library with: install that MPI's development files, or put its mpicc on PATH"
        )
    abi = ["-DMPI_ABI"] if library and library.name.startswith("libmpi_abi") else []
    built_for = [f"-I{header.parent}", f"-DHEADER_{file_digest(header)}"]
    return build_preload(SOURCE, [*_FLAGS, *abi, *built_for])
