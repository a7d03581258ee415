"""What the journal of a verifying study holds."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from joulefront.energy.account import Energy
from joulefront.machine.layout import Layout
from joulefront.machine.topology import Core
from joulefront.store.journal import Journal
from joulefront.store.records import Accounted, CaseEntry, DeadKnob, Launch, Session
from joulefront.verify.checks import Check, failed, skipped
from joulefront.verify.nodes import Nodes
from joulefront.verify.probe import PREFIX

_LAUNCHER_CURE = (
    "Check `launcher` and `modules` in the profile's site.yaml. The nodes need this Python, this "
    "folder and a C compiler with OpenMP"
)


@dataclass
class ProbeLaunch:
    entry: CaseEntry
    launch: Launch
    output: str
    busy_cpus: dict[str, float]  # by host: how many were in use on average, by anybody
    accounted: Energy | None = None  # by the scheduler
    records: list[dict[str, Any]] = field(init=False)  # that its ranks printed

    def __post_init__(self) -> None:
        self.records = []
        for text in re.findall(rf"{PREFIX} (\{{.*\}})", self.output):
            with suppress(ValueError):  # it then counts as a rank that did not report
                self.records.append(json.loads(text))

    @property
    def layout(self) -> Layout:
        return Layout(*(self.entry.factors[name] for name in ("nodes", "ranks", "threads", "gpus")))

    @property
    def label(self) -> str:
        factors = self.entry.factors
        ways = (f"{name}={factors[name]}" for name in ("bind", "mpi") if name in factors)
        return ", ".join([str(self.layout), *ways])

    @property
    def failure(self) -> str:
        if self.launch.outcome != "ok":
            return self.launch.reason
        reports, ranks = len(self.records), self.layout.ranks
        return f"only {reports} of {ranks} ranks reported" if reports < ranks else ""


@dataclass
class Evidence:
    launches: list[ProbeLaunch] = field(default_factory=list)
    cases: dict[str, CaseEntry] = field(default_factory=dict)  # that the jobs set out to launch
    sessions: list[Session] = field(default_factory=list)
    dead_knobs: list[DeadKnob] = field(default_factory=list)

    @classmethod
    def read(cls, results: Path) -> "Evidence":
        found, journal = cls(), Journal(results)
        accounted: dict[str, Energy] = {}
        for name, record in journal.records():
            if isinstance(record, Session):
                found.sessions.append(record)
            elif isinstance(record, CaseEntry):
                found.cases[record.case_id] = record
            elif isinstance(record, DeadKnob):
                found.dead_knobs.append(record)
            elif isinstance(record, Accounted):
                accounted |= zip(record.launch_ids, record.energy, strict=True)
            elif isinstance(record, Launch):
                raw, entry = journal.raw(name, record.raw) or {}, found.cases[record.case_id]
                busy = {
                    trace["host"]: (trace["busy_cpu_s"] or 0) / (trace["end"] - trace["start"])
                    for trace in raw.get("traces", ())
                }
                found.launches.append(ProbeLaunch(entry, record, raw.get("output", ""), busy))
        for each in found.launches:
            each.accounted = accounted.get(each.launch.launch_id)
        return found

    @property
    def cores(self) -> list[Core]:
        """Those of the first node, from which the layouts were derived."""
        return [Core(*core) for core in self.sessions[-1].cores]

    def of(self, *programs: str) -> list[ProbeLaunch]:
        return [each for each in self.launches if each.entry.program in programs]

    def unlaunched(self, *programs: str) -> list[CaseEntry]:
        launched = {each.entry.case_id for each in self.launches}
        left = (case for key, case in self.cases.items() if key not in launched)
        return [case for case in left if case.program in programs]

    def obstacle(self, name: str, nodes: Nodes, programs: Sequence[str]) -> Check | None:
        """The verdict of a check that needs these programs, if one of them did not work."""
        if fault := next(filter(None, (each.failure for each in self.of(*programs))), ""):
            return launch_failed(name, fault, nodes)
        if self.unlaunched(*programs) or not all(map(self.of, programs)):
            return not_reached(name)
        return None


def launch_failed(name: str, reason: str, nodes: Nodes) -> Check:
    cure = " ".join(filter(None, [f"{_LAUNCHER_CURE}.", nodes.launcher_cure("launch", "")]))
    return failed(name, f"its launch failed: {reason}", cure)


def not_reached(name: str) -> Check:
    return skipped(name, "the run ended before this check")


def by_host(records: Iterable[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    hosts: dict[str, list[dict[str, Any]]] = {}
    for record in records:
        hosts.setdefault(record["host"], []).append(record)
    return hosts
