"""GROMACS's mdrun."""

import os
import re
import shutil
import subprocess
import tempfile
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from joulefront.lowpower.programs import linked_mpi
from joulefront.tune.codes.base import ProgramCall, RunFacts, ThreadRanks, whole_number
from joulefront.tune.input_files import UNKNOWN, NotSure

EXECUTABLE = re.compile(r"(gmx|mdrun)([_.-][\w.+-]+)?")
RATE = "ns_per_day"
_DYNAMICS = ("md", "md-vv", "md-vv-avek", "sd", "bd")
_DUMP_S = 60


def read(call: ProgramCall) -> RunFacts | None:
    if not any(Path(word).name.startswith("mdrun") for word in call.words[call.start :][:4]):
        return None
    call = replace(call, words=[re.sub(r"^--(?=\w)", "-", word) for word in call.words])
    facts = RunFacts("gromacs", "GROMACS", metrics={RATE: r"Performance:\s+(\S+)"})
    facts.uses_threads = facts.takes_idle_cores = True
    tasks = (call.value_of(option) for option in ("-nb", "-pme", "-bonded", "-update"))
    facts.uses_gpus = "gpu" in tasks or bool(call.place_of("-gpu_id", "-gputasks"))
    _read_layout(call, facts)
    try:
        _count_steps(call, facts)
    except NotSure as doubt:
        facts.steps_source = str(doubt)
    if (place := call.place_of("-maxh")) and not (call.value_of("-maxh") or "-").startswith("-"):
        facts.time_word = place + 1
        with suppress(ValueError):
            facts.stops_after_s = float(call.words[place + 1]) * 3600 or None
        if UNKNOWN in call.words[place + 1]:
            facts.steps, facts.steps_source = None, "only the job knows the time of -maxh"
    return facts


def _has_mpi(call: ProgramCall) -> bool:
    name = call.words[call.start]
    if "mpi" in Path(name).name:
        return True
    if found := shutil.which(name, path=call.variables.get("PATH")):
        with suppress(ValueError):  # a static program does not show its libraries
            return bool(linked_mpi([found], call.variables))
    # Where the program is out of sight, its usual name and its options must tell.
    is_usual = Path(name).name in ("gmx", "gmx_d") and call.ranks <= 1
    return call.has_launcher and not (is_usual or call.place_of("-nt", "-ntmpi"))


def _read_layout(call: ProgramCall, facts: RunFacts) -> None:
    for option in ("-dd", "-npme", "-gputasks", "-multidir"):
        if call.value_of(option) not in (None, "0", "-1"):
            facts.keeps_ranks = f"{option} depends on their number"
    if call.count_of("-ntomp_pme"):
        facts.keeps_threads = "-ntomp_pme depends on their number"
    facts.uses_mpi = _has_mpi(call)
    ranks, threads = call.count_of("-ntmpi"), call.count_of("-ntomp")
    if facts.uses_mpi:
        facts.threads = threads or None
        return
    inherited = call.variables.get("OMP_NUM_THREADS", "").partition(",")[0]
    threads = threads or (int(inherited) if inherited.isdecimal() else 0)
    places = filter(None, map(call.place_of, ("-nt", "-ntmpi", "-ntomp")))
    words = [index for place in places for index in (place, place + 1)]
    facts.threads = call.count_of("-nt") or ranks * threads or None
    facts.own_ranks = ThreadRanks(ranks, threads, words)


def _file(call: ProgramCall, option: str, usual: str, ending: str) -> str:
    name = call.value_of(option) or "-"
    if name.startswith("-"):
        name = call.value_of("-deffnm") or usual
    name = name if name.endswith(ending) else name + ending
    folder = call.value_of("-multidir")
    return f"{folder}/{name}" if folder else name


def _count_steps(call: ProgramCall, facts: RunFacts) -> None:
    name, given = _file(call, "-s", "topol", ".tpr"), call.value_of("-nsteps")
    if call.place_of("-rerun"):
        raise NotSure("-rerun takes as many steps as its trajectory has frames")
    if given == "-1":
        raise NotSure("-nsteps -1 runs without end")
    try:
        run = _dumped(call, "-s", name, "init-step")
    except NotSure:
        if given in (None, "-2"):
            raise
        run = {}
    if (integrator := run.get("integrator", "md")) not in _DYNAMICS:
        raise NotSure(f"{name} has the integrator {integrator}, which ends when it has converged")
    if given and given != "-2":
        steps, source = whole_number(given, "-nsteps"), "-nsteps"
    elif run.get("nsteps") == "-1":
        raise NotSure(f"{name} has nsteps = -1, and so runs without end")
    else:
        steps, source = whole_number(run.get("nsteps", ""), "nsteps"), f"nsteps of {name}"
        checkpoint = _file(call, "-cpi", "state", ".cpt")
        if call.place_of("-cpi") and call.files.find(checkpoint):
            done = whole_number(_dumped(call, "-cp", checkpoint, "step")["step"], "its step")
            steps += whole_number(run.get("init-step", ""), "init-step") - done
            source += f", less the steps that {checkpoint} has done"
    if steps <= 0:
        raise NotSure(f"no steps are left, by {source}")
    facts.steps, facts.steps_source = steps, source
    facts.work = steps * float(run["dt"]) / 1000 if "dt" in run else None


def _dumped(call: ProgramCall, option: str, name: str, last_key: str) -> dict[str, str]:
    """What `gmx dump` prints, up to a key. An MPI build may not start on a login node."""
    path, own = call.files.require(name), call.words[call.start]
    tools = [os.path.join(os.path.dirname(own), "gmx"), own]  # noqa: PTH118, PTH120 (keeps `./`)
    for tool in tools:
        if found := shutil.which(tool, path=call.variables.get("PATH")):
            command = [str(Path(found).absolute()), "dump", option, str(path)]
            with suppress(OSError):
                if last_key in (values := _values(command, call, last_key)):
                    return values
    raise NotSure(f"`gmx dump {option} {name}` does not work here")


def _values(command: list[str], call: ProgramCall, last_key: str) -> dict[str, str]:
    """The dump is ended early, since the rest of it lists every atom."""
    values: dict[str, str] = {}
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        subprocess.Popen(
            command,
            cwd=folder,
            env={**call.variables, "TMPDIR": folder},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            errors="replace",
        ) as dump,
    ):
        watchdog = threading.Timer(_DUMP_S, dump.kill)
        watchdog.start()
        try:
            for line in dump.stdout or ():
                key, _, value = line.partition("=")
                values.setdefault(key.strip(), value.strip())
                if last_key in values:
                    break
        finally:
            watchdog.cancel()
            dump.kill()
    return values
