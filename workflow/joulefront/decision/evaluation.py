"""Journal records as today's config sees them: its patterns, its model and its meter log."""

import math
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from operator import attrgetter
from statistics import fmean
from typing import Any

from joulefront.cases.case import Case
from joulefront.cases.plan import Plan
from joulefront.config.study import EnergySettings
from joulefront.decision.node_readings import NodeReadings
from joulefront.decision.patterns import objection_to_rate, patterns_digest, read_output
from joulefront.decision.probe_verdicts import objection_to_length, probe_reading
from joulefront.energy.account import Energy, account, beside_other_work, flagged
from joulefront.energy.channel import MODELLED
from joulefront.energy.flags import ASSUMED_LOAD, SHARED
from joulefront.energy.marks import WHOLE_LAUNCH, Region
from joulefront.energy.meter_trace import excerpt, read_meter_trace
from joulefront.energy.model import Calibration, PowerModel, cpu_load
from joulefront.energy.rest import NODE
from joulefront.energy.sensors import nvml
from joulefront.energy.surviving import raised
from joulefront.energy.totals import Total, best, covers_gpu, totals
from joulefront.energy.trace import Trace
from joulefront.errors import BadInput
from joulefront.machine.topology import Node
from joulefront.schedulers.accounting import cross_checked
from joulefront.store.profile import Ceiling
from joulefront.store.records import (
    CONFIRM,
    STOPPED,
    Accounted,
    CaseEntry,
    Idle,
    Launch,
    Probed,
    Reading,
    RegionRow,
    Session,
)

_joules = attrgetter("energy_j")
_ABOVE_IDLE = 1.05
_MOST_IDLE_CARD_W = 150.0  # a card that draws more with nothing launched is working for others


def modelled(model: PowerModel, regions: list[RegionRow]) -> list[Energy]:
    """A region whose marks give no CPU time is taken to have the launch's mean load."""
    rows, busy_cpus = [], 0.0
    for host, name, time_s, cpu_s in regions:
        if name == WHOLE_LAUNCH:  # each host's first
            busy_cpus = (cpu_s or 0.0) / time_s
        if cpu_s is None:
            row = model.energy(host, name, time_s, busy_cpus * time_s)
            rows.append(flagged(row, ASSUMED_LOAD, "the launch's mean CPU load is assumed"))
        else:
            rows.append(model.energy(host, name, time_s, cpu_s))
    return rows


@cache
def meter_log(settings: EnergySettings) -> Trace:
    assert settings.meter_trace
    column, zone = settings.meter_column, settings.meter_time_zone
    return read_meter_trace(
        settings.meter_trace, "", settings.meter_boundary, column=column, time_zone=zone
    )


def metered(settings: EnergySettings, host: str, regions: list[Region]) -> list[Energy]:
    """`regions` begins with the whole launch."""
    if not (settings.meter_trace and regions):
        return []
    return account(excerpt(meter_log(settings), host, *regions[0].intervals[0]), regions)


@dataclass
class EvaluatedSession:
    """One measuring job, with its energy model and its nodes' idle power."""

    session: Session
    settings: EnergySettings
    readings: NodeReadings = field(default_factory=NodeReadings)  # shared by its type of node
    idle_w: dict[str, float] = field(default_factory=dict)  # of one node, by measured boundary
    idle_gpu_w: dict[str, float] = field(default_factory=dict)  # by card
    is_current: bool = False  # today's study uses a launch of it
    ceilings: list[Ceiling] = field(default_factory=list)

    @cached_property
    def model(self) -> PowerModel:
        session = self.session
        calibration = Calibration.from_json(session.calibration) if session.calibration else None
        return self.settings.model(Node(**session.node), session.tdp_w, calibration)

    @cached_property
    def _cards(self) -> int:
        """The NVIDIA cards in its nodes, whoever holds them."""
        models = self.session.provenance.get("gpu_models") or ""
        return int(models.count(", ") + bool(models)) * self.session.nodes

    @property
    def shares_cards(self) -> bool:
        """Whether its nodes have cards that other jobs may use."""
        is_shared = self.session.provenance.get("exclusive") == "no"
        return is_shared and self._cards > len(self.idle_gpu_w)

    def with_other_cards(self, rows: list[Energy]) -> list[Energy]:
        """Only NVML tells one card from the others."""
        if not self.shares_cards:
            return rows
        return [
            flagged(row, SHARED, "the sensor also covers GPUs that the job does not hold")
            if covers_gpu(row.boundary) and row.source != nvml.SOURCE
            else row
            for row in rows
        ]

    def unused_cards_w(self, used: Container[str]) -> float:
        """The idle power of the job's other cards. One that no sensor saw is like the rest."""
        if not (seen := {card: min(w, _MOST_IDLE_CARD_W) for card, w in self.idle_gpu_w.items()}):
            return 0.0
        unseen = 0 if self.shares_cards else max(self._cards - len(seen), 0)
        unseen_w = unseen * fmean(seen.values())
        return unseen_w + sum(w for card, w in seen.items() if card not in used)

    def idle_gpus(self, launch: Launch) -> list[str]:
        """A warning for each GPU that stayed idle, as when a program falls back to the host."""
        resting = {
            row.channel
            for row in launch.energy
            if row.region == WHOLE_LAUNCH
            and row.energy_j
            and row.energy_j < _ABOVE_IDLE * self.idle_gpu_w.get(row.channel, 0) * row.time_s
        }
        return [f"GPU {card} drew no more than at idle: was it used?" for card in sorted(resting)]

    def note_idle(self, idle: Idle) -> None:
        for row in idle.energy:
            if (row.source, row.boundary) == (nvml.SOURCE, "gpu") and row.energy_j:
                self.idle_gpu_w[row.channel] = row.energy_j / row.time_s
        for total in totals(self.with_other_cards(idle.energy), idle.hosts):
            if not total.flags:
                watts = total.energy_j / fmean(row.time_s for row in idle.energy)
                self.idle_w[total.boundary] = watts / len(idle.hosts)


@dataclass(slots=True)
class EvaluatedLaunch:
    job: EvaluatedSession
    entry: CaseEntry
    launch: Launch
    case: Case | None  # None unless it is a launch of today's study, under today's fingerprint
    reading: Reading
    energy: list[Energy]  # measured and modelled
    is_hopeless: bool = False  # it failed, and another launch would fail in the same way
    verdict: tuple[str, str] = field(init=False)
    whole_totals: list[Total] = field(init=False)

    def __post_init__(self) -> None:
        self.verdict = self.launch.verdict(self.reading)
        self.whole_totals = self._totals(WHOLE_LAUNCH)

    @property
    def has_worked(self) -> bool:
        return self.verdict[0] in ("ok", STOPPED)

    @property
    def uses_gpu(self) -> bool:
        return bool(self.entry.factors["gpus"])

    @property
    def steps(self) -> float:
        """Those that a probe took."""
        return self.launch.progressed.steps[-1] if self.launch.progressed else 0

    @property
    def is_longer_probe(self) -> bool:
        """One that was made for a much shorter run than today's no longer counts as such."""
        seen, full = self.launch.progressed, self.case and self.case.settings.full_steps
        return self.launch.phase == CONFIRM and (not seen or (full or 0) <= 4 * seen.of_steps)

    def with_accounted(self, row: Energy) -> "EvaluatedLaunch":
        own = [total for total in self.whole_totals if total.method != MODELLED]
        row, warnings = cross_checked(row, own, self.launch.time_s)
        launch = replace(self.launch, warnings=self.launch.warnings + warnings)
        accounted = replace(self, launch=launch, energy=[*self.energy, row])
        accounted.verdict = self.verdict
        return accounted

    def totals(self, region: str) -> list[Total]:
        return self.whole_totals if region == WHOLE_LAUNCH else self._totals(region)

    def _totals(self, region: str) -> list[Total]:
        return totals(self.rows(region), self.launch.hosts)

    def rows(self, region: str) -> list[Energy]:
        return [row for row in self.energy if row.region == region]

    @property
    def quoted(self) -> Total | None:
        """The whole launch's energy, at the widest boundary known."""
        total = best(self.whole_totals, self.uses_gpu)
        if total and total.method == MODELLED and self._has_sensors:
            return raised(total, self.rows(WHOLE_LAUNCH), self.uses_gpu)
        return total

    @property
    def unused_cards_w(self) -> float:
        """Work on CPUs uses no card, though its launch reads them all."""
        if not (self.job.idle_gpu_w and self.uses_gpu):
            return self.job.unused_cards_w(())
        return self.job.unused_cards_w({r.channel for r in self.energy if r.source == nvml.SOURCE})

    @property
    def _has_sensors(self) -> bool:
        return len(self.energy) > len(self.launch.regions)

    def note_readings(self, region: str, found: list[Total], time_s: float, cpu_s: float) -> None:
        """Tell its type of node what the totals of a region show."""
        job, nodes = self.job, len(self.launch.hosts)
        job.readings.sessions.add(job.session.session_id)
        if not (found and self._has_sensors):
            return
        if math.isnan(cpu_s):
            cpu_s = self.cpu_s * time_s / self.launch.time_s
        load = 1.0 if math.isnan(cpu_s) else cpu_load(cpu_s, time_s, job.model.cores * nodes)
        seen = time_s * nodes, load, self.uses_gpu
        is_complete = nodes == 1 and all(map(_joules, self.energy))
        if not (is_complete and job.readings.has_seen_more(found, *seen)):
            job.readings.note_counters(self.rows(region), *seen)
        if region == WHOLE_LAUNCH and found[0].boundary == NODE and found[0].method != MODELLED:
            job.readings.note_whole_node(
                found,
                job.session,
                time_s=time_s,
                load=load,
                nodes=nodes,
                unused_cards_w=self.unused_cards_w,
                uses_gpu=self.uses_gpu,
            )

    def times_s(self, region: str) -> tuple[float, float]:
        """The longest time over the hosts, 0 if unmarked; and the CPU time of all, or NaN."""
        longest_s = cpu_s = 0.0
        for _, name, time_s, host_cpu_s in self.launch.regions:
            if name == region:
                longest_s = max(longest_s, time_s)
                cpu_s += math.nan if host_cpu_s is None else host_cpu_s
        return longest_s, cpu_s

    @property
    def cpu_s(self) -> float:
        return self.times_s(WHOLE_LAUNCH)[1]


class Evaluator:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._patterns = cache(lambda program: patterns_digest(plan.study.experiments()[program]))
        self.jobs: dict[str, EvaluatedSession] = {}
        self.readings: dict[str, NodeReadings] = defaultdict(NodeReadings)  # by node type
        self.notes: list[str] = []

    @cached_property
    def _meter_is_ready(self) -> bool:
        """Whether the meter's log can be read. If it cannot, the launches keep their times."""
        try:
            meter_log(self._plan.study.energy)
        except BadInput as error:
            self.notes.append(f"The meter's log is not used: {error}")
            return False
        return True

    def job(self, session: Session) -> EvaluatedSession:
        job = EvaluatedSession(session, self._plan.study.energy, self.readings[session.node_type])
        return self.jobs.setdefault(session.session_id, job)

    def launches(self) -> Iterator[EvaluatedLaunch]:
        """Every launch of the journal, oldest first."""
        entries: dict[str, CaseEntry] = {}
        journal = self._plan.journal
        held: dict[str, EvaluatedLaunch] = {}  # until Slurm's figure for them, or the next file
        for name, record in journal.records():
            match record:
                case Launch() if name in self.jobs and (
                    entry := entries.get(record.fingerprint) or self._lost_entry(record)
                ):
                    evaluated = self.evaluated(self.jobs[name], entry, record)
                    if held or record.step:
                        held[record.launch_id] = evaluated
                    else:
                        yield evaluated
                case Accounted():
                    for launch_id, row in zip(record.launch_ids, record.energy, strict=True):
                        if launch_id in held:
                            held[launch_id] = self._accounted(held[launch_id], row)
                    yield from held.values()
                    held = {}
                case Launch():
                    journal.damage.append(f"launch {record.launch_id} has lost its description")
                case CaseEntry():
                    entries[record.fingerprint] = record
                case Session():
                    yield from held.values()
                    held = {}
                    self.job(record)
                case Idle() if name in self.jobs:
                    self.jobs[name].note_idle(record)
                case Probed() if name in self.jobs:
                    self.jobs[name].ceilings += record.ceilings
        yield from held.values()

    def _lost_entry(self, launch: Launch) -> CaseEntry | None:
        """Describe a launch's case from the config, if the journal has lost its description."""
        if self._plan.fingerprint.get(launch.case_id) != launch.fingerprint:
            return None
        return self._plan.entry(self._plan.cases[launch.case_id])

    def evaluated(self, job: EvaluatedSession, entry: CaseEntry, launch: Launch) -> EvaluatedLaunch:
        is_current = self._plan.fingerprint.get(launch.case_id) == launch.fingerprint
        case = self._plan.cases[launch.case_id] if is_current else None
        job.is_current |= is_current
        reading = launch.reading
        if case and launch.phase != "build" and reading.patterns != self._patterns(case.program):
            if raw := self._plan.journal.raw(job.session.session_id, launch.raw):
                reading = read_output(raw["output"], case)
            else:
                lost = "its output is lost, so the new check and metrics could not be applied"
                objection = reading.objection or objection_to_rate(reading, case.settings)
                reading = replace(reading, objection=objection, warnings=[*reading.warnings, lost])
        energy = job.with_other_cards(launch.energy + self._metered(job, launch))
        energy += modelled(job.model, launch.regions)
        if not (case and launch.progressed):
            return EvaluatedLaunch(job, entry, launch, case, reading, energy)
        probe = EvaluatedLaunch(
            job, entry, launch, case, probe_reading(reading, launch, case), energy
        )
        if probe.has_worked and (objection := objection_to_length(launch, case)):
            probe.verdict = "invalid", objection
        return probe

    def _metered(self, job: EvaluatedSession, launch: Launch) -> list[Energy]:
        """An external meter's log covers one node."""
        path = self._plan.study.energy.meter_trace
        if not (path and len(launch.hosts) == 1 and self._meter_is_ready):
            return []
        raw = self._plan.journal.raw(job.session.session_id, launch.raw) or {"regions": {}}
        (host,) = launch.hosts
        regions = [Region(**region) for region in raw["regions"].get(host, [])]
        return _beside_other_work(metered(self._plan.study.energy, host, regions), launch, raw)

    def _accounted(self, evaluated: EvaluatedLaunch, row: Energy) -> EvaluatedLaunch:
        launch = evaluated.launch
        if row.energy_j and SHARED not in row.flags:
            raw = self._plan.journal.raw(evaluated.job.session.session_id, launch.raw)
            (row,) = _beside_other_work([row], launch, raw or {})
        return evaluated.with_accounted(row)


def _beside_other_work(rows: list[Energy], launch: Launch, raw: dict[str, Any]) -> list[Energy]:
    """Figures that came after the launch hold the same other work as our own sensors' do."""
    own_cpu_s = {host: cpu_s for host, name, _, cpu_s in launch.regions if name == WHOLE_LAUNCH}
    for trace in (Trace.from_json(each | {"series": []}) for each in raw.get("traces", ())):
        rows = beside_other_work(rows, trace, own_cpu_s.get(trace.host))
    return rows
