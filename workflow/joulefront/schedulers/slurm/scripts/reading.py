"""Reads a batch script, or a bare command line."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from joulefront.errors import BadInput
from joulefront.machine.layout import Layout
from joulefront.schedulers.batch_script import BatchScript, LaunchLine
from joulefront.schedulers.slurm.scripts import amounts, options
from joulefront.schedulers.slurm.scripts.analysis import (
    ScriptAnalysis,
    Submission,
    analyse,
    given_variables,
)
from joulefront.schedulers.slurm.scripts.change import ScriptChange
from joulefront.schedulers.slurm.scripts.choice import choose
from joulefront.schedulers.slurm.scripts.command_text import describe
from joulefront.schedulers.slurm.scripts.counts import OPENMP, template_edits
from joulefront.schedulers.slurm.scripts.directives import Directives
from joulefront.schedulers.slurm.scripts.launchers import ScriptCommand
from joulefront.schedulers.slurm.scripts.layouts import untold_ranks
from joulefront.schedulers.slurm.scripts.prelude import left_out, prelude, shell_flags
from joulefront.schedulers.slurm.scripts.programs import may_be_slow
from joulefront.schedulers.slurm.scripts.rewriting import rewrite, side_effects
from joulefront.schedulers.slurm.scripts.source import ScriptText, read_source

_USUAL_SIGNAL_LEAD_S = 60  # sbatch's, where --signal gives none
# A measuring job has its own, or must not have these at all. It gets every other directive.
_NOT_PASSED_ON = options.LAYOUT | options.BINDING | options.CLOCKS | options.MEMORY
_NOT_PASSED_ON |= options.names(
    """account partition qos constraint job-name time time-min deadline exclusive oversubscribe
    mail-type mail-user output error open-mode array dependency kill-on-invalid-dep begin hold chdir
    export export-file get-user-env requeue no-requeue signal wait parsable quiet verbose test-only
    comment gpu-bind mem-bind no-kill use-min-nodes spread-job"""
)


@dataclass(frozen=True)
class SlurmScript(BatchScript):
    analysis: ScriptAnalysis = field(repr=False, compare=False)
    chosen: ScriptCommand = field(repr=False, compare=False)

    def side_effects(self, rewritten: str) -> list[str]:
        return list(side_effects(self.analysis, self.chosen, rewritten))

    def rewritten(
        self,
        layout: Layout,
        options: Sequence[str] | None = None,
        variables: Mapping[str, str] | None = None,
        wall_s: float | None = None,
        *,
        wrapper: Sequence[str] = (),
        arguments: Sequence[str] = (),
        node_gpus: int | None = None,
        node_memory_mb: int | None = None,
    ) -> str:
        change = ScriptChange(
            layout,
            options or (),
            variables or {},
            wall_s,
            wrapper,
            arguments,
            node_gpus,
            node_memory_mb,
        )
        return rewrite(self.analysis, self.chosen, self.launch, change)


def _submit_arguments(directives: Directives) -> Iterator[str]:
    for option in {each.name: each for each in directives.options}.values():
        if option.name == "gres":
            entries = option.value.text.split(",")
            if others := [each for each in entries if not re.match(r"(gres[/:])?gpu(:|$)", each)]:
                yield f"--gres={','.join(others)}"
        elif option.name not in _NOT_PASSED_ON:
            yield f"--{option.name}={option.value.text}".removesuffix("=")


def _gpu_type(analysis: ScriptAnalysis) -> str | None:
    asked = (each for each in analysis.directives.options if each.name in options.GPU_COUNTS)
    requests = [amounts.gpu_request(each, analysis.source) for each in asked]
    return next((each.type for each in reversed(requests) if each), None)


def _memory(analysis: ScriptAnalysis) -> tuple[int | None, int | None]:
    """Of a node, and of a CPU."""
    job, directives = analysis.job, analysis.directives
    of_node, of_cpu, of_gpu = (
        amounts.megabytes(option, analysis.source) if (option := directives.get(name)) else None
        for name in ("mem", "mem-per-cpu", "mem-per-gpu")
    )
    if of_cpu is not None and job.ranks_per_node:
        of_node = of_cpu * job.ranks_per_node * (job.cpus_per_rank or 1)
    elif of_gpu is not None and job.gpus_per_node:
        of_node = of_gpu * job.gpus_per_node
    return of_node, of_cpu


def _folder(launch: ScriptCommand, submitted_from: Path) -> str | None:
    value = launch.call.state.variables["PWD"].value
    if not value.is_known:
        return None
    folder = Path(value.text)
    return str(
        folder.relative_to(submitted_from) if folder.is_relative_to(submitted_from) else folder
    )


def _notes(analysis: ScriptAnalysis, launch: ScriptCommand) -> Iterator[str]:
    source, directives = analysis.source, analysis.directives
    omitted = left_out(analysis, launch)
    if "\r" in source.raw or source.raw.startswith("\ufeff"):
        yield "The file was saved for Windows, and sbatch will refuse it. `dos2unix` converts it."
    if not source.text.startswith("#!"):
        yield "sbatch will refuse the script unless its first line is `#!/bin/bash`."
    for line in directives.ignored:
        yield f"Line {line}: sbatch ignores a directive that is indented or follows a command."
    if task := given_variables(directives).get("SLURM_ARRAY_TASK_ID"):
        yield f"This is a job array. Task {task} is measured, and stands for the others."
    if (loop := launch.call.route.loop) is not None:
        yield f"Line {source.line(loop)}: only the first pass of this loop is measured."
    for each in analysis.commands[: analysis.commands.index(launch)]:
        is_run = each.is_work and not each.call.route.excludes(launch.call.route)
        is_run = is_run and each.call.statement["Cmd"].span not in omitted
        if is_run and not each.call.route.is_substituted:
            line, name = source.line(each.call.start), each.program[0].shown
            yield f"Line {line}: `{name}` runs in full, untimed, ahead of every measurement."
    if option := untold_ranks(launch):
        yield (
            f"Line {source.line(option.start)}: the value of `{option.shown}` cannot be told, so "
            f"the directives' number of tasks, {analysis.job.ranks}, is taken for today's ranks."
        )
    threads = launch.call.state.variables.get(OPENMP)
    if threads and threads.assignment and not threads.is_exported:
        line = source.line(threads.assignment.start)
        yield f"Line {line}: {OPENMP} is not exported, so the program is taken not to see it."
    for span, reason in omitted.items():
        yield f"Line {source.line(span.start)} is left out while measuring: {reason}."


def _refuse_own_ranks(analysis: ScriptAnalysis, launch: ScriptCommand) -> None:
    """Without a launcher, several tasks are of use only as the CPUs of one process's threads."""
    job = analysis.job
    cpus = (job.ranks or 1) * (job.cpus_per_rank or 1)
    if (job.nodes or 1) > 1:
        asked = f"{job.nodes} nodes"
    elif (job.ranks or 1) > 1 and analysis.layout(launch).threads != cpus:
        asked = f"{job.ranks} tasks"
    else:
        return
    raise analysis.source.refusal(
        launch.call.start,
        f"the job has {asked}, but this line has no srun or mpirun. If the program starts its own "
        "ranks, they cannot be varied. If it has threads, ask for one task and --cpus-per-task",
    )


def _other_work(analysis: ScriptAnalysis, launch: ScriptCommand) -> tuple[int, ...]:
    route, later = launch.call.route, analysis.commands[analysis.commands.index(launch) :]
    others = [each for each in analysis.commands if each.program and each is not launch]
    starts = [
        each.call.start
        for each in others
        if each.is_work
        or may_be_slow(each.program)
        or (each.program[0].text in ("source", ".") and each in later)
    ]
    starts += [] if route.loop is None else [route.loop]
    return tuple(sorted({analysis.source.line(start) for start in starts}))


def _has_other_runs(analysis: ScriptAnalysis, launch: ScriptCommand) -> bool:
    if launch.call.route.loop is not None or analysis.directives.get("array"):
        return True
    return any(
        each.is_work and (each.launcher or each.program[0].shown == launch.program[0].shown)
        for each in analysis.commands
        if each is not launch
    )


def _timeout_s(launch: ScriptCommand) -> float | None:
    line = "".join(f" {word.name}" for word in launch.call.words[: -len(launch.program)])
    if not (
        found := re.search(r" timeout(?: (?:-[sk]|--signal|--kill-after) \S+| -\S+)* (\S+)", line)
    ):
        return None
    if not (duration := re.fullmatch(r"([0-9]*\.?[0-9]+)([smhd]?)", found[1])):
        return 0
    return float(duration[1]) * {"m": 60, "h": 3600, "d": 86400}.get(duration[2], 1) or None


def _signal_lead_s(directives: Directives) -> int:
    if not (signal := directives.text("signal")):
        return 0
    return int(found[1]) if (found := re.search(r"@([0-9]+)$", signal)) else _USUAL_SIGNAL_LEAD_S


def read_script(
    path: Path, line: int | None = None, arguments: Sequence[str] = (), folder: Path | None = None
) -> SlurmScript:
    source = read_source(path)
    flags = shell_flags(source)
    analysis = analyse(source, Submission((folder or Path.cwd()).absolute(), arguments))
    directives, launch = analysis.directives, choose(analysis.commands, line, source)
    if option := directives.get("input") or directives.get("wrap"):
        cause = f"`{option.shown}` cannot be measured. Write it into the launch's own line"
        raise source.refusal(option.start, cause)
    if (option := untold_ranks(launch)) and not analysis.job.ranks:
        cause = f"the value of `{option.shown}` cannot be told, and no directive gives the tasks"
        raise source.refusal(option.start, f"{cause}. Write the number out")
    if launch.launcher is None:
        _refuse_own_ranks(analysis, launch)
    described, time = describe(analysis, launch), directives.get("time")
    memory_mb, memory_per_cpu_mb = _memory(analysis)
    state = launch.call.state
    return SlurmScript(
        path=path,
        text=source.raw,
        encoding=source.encoding,
        name=directives.text("job-name"),
        account=directives.text("account"),
        partition=directives.text("partition"),
        qos=directives.text("qos"),
        constraint=directives.text("constraint"),
        reservation=directives.text("reservation"),
        gpu_type=_gpu_type(analysis),
        memory_mb=memory_mb,
        memory_per_cpu_mb=memory_per_cpu_mb,
        submit_arguments=tuple(_submit_arguments(directives)),
        exclusive=directives.get("exclusive") is not None,
        wall_s=amounts.seconds(time, source) if time else None,
        is_login_shell="l" in flags,
        before=prelude(analysis, launch),
        before_template=prelude(analysis, launch, template_edits(launch, described.layout)),
        launch=described,
        variables={
            name: each.value.text
            for name, each in state.variables.items()
            if each.assignment and each.value.is_known
        },
        modules=tuple(state.modules),
        folder=_folder(launch, analysis.submission.folder),
        other_work=_other_work(analysis, launch),
        has_other_runs=_has_other_runs(analysis, launch),
        timeout_s=_timeout_s(launch),
        signal_lead_s=_signal_lead_s(directives),
        notes=tuple(_notes(analysis, launch)),
        analysis=analysis,
        chosen=launch,
    )


def read_launch(words: Sequence[str]) -> LaunchLine:
    """The words are taken as they are: the user's shell has expanded them already."""
    quoted, is_leading = [], True
    for word in words:
        found = re.match(r"[A-Za-z_]\w*=", word) if is_leading else None
        quoted.append(found[0] + shlex.quote(word[found.end() :]) if found else shlex.quote(word))
        is_leading = bool(found)
    source = ScriptText("the command", " ".join(quoted), has_lines=False)
    analysis = analyse(source, Submission(Path.cwd()))
    if not analysis.commands or not (launch := analysis.commands[-1]).program:
        raise BadInput("the command names no program to run")
    if launch.obstacle:
        raise BadInput(f"the command cannot be tuned: {launch.obstacle}")
    return describe(analysis, launch)
