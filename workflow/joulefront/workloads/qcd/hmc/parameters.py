"""The parameter file of a chain. Every value is read from its text, so YAML guesses no types.

Reference: formats, RHMC parameters

`action`, `beta` and `trajectories` are required. The other defaults are in brackets, and paths are
relative to the parameter file.

- `action` is `wilson`, with S = β Σ (1 - P), or `symanzik`, with
  S = β Σ [5/3 (1 - P) - 1/12 (1 - R)]. MILC's Symanzik β is 5/3 of this one.
- `start` (`hot`) can also be `cold` or a gauge file. Without a file, give the `lattice`.
- Each of the `quarks` has a `mass` and `flavours`. More `pseudofermions` (one for every four
  flavours) reduce the force. `eigenvalues` (m² to m² + 8) is the range of the rational
  approximations, and the chain stops if the spectrum leaves it.
- `stout` (0) and `rho` (0.15) smear the links that the quarks see.
- A trajectory has a `length` (1) and `steps` (10) of Omelyan's second-order integrator, with
  `gauge_steps` (2) in each half step.
- `tolerance` (1e-10) applies to the heatbath and the Metropolis step. `force_tolerance` (1e-5) and
  `force_precision` (`double`, or `single`) affect only the acceptance. `max_iterations` (100,000)
  limits each solve.
- The first `warmup` (0) trajectories have no Metropolis step. A hot or cold start needs some.
- `seed` (1) fixes the random numbers, and `sources` (3) counts the condensate's noise vectors.
- `output` (`NAME.chain`) is the chain's folder. It receives `checkpoint.nersc` at intervals of
  `checkpoint_every` (10), and files such as `gauge.000050.nersc` at intervals of `save_every` (0,
  for never). `save_format` (`nersc`) can be `ildg`.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, get_args

from joulefront.errors import BadInput, JoulefrontError, suggestion
from joulefront.inputs.text import read_bytes
from joulefront.workloads.qcd import settings
from joulefront.workloads.qcd.hmc.theory import MANY, Numerics, Quark, Theory
from joulefront.workloads.qcd.lattice import lattice_name, parse_lattice

_LONGEST_GAUGE_STEP = 1.0  # beyond it the exponential's series would lose digits

YamlNode = Any  # of PyYAML


@dataclass(frozen=True)
class ChainSettings:
    trajectories: Annotated[int, (1, MANY)]
    output: Path
    lattice: str | None = None
    start: str = "hot"  # or cold, or a gauge file
    seed: Annotated[int, (0, 2**32 - 1)] = 1
    warmup: Annotated[int, (0, MANY)] = 0
    sources: Annotated[int, (0, settings.MOST_SOURCES)] = 3
    checkpoint_every: Annotated[int, (1, MANY)] = 10
    save_every: Annotated[int, (0, MANY)] = 0
    save_format: Annotated[str, ("nersc", "ildg")] = "nersc"


@dataclass(frozen=True)
class Parameters:
    theory: Theory
    algorithm: Numerics
    schedule: ChainSettings


class _Misread(Exception):
    """A mistake whose line is known. `_mapping` turns a value's BadInput into one."""

    def __init__(self, node: YamlNode, message: object) -> None:
        super().__init__(f"line {node.start_mark.line + 1}: {message}")


def _text(name: str, node: YamlNode) -> str:
    if node.id != "scalar" or not node.value:
        raise _Misread(node, f"{name}: expected one value")
    return str(node.value)


def _value(name: str, annotation: Any, node: YamlNode) -> Any:
    """Read a key's value. The annotation of its field has the type, and the range or choices."""
    if name == "quarks":
        return _quarks(name, node)
    if name == "eigenvalues":
        return _range(name, node)
    text = _text(name, node)
    if name == "lattice":
        return lattice_name(parse_lattice(text))
    kind, allowed = get_args(annotation) or (str, ())
    if kind is float:
        return settings.parse_number(name, text, allowed)
    if kind is int:
        least, most = allowed
        if text.isascii() and text.isdigit() and len(text) < 20 and least <= int(text) <= most:
            return int(text)
        raise BadInput(f"{name} '{text}': expected a whole number from {least} to {most:,}")
    if allowed and text.lower() not in allowed:
        raise BadInput(f"{name} '{text}': {suggestion(text, allowed)}")
    return text.lower() if allowed else text


def _mapping(node: YamlNode, known: dict[str, Any], required: Collection[str]) -> dict[str, Any]:
    if node.id != "mapping":
        raise _Misread(node, f"expected keys and values, such as {' and '.join(required)}")
    values = {}
    for key, value in node.value:
        if (name := _text("a key", key)) not in known:
            raise _Misread(key, f"unknown key '{name}'; {suggestion(name, known)}")
        if name in values:
            raise _Misread(key, f"{name} is given twice")
        try:
            values[name] = _value(name, known[name], value)
        except BadInput as error:
            raise _Misread(value, error) from None
    if absent := [name for name in required if name not in values]:
        raise _Misread(node, f"{absent[0]} is missing")
    return values


def _range(name: str, node: YamlNode) -> tuple[float, float]:
    if node.id == "sequence" and len(node.value) == 2:
        low, high = (
            settings.parse_number(name, _text(name, end), (1e-12, 1e7)) for end in node.value
        )
        if low < high:
            return low, high
    raise _Misread(node, f"{name}: expected the least and the largest, such as [0.01, 6]")


def _quarks(name: str, node: YamlNode) -> tuple[Quark, ...]:
    if node.id != "sequence":
        raise _Misread(node, f"{name}: expected a list, such as [{{mass: 0.1, flavours: 2}}]")
    quarks = []
    for entry in node.value:
        values = _mapping(entry, Quark.__annotations__, ("mass", "flavours"))
        fewest = math.ceil(values["flavours"] / 4)
        quarks.append(Quark(**{"pseudofermions": fewest} | values))
        if quarks[-1].pseudofermions < fewest:
            raise _Misread(entry, f"so many flavours need at least {fewest} pseudofermions")
    return tuple(quarks)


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
    known = Theory.__annotations__ | Numerics.__annotations__ | ChainSettings.__annotations__
    try:
        values = _mapping(_document(path), known, ("action", "beta", "trajectories"))
    except _Misread as error:
        raise BadInput(f"{path}, {error}") from None
    values["output"] = path.parent / values.get("output", f"{path.stem}.chain")

    def part(kind: type) -> dict[str, Any]:
        return {name: value for name, value in values.items() if name in kind.__annotations__}

    how, schedule = Numerics(**part(Numerics)), ChainSettings(**part(ChainSettings))
    if schedule.start not in ("hot", "cold"):
        schedule = replace(schedule, start=str(path.parent.absolute() / schedule.start))
    elif not schedule.lattice:
        raise BadInput(f"{path}: lattice is missing; only a start from a gauge file does without")
    if how.length / how.steps > _LONGEST_GAUGE_STEP:
        raise BadInput(f"{path}: a length of {how.length:g} needs more steps than {how.steps}")
    return Parameters(Theory(**part(Theory)), how, schedule)
