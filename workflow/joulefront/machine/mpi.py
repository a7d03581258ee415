"""Find an MPI and tell which one it is."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

# The first pattern that `LAUNCHER --version` matches names the family. Intel's is a Hydra too.
_FAMILIES = {
    "intel": r"Intel\(R\) MPI Library.*?Version (\S+(?: Update \d+)?)",
    "mpich": r"HYDRA build details:\s+Version:\s+(\S+)",
    "openmpi": r"\((?:Open MPI|OpenRTE|PRRTE)\) (\S+)",
    "srun": r"^slurm\S* (\S+)",
}


@dataclass(frozen=True)
class Mpi:
    launcher: str  # an absolute path
    family: str  # a key of _FAMILIES, or "unknown"
    version: str

    def __str__(self) -> str:
        return f"{self.family} {self.version}".strip()


def _own_bin() -> Path:
    return Path(sys.executable).parent


def own_tool(name: str) -> str | None:
    """`mpiexec` or `mpicc` of the MPI that mpi4py loads: the one beside Python, else PATH's."""
    return shutil.which(name, path=_own_bin()) or shutil.which(name)


def system_launcher() -> str | None:
    """The machine's own `mpiexec`, passing over the one in our environment."""
    folders = [folder for folder in os.get_exec_path() if Path(folder) != _own_bin()]
    path = os.pathsep.join(folders)
    return shutil.which("mpiexec", path=path) or shutil.which("mpirun", path=path)


@cache
def identify(launcher: str) -> Mpi:
    try:
        answer = subprocess.run(
            [launcher, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=30,
        )
        text = answer.stdout + answer.stderr
    except (OSError, subprocess.TimeoutExpired):
        text = ""
    for family, pattern in _FAMILIES.items():
        if found := re.search(pattern, text, re.DOTALL | re.MULTILINE):
            return Mpi(launcher, family, found[1])
    return Mpi(launcher, "unknown", "")
