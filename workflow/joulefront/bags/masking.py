"""Keeps a bag's secrets out of its logs, its journal and the options that it remembers."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from joulefront import secrets
from joulefront.errors import BadInput

_OPTIONS_WITH_SECRETS = ("run", "sweep", "alternatives")


def secrets_in(words: Sequence[str], values: Mapping[str, str]) -> set[str]:
    """Among a command's words, and among variables or parameters."""
    found = {value for name, value in values.items() if secrets.is_secret(name, value)}
    for index, word in enumerate(words):
        found |= {
            word[start:end]
            for start, end, _ in secrets.find(word, words[max(index - 20, 0) : index])
        }
    for value in values.values():
        found |= {value[start:end] for start, end, _ in secrets.find(value)}
    return {value for value in found if not value.startswith("$")}


def public_variables() -> dict[str, str]:
    """Our environment without its secrets, so that a new token is no change of a task's input."""
    return {name: text for name, text in os.environ.items() if not secrets_in((), {name: text})}


class Mask:
    """Blanks one task's secrets. Nearly all text has none, so it first just looks for them."""

    def __init__(self, words: Sequence[str], values: Mapping[str, str], others: set[str]) -> None:
        self._words, self._values = words, values
        self.secrets = secrets_in(words, values) | others

    def __call__(self, text: str) -> str:
        if any(secret in text for secret in self.secrets):
            return secrets.blank(text, self._words, self._values)
        return text

    def of_bytes(self, data: bytes) -> bytes:
        if any(os.fsencode(secret) in data for secret in self.secrets):
            return os.fsencode(self(os.fsdecode(data)))
        return data


def _mapped(options: Mapping[str, Any], change: Callable[[str, str], str]) -> dict[str, Any]:
    """`change` gets each text that may hold a secret, and the name of its factor if it has one."""
    found = dict(options)
    if isinstance(found.get("run"), str):
        found["run"] = change(found["run"], "")
    for key in found.keys() & {"sweep", "alternatives"}:
        found[key] = {
            name: [change(value, name) for value in values] for name, values in found[key].items()
        }
    return found


def hidden(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a bag, with a marker in place of each secret."""
    return _mapped(options, _hidden)


def _hidden(text: str, name: str) -> str:
    is_whole = name and secrets.is_secret(name, text)
    for start, end, variable in reversed(
        [(0, len(text), name.upper())] if is_whole else secrets.find(text)
    ):
        if not (value := text[start:end]).startswith(("$", "{")):
            marker = secrets.keep(secrets.marker_of(variable, value), value)
            text = text[:start] + marker + text[end:]
    return text


def revealed(options: Mapping[str, Any]) -> dict[str, Any]:
    """With their secrets: those of this call, or those in the variables that the markers name."""
    for key in _OPTIONS_WITH_SECRETS:
        for marker in secrets.MARKER.finditer(str(options.get(key))):
            name, value = marker[1], os.environ.get(marker[1], "")
            if secrets.marker_of(name, value) == marker[0]:
                secrets.keep(marker[0], value)
            elif marker[0] not in secrets.kept():
                raise BadInput(
                    f"--{key.removesuffix('s')} held a secret, which is not stored: give that "
                    f"option again, or put the secret in the variable {name}"
                )
    return _mapped(options, lambda text, _: secrets.revealed(text))
