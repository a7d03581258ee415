"""The parameter file of a chain. Every value is read from its text, so YAML guesses no types."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from joulefront.errors import BadInput, JoulefrontError, suggestion
from joulefront.inputs.text import read_bytes
from joulefront.workloads.qcd import settings
from joulefront.workloads.qcd.cost import REAL_BYTES
from joulefront.workloads.qcd.hmc.theory import ACTIONS, Numerics, Quark, Theory
from joulefront.workloads.qcd.lattice import lattice_name, parse_lattice

_LONGEST_GAUGE_STEP = 1.0  # beyond it the exponential's series would lose digits

YamlNode = Any  # of PyYAML
Reader = Callable[[str, YamlNode], Any]


@dataclass(frozen=True)
class ChainSettings:
    trajectories: int
    output: Path
    lattice: str | None = None
    start: str = "hot"  # or cold, or a gauge file
    seed: int = 1
    warmup: int = 0
    sources: int = 3
    checkpoint_every: int = 10
    save_every: int = 0
    save_format: str = "nersc"


@dataclass(frozen=True)
class Parameters:
    theory: Theory
    algorithm: Numerics
    schedule: ChainSettings


class _Misread(Exception):
    """A mistake whose line is known. `_mapping` turns a reader's BadInput into one."""

    def __init__(self, node: YamlNode, message: object) -> None:
        super().__init__(f"line {node.start_mark.line + 1}: {message}")


def _text(name: str, node: YamlNode) -> str:
    if node.id != "scalar" or not node.value:
        raise _Misread(node, f"{name}: expected one value")
    return str(node.value)


def _number(limits: tuple[float, float], name: str, node: YamlNode) -> float:
    return settings.parse_number(name, _text(name, node), limits)


def _lattice(name: str, node: YamlNode) -> str:
    return lattice_name(parse_lattice(_text(name, node)))


def _whole(least: int, most: int, name: str, node: YamlNode) -> int:
    text = _text(name, node)
    if not (text.isascii() and text.isdigit() and len(text) < 20 and least <= int(text) <= most):
        raise BadInput(f"{name} '{text}': expected a whole number from {least} to {most:,}")
    return int(text)


def _choice(choices: Collection[str], name: str, node: YamlNode) -> str:
    if (text := _text(name, node).lower()) not in choices:
        raise BadInput(f"{name} '{node.value}': {suggestion(text, choices)}")
    return text


def _mapping(
    node: YamlNode, readers: dict[str, Reader], required: Collection[str]
) -> dict[str, Any]:
    if node.id != "mapping":
        raise _Misread(node, f"expected keys and values, such as {' and '.join(required)}")
    values = {}
    for key, value in node.value:
        if (name := _text("a key", key)) not in readers:
            raise _Misread(key, f"unknown key '{name}'; {suggestion(name, readers)}")
        if name in values:
            raise _Misread(key, f"{name} is given twice")
        try:
            values[name] = readers[name](name, value)
        except BadInput as error:
            raise _Misread(value, error) from None
    if absent := [name for name in required if name not in values]:
        raise _Misread(node, f"{absent[0]} is missing")
    return values


def _range(name: str, node: YamlNode) -> tuple[float, float]:
    if node.id == "sequence" and len(node.value) == 2:
        low, high = (_number((1e-12, 1e7), name, end) for end in node.value)
        if low < high:
            return low, high
    raise _Misread(node, f"{name}: expected the least and the largest, such as [0.01, 6]")


_QUARK: dict[str, Reader] = {
    "mass": partial(_number, settings.MASSES),
    "flavours": partial(_whole, 1, 64),
    "pseudofermions": partial(_whole, 1, 64),
    "eigenvalues": _range,
}


def _quarks(name: str, node: YamlNode) -> tuple[Quark, ...]:
    if node.id != "sequence":
        raise _Misread(node, f"{name}: expected a list, such as [{{mass: 0.1, flavours: 2}}]")
    quarks = []
    for entry in node.value:
        values = _mapping(entry, _QUARK, ("mass", "flavours"))
        fewest = math.ceil(values["flavours"] / 4)
        quarks.append(Quark(**{"pseudofermions": fewest} | values))
        if quarks[-1].pseudofermions < fewest:
            raise _Misread(entry, f"so many flavours need at least {fewest} pseudofermions")
    return tuple(quarks)


_MANY = 2**31 - 1
_THEORY: dict[str, Reader] = {
    "action": partial(_choice, ACTIONS),
    "beta": partial(_number, (1e-3, 1e3)),
    "quarks": _quarks,
    "stout": partial(_whole, 0, 100),
    "rho": partial(_number, settings.RHOS),
}
_ALGORITHM: dict[str, Reader] = {
    "length": partial(_number, (1e-6, 100)),
    "steps": partial(_whole, 1, 10**5),
    "gauge_steps": partial(_whole, 1, 10**3),
    "tolerance": partial(_number, (1e-12, 1e-5)),
    "force_tolerance": partial(_number, (1e-12, 1e-2)),
    "force_precision": partial(_choice, REAL_BYTES),
    "max_iterations": partial(_whole, 1, _MANY),
}
_SCHEDULE: dict[str, Reader] = {
    "trajectories": partial(_whole, 1, _MANY),
    "output": _text,
    "lattice": _lattice,
    "start": _text,
    "seed": partial(_whole, 0, 2**32 - 1),
    "warmup": partial(_whole, 0, _MANY),
    "sources": partial(_whole, 0, settings.MOST_SOURCES),
    "checkpoint_every": partial(_whole, 1, _MANY),
    "save_every": partial(_whole, 0, _MANY),
    "save_format": partial(_choice, ("nersc", "ildg")),
}


def _document(path: Path) -> YamlNode:
    try:
        import yaml
    except ImportError:
        raise JoulefrontError("reading a parameter file needs the package PyYAML") from None
    try:
        if (node := yaml.compose(read_bytes(path), yaml.BaseLoader)) is None:
            raise BadInput(f"{path}: empty")
    except (yaml.YAMLError, RecursionError) as error:
        raise BadInput(f"{path}: not YAML: {' '.join(str(error).split())[:300]}") from None
    return node


def read_parameters(path: Path) -> Parameters:
    """Paths in the file start from its own folder."""
    readers = _THEORY | _ALGORITHM | _SCHEDULE
    try:
        values = _mapping(_document(path), readers, ("action", "beta", "trajectories"))
    except _Misread as error:
        raise BadInput(f"{path}, {error}") from None
    values["output"] = path.parent / values.get("output", f"{path.stem}.chain")

    def part(keys: Collection[str]) -> dict[str, Any]:
        return {name: value for name, value in values.items() if name in keys}

    how, schedule = Numerics(**part(_ALGORITHM)), ChainSettings(**part(_SCHEDULE))
    if schedule.start not in ("hot", "cold"):
        schedule = replace(schedule, start=str(path.parent.absolute() / schedule.start))
    elif not schedule.lattice:
        raise BadInput(f"{path}: lattice is missing; only a start from a gauge file does without")
    if how.length / how.steps > _LONGEST_GAUGE_STEP:
        raise BadInput(f"{path}: a length of {how.length:g} needs more steps than {how.steps}")
    return Parameters(Theory(**part(_THEORY)), how, schedule)
