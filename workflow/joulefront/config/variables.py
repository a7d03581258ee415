r"""Expand `$NAME` in a command without a shell, and in the values of `env`.

It is done once, where the study is started, so that all its jobs run the same commands.

Reference: rules, Commands and variables
Without `shell: true`, `run` is split into arguments as a shell would split it. Then each `{factor}`
is filled, so its value never becomes several arguments. If `run` is a YAML list, each item is one
argument and only factors are filled.

`$NAME`, `${NAME}` and `${NAME:-default}` take their value from `env`, or else from your
environment. An unset variable is an error. Variables are expanded once, where you start the study,
so one that only the launch has, such as `$SLURM_PROCID`, needs `shell: true`. So do `;`, `&`,
`$(...)`, `{a,b}`, `cd` and a leading `NAME=value`. A bag's `run` also needs it for variables and
wildcards.

A value in `env` may use another entry or the inherited value, and `\$` is a plain dollar sign.
`inputs`, `meter_command` and the site's launchers expand variables too.
"""

import os
import re
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path

from joulefront.errors import BadInput
from joulefront.inputs.shell_words import VARIABLE, pieces

_IN_A_VALUE = re.compile(
    rf"\\(?P<escaped>[$`])|{VARIABLE}|(?P<syntax>\$[({{]|`(?=.*`))|(?P<home>(?<![^:])~(?=/|\Z))"
)
_IN_A_LIST = re.compile(r"^:|:$|(?<=:):")


class Variables:
    """A program's variables: its `env`, and then the inherited ones. Values are templates."""

    def __init__(self, env: Mapping[str, str], inherited: Callable[[str, str], str]) -> None:
        """`inherited` takes an inherited variable's name and value, and gives the value to use."""
        self._env, self._inherited = env, inherited

    def _get(self, name: str, within: tuple[str, ...]) -> str | None:
        if name in self._env and name not in within:
            return self.entry(name, within)
        value = str(Path.cwd()) if name == "PWD" else os.environ.get(name)
        return value and re.sub(
            r"(?<!\$)\{[A-Za-z_]\w*\}", r"{\g<0>}", self._inherited(name, value)
        )

    def _reference(self, match: re.Match[str], within: tuple[str, ...], cure: str) -> str:
        name = match["bare"] or match["braced"]
        value = self._get(name, within)
        if not value and match["default"] is not None:
            return self.value(match["default"], within)
        if value is None and name not in within:
            raise BadInput(f"${name} is not set: set it, or write ${{{name}:-DEFAULT}}. {cure}")
        return value or ""

    def entry(self, name: str, within: tuple[str, ...] = ()) -> str:
        """The value of one variable of `env`, which may extend the inherited one."""
        text = self._env[name]
        value = self.value(text, (*within, name))
        if not os.environ.get(name) and re.search(rf"\$\{{?{name}\b", text):
            return _IN_A_LIST.sub("", value)  # an empty entry of a search path means `.`
        return value

    def value(self, text: str, within: tuple[str, ...] = ()) -> str:
        def expanded(match: re.Match[str]) -> str:
            if syntax := match["syntax"]:
                raise BadInput(
                    f"'{syntax}' needs a shell: set the variable in `run`, with `shell: true`. "
                    f"For the character itself, write \\{syntax[0]}"
                )
            if match["home"]:
                return os.path.expanduser("~")  # noqa: PTH111 (Path raises if there is no home)
            return match["escaped"] or self._reference(match, within, r"A plain $ is written \$")

        return _IN_A_VALUE.sub(expanded, text)

    def command(self, text: str, cure: str) -> str:
        """A variable that stands alone, without quotes, becomes words. Any other stays one."""
        parts = []
        for piece in pieces(text):
            written = text[piece.start : piece.end]
            if piece.kind == "variable" and (match := re.fullmatch(VARIABLE, written)):
                value = self._reference(match, (), cure)
                around = text[max(piece.start - 1, 0) : piece.start] + text[piece.end :][:1]
                is_alone = not (piece.quote or around.strip())
                quoted = shlex.join(value.split() if is_alone else [value])
                written = value if quoted == value else piece.quote + quoted + piece.quote
            parts.append(written)
        return "".join(parts)
