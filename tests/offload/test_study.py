"""From launches, through the journal and the tables, to the report's figures."""

import sys

import pytest

from device.emulator import environment
from joulefront.report.blocks import Plot
from joulefront.report.results import Results
from joulefront.report.sections import offload
from offload import pretended


@pytest.mark.slow
def test_recorded_launches_become_ratios(program, study, monkeypatch):
    arguments = "{name} --model={model} --version={version} --size={size} --device=gpu --json"
    suite = {
        "run": [sys.executable, pretended.__file__, *arguments.split()],
        "sweep": {"name": ["dslash"], "size": ["tiny"]},
        "alternatives": {"model": ["cuda", "openacc"], "version": ["optimised"]},
    }
    for name, value in environment().items():
        monkeypatch.setenv(name, value)
    study.configure(programs={"offload": suite}, repeats={"min": 6, "max": 6, "warmup": 0})
    study.measure()
    blocks = offload.blocks(Results(study.results))
    plots = {block.name: block for block in blocks if isinstance(block, Plot)}
    (row,) = plots["offload kernels"].data
    assert (row["kernel"], row["n"]) == ("hop", 6)
    assert [row["ratio_low"], row["ratio"], row["ratio_high"]] == pytest.approx([0.25] * 3)
