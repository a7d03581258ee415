"""OpenFOAM's solvers."""

import math
import re
from contextlib import suppress

from joulefront.tune.codes.base import ProgramCall, RunFacts, whole_number
from joulefront.tune.input_files import NotSure

EXECUTABLE = re.compile(r"(?!paraFoam|\w+ToFoam|potentialFoam)\w+Foam|foam(Multi)?Run")
_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_TIME = re.compile(r"\d+(\.\d*)?(e[-+]?\d+)?")
_OFF = ("no", "off", "false", "n", "f", "none", "0")


def read(call: ProgramCall) -> RunFacts:
    facts = RunFacts("openfoam", "OpenFOAM", uses_threads=False)
    case, is_parallel = call.value_of("-case") or ".", bool(call.place_of("-parallel"))
    facts.uses_mpi = is_parallel
    if is_parallel:
        facts.keeps_ranks = "the mesh is decomposed for that many"
        name = call.value_of("-decomposeParDict") or f"{case}/system/decomposeParDict"
        with suppress(NotSure):
            parts = _entries(_text(call, name)).get("numberOfSubdomains", "")
            facts.ranks = whole_number(parts, "numberOfSubdomains")
    else:
        facts.notes.append("To use more cores, run decomposePar, and add -parallel to the command.")
    try:
        facts.steps = _steps(call, case, is_parallel)
        facts.steps_source = "endTime and deltaT of system/controlDict"
    except NotSure as doubt:
        facts.steps_source = str(doubt)
    return facts


def _text(call: ProgramCall, name: str) -> str:
    return _COMMENT.sub(lambda found: found[1] or " ", call.files.text(name.removeprefix("./")))


def _entries(text: str) -> dict[str, str]:
    """A dictionary's own entries, without those of the dictionaries inside it."""
    count = 1
    while count:
        text, count = re.subn(r"\{[^{}]*\}", " ... ;", text)
    if re.search(r"#s?include(?!Func)|#if", text):
        raise NotSure("controlDict includes other files, which may change its times")
    pairs = (entry.split(maxsplit=1) for entry in re.sub(r"(?m)^\s*#.*", "", text).split(";"))
    entries = {pair[0]: pair[1].strip() for pair in pairs if len(pair) == 2}
    return {key: entries.get(v[1:], v) if v[0] == "$" else v for key, v in entries.items()}


def _steps(call: ProgramCall, case: str, is_parallel: bool) -> int:
    text = _text(call, f"{case}/system/controlDict")
    control = _entries(text)

    def time(key: str) -> float:
        if not _TIME.fullmatch(control.get(key, "").lower()):
            raise NotSure(f"{key} of controlDict is no plain number")
        return float(control[key])

    if control.get("adjustTimeStep", "no") not in _OFF:
        raise NotSure("controlDict has adjustTimeStep, so the number of steps is not fixed")
    if control.get("stopAt", "endTime") != "endTime":
        raise NotSure("controlDict does not stop at endTime")
    if re.search(r"\b(runTimeControl|setTimeStep|stopAt[A-Z]\w+)\b", text):
        raise NotSure("a function of controlDict may change the number of steps")
    if call.files.find(name := f"{case}/system/fvSolution"):
        simple = r"\bSIMPLE\s*\{(?:[^{}]|\{[^{}]*\})*?residualControl\s*\{\s*[^\s}]"
        if re.search(simple, _text(call, name)):
            raise NotSure("fvSolution has residualControl, so the run ends once it has converged")
    if (first := control.get("startFrom", "latestTime")) == "startTime":
        start = time("startTime")
    else:
        times = _saved_times(call, case, is_parallel)
        start = (min if first == "firstTime" else max)(times, default=0)
    # The run goes on while more than half a step is left.
    steps = math.ceil((time("endTime") - start) / (time("deltaT") or math.inf) - 0.5)
    if steps <= 0:
        raise NotSure("the case has reached the endTime of its controlDict")
    return steps


def _saved_times(call: ProgramCall, case: str, is_parallel: bool) -> list[float]:
    folder = call.files.require(case)
    if is_parallel:
        parts = [*folder.glob("processor0"), *folder.glob("processors[0-9]*")]
        folder = parts[0] if parts else folder
    return [float(path.name) for path in folder.iterdir() if _TIME.fullmatch(path.name)]
