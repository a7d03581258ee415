"""One pass over a script: its directives, its commands and the layout of each."""

import os
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from joulefront.errors import BadInput
from joulefront.schedulers.batch_script import StatedLayout
from joulefront.schedulers.slurm.scripts.counts import stated_threads
from joulefront.schedulers.slurm.scripts.directives import Directives, read_directives
from joulefront.schedulers.slurm.scripts.expansion import ShellState, ShellVariable
from joulefront.schedulers.slurm.scripts.flow import calls_of
from joulefront.schedulers.slurm.scripts.launchers import (
    ScriptCommand,
    passed_variables,
    script_command,
)
from joulefront.schedulers.slurm.scripts.layouts import job_layout, job_variables, launch_layout
from joulefront.schedulers.slurm.scripts.placeholders import refuse_placeholders
from joulefront.schedulers.slurm.scripts.source import ScriptText
from joulefront.schedulers.slurm.scripts.syntax import SyntaxNode, parse
from joulefront.schedulers.slurm.scripts.words import computed, unknown


@dataclass(frozen=True)
class Submission:
    """How the script is given to sbatch."""

    folder: Path
    arguments: Sequence[str] = ()


@dataclass(frozen=True)
class ScriptAnalysis:
    source: ScriptText
    submission: Submission
    tree: SyntaxNode
    directives: Directives
    job: StatedLayout
    commands: list[ScriptCommand]

    @property
    def programs(self) -> list[ScriptCommand]:
        """The commands that have a launcher or do work."""
        return [each for each in self.commands if each.launcher or each.is_work]

    def layout(self, command: ScriptCommand) -> StatedLayout:
        threads = stated_threads(command)
        return launch_layout(command, self.directives.options, self.job, threads, self.source)


def given_variables(directives: Directives) -> dict[str, str]:
    """The variables that the directives give the script, and that a measuring job would lack."""
    given = {"SLURM_JOB_NAME": directives.text("job-name") or Path(directives.source.name).name}
    if array := directives.get("array"):
        parts = array.value.text.partition("%")[0].split(",")
        found = [re.fullmatch(r"(\d+)(?:-(\d+)(?::([1-9]\d*))?)?", part) for part in parts]
        tasks = [range(int(f[1]), int(f[2] or f[1]) + 1, int(f[3] or 1)) for f in found if f]
        if not all(found) or not all(tasks):
            cause = f"`{array.shown}` is not a list of tasks, such as 0-9"
            raise directives.source.refusal(array.start, cause)
        numbers = {
            "ID": tasks[0][0],
            "COUNT": sum(map(len, tasks)),
            "MIN": min(each[0] for each in tasks),
            "MAX": max(each[-1] for each in tasks),
            "STEP": 1 if tasks[1:] else tasks[0].step,
        }
        given |= {f"SLURM_ARRAY_TASK_{name}": str(number) for name, number in numbers.items()}
    if gpus := directives.text("gpus-per-node"):
        given["SLURM_GPUS_PER_NODE"] = gpus
    return given


def _first_state(directives: Directives, job: StatedLayout, submission: Submission) -> ShellState:
    folder = str(submission.folder)
    texts = {name: os.environ[name] for name in ("HOME", "USER") if name in os.environ}
    texts |= given_variables(directives) | {"SLURM_SUBMIT_DIR": folder}
    texts["PWD"] = posixpath.normpath(posixpath.join(folder, directives.text("chdir") or "."))
    values = {name: computed(text) for name, text in texts.items()}
    if export := directives.get("export"):
        values |= passed_variables(export) | {"SLURM_EXPORT_ENV": export.value}
    variables = {name: ShellVariable((value,), True) for name, value in values.items()}
    if directives.options:
        variables |= job_variables(directives.options, job)
    else:  # sbatch gets the layout on its command line
        names = job_variables([], job)
        variables |= {n: ShellVariable((unknown(f"${{{n}}}"),), True, True) for n in names}
    arguments = tuple(computed(each) for each in submission.arguments)
    return ShellState(directives.source, variables, arguments)


def analyse(source: ScriptText, submission: Submission) -> ScriptAnalysis:
    try:
        tree = parse(source)
    except BadInput:
        refuse_placeholders(source, None)
        raise
    refuse_placeholders(source, tree)
    directives = read_directives(source)
    job = job_layout(directives.options, source) if directives.options else StatedLayout()
    calls = calls_of(tree, _first_state(directives, job, submission))
    return ScriptAnalysis(
        source, submission, tree, directives, job, list(map(script_command, calls))
    )
