"""Whether the environment has changed in a way that a launch could notice."""

import mmap
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from joulefront import secrets
from joulefront.files import digest
from joulefront.launch.file_trace import READ, STARTED
from joulefront.store.dependencies import Inputs

# These differ between two logins, terminals or jobs, and say nothing about the work.
_VOLATILE = re.compile(
    r"""_|__.*|(OLD)?PWD|SHLVL|SHELL|HOST(NAME)?|REMOTEHOST|MAIL|TZ|TMP(DIR)?|MOTD_SHOWN|(NO_|L?S_)COLORS?
    |.*DISPLAY|XAUTHORITY|WINDOW(ID|PATH)|STY|COLOR(TERM|FGBG)|TERM(CAP|INFO|_.*)?|PS[0-4]
    |PROMPT_.*|HIST(FILE|SIZE|CONTROL).*|LESS.*|PAGER|EDITOR|VISUAL|BROWSER|KRB5CCNAME|INVOCATION_ID
    |JOURNAL_STREAM|LC_(CTYPE|TERMINAL.*)|.*_(SESSION|TTY|SOCK|SOCKET|PID)(_?ID)?
    |(SSH|XDG|DBUS|TMUX|VTE|GNOME|KDE|KONSOLE|VSCODE|SUDO|SYSTEMD|GPG|BASH_FUNC|PYTEST)(_.*)?
    |(SLURMD?|SRUN|SBATCH|SALLOC|PBS|LSB|PMIX?|SNAKEMAKE)_(?!MCA_|MPI_TYPE|HINT|CPU_FREQ).*
    |MAKEFLAGS|MAKELEVEL|MFLAGS|MAKEOVERRIDES|MAKE_TERM.*|JOULEFRONT_(?!CFLAGS).*
    |(I_MPI_)?HYDRA_(BOOTSTRAP|LAUNCHER).*|(OMPI|PRTE)_MCA_plm_slurm_args
    |(GOTO|OPENBLAS|MKL|NUMEXPR)_NUM_THREADS|VECLIB_MAXIMUM_THREADS""",
    re.VERBOSE,
)
# Terminals, ssh and tools set these too, so they count only where the user's own files name them.
_COMMON_WORDS = re.compile(r"ARGS|COLUMNS|ENVIRONMENT|LINES|TEMP|WINDOW|LANG(UAGE)?|LC_(?!ALL).*")
_SET_FOR_EACH_JOB = re.compile(
    r"(CUDA|ROCR|HIP)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK"
)
# The loader, the launcher and the MPI library read these, often under names that they put together.
OF_RUNTIMES = re.compile(
    r"(LD|GLIBC|MALLOC|G?OMP|KMP|OMPI|PRTE|PMIX|OPAL|I_MPI|MPIR?|MPICH|MV2|HYDRA|UC[XC]|FI|PSM\d?"
    r"|HWLOC|N[CV]CL|CUDA|SLURM|JOULEFRONT)_"
)
# For these lists of folders, what counts is the file that they lead to.
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH")
_PACKED = (".jar", ".pyz", ".zip", ".egg", ".sif", ".simg")  # their text cannot be searched
_LARGEST_SEARCHED_BYTES = 2**28  # a larger file that is no code is data


def snapshot(environment: Mapping[str, str]) -> dict[str, str]:
    """Digests of the values. Secrets are left out, since a short one could be guessed from that."""
    in_job = "SLURM_JOB_ID" in environment
    return {
        name: text if name in _SEARCH_PATHS else digest(text)
        for name, text in sorted(environment.items())
        if not (_VOLATILE.fullmatch(name) or secrets.is_secret(name, text) or secrets.find(text))
        and not (in_job and _SET_FOR_EACH_JOB.fullmatch(name))
    }


class VariableChanges:
    """Compares the environments of earlier launches with the present one."""

    def __init__(self, now: Mapping[str, str], folder: Path) -> None:
        self._now, self._folder = now, folder
        self._mentions = cache(self._file_mentions)

    def since(self, inputs: Inputs, words: Sequence[str], overridden: Collection[str]) -> list[str]:
        """`words` are the command's, and `overridden` the variables that it sets itself."""
        then = inputs.variables
        found: list[str] = []
        for name in sorted((then.keys() | self._now.keys()) - set(overridden)):
            if then.get(name) == self._now.get(name):
                continue
            if name in _SEARCH_PATHS:
                found += self._other_finds(name, inputs)
            elif self._could_be_read(name, inputs, words):
                how = (
                    "is new"
                    if name not in then
                    else "has changed"
                    if name in self._now
                    else "is gone"
                )
                found.append(f"the variable {name} {how}")
        return found

    def _other_finds(self, name: str, inputs: Inputs) -> Iterator[str]:
        then, now = (each.get(name, "").split(":") for each in (inputs.variables, self._now))
        paths = [self._folder / state.path for state in inputs.files]
        if name == "PATH":
            folders = {self._folder / folder for folder in then}
            sought = {path.name for path in paths if path.parent in folders}
        else:
            sought = {path.name for path in paths if ".so" in path.name}
        for file in sorted(sought):
            if (found := self._first(file, now)) != self._first(file, then):
                yield f"{name} now leads to {found or f'no {file}'}"

    def _first(self, file: str, folders: list[str]) -> str | None:
        paths = (self._folder / folder / file for folder in folders if folder)
        return next(map(os.path.realpath, filter(os.path.isfile, paths)), None)

    def _could_be_read(self, name: str, inputs: Inputs, words: Sequence[str]) -> bool:
        """A program can ask only for a variable whose name, or its start, it holds."""
        if OF_RUNTIMES.match(name) or not inputs.is_traced or any(name in word for word in words):
            return True
        return any(
            self._mentions(state.path, name)
            for state in inputs.files
            if state.size > 0
            and not (_COMMON_WORDS.fullmatch(name) and state.path.startswith("/"))
            and (state.use in (READ, STARTED) or state.path.endswith(".py"))
            and (
                state.size < _LARGEST_SEARCHED_BYTES or state.use == STARTED or ".so" in state.path
            )
        )

    def _file_mentions(self, path: str, name: str) -> bool:
        if path.endswith(_PACKED):
            return True
        whole = os.fsencode(name)
        # Code of the user's own may also spell it in lower case, as libraries for settings allow.
        spellings = [whole] if path.startswith("/") else [whole, whole.lower()]
        starts = [whole[: found.end()] for found in re.finditer(b"_", whole)]
        with (
            suppress(OSError, ValueError),
            (self._folder / path).open("rb") as file,
            mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as text,
        ):
            return any(re.search(re.escape(each) + rb"\b", text) for each in spellings) or any(
                _starts_a_name(text, start) for start in starts
            )
        return True  # what cannot be searched may hold it


def _starts_a_name(text: mmap.mmap, start: bytes) -> bool:
    """Whether the text has such a prefix by itself, as in "APP_" + key or "APP_%s"."""
    found = re.finditer(re.escape(start) + rb"""[\0"'%${*]""", text)
    return any(not re.match(rb"\w", text[each.start() - 1 : each.start()]) for each in found)
