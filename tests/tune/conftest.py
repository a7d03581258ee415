import os

import pytest

from joulefront.tune.options import TuneOptions
from joulefront.tune.reading import read_job
from joulefront.tune.study import understand


@pytest.fixture
def here(study, tmp_path, monkeypatch):
    """The study's folder, on a computer that has Slurm's programs and no cluster."""
    (tools := tmp_path / "tools").mkdir()
    for name in ("sinfo", "squeue"):
        refusal = f"echo '{name}: fatal: Could not establish a configuration source' >&2; exit 1"
        (tools / name).write_text(f"#!/bin/sh\n{refusal}\n")
        (tools / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tools), prepend=os.pathsep)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.chdir(study.folder)
    return study


@pytest.fixture
def understood(here):
    def of(*words, **options):
        given = TuneOptions(**options)
        return understand(read_job(words, not words[0].endswith(".sh"), given), given)

    return of
