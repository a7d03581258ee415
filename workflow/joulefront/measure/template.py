"""Fill `{factor}` in a command, so that a value is always text and never syntax."""

import re
import shlex
from collections.abc import Mapping

from joulefront.errors import BadInput, suggestion

# `${HOME}` and awk's `{print $1}` are no placeholders; `{{name}}` is a literal `{name}`.
_PLACEHOLDER = re.compile(r"\{(\{[A-Za-z_]\w*\})\}|(?<!\$)\{([A-Za-z_]\w*)\}")
_SHELL_OPERATOR = re.compile(r"\|\|?|&&?|;|<|\d?>>?(&\d|\S*)")


def placeholders(text: str) -> set[str]:
    return {found[2] for found in _PLACEHOLDER.finditer(text) if found[2]}


def _value(name: str, values: Mapping[str, object]) -> str:
    if name not in values:
        hint = suggestion(name, values)
        raise BadInput(f"{{{name}}} is no factor; {hint} (a literal one is {{{{{name}}}}})")
    return str(values[name])


def fill(text: str, values: Mapping[str, object]) -> str:
    return _PLACEHOLDER.sub(lambda found: found[1] or _value(found[2], values), text)


def fill_script(script: str, values: Mapping[str, object]) -> str:
    """Fill a shell script. Inside the script's own quotes, a value steps out and quotes itself."""

    def quoted(found: re.Match[str]) -> str:
        if found[1]:
            return found[1]
        quote = _open_quote(script[: found.start()])
        return quote + shlex.quote(_value(found[2], values)) + quote

    return _PLACEHOLDER.sub(quoted, script)


def _open_quote(script: str) -> str:
    """The quote that is open at the end of `script`. Each `$(...)` starts afresh."""
    quotes = [""]
    for token in re.findall(r"\\[^']|\$\(|\\?'|.", script, re.DOTALL):
        quote = quotes[-1]
        if quote == "'":
            quotes[-1] = "" if token.endswith("'") else quote
        elif token == "$(" or (token == "(" and not quote):
            quotes.append("")
        elif token == ")" and not quote and len(quotes) > 1:
            quotes.pop()
        elif token == '"' or (token == "'" and not quote):
            quotes[-1] = "" if quote else token
    return quotes[-1]


def split(command: str) -> list[str]:
    """The arguments of a command that is run without a shell."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise BadInput(f"cannot be split into arguments: {str(error).lower()}") from None
    unquoted = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", "x", command)
    for word in unquoted.split():
        if _SHELL_OPERATOR.fullmatch(word):
            raise BadInput(f"'{word}' needs a shell: add `shell: true`, or quote it")
    if words and re.match(r"[A-Za-z_]\w*=", words[0]):
        raise BadInput(f"'{words[0]}' sets a variable: put it under `env`")
    return words
