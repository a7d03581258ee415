"""The files that a command runs."""

import os
import re
import shutil
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from joulefront.errors import BadInput

INTERPRETER = re.compile(r"(python|pypy|perl|ruby)[\d.]*|(ba|da|z|k)?sh|Rscript|julia|node")


@lru_cache(maxsize=1024)
def which(program: str, path: str) -> Path:
    if found := shutil.which(program, path=path or None):
        return Path(found)
    if "/" not in program:
        hint = f"; for the file in this folder, write ./{program}" if Path(program).exists() else ""
        raise BadInput(f"'{program}' is not on PATH{hint}")
    problem = "is not executable" if Path(program).exists() else "does not exist"
    raise BadInput(f"'{program}' {problem}")


def files_run_by(argv: Sequence[str], path: str = "") -> list[Path]:
    """The executable and, for an interpreter, its script."""
    files = [which(argv[0], path)]
    if INTERPRETER.fullmatch(files[0].name) and not {"-c", "-e", "-m"} & set(argv[1:3]):
        script = next((word for word in argv[1:] if not word.startswith("-")), "")
        if os.path.isfile(script):  # noqa: PTH113 (Path raises for a name that is too long)
            files.append(Path(script))
        elif re.fullmatch(r"\S+\.(py|sh|pl|rb|R|jl|js)", script):
            raise BadInput(f"'{script}' does not exist")
    return files


def files_run_by_script(script: str) -> list[Path]:
    """Those programs of a shell script that can be told without running it."""
    files = []
    for command in re.split(r"[|;&\n()]+", script):
        words = [word.strip("'\"") for word in command.split() if "=" not in word]
        try:
            files += files_run_by(words) if words else []
        except BadInput:
            continue  # a builtin, or a file that the script makes
    return files
