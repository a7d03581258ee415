"""Schedulers give a study its nodes. A new one is a subclass of `Scheduler` and a line here.

To add one, write the subclass in a file of this folder, and add it to `SCHEDULERS`.
tests/test_new_scheduler.py has a whole example. `pool`, `hold` and `script` are required. The other
methods of `Scheduler` are optional, and are grouped in base.py by what they make possible.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # each node's agent imports this package, and must start quickly
    from joulefront.config.site import Site
    from joulefront.machine.layout import Layout
    from joulefront.schedulers.base import Scheduler
    from joulefront.schedulers.batch_script import BatchScript, LaunchLine

# A scheduler that submits jobs has the name of its Snakemake executor.
SCHEDULERS = {
    "local": "joulefront.schedulers.local:Local",
    "slurm": "joulefront.schedulers.slurm.scheduler:Slurm",
}
FOR_ARRAYS = "slurm"  # the scheduler that `bag plan --array` writes its script for
JOB_ID_NAMES = ("SLURM_JOB_ID", "SLURM_JOBID")  # by which a batch script names its own folders
JOB_OUTPUTS = ("slurm-*.out",)  # files that a user's own job writes into the study's folder
_SCRIPTS = "joulefront.schedulers.slurm.scripts.reading"  # reads the scripts that users bring


def _kind(name: str) -> type[Scheduler]:
    kind: type[Scheduler] = resolve_name(SCHEDULERS[name])
    return kind


def detect(site: Site, sysfs: Path = Path("/sys"), executor: str | None = None) -> Scheduler:
    """The scheduler that Snakemake submits to, else the one whose job we are in, else `local`."""
    if executor in SCHEDULERS and executor != "local":
        return _kind(executor)(executor, site, sysfs, submits=True)
    name = next((name for name in SCHEDULERS if _kind(name).is_in_job()), "local")
    return _kind(name)(name, site, sysfs)


def restore(saved: dict[str, Any] | None, site: Site, sysfs: Path) -> Scheduler:
    """The scheduler of a stored study, from what its `saved` method returned."""
    if not saved:
        return _kind("local")("local", site, sysfs)
    facts = dict(saved)
    name = facts.pop("scheduler", "slurm")  # the first release stored no name
    return _kind(name)(name, site, sysfs, facts.pop("submits"), facts)


def read_script(
    path: Path, line: int | None = None, arguments: Sequence[str] = (), folder: Path | None = None
) -> BatchScript:
    """Read a batch script, and run none of it. `line` names the launch where there are several.

    The script is taken to be submitted with `arguments` from `folder`, by default the current one.
    """
    script: BatchScript = resolve_name(f"{_SCRIPTS}:read_script")(path, line, arguments, folder)
    return script


def read_launch(words: Sequence[str]) -> LaunchLine:
    """Read a command line such as `mpirun -np 4 ./a.out`, which need not have a launcher."""
    launch: LaunchLine = resolve_name(f"{_SCRIPTS}:read_launch")(words)
    return launch


def quote_free_text(table: str) -> str:
    """Make a scheduler's saved accounting a sound table. Other text stays as it is."""
    from joulefront.schedulers.slurm import free_text

    return free_text.quoted(table)


def layout_variables(layout: Layout) -> dict[str, str]:
    """What a batch script knows of its layout. It may be measured under any scheduler."""
    from joulefront.schedulers.slurm import script_shell

    return script_shell.layout_variables(layout)


def submission_guard() -> str:
    """Bash that keeps a user's script from submitting jobs."""
    from joulefront.schedulers.slurm import script_shell

    return script_shell.guard()
