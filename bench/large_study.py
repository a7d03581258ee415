"""A dry run of 10,000 cases, and the tables of 1,000,000 launches."""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bench import Figure
from joulefront.cases.plan import Plan
from joulefront.config.reading import YamlDocument
from joulefront.energy.account import Energy
from joulefront.pipeline.resolve import resolve
from joulefront.runner import job
from joulefront.search.confirming import PendingConfirmation
from joulefront.store.journal import Writer
from joulefront.store.records import CaseEntry, Launch, Session

CASES, LAUNCHES = 10_000, 1_000_000
_CONFIG = f"""
repeats: {{warmup: 0, min: 1, max: 1}}
programs:
  solver:
    run: echo {{size}} {{way}} 12
    sweep: {{size: {list(range(CASES // 100))}}}
    alternatives: {{way: {list(range(100))}}}
    metrics: {{iterations: '(\\d+)$'}}
"""


def _cost(folder: Path, *arguments: str) -> tuple[float, float]:
    """The seconds and the peak gigabytes of a command."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "joulefront", *arguments]
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError((folder / "log").read_text())
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def _varied(real: Launch, number: int, case_id: str, fingerprint: str) -> Launch:
    """A real launch, with other figures and the rows of a two-socket node's RAPL."""
    (host,), time_s = real.hosts, random.lognormvariate(2, 0.05)
    energy = [
        Energy(host, "powercap", f"{part}-{n}", part, "counter", "launch", time_s, w * time_s, ())
        for n in range(2)
        for part, w in (("package", 120), ("dram", 20))
    ]
    return replace(
        real,
        launch_id=f"{real.launch_id}-{number}",
        case_id=case_id,
        fingerprint=fingerprint,
        round=number // CASES,
        time_s=time_s,
        regions=[(host, "launch", time_s, time_s)],
        energy=energy,
    )


def _fill_journal(folder: Path) -> Path:
    """Returns the resolved study."""
    config = YamlDocument.read(
        [folder / "config/config.yaml"], {"results": str(folder / "results")}
    )
    plan = resolve(config, YamlDocument())
    first = next(iter(plan.cases.values()))
    job.run(plan, first.allocation, None, PendingConfirmation({first.case_id: 1}, []))
    real = {type(record): record for _, record in Plan(plan.spec).journal.records()}
    session, entry, launch = real[Session], real[CaseEntry], real[Launch]
    assert isinstance(session, Session) and isinstance(entry, CaseEntry)
    assert isinstance(launch, Launch)
    launch.phase = "measure"
    for start in range(0, LAUNCHES, 10 * CASES):
        with Writer(plan.journal) as writer:
            writer.append(replace(session, session_id=writer.name))
            entries = [
                replace(entry, case_id=key, fingerprint=plan.fingerprint[key], factors=case.factors)
                for key, case in plan.cases.items()
            ]
            writer.append(*entries)
            for base in range(start, start + 10 * CASES, CASES):
                writer.append(
                    *(
                        _varied(launch, base + index, each.case_id, each.fingerprint)
                        for index, each in enumerate(entries)
                    )
                )
    spec = folder / "study.json"
    spec.write_text(plan.spec.dumps())
    return spec


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "config").mkdir()
        (folder / "config/config.yaml").write_text(_CONFIG)
        yield Figure(f"dry run of {CASES:,} cases, s", _cost(folder, "run", "-n")[0], at_most=10)
        seconds, gigabytes = _cost(folder, "study", "tables", str(_fill_journal(folder)))
        note = "four sensors and the model for each"
        yield Figure(f"tables of {LAUNCHES:,} launches, s", seconds, at_most=60, note=note)
        yield Figure(f"tables of {LAUNCHES:,} launches, GB", gigabytes, at_most=2)
