"""`before` and `after`: scripts around a launch, on one node and outside its time.

Reference: rules, Before and after
These scripts run on the job's first node, with `SLURM_NTASKS` and similar variables set for the
case. As in a batch script, only the last exit status counts unless you use `set -e`. Any status but
0 fails the launch. `after` also runs when the launch failed or was stopped.

`ulimit` and `umask` carry over from `before`, like its variables, but `env`, `OMP_NUM_THREADS` and
the binding take precedence. To use one of its variables in `run`, add `shell: true`. `sbatch`,
`salloc`, `scancel` and any `scontrol` but `show` do nothing, in the launch too.

If `before` changes to a folder outside the study, the launch is refused if that folder holds older
files. Otherwise, what the launch creates there is removed afterwards.
"""

import os
import re
import shlex
import stat
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from joulefront import secrets
from joulefront.launch import file_trace, process
from joulefront.launch.command import Command
from joulefront.launch.crash import crash
from joulefront.launch.dependencies import is_within
from joulefront.launch.file_trace import FileTrace
from joulefront.launch.observe import Observation
from joulefront.launch.workspace import LaunchPlace
from joulefront.store.records import STOPPED
from joulefront.units import format_duration

# The script runs as it would at the top of a batch script. Its own exit trap waits for `after`.
_SHELL = r"""
_jf_script=$1 _jf_folder=$2
set --
_jf_save() {
  command -p env -0 > "$_jf_folder/env"
  {
    for _jf_kind in c d f l m n s u v; do echo "ulimit -S -$_jf_kind $(ulimit -S -$_jf_kind)"; done
    umask -p
  } > "$_jf_folder/$1.limits"
}
if [[ $_jf_script == *module* ]] && ! type module &> /dev/null; then . /etc/profile &> /dev/null; fi
eval "$JOULEFRONT_GUARD"
_jf_save first
set -a
eval "$_jf_script"
{ _jf_status=$?; set +aeux; } 2> /dev/null
if [[ $JOULEFRONT_KEEP_TRAP ]]; then trap -p EXIT > "$_jf_folder/trap"; trap - EXIT; fi
pwd -P > "$_jf_folder/folder"
_jf_save last
exit $_jf_status
"""
_NOT_CARRIED = ("_jf_", "BASH_FUNC__jf_", "JOULEFRONT_", "SHLVL", "OLDPWD")
_REMOVES = re.compile(r"(?<![\w./-])(rm|mv|--delete\S*|-delete)(?=\s|$)")
_CLOCK_SLACK_S = 2.0  # between this node and a file server


@dataclass(frozen=True)
class Surroundings:
    """What a batch job would give its script, and what keeps that script from submitting jobs."""

    environment: Mapping[str, str]
    layout_variables: Mapping[str, str]  # such as the number of tasks
    job_id_names: Sequence[str]
    guard: str  # bash


class _Script:
    """One run of a script, and the state in which it left its shell."""

    def __init__(
        self,
        name: str,
        text: str,
        environment: Mapping[str, str],
        place: LaunchPlace,
        most_s: float,
    ) -> None:
        with tempfile.TemporaryDirectory(prefix="launch-") as folder:
            scratch = Path(folder).absolute()
            argv = ["bash", "-c", _SHELL, name, text, str(scratch)]
            self.finished = process.run(
                argv, {**environment, **place.tracing}, scratch, most_s, folder=place.folder
            )
            self._saved = {path.name: os.fsdecode(path.read_bytes()) for path in scratch.iterdir()}
            self.trace = FileTrace.read(scratch / f"launch.json{file_trace.SUFFIX}")
        self.trace.busy_s = 0.0  # it is not timed
        self.trace.used = {
            n: use for n, use in self.trace.used.items() if not is_within(n, scratch)
        }
        self.trace.written = {n for n in self.trace.written if not is_within(n, scratch)}
        self.failure = crash([self.finished.usage.code], self.finished.output)
        if self.finished.timed_out:
            self.failure = f"still running after {format_duration(most_s)}"
        self._tracing = place.tracing
        self.failure = self.failure and f"`{name}` failed: {self.failure}"

    @property
    def has_ended_early(self) -> bool:
        return "last.limits" not in self._saved

    @property
    def folder(self) -> Path:
        """One in the study's own folder, reached by another name, is taken in the mirror."""
        name = self._saved["folder"].removesuffix("\n")
        root, study = (self._tracing.get(f"JOULEFRONT_{each}") for each in ("MIRROR", "STUDY"))
        is_real = root and study and is_within(name, study) and not is_within(name, root)
        return Path(f"{root}{name}" if is_real else name)

    def is_outside(self, name: str) -> bool:
        """Whether the path is a real one, and not the mirror's or the study's."""
        ours = [self._tracing.get(f"JOULEFRONT_{each}", "/") for each in ("MIRROR", "STUDY")]
        return not any(is_within(os.path.realpath(name), each) for each in ours)

    @property
    def exit_trap(self) -> str:
        return self._saved.get("trap", "")

    @property
    def limits(self) -> str:
        """The commands that set the limits and the mask which the script has changed."""
        first, last = (self._saved[f"{when}.limits"].splitlines() for when in ("first", "last"))
        return "".join(f"{line}\n" for line in last if line not in first)

    def variables(self, given: Mapping[str, str]) -> tuple[dict[str, str], set[str]]:
        """Those that differ now from the ones that it was given, and those that it has unset."""
        entries = (entry.partition("=") for entry in self._saved["env"].split("\0") if entry)
        now = {name: value for name, _, value in entries if not name.startswith(_NOT_CARRIED)}
        changed = {name: v for name, v in now.items() if given.get(name) != v and name != "_"}
        unset = {name for name in given.keys() - now.keys() if not name.startswith(_NOT_CARRIED)}
        return changed, unset


class Untimed:
    """Surrounds one job's launches with their scripts."""

    def __init__(self) -> None:
        self._staging: set[Path] = set()  # folders outside the mirror that held nothing of a user's

    def around(
        self,
        command: Command,
        place: LaunchPlace,
        surroundings: Surroundings,
        timeout_s: float,
        launch: Callable[[Command, LaunchPlace], Observation],
    ) -> Observation:
        """`launch` gets the command and the place as `before` left them."""
        given = {**surroundings.environment, **place.variables, **surroundings.layout_variables}
        given["JOULEFRONT_GUARD"] = surroundings.guard
        if not given.get(
            surroundings.job_id_names[0]
        ):  # an empty one would make a job's own folder its parent
            given |= dict.fromkeys(surroundings.job_id_names, str(900_000_000 + os.getpid()))
        began, keep = time.time(), {"JOULEFRONT_KEEP_TRAP": "1"}
        is_guarded = file_trace.VARIABLE in place.tracing
        risky = not is_guarded and _REMOVES.search(f"{command.before}\n{command.after}")
        before = _Script("before", "" if risky else command.before, given | keep, place, timeout_s)
        failure: str | None = before.failure or (before.trace.denied and "it was kept from a file")
        if risky:
            failure = f"`{risky[0]}` is not run, since files cannot be traced and guarded here"
        if failure := failure or self._objection(before, place, began):
            output = secrets.blank(before.finished.output, [command.before], command.variables)
            outcome = "timeout" if before.finished.timed_out else "failed"
            usage = before.finished.usage
            return Observation(
                usage, output, [], outcome=outcome, reason=failure, staged=before.trace
            )
        changed, unset = before.variables(given)
        ids = {
            n: given.get(n, "") for n in surroundings.job_id_names if n in " ".join(command.argv)
        }
        for_ranks = {} if command.is_step else {**surroundings.layout_variables, **ids}
        changed["PWD"] = str(before.folder)
        command = replace(command, variables=changed | command.variables)
        limits = ["bash", "-c", f'{before.limits}exec "$@"', "limits"] if before.limits else []
        there = replace(
            place,
            folder=before.folder,
            variables={name: text for name, text in place.variables.items() if name not in changed},
            tracing={**for_ranks, **place.tracing},
            unset=unset - command.variables.keys(),
            wrapper=limits,
        )
        had = set(before.folder.rglob("*")) if before.folder in self._staging else None
        seen = launch(command, there)
        seen.staged = before.trace
        if before.finished.usage.survivors:
            seen.warnings.append("what `before` had left running was ended before the launch")
        if command.after or before.exit_trap:
            left = {name: text for name, text in given.items() if name not in unset}
            text = f"{before.limits}{before.exit_trap}{command.after}"
            _add_after(
                seen, _Script("after", text, left | command.variables, there, timeout_s), command
            )
        if had is not None:  # so that the next launch does not resume from this one's checkpoint
            written = seen.files.written
            for path in sorted(set(before.folder.rglob("*")) - had, reverse=True):
                with suppress(OSError):
                    if str(path) in written:
                        path.rmdir() if path.is_dir() and not path.is_symlink() else path.unlink()
        _remove_job_folders(before, seen.files.written, given[surroundings.job_id_names[0]])
        return seen

    def _objection(self, before: _Script, place: LaunchPlace, began: float) -> str | None:
        """Outside the mirror, a launch could overwrite the results of the user's real runs."""
        if before.has_ended_early:
            return "`before` exited ahead of its end, so the launch would never be reached"
        folder, root = before.folder, place.tracing.get("JOULEFRONT_MIRROR")
        if not root or is_within(str(folder), root) or folder in self._staging:
            return None
        is_temporary = folder.stat().st_mode & stat.S_ISVTX or folder.samefile(
            tempfile.gettempdir()
        )
        older = _files_older_than(folder, began - _CLOCK_SLACK_S)
        if not is_temporary and (name := next(older, None)):
            return (
                f"`before` leads to {shlex.quote(str(folder))}, outside the study's folder, where "
                f"a launch could overwrite {os.path.relpath(name, folder)}. Put the study in that "
                "folder, or have `before` make a new one"
            )
        self._staging.update([] if is_temporary else [folder])
        return None


def _remove_job_folders(before: _Script, written: set[str], job_id: str) -> None:
    """Remove what was written in the folders that `before` made for the job, so it can again."""
    folders = [
        name
        for name in before.trace.new_folders
        if (job_id in Path(name).name or Path(name) == before.folder)
        and Path(name).is_dir()
        and not Path(name).is_symlink()
        and before.is_outside(name)
    ]
    for name in sorted(written, reverse=True):
        if any(is_within(name, folder) for folder in folders):
            with suppress(OSError):
                Path(name).rmdir() if Path(name).is_dir() else Path(name).unlink()


def _files_older_than(folder: Path, moment: float) -> Iterator[Path]:
    for path in (Path(top, name) for top, _, names in os.walk(folder) for name in names):
        with suppress(FileNotFoundError):  # another job may be at work in the folder
            if path.lstat().st_ctime < moment:
                yield path


def _add_after(seen: Observation, after: _Script, command: Command) -> None:
    """Its output is read for `check` and `metrics`. A stopped probe may lack the files it needs."""
    seen.output += secrets.blank(after.finished.output, [command.after], command.variables)
    made = seen.files.written
    after.trace.used = {name: use for name, use in after.trace.used.items() if name not in made}
    seen.staged = FileTrace.merged([seen.staged, after.trace])
    if after.failure and seen.outcome == "ok":
        seen.outcome, seen.reason = "failed", after.failure
    elif after.failure and seen.outcome == STOPPED:
        seen.warnings.append(f"once its probe was stopped, {after.failure}")
