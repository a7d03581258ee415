"""Journal records as today's config sees them: its patterns, its model and its meter log."""

import math
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from statistics import fmean

from joulefront.cases.case import Case
from joulefront.cases.plan import Plan
from joulefront.config.study import EnergySettings
from joulefront.decision.node_readings import NodeReadings
from joulefront.decision.patterns import objection_to_rate, patterns_digest, read_output
from joulefront.decision.probe_verdicts import objection_to_length, probe_reading
from joulefront.energy.account import Energy, account, flagged
from joulefront.energy.channel import MODELLED
from joulefront.energy.flags import ASSUMED_LOAD
from joulefront.energy.marks import WHOLE_LAUNCH, Region
from joulefront.energy.meter_trace import excerpt, read_meter_trace
from joulefront.energy.model import Calibration, PowerModel
from joulefront.energy.rest import NODE
from joulefront.energy.sensors import nvml
from joulefront.energy.totals import Total, best, raised, totals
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

    def unused_cards_w(self, used: Container[str]) -> float:
        """The idle power of its nodes' other cards. One that no sensor saw is like the rest."""
        if not (seen := {card: min(w, _MOST_IDLE_CARD_W) for card, w in self.idle_gpu_w.items()}):
            return 0.0
        models = self.session.provenance.get("gpu_models") or ""
        unseen = max((models.count(", ") + bool(models)) * self.session.nodes - len(seen), 0)
        return sum(w for card, w in seen.items() if card not in used) + unseen * fmean(
            seen.values()
        )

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
        for total in totals(idle.energy, idle.hosts):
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
        total = best(self.whole_totals, bool(self.entry.factors["gpus"]))
        if total and total.method == MODELLED and self.launch.energy:
            return raised(total, self.whole_totals, self.rows(WHOLE_LAUNCH))
        return total

    @property
    def unused_cards_w(self) -> float:
        """Work on CPUs uses no card, though its launch reads them all."""
        if not (self.job.idle_gpu_w and self.entry.factors["gpus"]):
            return self.job.unused_cards_w(())
        return self.job.unused_cards_w({r.channel for r in self.energy if r.source == nvml.SOURCE})

    def note_readings(self, region: str, found: list[Total], time_s: float) -> None:
        """Tell its type of node what the totals of a region show."""
        if not found or len(self.energy) == len(self.launch.regions):  # there is only the model
            return
        readings, nodes = self.job.readings, len(self.launch.hosts)
        readings.note_counters(found, self.rows(region), time_s * nodes)
        if region == WHOLE_LAUNCH and found[0].boundary == NODE and found[0].method != MODELLED:
            readings.note_whole_node(
                found,
                time_s=time_s,
                cpu_s=self.cpu_s if self.cpu_s >= 0 else math.inf,
                cores=self.job.model.cores,
                nodes=nodes,
                unused_cards_w=self.unused_cards_w,
                uses_gpu=bool(self.entry.factors["gpus"]),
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
                            held[launch_id] = held[launch_id].with_accounted(row)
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
        energy = launch.energy + self._metered(job, launch) + modelled(job.model, launch.regions)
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
        return metered(self._plan.study.energy, host, regions)
