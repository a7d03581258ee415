"""A small study through the whole pipeline, measured by NVML. Arguments go to its QCD program."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import joulefront
from gpu_checks import Step
from gpu_checks.readings import kept
from gpu_checks.running import last_result
from joulefront.energy.flags import SHARED, SHORT
from joulefront.energy.marks import TIMED
from joulefront.energy.sensors.nvml import SOURCE
from joulefront.workloads.result import Result, conclude

_LAUNCHES = 2
_KEPT_CHARACTERS = 4000


def _run_pipeline(folder: Path, arguments: Sequence[str]) -> subprocess.CompletedProcess[str]:
    """CG lasts 6 s on any card, which is enough for NVML. The profiled launch samples the card."""
    cg = [sys.executable, "-m", "joulefront.workloads.qcd", "cg", "--lattice=32x32x32x32"]
    config = {
        "programs": {"cg": {"run": [*cg, "--device=gpu", "--json", *arguments], "gpus": 1}},
        "repeats": {"warmup": 0, "min": _LAUNCHES, "max": _LAUNCHES, "profile": 1},
    }
    (folder / "config").mkdir()
    (folder / "config/config.yaml").write_text(json.dumps(config))
    # The script may have found joulefront by a relative path.
    paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    absolute = os.pathsep.join(str(Path(path).absolute()) for path in paths if path)
    return subprocess.run(
        [sys.executable, "-m", "joulefront", "run"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": absolute},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def _journal(results: Path) -> tuple[list[str], dict[str, Any]]:
    """What is wrong with the launches, and what is kept of them."""
    from joulefront.store.journal import Journal  # a machine without Snakemake lacks its needs
    from joulefront.store.records import Launch

    journal, faults, device = Journal(results), [], None
    readings: list[dict[str, Any]] = []
    cards: list[dict[str, Any]] = []
    for name, launch in journal.records():
        if not isinstance(launch, Launch):
            continue
        raw = journal.raw(name, launch.raw) or {"output": "", "traces": [], "regions": {}}
        readings += [kept(t, raw["regions"][t["host"]], launch.energy) for t in raw["traces"]]
        answer = last_result(raw["output"]) or {}
        device = answer.get("device", device)
        card = answer.get("gpu_uuid")
        rows = [
            row
            for row in launch.energy
            if (row.source, row.region) == (SOURCE, TIMED) and card in (row.channel, None)
        ]
        status, reason = launch.verdict()
        if status != "ok":
            faults.append(f"a launch is {status}: {reason}")
        elif not any(row.energy_j for row in rows):
            faults.append("NVML gave no energy for the card that did the work")
        faults += [row.reason for row in rows if {*row.flags} - {SHARED, SHORT}]
        for node in launch.profile.nodes if launch.profile else ():
            cards += map(asdict, node.gpus)
            faults += [] if node.gpus else [f"no card was sampled: {node.no_gpus}"]
    if len(readings) < _LAUNCHES:
        faults.append(f"{len(readings)} of {_LAUNCHES} launches have readings")
    return faults, {"device": device, "readings": readings, "cards": cards}


def _table_faults(results: Path) -> list[str]:
    (case,) = joulefront.read_results(results).rows("cases")
    if SOURCE not in (sources := case["energy_source"] or "nothing").split("+"):
        return [f"the case's energy is from {sources}, and not from NVML"]
    return [] if (results / "report.html").exists() else ["there is no report"]


def study(arguments: Sequence[str]) -> Result:
    with tempfile.TemporaryDirectory(prefix="joulefront-study-") as folder:
        done, results = _run_pipeline(Path(folder), arguments), Path(folder, "results")
        faults, details = _journal(results)
        if done.returncode:
            faults.insert(0, f"joulefront run ended with status {done.returncode}")
        faults = faults or _table_faults(results)
    details |= {
        "fault": "; ".join(dict.fromkeys(faults)),
        "output": done.stdout[-_KEPT_CHARACTERS:],
    }
    return Result(not faults, {}, details)


STEPS = [Step("study", ("gpu_checks.parts.study",), 150, uses_snakemake=True)]

if __name__ == "__main__":
    sys.exit(conclude(lambda: study(sys.argv[1:]), as_json=True))
