"""A digest of everything but its factors that a case's result depends on."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from joulefront.cases.case import Case
from joulefront.config.site import DEFAULT_MPI, Site
from joulefront.errors import BadInput
from joulefront.files import digest
from joulefront.launch.dependencies import content_digest, signature
from joulefront.machine.mpi import identify, own_tool
from joulefront.native.build import c_compiler, compiler_version, tuned_flags

CHANGED = "the program or one of its inputs changed while it was measured"

_SYSTEM_FOLDERS = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/libexec/")


def files_of(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found: list[Path] = []
    for folder, _, names in os.walk(path):
        if "__pycache__" not in (parent := Path(folder)).parts:
            found += filter(Path.is_file, map(parent.joinpath, names))
    return sorted(found)


def _contents(path: Path) -> str:
    try:
        return digest([(str(f.relative_to(path)), content_digest(f)) for f in files_of(path)])
    except OSError as error:
        raise BadInput(f"{error.filename}: {error.strerror}") from None


def _signatures(path: Path) -> list[tuple[int, ...]]:
    return [signature(file) for file in files_of(path)]


def _toolchain() -> list[object]:
    return [compiler_version(c_compiler()), tuned_flags()]


class Fingerprints:
    """Fingerprints at one moment: each file is examined once.

    A compute node's compiler and system files can differ from the login node's, and yet both must
    arrive at one fingerprint. So `system` remembers them as they were where the study was resolved.
    """

    def __init__(self, site: Site, system: dict[str, str]) -> None:
        self._site, self._system = site, system
        self._input = cache(self._input_digest)

    def _remembered(self, key: str, find: Callable[[], object]) -> str:
        if key not in self._system:
            self._system[key] = digest(find())
        return self._system[key]

    def of(self, case: Case, node_type: str, generation: int) -> str:
        """`generation` counts how often the case was to be measured again."""
        # A benchmark is the same wherever its Python is installed.
        command: object = case.argv
        if case.builtin:
            command = [case.argv[1:], self._remembered("cc", _toolchain)]
        inputs = [self._input(path) for path in case.inputs]
        env = case.env
        if case.build:  # and a built program wherever its results folder lies
            place = str(case.build.folder)
            command = [[word.replace(place, "{build}") for word in case.argv], case.build.recipe]
            env = {name: text.replace(place, "{build}") for name, text in env.items()}
        software = [self._remembered_mpi(case.mpi), self._site.modules]
        return digest([case.case_id, command, env, inputs, software, node_type, generation])

    def of_build(self, case: Case) -> str:
        """Changes when the case's program must be built again."""
        assert case.build
        software = [self._remembered_mpi(case.mpi), self._site.modules]
        inputs = [self._input(path) for path in case.inputs]
        return digest([case.build.script, str(case.build.folder), inputs, software])

    def _remembered_mpi(self, name: str | None) -> str | None:
        return name and self._remembered(f"mpi {name}", lambda: self._mpi(name))

    def _input_digest(self, path: Path) -> str:
        if str(path).startswith(_SYSTEM_FOLDERS):
            return self._remembered(str(path), lambda: _contents(path))
        return _contents(path)

    def _mpi(self, name: str) -> list[str]:
        program, *arguments = self._site.launcher_of(name)
        if not (launcher := identify(program)).is_step:
            return [str(launcher), *arguments]
        # A new version of the scheduler is no reason to measure again; a new library behind it is.
        own = own_tool("mpiexec") if name == DEFAULT_MPI else None
        library = identify(own) if own else launcher
        return [launcher.family, *arguments, *([] if library.is_step else [str(library)])]


class InputWatch:
    """Tells whether a case's files are still those that it began with."""

    def __init__(self) -> None:
        self._seen: dict[Path, tuple[list[tuple[int, ...]], str]] = {}

    def note(self, case: Case) -> None:
        for path in set(case.inputs) - self._seen.keys():
            self._seen[path] = _signatures(path), _contents(path)

    def have_changed(self, case: Case) -> bool:
        try:
            return any(map(self._has_changed, case.inputs))
        except (OSError, BadInput):
            return True

    def _has_changed(self, path: Path) -> bool:
        signatures, contents = self._seen[path]
        if (now := _signatures(path)) != signatures:
            if _contents(path) != contents:
                return True
            self._seen[path] = now, contents
        return False
