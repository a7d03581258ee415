"""Pin the public names in tests/promises/public.txt. Names are added there, and never removed."""

import dataclasses
import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer
from pydantic import BaseModel

from joulefront.cli import app
from joulefront.config.site import Site
from joulefront.config.study import Study
from scripts.reference import TABLES, models_in
from scripts.reference_commands import help_of

PINNED = Path(__file__).resolve().parents[1] / "tests/promises/public.txt"
PYTHON = (
    "joulefront.read_results",
    "joulefront.files.workflow_home",
    "joulefront.energy.marks.region",
    "joulefront.lowpower.read_profile",
    "joulefront.lowpower.Profile",
    "joulefront.lowpower.Rank",
    "joulefront.lowpower.Call",
)


def _own_flags(words: list[str]) -> set[str]:
    """Benchmarks parse their own arguments, and tell them only in their help."""
    return set(re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", help_of(words)))


def _commands(command: Any, words: list[str]) -> Iterator[str]:
    name = " ".join(["command joulefront", *words])
    yield name
    flags = {flag for each in command.params for flag in each.opts if flag.startswith("-")}
    if words and not command.add_help_option:
        flags |= _own_flags(words)
    yield from (f"{name} {flag}" for flag in flags - {"--help"})
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, [*words, word])


def _keys(model: type[BaseModel], path: str) -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield f"{path}{field.alias or name}"
        for inner in models_in(field.annotation):
            yield from _keys(inner, f"{path}{field.alias or name}.")


def _python(path: str) -> Iterator[str]:
    module, _, name = path.rpartition(".")
    item = getattr(importlib.import_module(module), name)
    yield f"python {path}"
    if dataclasses.is_dataclass(item):
        members = {*(field.name for field in dataclasses.fields(item)), *dir(item)}
        yield from (f"python {path}.{each}" for each in members if not each.startswith("_"))
    else:
        arguments = enumerate(inspect.signature(item).parameters, 1)
        yield from (f"python {path} argument {place} {each}" for place, each in arguments)


def names() -> set[str]:
    return {
        *_commands(typer.main.get_command(app), []),
        *_keys(Study, "config "),
        *_keys(Site, "site "),
        *(f"column {table}.{c.name} {c.type}" for table, schema in TABLES.items() for c in schema),
        *(f"python joulefront.read_results().{name}" for name in [*TABLES, "graph"]),
        *(name for path in PYTHON for name in _python(path)),
    }


def pinned() -> set[str]:
    return set(PINNED.read_text(encoding="utf-8").splitlines())


if __name__ == "__main__":
    PINNED.write_text("\n".join(sorted(pinned() | names())) + "\n", encoding="utf-8")
