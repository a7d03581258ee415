"""The variables that a script's modules and settings give, for finding its launcher and program.

Only lines that set up the environment are run. The rest of the script must wait for its job.
"""

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from joulefront import schedulers
from joulefront.errors import BadInput
from joulefront.inputs.text import read_text

_PLAIN = r"[^`();&|<>\n]*"
_SETTING = re.compile(
    rf"(?:(?:export\s+)?\w+=(?:\"[^\"`(]*\"|'[^']*'|[^\s`();&|<>\"'])*\s*$"
    rf"|(?:module|ml|spack\s+load|(?:conda|mamba|micromamba)\s+activate)\s{_PLAIN})"
)
_SOURCING = re.compile(rf"(?:source|\.)\s+([^\s`();&|<>]+)({_PLAIN})")
_RELATIVE_FOLDER = re.compile(
    r"^((?:module|ml)\s+use\s+(?:-\S+\s+)*|\w+\s+activate\s+(?=\S*/))(?=[\w.])"
)
# The files by which installed software is set up. Of any other, only the settings are run.
_SETS_UP = re.compile(
    r"^/etc/profile|/(GMXRC(\.bash)?|(set|mpi|mkl|compiler|psxe|env/)vars\.sh|oneapi-vars\.sh"
    r"|bin/activate|profile\.d/(conda|mamba)\.sh|spack/setup-env\.sh|etc/bashrc"
    r"|init/(bash|sh|profile))$"
)
_START = "type module &> /dev/null || . /etc/profile &> /dev/null"
_DEEPEST, _PATIENCE_S = 4, 120


def _settings(text: str, depth: int = 0) -> Iterator[str]:
    for line in map(str.strip, text.replace("\\\n", "").split("\n")):
        if found := _SETTING.match(re.sub(r"\s+#.*", "", line)):
            setting = re.sub(r"\s\d$", "", found[0])  # the 2 of `2> /dev/null`
            yield _RELATIVE_FOLDER.sub(r'\1"$PWD"/', setting)
        elif found := _SOURCING.match(line):
            name = re.sub("[\"']", "", found[1])
            if _SETS_UP.search(name):
                whole = "[[ $_file == /* ]] || _file=$PWD/$_file"
                yield f'unset _file; _file={found[1]}; {whole}; . "$_file"{found[2]}'
            elif depth < _DEEPEST:
                path = Path(os.path.expandvars(os.path.expanduser(name)))  # noqa: PTH111
                with suppress(BadInput):
                    yield from _settings(read_text(path, 2**20), depth + 1)


def environment_after(before: str) -> dict[str, str]:
    lines = list(_settings(before))
    if all(re.match(r"(export\s+)?(?!\w*PATH=)\w+=", line) for line in lines):
        return dict(os.environ)
    start = [_START] * any(re.match(r"(module|ml)\s", line) for line in lines)
    # Each line is tried by itself, since one may have been cut out of a longer statement.
    # The shell is in an empty folder, but $PWD names the user's, as paths in the settings expect.
    here = f"PWD={shlex.quote(str(Path.cwd()))}"
    each_line = f'for _line; do {here}; eval "$_line"; done > /dev/null; {here}; command -p env -0'
    script = "\n".join([*start, here, schedulers.submission_guard(), each_line])
    with suppress(subprocess.TimeoutExpired), tempfile.TemporaryDirectory() as empty:
        done = subprocess.run(
            ["bash", "-c", script, "bash", *lines],
            cwd=empty,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PATIENCE_S,
        )
        pairs = (os.fsdecode(entry).partition("=") for entry in done.stdout.split(b"\0") if entry)
        return {name: value for name, _, value in pairs} or dict(os.environ)
    return dict(os.environ)
