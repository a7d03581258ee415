"""What a launch's own folder costs in a study of 1,000 files and one of 50 GB."""

import contextlib
import io
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench import Figure
from joulefront.cases.case import Allocation
from joulefront.config.reading import YamlDocument
from joulefront.pipeline.resolve import resolve
from joulefront.runner import job

FILES, LAUNCHES = 1000, 100
SCRIPT = "head -c 1 huge.dat; cat data/1 > out; echo changed > data/2"


def _study_s(files: int) -> float:
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        Path("data").mkdir()
        for number in range(files):
            Path(f"data/{number}").write_bytes(os.urandom(20_000))
        Path("huge.dat").touch()
        os.truncate("huge.dat", 50 * 10**9)
        repeats = {"warmup": 1, "min": LAUNCHES - 1, "max": LAUNCHES - 1, "profile": 0}
        config = {"programs": {"p": {"run": SCRIPT, "shell": True}}, "repeats": repeats}
        plan = resolve(YamlDocument(config), YamlDocument())
        start = time.perf_counter()
        job.run(plan, Allocation("cpu", 1), log=None)
        whole_s = time.perf_counter() - start
        records = (record for _, record in plan.journal.records(outline=True))
        times = [record.time_s for record in records if hasattr(record, "time_s")]
        assert len(times) == LAUNCHES
        return whole_s - float(sum(times))


def figures() -> Iterator[Figure]:
    _study_s(3)  # builds the supervisor
    added_ms = 1e3 * _study_s(FILES) / LAUNCHES
    note = f"all of the runner's time, with the first copy spread over {LAUNCHES} launches"
    yield Figure("time added to a launch among 1,000 files, ms", added_ms, at_most=50, note=note)
