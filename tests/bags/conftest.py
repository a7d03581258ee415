import json

import pytest
from typer.testing import CliRunner

from joulefront.cli import bag


@pytest.fixture
def bag_command(monkeypatch):
    """`joulefront bag ... --json` in this process, whose signal handlers stay as they are."""
    monkeypatch.setattr(bag, "prepare_to_launch", lambda: None)

    def command(*arguments, as_json=True):
        words = [*map(str, arguments), *["--json"] * as_json]
        done = CliRunner().invoke(bag.app, words, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout) if as_json else done.stdout

    return command
