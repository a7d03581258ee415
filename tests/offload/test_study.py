"""From launches, through the journal and the tables, to the report's figures."""

import sys

import pytest

from device.emulator import environment
from joulefront.measure.spec import Spec
from joulefront.report.blocks import Plot
from joulefront.report.results import Results
from joulefront.report.sections import offload
from offload import pretended
from support import joulefront


def test_recorded_launches_become_ratios(program, tmp_path):
    arguments = "{name} --model={model} --version={version} --size={size} --device=gpu --json"
    suite = {
        "run": [sys.executable, pretended.__file__, *arguments.split()],
        "sweep": {"name": ["dslash"], "size": ["tiny"]},
        "alternatives": {"model": ["cuda", "openacc"], "version": ["optimised"]},
    }
    config = {"programs": {"offload": suite}, "repeats": {"min": 6, "max": 6, "warmup": 0}}
    (tmp_path / "study.json").write_text(Spec(config).dumps())
    for stage in (["measure", "cpu-1"], ["tables"]):
        done = joulefront("study", *stage, "study.json", cwd=tmp_path, env=environment())
        assert done.returncode == 0, done.stderr
    blocks = offload.blocks(Results(tmp_path / "results"))
    plots = {block.name: block for block in blocks if isinstance(block, Plot)}
    (row,) = plots["offload kernels"].data
    assert (row["kernel"], row["n"]) == ("hop", 6)
    assert [row["ratio_low"], row["ratio"], row["ratio_high"]] == pytest.approx([0.25] * 3)
