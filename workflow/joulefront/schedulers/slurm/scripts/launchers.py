"""Splits a command into its launcher, the launcher's options and the program."""

import re
from dataclasses import dataclass

from joulefront.schedulers.slurm.scripts.flow import ShellCall
from joulefront.schedulers.slurm.scripts.options import (
    ParsedOption,
    last,
    mpirun_options,
    names,
    slurm_options,
)
from joulefront.schedulers.slurm.scripts.programs import is_housekeeping
from joulefront.schedulers.slurm.scripts.words import UNKNOWN, ShellWord

_LAUNCHER = re.compile(
    r"srun|(mpirun|mpiexec)([._-](hydra|openmpi\d*|mpich|mpi\w*))?|orterun|prterun"
)
_OTHER_LAUNCHERS = names("aprun ibrun jsrun mpprun charmrun ccc_mprun mpirun_rsh mpiexec_mpt poe")
# Commands that only run the rest of their line, with those of their options that take a value.
_PREFIXES = {
    "time": names("-f -o --format --output"),
    "exec": names("-a"),
    "command": names(""),
    "nohup": names(""),
    "eval": names(""),
    "env": names(""),
    "nice": names("-n"),
    "stdbuf": names("-i -o -e"),
    "timeout": names("-s -k --signal --kill-after"),
}
# The names of variables that may hold a launcher or its options.
_FOR_LAUNCHER = re.compile(r"(?i)mpi_?(run|exec|cmd)|launch|srun|para_prefix")
_FOR_OPTIONS = re.compile(r"(?i)opt|flag|arg|param|bind|pin|map|mca|host|extra|\{(np|mpi|s?run)\b")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=")


@dataclass(frozen=True, eq=False)
class ScriptCommand:
    """A command, whether or not it has a launcher."""

    call: ShellCall
    launcher: ShellWord | None
    options: list[ParsedOption]
    program: list[ShellWord]
    assignments: dict[str, ShellWord]  # in front of it, or in the launcher's options
    obstacle: str | None = None  # why it cannot be tuned

    @property
    def is_srun(self) -> bool:
        return self.launcher is not None and self.launcher.name == "srun"

    @property
    def is_work(self) -> bool:
        return bool(self.program) and not is_housekeeping(self.program)

    def get(self, name: str) -> ParsedOption | None:
        return last(self.options, name)

    def variable(self, name: str) -> ShellWord | None:
        """The value that the script gives the command, if it gives one."""
        if name in self.assignments:
            return self.assignments[name]
        variable = self.call.state.variables.get(name)
        return variable.value if variable and variable.is_exported and variable.value.text else None


def _split(word: ShellWord) -> list[ShellWord]:
    return [word.part(*found.span()) for found in re.finditer(r"\S+", word.text)]


def _without_prefixes(call: ShellCall) -> tuple[list[ShellWord], dict[str, ShellWord], str | None]:
    words, assignments, obstacle = list(call.words), dict(call.assignments), None
    while words and (name := words[0].name) in _PREFIXES:
        words.pop(0)
        if name == "eval":
            if any(re.search(r"""[;&|<>$`'"\\(*?]""", word.text) for word in words):
                obstacle = "`eval` reads its text as bash again. Write the command out"
            words = [part for word in words for part in _split(word)]
        while words and words[0].text.startswith("-"):
            if name == "command":  # it only looks the name up
                return [], assignments, None
            if name == "env":
                obstacle = "`env` has options, which would be lost. Use `unset` or `cd` instead"
            del words[: 2 if words[0].text in _PREFIXES[name] | {"-u"} else 1]
        if name == "timeout":
            del words[:1]
        while (
            name in ("env", "eval", "time")
            and words
            and (found := _ASSIGNMENT.match(words[0].text))
        ):
            assignments[found[1]] = words.pop(0).part(found.end())
    return words, assignments, obstacle


def _is_launcher(word: ShellWord) -> bool:
    return bool(_LAUNCHER.fullmatch(word.name)) or word.name in _OTHER_LAUNCHERS


def _may_be_launcher(word: ShellWord, call: ShellCall) -> bool:
    name = word.shown.rpartition("/")[2]
    assigned = rf"\b{re.escape(name.strip('${}'))}=\S*(srun|mpirun|mpiexec)"
    return bool(_FOR_LAUNCHER.search(name) or re.search(assigned, call.state.source.text))


def passed_variables(option: ParsedOption) -> dict[str, ShellWord]:
    """The variables that an option such as `-x NAME=1` or `--export=ALL,NAME=1` sets."""
    if option.name in ("genv", "env") and len(option.words) == 3:
        return {option.words[1].text: option.value}
    if option.name not in ("x", "genv", "env", "export"):
        return {}
    pattern = r"(?:^|,)(\w+)=([^,]*)" if option.name == "export" else r"^(\w+)=(.*)"
    found = re.finditer(pattern, option.value.text)
    return {each[1]: option.value.part(*each.span(2)) for each in found}


def _is_working_folder(folder: ShellWord, call: ShellCall) -> bool:
    return folder.shown.rstrip("/") in (".", call.state.variables["PWD"].value.shown)


def script_command(call: ShellCall) -> ScriptCommand:
    words, assignments, obstacle = _without_prefixes(call)
    if not words or not _is_launcher(words[0]):
        plain = ScriptCommand(call, None, [], words, assignments, obstacle)
        if not words or not (plain.is_work or words[0].name == "xargs"):
            return plain
        inner = next((p for word in words[1:] for p in _split(word) if _is_launcher(p)), None)
        if inner:
            obstacle = (
                f"`{inner.name}` is started by `{words[0].shown}`, so its layout cannot be varied. "
                "Put the launcher first on the line"
            )
        elif UNKNOWN in words[0].name and _may_be_launcher(words[0], call):
            inner, obstacle = words[0], _not_told(words[0], "which launcher it is")
        elif re.search(r" -ntmpi (?![01]( |$))", " ".join(word.text for word in words)):
            obstacle = "`-ntmpi` makes GROMACS start its own ranks. Use a launcher and gmx_mpi"
        return ScriptCommand(call, inner, [], words, assignments, obstacle)
    launcher, source = words[0], call.state.source
    if launcher.name in _OTHER_LAUNCHERS:
        obstacle = f"joulefront cannot vary `{launcher.name}`. Use srun, mpirun or mpiexec"
        return ScriptCommand(call, launcher, [], words, assignments, obstacle)
    if launcher.name == "srun":
        options, program = slurm_options("srun", words[1:], source)
    else:
        options, program = mpirun_options(words[1:], source)
    for option in options:
        assignments |= passed_variables(option)
    if any(word.text == ":" for word in program) or any(
        last(options, name) for name in ("multi-prog", "het-group")
    ):
        obstacle = "it starts several programs at once, which have no one layout to vary"
    elif (folder := last(options, "chdir")) and not _is_working_folder(folder.value, call):
        obstacle = (
            f"`{folder.shown}` takes it to a folder whose files would not be protected. "
            "Change to that folder with `cd` first"
        )
    elif program and program[0].text.startswith(("\N{EN DASH}", "\N{EM DASH}")):
        obstacle = f"`{program[0].shown}` starts with a typographic dash. Type it again with `-`"
    elif program[1:] and program[0].text == UNKNOWN and _FOR_OPTIONS.search(program[0].shown):
        obstacle = _not_told(program[0], "whether it holds options or the program")
    return ScriptCommand(
        call, launcher, options, program, assignments, obstacle or call.route.obstacle
    )


def _not_told(word: ShellWord, what: str) -> str:
    return f"the script does not fix the value of `{word.shown}`, so it cannot be told {what}"
