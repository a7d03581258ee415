"""Which MPI a command will load."""

import mmap
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from joulefront.errors import BadInput

_MPI_LIBRARY = re.compile(
    r"^\s*(libmpi(?:ch\w*|_abi|_(?:gnu|intel|cray)\w*)?\.so\S*) => (.*)", re.M
)
_ALL_BUT_SETUID = 0o1777


def holds(file: Path, text: bytes, within: int | None = None) -> bool:
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as content:
        return content.find(text, 0, within or len(content)) >= 0


def _is_elf(file: Path) -> bool:
    try:
        with file.open("rb") as stream:
            return stream.read(4) == b"\x7fELF"
    except OSError:
        return False


def _dependencies(program: Path, variables: Mapping[str, str]) -> str:
    try:
        listed = subprocess.run(
            [shutil.which("ldd") or "ldd", program],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            env={**variables, "LC_ALL": "C", "LD_PRELOAD": ""},
        )
    except FileNotFoundError:
        raise BadInput(f"cannot tell which MPI {program} uses: ldd is not on PATH") from None
    return listed.stdout


def _linked_by(program: Path, variables: Mapping[str, str], *, is_first: bool) -> Path | None:
    listed = _dependencies(program, variables)
    found = _MPI_LIBRARY.search(listed)
    if found and program.stat().st_mode & 0o7777 & ~_ALL_BUT_SETUID:
        raise BadInput(
            f"{program} is set-user-ID or set-group-ID, so Linux preloads nothing into it"
        )
    if found and found[2].startswith("not found"):
        raise BadInput(f"{program} needs {found[1]}, which is not found: load its MPI first")
    if found:
        return Path(found[2].rpartition(" (")[0])
    if "=>" not in listed:
        if is_first or holds(program, b"MPI_Init"):
            raise BadInput(
                f"{program} is statically linked, so its MPI calls cannot be intercepted."
                " Link it against a shared MPI library"
            )
    # An MPI holds both names; a program that loads one later has no use for the second.
    elif holds(program, b"MPI_Comm_create_keyval") and holds(program, b"PMPI_Init\0"):
        raise BadInput(
            f"MPI is statically linked into {program}, so its calls cannot be intercepted."
            " Link it against a shared MPI library"
        )
    return None


def executable(word: str, variables: Mapping[str, str]) -> Path | None:
    found = shutil.which(word, path=variables.get("PATH", os.defpath))
    return Path(found).absolute() if found else None


def linked_mpi(command: Sequence[str], variables: Mapping[str, str]) -> Path | None:
    """The MPI library of the first program in the command that has one: `numactl -l ./app`."""
    for index, word in enumerate(command):
        program = executable(word, variables)
        if not program and index == 0:
            raise BadInput(f"cannot start {word}: there is no such executable")
        if not program or not _is_elf(program):
            continue
        if library := _linked_by(program, variables, is_first=index == 0):
            return library
    return None
