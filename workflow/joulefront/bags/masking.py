"""Keeps a bag's secrets out of its logs, its journal and the options that it remembers."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from joulefront import secrets
from joulefront.config.hiding import Hider
from joulefront.errors import BadInput


class Mask:
    """Blanks one task's secrets. Nearly all text has none, so it first just looks for them."""

    def __init__(self, words: Sequence[str], values: Mapping[str, str], others: set[str]) -> None:
        self._words, self._values = words, values
        self.secrets = others.union(dict(secrets.known_in(words, values.items())))

    def __call__(self, text: str) -> str:
        if any(secret in text for secret in self.secrets):
            return secrets.blank(text, self._words, self._values)
        return text


def _mapped(options: Mapping[str, Any], change: Callable[[str, str], str]) -> dict[str, Any]:
    """`change` gets each text that may hold a secret, and its option: `run` or a factor's name."""
    found = dict(options)
    if isinstance(found.get("run"), str):
        found["run"] = change(found["run"], "run")
    for key in found.keys() & {"sweep", "alternatives"}:
        found[key] = {
            name: [change(value, name) for value in values] for name, values in found[key].items()
        }
    return found


def hidden(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a bag, with a marker in place of each secret."""
    hider = Hider()

    def hide(text: str, name: str) -> str:
        if name == "run":
            return hider.value(text, "", lambda each: "{" in each or each[1:] in os.environ)
        return hider.value(text, name.upper() if secrets.is_secret(name, text) else "")

    return _mapped(options, hide)


def revealed(options: Mapping[str, Any]) -> dict[str, Any]:
    """With their secrets: those of this call, or those in the variables that the markers name."""
    for key in ("run", "sweep", "alternatives"):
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
