"""Fill `{factor}` in a command, so that a value is always text and never syntax."""

import re
import shlex
from collections.abc import Mapping, Sequence

from joulefront.errors import BadInput, suggestion
from joulefront.inputs import shell_words
from joulefront.inputs.shell_words import PLACEHOLDER, open_quote

CURE = "add `shell: true`"


def placeholders(text: str) -> set[str]:
    return {found[2] for found in PLACEHOLDER.finditer(text) if found[2]}


def _value(name: str, values: Mapping[str, object]) -> str:
    if name not in values:
        hint = suggestion(name, values)
        raise BadInput(f"{{{name}}} is no factor; {hint} (a literal one is {{{{{name}}}}})")
    return str(values[name])


def fill(text: str, values: Mapping[str, object]) -> str:
    return PLACEHOLDER.sub(lambda found: found[1] or _value(found[2], values), text)


def fill_known(text: str, values: Mapping[str, object]) -> str:
    return PLACEHOLDER.sub(lambda found: str(values.get(found[2], found[0])), text)


def fill_build(script: str, values: Mapping[str, object]) -> str:
    """As `fill_script`, but a factor that stands alone becomes words, as compiler flags must."""

    def filled(found: re.Match[str]) -> str:
        before, after = script[: found.start()], script[found.end() :]
        is_alone = not (before[-1:].strip() or after[:1].strip(" \t\n;&|") or open_quote(before))
        if found[2] and is_alone and found[2] not in ("build", "mpicc"):
            return shlex.join(_words(_value(found[2], values)))
        return _quoted(found, values)

    return PLACEHOLDER.sub(filled, script)


def fill_script(script: str, values: Mapping[str, object]) -> str:
    """Fill a shell script. Inside the script's own quotes, a value steps out and quotes itself."""
    return PLACEHOLDER.sub(lambda found: _quoted(found, values), script)


def _quoted(found: re.Match[str], values: Mapping[str, object]) -> str:
    if found[1]:
        return found[1]
    quote = open_quote(found.string[: found.start()])
    return quote + shlex.quote(_value(found[2], values)) + quote


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise BadInput(f"cannot be split into arguments: {str(error).lower()}") from None


def split(command: str) -> list[str]:
    """The arguments of a command that is run without a shell, and in which nothing is expanded."""
    words = shell_words.split(command, CURE)
    refuse_assignment(words)
    return words


def refuse_assignment(words: Sequence[str]) -> None:
    if words and (name := re.match(r"[A-Za-z_]\w*=", words[0])):
        raise BadInput(f"'{name[0]}' sets a variable: put it under `env`, or {CURE}")
