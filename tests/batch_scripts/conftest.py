import pytest

from bash_oracle import Bash
from joulefront.schedulers import read_script


@pytest.fixture
def bash(tmp_path):
    return Bash(tmp_path)


@pytest.fixture
def read(tmp_path):
    """Reads a script that is given as text."""

    def read(text, **arguments):
        path = tmp_path / "job.sh"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_script(path, folder=tmp_path, **arguments)

    return read
