"""From a program's `run` without a shell to its arguments."""

import glob
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from joulefront.cases.expansion import template
from joulefront.errors import BadInput
from joulefront.inputs import shell_words

_words = lru_cache(maxsize=64)(shell_words.words)


def arguments(run: str | list[str], values: Mapping[str, object]) -> list[str]:
    """A list is taken as it is. In a line, wildcards give the files that they match."""
    if isinstance(run, list):
        return [template.fill(word, values) for word in run]
    words = _words(run, template.CURE)
    template.refuse_assignment([word.text for word in words])
    return [each for word in words for each in _matches(word, values)]


def _matches(word: shell_words.Word, values: Mapping[str, object]) -> list[str]:
    """As in a shell, a pattern that matches no file stays as it is."""
    text = template.fill(word.text, values)
    if not (pattern := word.pattern()):
        return [text]
    if isinstance(values.get("build"), Path) and "build" in template.placeholders(pattern):
        raise BadInput(f"'{word.text}' matches files that are yet to be built: {template.CURE}")
    pattern = template.fill(pattern, {name: glob.escape(str(v)) for name, v in values.items()})
    return sorted(filter(_is_the_users, glob.glob(pattern))) or [text]  # noqa: PTH207


def _is_the_users(name: str) -> bool:
    """Whether the path lies outside every results folder, so that a wildcard may match it."""
    path = Path(name)
    return not any((each / "state/run.lock").exists() for each in (path, *path.parents[:-1]))
