import pytest

from joulefront.runner.recorder import Recorder
from support import QUICK_MPI, mpiexec
from verify.checking import Checker


@pytest.fixture
def checker(study, tmp_path, monkeypatch):
    mpiexec(2)
    for name, value in QUICK_MPI.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(Recorder, "record_idle", lambda _: None)  # no check reads it
    monkeypatch.chdir(study.folder)
    (tmp_path / "sys").mkdir()
    return Checker(study, tmp_path / "sys", monkeypatch)
