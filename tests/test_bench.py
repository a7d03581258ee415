import re
import subprocess
import sys
from pathlib import Path

import bench
import pytest

ROOT = Path(__file__).parent.parent


def test_the_parts_are_those_that_the_manual_lists():
    page = (ROOT / "docs/measurements.md").read_text()
    listed = re.findall(r"[Tt]he parts?\s+`(\w+)`(?:\s+and\s+`(\w+)`)?|\| `(\w+)` \|", page)
    assert set(bench.parts()) == {name for names in listed for name in names if name}


@pytest.mark.slow
def test_a_misspelt_part_is_refused_before_anything_runs():
    command = [sys.executable, "-m", "bench", "runner", "qdc"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert "no part 'qdc'" in done.stderr
