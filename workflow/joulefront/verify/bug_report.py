"""The file to attach to a bug report: the verdicts, and the launches that they rest on."""

import json
import platform
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from joulefront import __version__
from joulefront.config.site import Site
from joulefront.errors import JoulefrontError, naming_file
from joulefront.store.records import Session
from joulefront.verify.checks import Check
from joulefront.verify.evidence import ProbeLaunch
from joulefront.verify.privacy import Anonymiser
from joulefront.verify.section import Section

_STEM = "joulefront-verify"
_MOST_RECORDS, _MOST_LINES, _LONGEST_TEXT = 8, 30, 2000
# The facts of a job that no person chose. Variables and modules are left out.
_VERSIONS = ("system", "python", "compiler", "gpu_models", "governor", "clock_driver", "smt")


def _site_names(site: Site, sections: Sequence[Section]) -> Iterator[tuple[str, str]]:
    yield site.account or "", "<account>"
    for device in ("cpu", "gpu"):
        asked = site.partition(device)
        yield from ((asked.name or "", "<partition>"), (asked.qos or "", "<qos>"))
        yield asked.account or "", "<account>"
    for pool in (section.nodes.pool for section in sections):
        yield from ((pool.partition, "<partition>"), (pool.account or "", "<account>"))
    for text in (site.sbatch_arguments, site.launcher or "", *site.mpis.values()):
        options = r"--(?:account|reservation|wckey|comment|job-name|mail-user|qos)[= ]|-[AJ] ?"
        values = re.findall(rf"""(?<!\S)(?:{options})('[^']*'|"[^"]*"|\S+)""", text)
        yield from ((value.strip("'\""), "<value>") for value in values)


def _launch(probe: ProbeLaunch) -> dict[str, Any]:
    launch = probe.launch
    found = {"program": probe.entry.program, **probe.entry.factors, "command": probe.entry.command}
    found |= {name: getattr(launch, name) for name in ("outcome", "reason", "time_s", "warnings")}
    found |= {"knobs": launch.knobs, "ranks_said": probe.records[:_MOST_RECORDS]}
    if any(region[1] != "launch" for region in launch.regions):  # it rested, or made a load
        found["energy"] = [asdict(row) for row in [*launch.energy, probe.accounted] if row]
    return found | ({"output": probe.output.splitlines()[-_MOST_LINES:]} if probe.failure else {})


def _machine(session: Session) -> dict[str, Any]:
    facts = session.provenance
    mpis = [version for name, version in facts.items() if name.startswith("mpi.")]
    return session.node | {name: facts[name] for name in _VERSIONS if name in facts} | {"mpi": mpis}


def _cleaned(value: Any, clean: Callable[[str], str]) -> Any:
    """The keys are joulefront's own."""
    if isinstance(value, str):
        return clean(value)[:_LONGEST_TEXT]
    if isinstance(value, dict):
        return {key: _cleaned(each, clean) for key, each in value.items()}
    return [_cleaned(each, clean) for each in value] if isinstance(value, list | tuple) else value


def content(site: Site, general: Sequence[Check], sections: Sequence[Section]) -> dict[str, Any]:
    sessions = [s for each in sections for evidence in each.evidence for s in evidence.sessions]
    hosts = (host for session in sessions for host in session.provenance["host"].split(","))
    anonymiser = Anonymiser(hosts, dict(_site_names(site, sections)))
    clean = cache(anonymiser)
    parts = []
    for section in sections:
        own = [session for evidence in section.evidence for session in evidence.sessions]
        pool = section.nodes.pool
        part = {
            "device": section.nodes.device,
            "scheduler": section.nodes.scheduler.name,
            "nodes": section.nodes.count,
            "scheduler_counts": pool.shape._asdict(),
            "checks": list(map(asdict, section.checks)),
            "sensors": own[0].sensors if own else [],
            "launches": [_launch(each) for found in section.evidence for each in found.launches],
            "log": section.log,
        }
        machine = _cleaned(_machine(own[0]), anonymiser.without_names) if own else None
        parts.append({"machine": machine} | _cleaned(part, clean))
    return {
        "joulefront": __version__,
        "python": platform.python_version(),
        "checks": _cleaned(list(map(asdict, general)), clean),
        "sections": parts,
    }


def write(data: dict[str, Any]) -> Path:
    """To a new file in the current folder, under the first name that is free."""
    text = json.dumps(data, indent=1, ensure_ascii=False)
    for number in count(1):
        path = Path(f"{_STEM}{f'-{number}' * (number > 1)}.json")
        with naming_file(path, JoulefrontError):
            try:
                with path.open("x", encoding="utf-8", errors="replace") as file:
                    file.write(f"{text}\n")
            except FileExistsError:
                continue
        break
    return path
