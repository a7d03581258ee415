"""Follow a script's copies and changes of folder, to find the inputs of its launch beforehand."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from joulefront.schedulers.batch_script import BatchScript
from joulefront.schedulers.user_work import EarlierCommand, earlier_commands
from joulefront.tune.input_files import UNKNOWN, InputFiles

_UNTOLD = re.compile(r"\$\{(\w+)\}|\$\{.*\}|\$\(.*\)|`.*`|\$\w+")
_COPIES = ("cp", "ln", "mv", "rsync", "sbcast")
_ONLY_READ = re.compile(
    r"echo|printf|cat|ls|head|tail|grep|wc|test|\[|stat|du|diff|mkdir|chmod|date|module|ml|md5sum"
    r"|sha256sum|true|set|ulimit|dirname|basename|realpath|readlink|decomposePar|blockMesh"
)
_UNPACKS = ("tar", "unzip")


def expander(script: BatchScript) -> Callable[[str], str]:
    """What gives a word its value. A job inherits the variables that its script does not set."""

    def value(found: re.Match[str]) -> str:
        name = found[1] or ""
        is_set = re.search(rf"(?<![$\w{{]){name}\b", script.before) or "JOB" in name
        return os.environ[name] if name in os.environ and not is_set else UNKNOWN

    return lambda word: _UNTOLD.sub(value, word)


def input_files(script: BatchScript) -> InputFiles:
    files, expanded = InputFiles(), expander(script)
    for command in earlier_commands(script):
        files.enter(command.folder or ".")
        _follow(command, list(map(expanded, command.words)), files)
        for name in command.outputs:
            files.change(expanded(name), f"line {command.line} of the script")
    files.enter((script.folder and str(Path.cwd() / script.folder)) or ".")
    return files


def _follow(command: EarlierCommand, words: list[str], files: InputFiles) -> None:
    name, place = Path(words[0]).name, f"line {command.line} of the script"
    operands = [word for word in words[1:] if not word.startswith("-")]
    has_plain_options = all(re.fullmatch(r"-[afLPpRrsvz]+|[^-].*", word) for word in words[1:])
    if name in ("cd", "pushd", "popd"):
        files.enter(operands[0] if operands else UNKNOWN)
    elif name == "mkdir":
        files.made |= set(map(files.absolute, operands))
    elif name in _COPIES and operands and has_plain_options and command.is_certain:
        *sources, target = operands if operands[1:] else [*operands, "."]
        for pattern in sources:
            _copy(pattern, target, name == "rsync", place, files)
    elif name in _COPIES:
        for target in operands[-1:]:
            for source in operands[:-1]:
                files.change(f"{target}/{Path(source).name}", place)
            files.change(target, place)
    elif name in _UNPACKS or "grompp" in words or "convert-tpr" in words:
        files.change("*" if name in _UNPACKS else "*.tpr", place)
    elif name == "sed" and not any(re.match(r"-\w*i|--in-place", word) for word in words):
        pass
    elif not _ONLY_READ.fullmatch(name):
        for word in operands:
            if UNKNOWN not in word:
                files.change(word, place)


def _copy(pattern: str, target: str, is_rsync: bool, place: str, files: InputFiles) -> None:
    is_pattern = bool(re.search(r"[*?\[]", pattern))
    if re.search(r"\{.*,.*\}", pattern):
        start, listed, end = re.split(r"\{([^{}]*,[^{}]*)\}|$", pattern, maxsplit=1)
        for each in listed.split(",") if listed else ():
            _copy(start + each + end, f"{target}/", is_rsync, place, files)
        return
    path = files.absolute(target)
    is_folder = target.endswith(("/", ".")) or path in files.made or os.path.isdir(path)  # noqa: PTH112
    is_folder |= is_pattern or path.endswith(UNKNOWN)
    is_content = pattern.endswith("/.") or (is_rsync and pattern.endswith("/"))
    for source in files.matches(pattern) if is_pattern else [pattern]:
        inside = f"{target}/{Path(source).name}"
        files.copy(source, inside if is_folder and not is_content else target, place)
