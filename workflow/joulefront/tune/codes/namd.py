"""NAMD, whose input is Tcl."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from joulefront.tune.codes.arithmetic import evaluate
from joulefront.tune.codes.base import ProgramCall, RunFacts, whole_number
from joulefront.tune.input_files import UNKNOWN, InputFiles, NotSure, shown

EXECUTABLE = re.compile(r"namd[23]?([_.-][\w.+-]+)?")
_DEEPEST = 16
_TAKES_A_VALUE = re.compile(r"\+\+?(p|n|ppn|pemap|commap|devices|replicas|stdout|nodelist|pmepes)")
_STEPPING = re.compile(r"(?im)(?:^|[{;\[])\s*(run\w*|minimize|numsteps|source|exit)\b")
_CLOSING = {"{": "}", "[": "]", '"': '"'}


def read(call: ProgramCall) -> RunFacts:
    facts = RunFacts("namd", "NAMD", uses_gpus=bool(call.place_of("+devices")))
    _read_layout(call, facts)
    words = call.words[call.start :]
    names = [
        word
        for before, word in pairwise(words)
        if not (word.startswith("+") or _TAKES_A_VALUE.fullmatch(before))
    ]
    try:
        if len(names) != 1 or call.place_of("+replicas"):
            raise NotSure("the command has more than a single input file")
        script = _Script(call.files, Path(names[0]).parent)
        script.read(Path(names[0]).name)
        facts.steps, facts.steps_source = script.length(names[0])
    except NotSure as doubt:
        facts.steps_source = str(doubt)
    return facts


def _read_layout(call: ProgramCall, facts: RunFacts) -> None:
    facts.uses_threads = False  # it has threads only if an option asks for them
    for word in call.words[call.start + 1 :]:
        if not (option := re.fullmatch(rf"(\+p|\+\+?ppn)([\d{UNKNOWN}]*)", word)):
            continue
        count = option[2] or call.value_of(word) or ""
        facts.uses_threads = True
        if option[1] == "+p":
            facts.uses_mpi, facts.threads = False, int(count) if count.isdecimal() else None
        else:
            # Each rank also has a thread that communicates.
            facts.threads = int(count) + 1 if count.isdecimal() else None
            facts.keeps_threads = f"{option[1]} sets them"
    if call.place_of("+pemap", "+commap"):
        facts.keeps_threads = facts.keeps_ranks_per_node = "+pemap and +commap name their cores"
    if call.place_of("+replicas"):
        facts.keeps_ranks = "+replicas shares them out"


@dataclass
class _Script:
    files: InputFiles
    folder: Path  # NAMD works in that of its input
    variables: dict[str, str] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    runs: list[int] = field(default_factory=list)

    def read(self, name: str, depth: int = 0) -> None:
        self._execute(self.files.text(str(self.folder / name)), depth)

    def length(self, name: str) -> tuple[int, str]:
        if sum(self.runs):
            return sum(self.runs), f"`run` and `minimize` of {name}"
        if "numsteps" not in self.settings:
            raise NotSure(f"{name} has neither `run` nor `numsteps`")
        first = whole_number(self.settings.get("firsttimestep", "0"), "firsttimestep")
        if (steps := whole_number(self.settings["numsteps"], "numsteps") - first) <= 0:
            raise NotSure(f"{name} has no steps left after its `firsttimestep`")
        return steps, f"`numsteps` of {name}"

    def _execute(self, text: str, depth: int) -> None:
        if depth > _DEEPEST:
            raise NotSure("the input includes itself")
        for written in _commands(text):
            words = [self._value(word) for word in written if word != "="]
            match [*map(str.lower, words[:1]), *words[1:]]:
                case ["set", name, value]:
                    self.variables[name] = value
                case ["run" | "minimize" as command, *_, steps]:
                    self.runs.append(whole_number(steps, f"the length of `{command}`"))
                case ["numsteps" | "firsttimestep" as key, value]:
                    self.settings[key] = value
                case ["source", name]:
                    self.read(name, depth + 1)
                case ["if", "0" | "1" as condition, body]:
                    self._execute(body * int(condition), depth + 1)
                case ["exit", *_]:
                    return
                case [command, *rest]:
                    self._pass_over(command, " ".join(written[1:]), rest)

    def _pass_over(self, command: str, text: str, arguments: list[str]) -> None:
        is_timed = command in ("benchmarktime", "eval") or command.startswith("run")
        if is_timed or (("{" in text or "[" in text) and _STEPPING.search(f"-{text}")):
            raise NotSure(f"the steps of the input's `{shown(command)}` cannot be counted")
        changed = re.findall(r"\b(?:set|incr)\s+(\w+)", text)
        changed += arguments[:1] * (command in ("incr", "append"))
        self.variables |= dict.fromkeys(changed, UNKNOWN)
        if re.search(r"(?i)\bfirsttimestep\b", text):
            self.settings["firsttimestep"] = UNKNOWN

    def _value(self, word: str) -> str:
        if word.startswith("{"):
            return word[1:-1]
        text = re.sub(
            r"\$(?:\{(\w+)\}|(\w+))",
            lambda found: self.variables.get(found[1] or found[2], UNKNOWN),
            word.strip('"'),
        )
        if formula := re.fullmatch(r"\[\s*expr\s+\{?([^{}\[\]^]*)\}?\s*\]", text):
            try:
                return str(evaluate(formula[1], lambda name: float(UNKNOWN), divides_whole=True))
            except NotSure:
                return UNKNOWN
        return UNKNOWN if "[" in text else text


def _commands(text: str) -> Iterator[list[str]]:
    """The words of each command, with their braces, brackets and quotes."""
    words: list[str] = []
    word, closers, is_comment = "", list[str](), False
    for char in text.replace("\\\n", " ") + "\n":
        if is_comment:
            is_comment = char != "\n"
        elif closers:
            word += char
            if char == closers[-1]:
                closers.pop()
            elif char == "{" or (char == "[" and closers[-1] != "}"):
                closers.append(_CLOSING[char])
        elif char.isspace() or char == ";" or (char == "#" and not word):
            words += [word] * bool(word)
            word, is_comment = "", char == "#"
            if char in "\n;#" and words:
                yield words
                words = []
        else:
            word += char
            closers += _CLOSING.get(char, "")
    if closers:
        raise NotSure(f"the input lacks a closing {closers[-1]}")
