"""Run on several ranks: `measure` each gauge file of a folder, smeared and unsmeared."""

import sys
from pathlib import Path

from joulefront.workloads.qcd.__main__ import main

for path in sorted(Path(sys.argv[1]).iterdir()):
    if path.suffix in (".nersc", ".ildg", ".lime", ".l4444", ".l4448"):
        has_correlators = "sample" in path.name or "derived" in path.name
        for stout in ("0", "2") if has_correlators else ("0",):
            quarks = ["--sources", "9"] if has_correlators else ["--mass", "9", "--sources", "0"]
            assert not main(
                ["measure", str(path), "--stout", stout, *quarks, "--threads=1", "--json"]
            )
