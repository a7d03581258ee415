"""Follow a LAMMPS input as far as its runs go: variables, includes, loops and conditions."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from joulefront.tune.codes.arithmetic import evaluate
from joulefront.tune.codes.base import whole_number
from joulefront.tune.input_files import UNKNOWN, InputFiles, NotSure, shown

_MOST_COMMANDS, _DEEPEST = 200_000, 16
_QUOTED = r'""".*?"""|"[^"]*"|' r"'[^']*'"
_WORD = re.compile(rf"{_QUOTED}|\S+", re.DOTALL)
_COMMENT = re.compile(rf"({_QUOTED})|#.*", re.DOTALL)
_IN_BRACKETS = r"(?:[^()]|\((?:[^()]|\([^()]*\))*\))*"
_REFERENCE = re.compile(rf"({_QUOTED})|\$(?:\{{(\w+)\}}|\(({_IN_BRACKETS})\)|(\w))", re.DOTALL)
_OTHER_STEPPING = re.compile(r"temper(/\w+)?|neb(/spin)?|prd|tad|hyper|rerun|partition|python|mdi")
_SHAPES_THE_RUN = re.compile(
    rf"run|jump|next|include|quit|if|reset_timestep|timer|{_OTHER_STEPPING.pattern}"
)


@dataclass
class Run:
    steps: int
    thermo: int | None  # the steps between its thermo rows; None if they vary


@dataclass
class LammpsInput:
    files: InputFiles
    environment: Mapping[str, str]
    variables: dict[str, tuple[str, list[str]]]  # each one's style and remaining values
    runs: list[Run] = field(default_factory=list)
    commands: list[list[str]] = field(default_factory=list)  # all the others that were met
    _step: int | None = 0
    _timestep: str = UNKNOWN
    _thermo: int | None = 0
    _count: int = 0
    _skips_jump: bool = False
    _has_quit: bool = False

    def read(self, name: str, depth: int = 0) -> None:
        """Raises `NotSure` at the first line that leaves the length in doubt."""
        if depth > _DEEPEST:
            raise NotSure(f"{name} includes itself")
        lines, index = list(_lines(self.files.text(name))), 0
        while index < len(lines) and not self._has_quit:
            number, line = lines[index]
            index += 1
            try:
                jump = self._execute(line, depth)
            except NotSure as doubt:
                raise NotSure(f"{name}, line {number}: {doubt}") from None
            if jump:
                if jump[0] != "SELF":
                    name, lines = jump[0], list(_lines(self.files.text(jump[0])))
                index = _label(lines, jump[1], name) if jump[1:] else 0

    def _execute(self, line: str, depth: int) -> Sequence[str] | None:
        """Returns the file and the label of a jump."""
        self._count += 1
        if self._count > _MOST_COMMANDS:
            raise NotSure("the input's loop has no end that can be told")
        words = [word.strip("\"'") for word in _WORD.findall(self._substituted(line))]
        match words:
            case ["run", steps, *options]:
                self._run(whole_number(steps, "the length of `run`"), options)
            case ["variable", name, style, *values]:
                self._define(name, style, values)
            case ["include", name]:
                self.read(self._substituted(name), depth + 1)
            case ["next", *names]:
                self._next(names)
            case ["jump", *target]:
                is_skipped, self._skips_jump = self._skips_jump, False
                return None if is_skipped else target
            case ["if", *rest]:
                return self._branch(rest, depth)
            case ["quit", *_]:
                self._has_quit = True
            case ["thermo", every]:
                self._thermo = int(every) if every.isdecimal() else None
            case ["timestep", size]:
                self._timestep = size
            case ["reset_timestep", step, *_]:
                self._step = int(step) if step.isdecimal() else None
            case ["read_restart" | "read_dump" | "minimize", *_]:
                self._step = None
            case ["clear"]:
                self._step, self._thermo, self._timestep = 0, 0, UNKNOWN
            case ["fix", _, _, "halt", *_]:
                raise NotSure("`fix halt` may end the run early")
            case ["timer", *options] if "timeout" in options and not {"off", "unlimited"} & {
                *words
            }:
                raise NotSure("`timer timeout` may end the run early")
            case ["shell", "cd", *_]:
                raise NotSure("`shell cd` changes which files are read")
            case [command, *_] if _OTHER_STEPPING.fullmatch(command) or UNKNOWN in command:
                raise NotSure(f"the steps of `{shown(command)}` cannot be counted")
            case [_, *_]:
                self.commands.append(words)
        return None

    def _run(self, steps: int, options: Sequence[str]) -> None:
        if "every" in options:
            commands = options[options.index("every") + 2 :]
            if any(map(_shapes_the_run, commands)):
                raise NotSure("the commands of `run every` may change the length")
            options = options[: options.index("every")]
        if "upto" in options:
            if self._step is None:
                raise NotSure("`run upto` starts at a step that only the run knows")
            steps = max(steps - self._step, 0)
        if self._step is not None:
            self._step += steps
        if steps:
            self.runs.append(Run(steps, self._thermo))

    def _define(self, name: str, style: str, values: list[str]) -> None:
        if style == "delete":
            self.variables.pop(name, None)
        elif style == "index":
            self.variables.setdefault(name, (style, values))
        elif style == "loop":
            ends = [whole_number(each, "the end of a loop") for each in values if each != "pad"]
            first, last = [1, 1, *ends][-2:]
            if last - first > _MOST_COMMANDS:
                raise NotSure("the loop is too long to follow")
            width = len(str(last)) * ("pad" in values)
            counts = [str(count).zfill(width) for count in range(first, last + 1)]
            self.variables.setdefault(name, (style, counts))
        elif self.variables.get(name, (style,))[0] != "index":  # as from -var, which wins
            self.variables[name] = style, values[:1]

    def _next(self, names: Sequence[str]) -> None:
        for name in names:
            style, values = self.variables.get(name, ("", []))
            if style not in ("index", "loop") or UNKNOWN in values:
                raise NotSure(f"the values of '{name}' cannot be counted")
            del values[:1]
            if not values:
                del self.variables[name]
                self._skips_jump = True

    def _branch(self, words: list[str], depth: int) -> Sequence[str] | None:
        branches: list[list[str]] = [[]]  # each is a condition and its commands
        for word in words:
            if word in ("elif", "else"):
                branches.append(["1"] * (word == "else"))
            elif word != "then":
                branches[-1].append(word)
        try:
            chosen = next((each[1:] for each in branches if each and self._holds(each[0])), [])
        except NotSure:
            self._pass_over([command for each in branches for command in each[1:]])
            return None
        for command in chosen:
            if jump := self._execute(command, depth):
                return jump
        return None

    def _pass_over(self, commands: Sequence[str]) -> None:
        """Forget what these commands would set, since nothing tells whether they are run."""
        for command in commands:
            match command.split():
                case ["quit", status] if status != "0":
                    pass  # a run that ends so has failed
                case _ if _shapes_the_run(command):
                    raise NotSure(f"only the run knows whether `{command[:40]}` is reached")
                case ["variable", name, *_]:
                    self.variables[name] = "index", [UNKNOWN]
                case ["timestep", *_]:
                    self._timestep = UNKNOWN
                case ["thermo", *_]:
                    self._thermo = None
                case ["read_restart" | "read_dump" | "minimize" | "clear", *_]:
                    self._step = None

    def _holds(self, condition: str) -> bool:
        text = self._substituted(condition)
        if words := re.fullmatch(r"\s*([A-Za-z]\w*)\s*([=!])=\s*([A-Za-z]\w*)\s*", text):
            return (words[1] == words[3]) == (words[2] == "=")
        return bool(self._number(text, 0))

    def _substituted(self, line: str, depth: int = 0) -> str:
        def replacement(found: re.Match[str]) -> str:
            if found[1]:
                return found[1]
            try:
                if found[3] is None:
                    return self._text(found[2] or found[4], depth)
                formula, _, form = found[3].partition(":")
                return (form or "%.20g") % self._number(formula, depth)
            except (NotSure, ValueError, TypeError):
                return UNKNOWN

        return _REFERENCE.sub(replacement, line) if "$" in line else line

    def _text(self, name: str, depth: int) -> str:
        match self.variables.get(name):
            case ("index" | "loop" | "string", [value, *_]):
                return value
            case ("equal" | "internal", [formula]):
                return f"{self._number(formula, depth):.15g}"
            case ("getenv", [variable]):
                return self.environment.get(variable, UNKNOWN)
        return UNKNOWN

    def _number(self, formula: str, depth: int) -> float:
        if depth > _DEEPEST:
            raise NotSure("a variable is defined by itself")

        def value_of(name: str) -> float:
            match self.variables.get(name[2:]) if name.startswith("v_") else None:
                case ("equal", [inner]):
                    return self._number(inner, depth + 1)
                case None:
                    return float({"dt": self._timestep}[name])
            return float(self._text(name[2:], depth + 1))

        return evaluate(self._substituted(formula, depth + 1).replace("^", "**"), value_of)


def _shapes_the_run(command: str) -> bool:
    words = command.split() or [""]
    return bool(_SHAPES_THE_RUN.fullmatch(words[0])) or "halt" in words or "$" in words[0]


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Each command with the number of its first line."""
    command, first = "", 1
    for number, line in enumerate(text.split("\n"), 1):
        command += line.rstrip()
        if command.endswith("&"):
            command = command[:-1]
        elif command.count('"""') % 2:
            command += "\n"
        else:
            if bare := _COMMENT.sub(lambda found: found[1] or "", command).strip():
                yield first, bare
            command, first = "", number + 1


def _label(lines: Sequence[tuple[int, str]], label: str, name: str) -> int:
    for index, (_, line) in enumerate(lines):
        if line.split() == ["label", label]:
            return index
    raise NotSure(f"{name} has no label '{shown(label)}'")
