"""What the runner adds to a launch: its whole time, less that of starting the command bare."""

import contextlib
import io
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench import Figure
from joulefront.cases.case import Allocation
from joulefront.config.reading import YamlDocument
from joulefront.pipeline.resolve import resolve
from joulefront.runner import job

LAUNCHES = 300


def _study_s(launches: int) -> float:
    with (
        tempfile.TemporaryDirectory(dir=Path.cwd()) as folder,
        contextlib.chdir(folder),  # what a study's files add is the figure of launch_folder
        contextlib.redirect_stderr(io.StringIO()),
    ):
        repeats = {"warmup": 0, "min": launches, "max": launches}
        config = {"programs": {"p": {"run": "true"}}, "repeats": repeats}
        plan = resolve(YamlDocument(config), YamlDocument())
        start = time.perf_counter()
        job.run(plan, Allocation("cpu", 1), log=None)
        return time.perf_counter() - start


def figures() -> Iterator[Figure]:
    _study_s(1)  # builds the supervisor
    start = time.perf_counter()
    for _ in range(LAUNCHES):
        subprocess.run(["true"], check=True)
    bare_s = time.perf_counter() - start
    added_ms = 1e3 * (_study_s(LAUNCHES) - bare_s) / LAUNCHES
    note = "with the journal's write to disk"
    yield Figure("runner's time for each launch, ms", added_ms, at_most=20, note=note)
