"""`joulefront jobs` on a million jobs, each with its steps, as sacct prints them."""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from bench import Figure

JOBS = 1_000_000
_HEADER = (
    "JobID|JobName|User|Cluster|Partition|Submit|Start|End|ElapsedRaw|Timelimit|NNodes|AllocCPUS|"
    "TotalCPU|ConsumedEnergyRaw|AllocTRES|NodeList|WorkDir|SubmitLine|State\n"
)
_STATES = ["COMPLETED"] * 7 + ["FAILED", "TIMEOUT", "CANCELLED by 1000"]


def write_dump(path: Path, count: int) -> int:
    """Write jobs of 500 users on 2,000 nodes, and return their joules.

    Each has a batch step and an extern step. One in 200 has a pipe and a line break in its name.
    """
    rng, free, joules = random.Random(0), [datetime(2025, 1, 1)] * 2000, 0
    words = ["".join(rng.choices("abcdefghijklmnop", k=8)) for _ in range(40)]
    with path.open("w") as file:
        file.write(_HEADER)
        for job in range(1_000_000, 1_000_000 + count):
            user, word, node = f"user{rng.randrange(500)}", rng.choice(words), job % len(free)
            name = f"{word}_{job}" if job % 200 else f"{word}|\n{job}"
            seconds, cpus = rng.randrange(10, 86400), 2 ** rng.randrange(8)
            start, free[node] = free[node], free[node] + timedelta(seconds=seconds)
            dates = f"{start.isoformat()}|{start.isoformat()}|{free[node].isoformat()}|{seconds}"
            used = int(seconds * cpus * rng.random())
            cpu = f"{used // 86400}-{used // 3600 % 24:02}:{used // 60 % 60:02}:{used % 60:02}"
            joules += (energy := seconds * rng.randrange(200, 600))
            held = f"1|{cpus}|{cpu}|{energy}|cpu={cpus},mem={cpus * 2}G,node=1|node{node:04}"
            state = rng.choice(_STATES)
            file.write(
                f"{job}|{name}|{user}|big|cpu|{dates}|1-00:00:00|{held}|"
                f"/scratch/{user}/{word}/{job}|sbatch {word}.sh|{state}\n"
                f"{job}.batch|batch||big||{dates}||{held}|||{state}\n"
                f"{job}.extern|extern||big||{dates}||{held}|||COMPLETED\n"
            )
    return joules


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        joules = write_dump(dump := Path(folder, "sacct.txt"), JOBS)
        size = f"{dump.stat().st_size / 1e6:.0f} MB, three rows a job, with the page"
        command = [sys.executable, "-m", "joulefront", "jobs", dump.name, "--json"]
        with Path(folder, "out").open("w") as out:
            process = subprocess.Popen(command, cwd=folder, stdout=out)
        _, status, usage = os.wait4(process.pid, 0)
        found = {} if status else json.loads(Path(folder, "out").read_text())
    if (found.get("jobs"), found.get("energy_j")) != (JOBS, joules):
        raise RuntimeError(f"expected {JOBS} jobs and {joules} J: {str(found)[:500]}")
    yield Figure(f"{JOBS:,} past jobs, CPU s", usage.ru_utime + usage.ru_stime, None, 30, size)
    yield Figure(f"{JOBS:,} past jobs, GB", usage.ru_maxrss * 1024 / 1e9, at_most=2)
