import sys

from support import ROOT, run

TESTS = """
import pytest
from support import shared, tool

@pytest.mark.parametrize("name", ["a", "b"])
def test_data(name):
    shared(name)

def test_tool():
    tool("no-such-tool")
"""


def test_a_run_ends_with_what_it_skipped_and_ci_skips_nothing(tmp_path):
    (tmp_path / "test_it.py").write_text(TESTS)
    command = sys.executable, "-m", "pytest", "-p", "conftest", "-m", "not slow", "--tb=no"
    variables = {"PYTHONPATH": str(ROOT / "tests"), "JOULEFRONT_TEST_DATA": str(tmp_path), "CI": ""}
    printed = run(*command, cwd=tmp_path, env=variables).stdout
    *_, data, _, tools, slow, total = filter(None, printed.splitlines())
    assert data.startswith("   2 skipped: they need other people's data")
    assert tools == "   1 skipped: no-such-tool is not installed"
    assert "make test-slow" in slow and "3 skipped" in total
    assert "3 failed" in run(*command, cwd=tmp_path, env=variables | {"CI": "1"}).stdout
