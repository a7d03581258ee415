"""LAMMPS."""

import glob
import math
import re
from itertools import pairwise, takewhile

from joulefront.tune.codes.base import ProgramCall, RunFacts
from joulefront.tune.codes.lammps_input import LammpsInput
from joulefront.tune.input_files import UNKNOWN, NotSure
from joulefront.units import counted

EXECUTABLE = re.compile(r"lmp([_.-][\w.+-]+)?|lammps")
_THREADED = re.compile(r"(.*/)?(omp|intel|kk(/host|/device)?)")
_FEWEST_ROWS = 20


def read(call: ProgramCall) -> RunFacts:
    facts = RunFacts("lammps", "LAMMPS")
    _read_options(call, facts)
    script = LammpsInput(call.files, call.variables, _given_variables(call))
    try:
        _count_steps(call, script, facts)
        facts.uses_threads = bool(facts.uses_threads)
    except NotSure as doubt:
        facts.steps_source = str(doubt)
    for words in script.commands:
        _read_command(words, facts)
    return facts


def _arguments_after(call: ProgramCall, index: int) -> list[str]:
    return list(takewhile(lambda word: not re.match("-[a-z]", word), call.words[index + 1 :]))


def _given_variables(call: ProgramCall) -> dict[str, tuple[str, list[str]]]:
    places = (n for n, word in enumerate(call.words) if n > call.start and word in ("-var", "-v"))
    given = [each for index in places if (each := _arguments_after(call, index))]
    return {name: ("index", values) for name, *values in reversed(given)}


def _read_options(call: ProgramCall, facts: RunFacts) -> None:
    for index, option in list(enumerate(call.words))[call.start + 1 :]:
        values = _arguments_after(call, index)
        if option in ("-sf", "-suffix", "-pk", "-package"):
            facts.uses_threads = facts.uses_threads or any(map(_THREADED.fullmatch, values[:3]))
            facts.uses_gpus |= "gpu" in values[:3]
        is_kokkos = option in ("-k", "-kokkos")
        names = ("t", "threads") if is_kokkos else ("omp",) * (option in ("-pk", "-package"))
        for name, count in pairwise(values):
            if name in names and count != "0":
                facts.uses_threads = True
                facts.threads = int(count) if count.isdecimal() else None
            facts.uses_gpus |= is_kokkos and name in ("g", "gpus")
    if call.place_of("-p", "-partition"):
        facts.keeps_ranks = "-partition shares them out"
    log = call.value_of("-l", "-log")
    if call.value_of("-sc", "-screen") and log and log != "none" and UNKNOWN not in log:
        facts.log = glob.escape(log)


def _count_steps(call: ProgramCall, script: LammpsInput, facts: RunFacts) -> None:
    if not (name := call.value_of("-i", "-in") or call.stdin):
        raise NotSure("the command names no input with -in")
    if call.place_of("-p", "-partition", "-sr", "-skiprun"):
        raise NotSure("its steps cannot be counted with -partition or -skiprun")
    script.read(name)
    if not (runs := script.runs):
        raise NotSure(f"{name} has no `run` with any steps")
    facts.steps = sum(run.steps for run in runs)
    facts.steps_source = f"the `run` of {name}"
    if len(runs) > 1:
        facts.steps_source = f"the {counted(len(runs), 'run')} of {name}"
        if runs[0].steps > facts.steps / 100 and len({run.steps for run in runs}) > 1:
            facts.notes.append(
                "Probes see only the first steps. If a later `run` has another cost for each "
                "step, the projected time is off by that."
            )
    rows = sum(math.ceil(r.steps / (1 if r.thermo is None else r.thermo or r.steps)) for r in runs)
    if rows < _FEWEST_ROWS:
        every = max(facts.steps // 10_000, 1)
        facts.lacks_progress = (
            f"{name} prints only {counted(rows, 'thermo row')} after its start. "
            f"Put `thermo {every}` in front of its `run`"
        )


def _read_command(words: list[str], facts: RunFacts) -> None:
    match words:
        case ["processors", *grid] if any(n.isdecimal() and n != "1" for n in grid[:3]):
            facts.keeps_ranks = "the input's `processors` sets their grid"
        case ["package", "omp", count, *_] if count.isdecimal() and int(count):
            facts.uses_threads, facts.threads = True, int(count)
            facts.keeps_threads = "the input's `package omp` sets them"
        case ["package" | "suffix", "gpu", *_]:
            facts.uses_gpus = True
        case [command, *rest] if re.fullmatch(r"package|suffix|fix|\w+_style", command):
            facts.uses_threads = facts.uses_threads or any(map(_THREADED.fullmatch, rest))
