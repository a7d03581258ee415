"""The reference of the command line, from the commands' own help."""

import contextlib
import io
import os
from collections.abc import Iterator
from typing import Any
from unittest import mock

import typer

from joulefront.cli import app
from scripts.reference_sections import sections


def help_of(words: list[str]) -> str:
    """What `joulefront WORDS --help` prints."""
    with (
        mock.patch.dict(os.environ, COLUMNS="100"),
        contextlib.redirect_stdout(io.StringIO()) as text,
        contextlib.suppress(SystemExit),
    ):
        app([*words, "--help"], "joulefront", standalone_mode=False, terminal_width=100)
    return text.getvalue().strip()


def _leaves(command: Any, words: list[str]) -> Iterator[list[str]]:
    if not hasattr(command, "commands"):
        yield words
    for word, inner in getattr(command, "commands", {}).items():
        if not inner.hidden:
            yield from _leaves(inner, [*words, word])


def command_sections() -> Iterator[str]:
    notes = dict(sections().get("commands", {}))
    for words in _leaves(typer.main.get_command(app), []):
        name = " ".join(words)
        yield from ["", f"## {name}", "", "```text", help_of(words), "```"]
        yield from ["", notes.pop(name)] if name in notes else []
    if notes:
        raise ValueError(f"a docstring describes commands that do not exist: {', '.join(notes)}")
