"""Kill a small study at random moments, and check after each that nothing is lost or left.

Run it as `make validate ARGS=kills`. It sends SIGKILL or SIGTERM to the whole run, to its first
process or to any other. After each kill it compares the journal with a log that the program keeps,
and looks for living processes, a knob left turned and tracebacks. Then it finishes the study and
counts the launches. One that ends at the moment of a kill may lack its record, and is made again.
"""

import os
import random
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from subprocess import Popen
from typing import NamedTuple

from validate.kills_study import Study

# In their order, each with the most seconds from its beginning to the kill.
_MEASURING = {"start": 1.0, "knob": 0.5, "build": 0.2, "plain": 0.3, "mpi": 0.3, "profile": 0.3}
_ANALYSING = dict.fromkeys(["tables", "schedules", "claims", "report"], 1.0)
_STAGES = _MEASURING | _ANALYSING
_RUN, _MEASURE = "run", "study measure cpu-1"
_PATIENCE_S, _GRACE_S = 600, 60


class Kill(NamedTuple):
    stage: str
    command: str
    share: float  # of the stage
    how: signal.Signals
    whom: str  # the group, its leader, or another
    pick: float  # which other


def _kills(chance: random.Random) -> list[Kill]:
    """Those of one study: two in each measuring stage, and six of the whole workflow."""
    aims = [(stage, _MEASURE) for stage in _MEASURING] * 2
    aims += [(stage, _RUN) for stage in chance.sample(list(_MEASURING), 3)]
    aims += [(stage, _RUN) for stage in chance.sample(list(_ANALYSING), 3)]
    return [
        Kill(
            stage,
            command,
            chance.random(),
            chance.choice([signal.SIGKILL, signal.SIGTERM]),
            chance.choice(["group", "leader", "other"]),
            chance.random(),
        )
        for stage, command in sorted(aims, key=lambda aim: list(_STAGES).index(aim[0]))
    ]


def _within(seconds: float, condition: Callable[[], object], every_s: float = 0.03) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(every_s)
    return True


def _strike(study: Study, leader: Popen[bytes], kill: Kill) -> str:
    """What it hit and when, unless the run was over first."""
    stages = list(_STAGES)[list(_STAGES).index(kill.stage) :]  # its own may be over for good

    def reached() -> str:
        return next(filter(study.has_reached, stages), "")

    _within(_PATIENCE_S, lambda: leader.poll() is not None or reached())
    stage = reached() or kill.stage
    time.sleep(delay_s := kill.share * _STAGES[stage])
    others = sorted(each for each in study.processes().items() if each[0] != leader.pid)
    if leader.poll() is not None:
        return ""
    victim, name = (-leader.pid, "group") if kill.whom == "group" else (leader.pid, "leader")
    if kill.whom == "other" and others:
        victim, name = others[int(kill.pick * len(others))]
    try:
        os.kill(victim, kill.how)
    except ProcessLookupError:
        name = ""
    # A run that can go on would finish the study, and leave no stage for the next kill.
    if victim > 0 and not _within(0.5, lambda: leader.poll() is not None):
        os.killpg(leader.pid, signal.SIGTERM)
    return name and f"{kill.how.name} to {name} of `{kill.command}`, {delay_s:.2f} s into {stage}"


def _leftovers(study: Study, leader: Popen[bytes]) -> list[str]:
    if _within(_GRACE_S, lambda: leader.poll() is not None and not study.processes(), 0.2):
        return []
    left = study.processes()
    for pid in left:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return [f"left running: {', '.join(left.values())}"]


def _say(study: Study, what: str, faults: list[str]) -> int:
    print(f"{what}: {'; '.join(faults) or 'ok'}", flush=True)
    if faults:
        print(study.output()[-3000:], flush=True)
    return len(faults)


def _try(study: Study, kills: Iterator[Kill]) -> tuple[int, int]:
    """The number of kills that hit, and of faults."""
    study.start("run results/state/study.json").wait(_PATIENCE_S)
    hits = faults = 0
    for kill in kills:
        leader = study.start(kill.command)
        hit = _strike(study, leader, kill)
        hits += bool(hit)
        faults += _say(study, hit or "A miss", _leftovers(study, leader) + study.faults(bool(hit)))
    status = (leader := study.start(_RUN)).wait(_PATIENCE_S)
    found = _leftovers(study, leader) + study.faults(0)
    found += study.faults_of_the_results(status) if status in (0, 1) else [f"exit status {status}"]
    return hits, faults + _say(study, "The study, run to its end", found)


def count_faults(kills: int, seed: int) -> int:
    chance, hits, faults = random.Random(seed), 0, 0
    with tempfile.TemporaryDirectory() as folder:
        while hits < kills:
            study = Study(Path(tempfile.mkdtemp(prefix="a study ", dir=folder)))
            more_hits, more_faults = _try(study, islice(_kills(chance), kills - hits))
            hits, faults = hits + more_hits, faults + more_faults
            if not more_hits and more_faults:  # the study does not start here
                break
    print(f"{hits} kills, {faults} faults")
    return faults
