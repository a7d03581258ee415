"""Make a config fit to be stored and handed to jobs: variables expanded, and secrets hidden."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

from joulefront import secrets
from joulefront.config.hiding import Hider, revealed_in_script
from joulefront.config.programs import Experiment, Program
from joulefront.config.reading import Mistake
from joulefront.config.study import Study
from joulefront.config.variables import Variables
from joulefront.errors import BadInput

Data = dict[str, Any]

_AS_TEXT = "Single quotes keep it as text"
_AT_THE_LAUNCH = f"One that only the launch has needs `shell: true`. {_AS_TEXT}"


@contextmanager
def at(*keys: str | int) -> Iterator[None]:
    """Bad input in the block is a mistake at these keys of the config."""
    try:
        yield
    except BadInput as error:
        raise Mistake(keys, str(error)) from None


def settled_study(data: Data, study: Study) -> Data:
    """A copy of `data`, from which `study` was parsed."""
    data = deepcopy(data)
    for name, program in study.programs.items():
        _settle_experiment(data["programs"][name], program, ("programs", name))
    if isinstance(benchmarks := data.get("benchmarks"), dict):
        for name, own in benchmarks.items():
            if own:
                _settle_experiment(own, study.experiments()[name.lower()], ("benchmarks", name))
    for name, bag in study.bags.items():
        own, hider = data["bags"][name], Hider()
        if bag.run:
            own["run"] = _hidden_run(bag.run, hider)
        _hide_factors(own, {"sweep": bag.sweep, "alternatives": bag.alternatives}, hider)
    if command := study.energy.meter_command:
        with at("energy", "meter_command"):
            data["energy"]["meter_command"] = _settled_command(command)
    return data


def settled_site(data: Data) -> Data:
    """A copy of a site's valid `data`."""
    data = deepcopy(data)
    if command := data.get("launcher"):
        with at("launcher"):
            data["launcher"] = _settled_command(command)
    for name, command in (data.get("mpis") or {}).items():
        with at("mpis", name):
            data["mpis"][name] = _settled_command(command)
    return data


def for_use(data: Data) -> Data:
    """With the secrets of the meter and the bags put back. A case gets its own at the launch."""
    if not secrets.kept():
        return data
    data = deepcopy(data)
    if command := (data.get("energy") or {}).get("meter_command"):
        data["energy"]["meter_command"] = revealed_in_script(command)
    for bag in filter(None, (data.get("bags") or {}).values()):
        if run := bag.get("run"):
            is_line = isinstance(run, str)
            bag["run"] = revealed_in_script(run) if is_line else list(map(secrets.revealed, run))
        for factors in filter(None, [bag.get("sweep"), bag.get("alternatives")]):
            factors |= {name: list(map(secrets.revealed, each)) for name, each in factors.items()}
    return data


def _settled_command(command: str) -> str:
    hider = Hider()
    return Variables({}, hider.inherited).command(hider.command(command), _AS_TEXT)


def _hidden_run(run: str | list[str], hider: Hider) -> str | list[str]:
    return hider.command(run) if isinstance(run, str) else hider.arguments(run)


def _settle_experiment(data: Data, settings: Experiment, keys: tuple[str, str]) -> None:
    hider = Hider()
    if isinstance(settings, Program):
        is_listed_script = settings.shell and isinstance(settings.run, list)
        data["run"] = _hidden_run(
            " ".join(settings.run) if is_listed_script else settings.run, hider
        )
        for key in ("build", "before", "after"):
            if script := getattr(settings, key):
                data[key] = hider.command(script)
    env = _hidden_env(settings, hider)
    for name in sorted((hider.variables & os.environ.keys()) - env.keys()):
        hider.inherited(name, os.environ[name])  # a script expands it, and may print it
    variables = Variables({"OMP_NUM_THREADS": "{threads}"} | env, hider.inherited)
    for name in env:
        with at(*keys, "env", name):
            data["env"][name] = variables.entry(name)
    if settings.inputs:
        with at(*keys, "inputs"):
            data["inputs"] = list(map(variables.value, settings.inputs))
    if isinstance(settings, Program):
        if isinstance(settings.run, str) and not settings.shell:
            with at(*keys, "run"):
                data["run"] = variables.command(data["run"], _AT_THE_LAUNCH)
        _hide_factors(data, {"sweep": settings.sweep, "alternatives": settings.alternatives}, hider)
        if current := settings.current:
            ways = {
                name: _hidden_factor(name, v, hider) for name, v in current.alternatives.items()
            }
            data["current"] = current.model_dump(exclude_none=True) | {"alternatives": ways}


def _hidden_env(settings: Experiment, hider: Hider) -> dict[str, str]:
    factors = {*getattr(settings, "sweep", ()), *getattr(settings, "alternatives", ())}

    def is_live_in(text: str) -> Callable[[str], bool]:
        """The `$word` of the password `pa$word` is no variable, unless there is one."""
        known = {*settings.env, *os.environ}
        return lambda each: (
            each[1:-1] in factors or each[1] == "{" or each == text or each[1:] in known
        )

    def hidden(name: str, text: str) -> str:
        is_whole = hider.is_secret(name, text)
        if re.search(r"(?<!\\)\$\(", text):  # it is refused
            return text
        if is_whole and "\\$" in text:
            return hider.marker(name, text.replace("\\$", "$"))
        return hider.value(text, name if is_whole else "", is_live_in(text))

    while True:  # one value may show that another is a secret
        noted = len(hider.variables)
        env = {name: hidden(name, text) for name, text in settings.env.items()}
        if len(hider.variables) == noted:
            return env


def _hide_factors(data: Data, kinds: dict[str, dict[str, list[str]]], hider: Hider) -> None:
    for kind, factors in kinds.items():
        for name, values in factors.items():
            data[kind][name] = [_hidden_factor(name, text, hider) for text in values]


def _hidden_factor(name: str, text: str, hider: Hider) -> str:
    return hider.value(text, name.upper() if hider.is_secret(name, text) else "")
