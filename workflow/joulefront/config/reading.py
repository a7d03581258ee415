"""Read YAML into a model, and say where in the file a mistake is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from joulefront import secrets
from joulefront.errors import BadInput
from joulefront.inputs.text import read_text

# Aliases can make a small file enormous, so these hold for it as written and as expanded.
MAX_BYTES = 2**20
MAX_VALUES = 50_000
MAX_DEPTH = 20

_HALF_A_CHARACTER = re.compile(r"[\ud800-\udfff]")

M = TypeVar("M", bound=BaseModel)
Keys = tuple[str | int, ...]


class Mistake(BadInput):
    """Bad input at a known key of the config, found after the file was read."""

    def __init__(self, keys: Keys, cause: str) -> None:
        super().__init__(f"{'.'.join(map(str, keys))}: {cause}" if keys else cause)
        self.keys = keys


@dataclass
class YamlDocument:
    """Config data from files and overrides, later ones winning key by key."""

    data: dict[str, Any] = field(default_factory=dict)
    places: dict[Keys, str] = field(default_factory=dict)

    @classmethod
    def read(
        cls, paths: Sequence[Path], overrides: Mapping[str, Any] | None = None
    ) -> "YamlDocument":
        document = cls()
        for path in paths:
            _merge(document.data, _YamlFile(path, document.places).content())
        _merge(document.data, _as_text(overrides or {}))
        for key, value in (overrides or {}).items():
            if not isinstance(value, Mapping) or (key,) not in document.places:
                document.places[(key,)] = "--config"
        return document

    def parse(self, model: type[M]) -> M:
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            raise self.locate(self._first_mistake(error)) from None

    def locate(self, mistake: Mistake) -> BadInput:
        prefixes = (mistake.keys[:length] for length in range(len(mistake.keys), -1, -1))
        place = next((self.places[keys] for keys in prefixes if keys in self.places), "config")
        return BadInput(f"{place}: {mistake}")

    def _first_mistake(self, error: ValidationError) -> Mistake:
        first = error.errors()[0]
        keys = self._real_keys(first["loc"])
        cause = first["msg"].removeprefix("Value error, ")
        given = f"{secrets.masked(repr(first['input'])[:1000]):.60}"
        if first["type"] == "unknown_key":
            keys += (first["ctx"]["key"],)
        elif first["type"] == "missing":
            cause = f"the key '{first['loc'][-1]}' is required"
        elif first["type"] in ("model_type", "dict_type"):
            cause = f"expected keys with values, got {given}"
        elif first["type"] != "value_error":
            cause = f"{cause.removeprefix('Input ')}, got {given}"
        return Mistake(keys, cause)

    def _real_keys(self, location: Keys) -> Keys:
        """Pydantic's locations also name the members of unions, which the file does not hold."""
        keys: list[str | int] = []
        value: Any = self.data
        for step in location:
            if isinstance(value, dict):
                spellings = [key for key in value if str(key).lower() == str(step).lower()]
                if spellings:
                    keys.append(step if step in value else spellings[0])
                    value = value[keys[-1]]
        return tuple(keys)


def _merge(base: dict[str, Any], update: Mapping[str, Any]) -> None:
    for key, value in update.items():
        if isinstance(value, Mapping) and isinstance(base.get(key), dict):
            _merge(base[key], value)
        else:
            base[key] = value


def _as_text(value: Any) -> Any:
    """Overrides arrive already typed, and a truth value must be able to fill a command."""
    if isinstance(value, Mapping):
        return {str(key): _as_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_text(item) for item in value]
    return str(value).lower() if isinstance(value, bool) else value


class _Loader(yaml.SafeLoader):
    """Stops at the limits, since parsing the rest would take long."""

    values = depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.values += 1
        self.depth += 1
        if self.values > MAX_VALUES or self.depth > MAX_DEPTH:
            raise _TooLarge
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


class _TooLarge(Exception):
    pass


class _YamlFile:
    """Scalars stay as written: YAML would turn a sweep's `1.10`, `010` and `no` into others."""

    def __init__(self, path: Path, places: dict[Keys, str]) -> None:
        self.path = path
        self.places = places
        self.values = self.characters = 0

    def content(self) -> dict[str, Any]:
        self.places[()] = str(self.path)
        try:
            root = self._root(read_text(self.path, MAX_BYTES))
            content = self._value(root, ()) if root else None
        except _TooLarge:
            raise BadInput(
                f"{self.path}: over the limit of {MAX_VALUES:,} keys and values, {MAX_DEPTH} levels"
                f" or {MAX_BYTES // 2**20} MiB, with aliases expanded"
            ) from None
        if not isinstance(content, dict | None):
            raise BadInput(f"{self.path}: expected lines of `key: value`")
        return content or {}

    def _root(self, text: str) -> yaml.Node | None:
        try:
            documents = yaml.compose_all(text, _Loader)
            roots = [root for root in documents if root.value]  # a last `---` starts an empty one
        except yaml.MarkedYAMLError as error:
            line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
            raise BadInput(f"{self.path}{line}: {_yaml_problem(error)}") from None
        except (yaml.YAMLError, ValueError, OverflowError) as error:  # the last two: "\UFFFFFFFF"
            raise BadInput(f"{self.path}: not valid YAML: {str(error).splitlines()[0]}") from None
        if len(roots) > 1:
            raise BadInput(f"{self._place(roots[1])}: a second document; remove the `---` above")
        return roots[0] if roots else None

    def _place(self, node: yaml.Node) -> str:
        return f"{self.path}:{node.start_mark.line + 1}"

    def _admit(self, node: yaml.Node, depth: int) -> None:
        text = node.value if isinstance(node, yaml.ScalarNode) else ""
        self.values += 1
        self.characters += len(text)
        if self.values > MAX_VALUES or depth >= MAX_DEPTH or self.characters > MAX_BYTES:
            raise _TooLarge
        if not node.tag.startswith("tag:yaml.org"):  # YAML would drop the word
            raise BadInput(f"{self._place(node)}: put quotes around text that starts with '!'")
        if "\N{NO-BREAK SPACE}" in text and not getattr(node, "style", None):
            raise BadInput(f"{self._place(node)}: a no-break space, as from a web page: retype it")
        if _HALF_A_CHARACTER.search(text):
            raise BadInput(
                f"{self._place(node)}: a \\u escape is half a character; type it as it is"
            )

    def _value(self, node: yaml.Node, keys: Keys) -> Any:
        self._admit(node, len(keys))
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, keys)
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*keys, index)) for index, item in enumerate(node.value)]
        return None if node.tag.endswith(":null") else node.value

    def _mapping(self, node: yaml.MappingNode, keys: Keys) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            self._admit(key_node, len(keys))
            key, place = key_node.value, self._place(key_node)
            if not isinstance(key, str):
                raise BadInput(f"{place}: a key must be a name; quote text that starts with '{{'")
            if key in own:
                raise BadInput(f"{place}: the key '{key}' is given twice")
            self.places[(*keys, key)] = place
            value = self._value(value_node, (*keys, key))
            if key != "<<":
                own[key] = value
                continue
            for base in value if isinstance(value, list) else [value]:
                if not isinstance(base, dict):
                    raise BadInput(f"{place}: `<<` needs keys with values")
                inherited = base | inherited
        return inherited | own


def _yaml_problem(error: yaml.MarkedYAMLError) -> str:
    problem = error.problem or "cannot be read"
    if "\\t" in problem:
        return "YAML does not allow tabs here; use spaces"
    if error.problem_mark and "\N{NO-BREAK SPACE}" in (error.problem_mark.buffer or ""):
        return f"{problem}; the file has no-break spaces, as from a web page: retype them"
    if "'`'" in problem:
        return "not valid YAML: remove the ``` lines, or quote text that starts with '`'"
    if "escape" in problem:
        return f"{problem}; put regular expressions in single quotes"
    return f"not valid YAML: {problem}"
