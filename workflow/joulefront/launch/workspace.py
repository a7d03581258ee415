"""Where one job's launches run, so that each starts from the same state and changes no file."""

import os
import re
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from joulefront.errors import JoulefrontError
from joulefront.files import cache_folder, private_temp_folder
from joulefront.launch import file_trace
from joulefront.launch.command import Command
from joulefront.launch.dependencies import is_within
from joulefront.launch.file_trace import FileTrace
from joulefront.launch.mirror import OUR_FOLDERS, Mirror, remove
from joulefront.launch.outputs import Outputs
from joulefront.machine.disks import require_room

_MARKER = ".made-by-joulefront"
_STAYS = re.compile(r"HOME|TMPDIR|XDG_.*|JOULEFRONT_.*|SLURM_CONF|LD_PRELOAD")
_SPECIAL = re.compile(r"[^\w/.+-]")
_NAMES_THE_FOLDER = ("PWD", "SLURM_SUBMIT_DIR", "PBS_O_WORKDIR")


@dataclass(frozen=True)
class LaunchPlace:
    """Where a launch runs, and how its files are traced."""

    folder: Path | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    tracing: Mapping[str, str] = field(default_factory=dict)  # for the supervisor of each rank
    unset: Collection[str] = ()  # inherited variables that the launch does not get
    wrapper: Sequence[str] = ()  # a command that sets limits, and then becomes the launcher


class Workspace:
    def __init__(self, results: Path, name: str, sysfs: Path) -> None:
        """No two jobs with one `name` run at a time, so what is there was left by a killed one."""
        self.study = Path.cwd()
        self._results, self._sysfs = results.resolve(), sysfs.resolve()
        self._work = self._results / "work" / name
        self._mirrors: dict[bool, Mirror] = {}
        if (
            self._work.exists()
            and any(self._work.iterdir())
            and not (self._work / _MARKER).exists()
        ):
            raise JoulefrontError(f"{self._work} is needed for launches: move your files out of it")
        self.clear()
        folders = [Path(tempfile.gettempdir()).resolve(), private_temp_folder().resolve()]
        folders += [cache_folder("").resolve(), self._results / "build", self._results / "work"]
        folders.append(self._sysfs)  # its files are the machine's live state
        self._shared = [str(each) for each in folders if self.study in each.parents]
        others = "|".join(re.escape(each.removeprefix(str(self.study))) for each in self._shared)
        self._own_paths = re.compile(
            rf"(?<![\w./~+-]){re.escape(str(self.study))}(?![\w.~+-])(?!(?:{others or '(?!)'})\b)"
        )

    @property
    def ours(self) -> list[Path]:
        """Folders whose files are no program's input."""
        names = (*OUR_FOLDERS, "logs", "tables", "figures", "report.html", "knowledge.ttl")
        return [*(self._results / name for name in names), private_temp_folder(), self._sysfs]

    def clear(self) -> None:
        """The next launch sees the study's folder as it is then."""
        self._mirrors.clear()
        for path in sorted(self._work.glob("*"), key=lambda path: path.name == _MARKER):
            remove(path)
        remove(self._work)

    def mirror(self, is_guarded: bool) -> Mirror:
        if is_guarded not in self._mirrors:
            self._work.mkdir(parents=True, exist_ok=True)
            (self._work / _MARKER).touch()
            root = self._work / ("linked" if is_guarded else "copied")
            self._mirrors[is_guarded] = Mirror(
                root, self.study, is_guarded, partial(self._moved, root)
            )
        return self._mirrors[is_guarded]

    def enter(
        self, command: Command, mirror: Mirror | None, calls: str, hidden: Collection[str]
    ) -> tuple[Command, LaunchPlace]:
        """The command as it runs in the mirror, if any. `calls` are those to trace, if any."""
        tracing = {file_trace.VARIABLE: calls} if calls else {}
        if not mirror:
            return command, LaunchPlace(tracing=tracing)
        mirror.hide(hidden)
        tracing |= {
            "JOULEFRONT_MIRROR": mirror.root,
            "JOULEFRONT_STUDY": mirror.study,
            "JOULEFRONT_SHARED": "\t".join(self._shared),
        }
        moved = partial(self._moved, Path(mirror.root))
        variables = {
            name: new
            for name, text in os.environ.items()
            if not _STAYS.fullmatch(name) and (new := moved(text)) != text
        }
        variables |= {name: str(mirror.folder) for name in _NAMES_THE_FOLDER if self._is_here(name)}
        if Path(tempfile.gettempdir()).resolve() == self.study:  # the launcher's files are shared
            variables["TMPDIR"] = str(private_temp_folder())
        own = {name: moved(text) for name, text in command.variables.items()}
        command = replace(command, argv=list(map(moved, command.argv)), variables=own)
        command = replace(command, before=moved(command.before), after=moved(command.after))
        variables = {name: text for name, text in variables.items() if name not in own}
        return command, LaunchPlace(mirror.folder, variables, tracing)

    def _is_here(self, variable: str) -> bool:
        return variable in os.environ and Path(os.environ[variable]).resolve() == self.study

    def _moved(self, root: Path, text: str) -> str:
        """With the mirror in place of the study's folder, unless that could split a shell word."""
        if set(_SPECIAL.findall(str(root))) - set(_SPECIAL.findall(str(self.study))):
            return text
        return self._own_paths.sub(lambda _: f"{root}{self.study}", text)

    def leave(self, mirror: Mirror, trace: FileTrace, outputs: Path) -> tuple[FileTrace, set[str]]:
        """Keep the launch's outputs, and put the mirror back.

        Returns the trace by the real paths, and those of them that the launch had a copy of.
        """
        real = mirror.real_path
        private = {
            real(name)
            for name in [*trace.used, *trace.written, *trace.copied]
            if is_within(name, mirror.root) or is_within(name, self.study)
        }
        by_name = (FileTrace({real(name): use}) for name, use in trace.used.items())
        trace = replace(
            trace,
            used=FileTrace.merged(by_name).used,
            written=set(map(real, trace.written)),
            read_back=set(map(real, trace.read_back)),
            copied=set(map(real, trace.copied)),
        )
        if trace.incomplete or not private.isdisjoint(trace.written):
            require_room(self._work)  # a program may not notice that its output was cut
        changed = (trace.written | trace.copied) & private
        is_inside = not trace.incomplete and all(is_within(name, self.study) for name in changed)
        kept = Outputs(outputs, self.study)
        try:
            mirror.restore(kept.keep, trace.written, trace.copied, is_inside)
        finally:
            kept.finish()
        return trace, private
