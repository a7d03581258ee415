"""Launch a case apart from the user's files, and learn what its result depends on."""

import math
import os
import socket
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from joulefront import secrets
from joulefront.cases.case import Case
from joulefront.cases.fingerprint import CHANGED
from joulefront.cases.plan import Plan
from joulefront.cases.staleness import own_outputs
from joulefront.files import digest
from joulefront.launch import dependencies, outputs
from joulefront.launch.command import Command
from joulefront.launch.file_trace import LISTED, READ, STARTED, FileTrace
from joulefront.launch.mirror import Mirror
from joulefront.launch.observe import Observation
from joulefront.launch.workspace import LaunchPlace, Workspace
from joulefront.schedulers import JOB_OUTPUTS
from joulefront.store.dependencies import PRESENT, Depended, FileState, Inputs
from joulefront.store.journal import Writer
from joulefront.store.records import STOPPED, TRIAL

_NOTABLE_COPY_BYTES = 4 * 2**20
# A launch this much shorter than the first, which left a file that it had looked for, has resumed.
_RESUMED_SHARE, _RESUMED_LEAST_S = 0.25, 0.3
_NOTABLE_SHARE = 0.02
_SLOWED = "it opens files so often that guarding them added over 2% to its time"
_MOST_JOBS, _LAST_WRITE_S = 200, 0.1
_PROTECTED = (
    "it tried to change or remove {}, which is yours and lies outside the study's folder. The file "
    "is unharmed. Use a relative path, or a new folder"
)
_NO_INPUTS = ("config/config.yaml", "nohup.out", *JOB_OUTPUTS)


class Isolation:
    """A case's first launch has all its calls traced, and later ones only their writes."""

    def __init__(self, plan: Plan, workspace: Workspace, writer: Writer) -> None:
        self._plan, self._workspace, self._writer = plan, workspace, writer
        self._study = workspace.study
        self._untraced: dict[str, str] = {}  # why, by program
        self._diverted: set[str] = set()  # programs whose reading calls must be traced too
        self._watched: dict[str, list[FileState]] = {}  # by subject, once this job has traced it
        self._first_s: dict[str, tuple[float, str]] = {}  # by case id, with the file that it left
        self._resuming: dict[str, tuple[float, str]] = {}  # the same, by program, once it shows
        times = [*plan.history.job_times[-_MOST_JOBS:], (time.time(), math.inf)]
        pairs = (f"{start:.3f} {end + _LAST_WRITE_S:.3f}" for start, end in times)
        self._protection = {"JOULEFRONT_OUR_TIMES": " ".join(pairs)}
        self._copied: set[str] = set()
        self._hidden: dict[str, dict[str, str]] = {}  # by program

    def launch(
        self, case: Case, phase: str, observe: Callable[[Command, LaunchPlace], Observation]
    ) -> Observation:
        """Launch the case. If tracing or copying its files slowed or stopped it, launch again."""
        plan, workspace, program = self._plan, self._workspace, case.program
        subject = plan.subject(case) if phase != TRIAL else None
        learns = subject is not None and self._must_learn(subject, phase)
        while True:
            calls = "all" if learns or program in self._diverted else "writes"
            mirror = None
            if case.is_building:
                workspace.clear()
            elif not case.builtin:
                mirror = workspace.mirror(is_guarded=program not in self._untraced)
            if program in self._untraced or not (mirror or learns):
                calls = ""
            command = plan.target.command(case)
            command, place = workspace.enter(command, mirror, calls, self._own_outputs(case))
            # Such a program is a real job, whose paths may well lead to real results.
            if calls and (case.settings.is_searched or case.before or case.after):
                place = replace(place, tracing={**place.tracing, **self._protection})
            seen = observe(command, place)
            trace, private = seen.files, set[str]()
            if mirror:
                folder = outputs.folder_of(plan.study.results, program, case.case_id)
                trace, private = workspace.leave(mirror, trace, folder)
            if not self._was_disturbed(program, phase, calls, trace):
                break
        has_failed = seen.outcome not in ("ok", STOPPED)
        if name := trace.denied or (trace.read_only if has_failed else ""):
            seen.outcome, seen.reason = "failed", _PROTECTED.format(name)
        if subject:
            if learns:
                self._learn(case, subject, seen, trace, private, mirror)
            self._check(case, subject, seen)
        if (
            mirror  # a built-in benchmark is not guarded, and opens its files at start-up
            and phase != "warmup"
            and trace.busy_s > max(_NOTABLE_SHARE * seen.usage.time_s, 0.05)
        ):
            seen.warnings.append(_SLOWED)
        if why := self._untraced.get(program):
            seen.warnings.append(f"its files were not traced, because {why}")
        return seen

    def _must_learn(self, subject: str, phase: str) -> bool:
        """Tracing all calls takes time, so a launch that counts does so only if no other has."""
        is_known = any(each.is_complete for each in self._plan.revisions.records(subject))
        return not is_known or (phase in ("warmup", "build") and subject not in self._watched)

    def _was_disturbed(self, program: str, phase: str, calls: str, trace: FileTrace) -> bool:
        if trace.stopped:
            self._untraced[program] = trace.stopped
            return True
        if trace.diverted:
            self._diverted.add(program)
            if calls != "all":
                return True
        copied_bytes = sum(map(_size, trace.copied - self._copied))
        self._copied |= trace.copied
        return phase != "warmup" and copied_bytes > _NOTABLE_COPY_BYTES

    def _named(self, case: Case) -> set[str]:
        words = [case.build.script] if case.is_building and case.build else case.argv
        words = [*words, case.before, case.after]
        return dependencies.named_in([*words, *case.env.values()], self._study)

    def _own_outputs(self, case: Case) -> set[str]:
        if case.program not in self._hidden:
            self._hidden[case.program] = own_outputs(self._plan, case.program)
        if not (found := self._hidden[case.program]):
            return set()
        named = self._named(case)
        paths = {name: os.path.normpath(self._study / name) for name in found}
        # One that only this case names is its input, as the restart file of a second stage is.
        return {path for name, path in paths.items() if path not in named or name in found[name]}

    def _learn(
        self,
        case: Case,
        subject: str,
        seen: Observation,
        trace: FileTrace,
        private: set[str],
        mirror: Mirror | None,
    ) -> None:
        plan, named = self._plan, self._named(case)
        is_traced = not trace.incomplete
        if not is_traced:
            shown = self._possible_inputs(mirror) if case.program in self._untraced else ()
            programs = [path for path in case.inputs if path.is_file() and os.access(path, os.X_OK)]
            trace = FileTrace.merged([trace, dependencies.guessed([*named, *shown], programs)])
        hidden = self._own_outputs(case)
        created = {n for n in trace.written & private if n in hidden or _was_absent(n, mirror)}
        created -= trace.read_back & trace.used.keys()  # such as defaults, where no file gave any
        trace.used = {name: use for name, use in trace.used.items() if name not in created}
        files = dependencies.states(
            trace, self._study, named, ours=self._workspace.ours, private=private
        )
        results = os.path.relpath(plan.study.results.resolve(), self._study)
        files = [s for s in files if (s.path, s.use) != (results, LISTED) or results == "."]
        if mirror:
            files = [_as_copied(state, self._study, mirror) for state in files]
        # A program may try each of its arguments as a path, a password too.
        relative = sorted(os.path.relpath(name, self._study) for name in created)
        paths = "\0".join([*relative, *(state.path for state in files)])
        harmless = set(secrets.blank(paths).split("\0"))
        files = [state for state in files if state.size >= 0 or state.path in harmless]
        inputs = Inputs("", socket.gethostname(), 0, files, plan.revisions.environment, is_traced)
        inputs.created = [name for name in relative if name in harmless]
        inputs.inputs_id, inputs.time = digest(msgspec.to_builtins(inputs)), time.time()
        is_ok = seen.outcome in ("ok", STOPPED)
        record = Depended(subject, plan.revisions.number(subject), inputs.inputs_id, is_ok)
        if inputs.inputs_id not in plan.history.inputs:
            self._writer.append(inputs)
            plan.history.inputs[inputs.inputs_id] = inputs
        if record not in plan.history.depended[subject]:
            self._writer.append(record)
            plan.history.depended[subject].append(record)
        if is_ok:
            self._watched[subject] = list(filter(_is_watched, files))
        if seen.outcome == "ok" and mirror:
            self._note_leftover(case, seen, trace, private)

    def _possible_inputs(self, mirror: Mirror | None) -> Iterable[str]:
        results = self._plan.study.results.resolve()
        for name in mirror.files() if mirror else ():
            is_result = results != self._study and dependencies.is_within(name, results)
            if not (is_result or any(map(Path(name).match, _NO_INPUTS))):
                yield name

    def _note_leftover(
        self, case: Case, seen: Observation, trace: FileTrace, private: set[str]
    ) -> None:
        """Note a file that the launch left outside the mirror, unless it looks like a cache."""
        for name in sorted((trace.written & trace.used.keys()) - private - trace.read_back):
            if "/." not in name and "cache" not in name and _size(name) >= 0:
                self._first_s.setdefault(case.case_id, (seen.usage.time_s, name))

    def _check(self, case: Case, subject: str, seen: Observation) -> None:
        if seen.outcome not in ("ok", STOPPED) or case.is_building:
            return
        if subject not in self._watched:
            known = self._plan.revisions.inputs(subject)
            self._watched[subject] = [s for each in known for s in each.files if _is_own(s)]
        # Only the program's very first launch is whole, so that one is held against all its cases.
        own = self._first_s.get(case.case_id, (0, ""))
        first_s, leftover = self._resuming.get(case.program, own)
        most_s = min(_RESUMED_SHARE * first_s, first_s - _RESUMED_LEAST_S)
        has_resumed = (
            seen.usage.time_s < most_s and not case.settings.full_steps
        )  # probes differ in length
        if changes := dependencies.changes(self._watched[subject], self._study):
            seen.outcome, seen.reason = "failed", f"{CHANGED}: {changes[0]}"
        elif has_resumed:
            self._resuming[case.program] = first_s, leftover
            seen.outcome = "failed"
            seen.reason = (
                f"it resumed from {leftover}, which an earlier launch left outside the study's "
                "folder. Remove that file, and have the program write it by a relative path"
            )


def _size(name: str) -> int:
    """The size of a regular file, or -1 for anything else."""
    with suppress(OSError):
        return Path(name).stat().st_size if Path(name).is_file() else -1
    return -1


def _was_absent(name: str, mirror: Mirror | None) -> bool:
    return not (os.path.lexists(name) or (mirror and mirror.is_outdated(name)))


def _is_own(state: FileState) -> bool:
    return state.size >= 0 and state.use in (READ, STARTED) and not state.path.startswith("/")


def _is_watched(state: FileState) -> bool:
    """Only the study's inputs and code must stay the same during a launch. A log may grow."""
    is_code = state.use == STARTED or (state.use == READ and ".so" in Path(state.path).name)
    return _is_own(state) or (state.size >= 0 and is_code)


def _as_copied(state: FileState, study: Path, mirror: Mirror) -> FileState:
    """If the launch saw an earlier version, neither a later file nor its absence may match."""
    if state.size != PRESENT and mirror.is_outdated(os.path.normpath(study / state.path)):
        return msgspec.structs.replace(state, size=max(state.size, 0), modified_ns=0, digest="")
    return state
