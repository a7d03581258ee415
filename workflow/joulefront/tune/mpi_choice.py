"""Which launcher starts a user's program: the one that they named, or that of its own MPI."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from joulefront.cases.expansion.executables import files_run_by, files_run_by_script
from joulefront.errors import BadInput
from joulefront.inputs.text import read_text
from joulefront.lowpower.programs import linked_mpi
from joulefront.machine import launchers
from joulefront.machine.mpi import identify
from joulefront.schedulers import user_work
from joulefront.schedulers.base import Scheduler
from joulefront.tune.job import UserJob

_NAMES = ("mpiexec", "mpirun", "mpiexec.openmpi", "mpiexec.mpich", "mpiexec.hydra")
_LARGEST_SCRIPT_BYTES = 2**20


def own_script(job: UserJob) -> tuple[Path, str] | None:
    """The path and the text of the script that the command runs, if it runs one."""
    with suppress(BadInput):
        path = files_run_by(job.call.words, job.call.variables.get("PATH", ""))[-1]
        return path, read_text(path, _LARGEST_SCRIPT_BYTES)
    return None


def mpi_library(job: UserJob) -> Path | None:
    """The one that the program is linked with, or a program that its wrapper script starts."""
    words, variables = job.call.words, job.call.variables
    inner = (
        files_run_by_script(script[1].replace("exec ", "")) if (script := own_script(job)) else []
    )
    for command in (words, *([str(path.absolute())] for path in inner)):
        with suppress(BadInput):  # it is not there yet, or is static
            if library := linked_mpi(command, variables):
                return library
    return None


def _families(library: Path) -> tuple[str, ...]:
    """Those whose launchers can start it. MPICH and its relatives share their library's name."""
    real = str(library.resolve())
    if re.search(r"libmpi\.so\.(20|40|80)\b|openmpi", f"{library} {real}"):
        return ("openmpi",)
    return ("intel", "mpich") if re.search("intel|oneapi", real) else ("mpich", "intel")


def _candidates(library: Path, path: str) -> Iterator[str]:
    beside = [str(folder / "bin") for folder in library.resolve().parents[1:3]]
    for folder in [*beside, *path.split(os.pathsep)]:
        yield from filter(None, (shutil.which(name, path=folder) for name in _NAMES))


def launcher_of(job: UserJob, scheduler: Scheduler, notes: list[str]) -> str | None:
    """The site's `launcher`. None leaves the one of the profile, or joulefront's own."""
    path, library = job.call.variables.get("PATH", os.defpath), mpi_library(job)
    families = _families(library) if library else ()
    if name := job.launch.launcher:
        options = job.launch.options
        found = shutil.which(name, path=path)
        if user_work.is_own_launcher(name):
            if not scheduler.is_local:  # otherwise the program's own launcher stands in
                return shlex.join([name, *options])
        elif found:
            if not families or identify(found).family in (*families, *launchers.OF_NO_LIBRARY):
                return shlex.join([str(Path(found).absolute()), *options])
            notes.append(f"{found} belongs to another MPI than the program's, and is not used.")
        elif not job.script:
            raise BadInput(f"{job.place}: the launcher '{name}' is not found")
        elif not scheduler.is_local:
            raise BadInput(
                f"{job.place}: the launcher '{name}' is not found, even with the script's modules. "
                "Load its module before you run tune"
            )
    if scheduler.site.launcher or not library:
        return None
    if own := scheduler.default_launcher(families[0]):
        return own
    for family in families:
        for candidate in _candidates(library, path):
            if identify(candidate).family == family:
                return shlex.quote(candidate)
    raise BadInput(
        f"{job.place}: the program is linked with {library}, and no launcher of that MPI is found. "
        "Put its mpirun in front of the program"
    )
