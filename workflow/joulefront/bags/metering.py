"""The energy of a bag's nodes over a batch, always of one kind so that batches compare."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from joulefront.bags.journal import BagRecord
from joulefront.config.study import EnergySettings
from joulefront.decision.evaluation import EvaluatedSession
from joulefront.decision.whole_node import rest_of
from joulefront.energy.account import Energy, account
from joulefront.energy.calibration import load_rest_readings
from joulefront.energy.channel import MODELLED
from joulefront.energy.flags import KNOWN_WRONG
from joulefront.energy.marks import WHOLE_LAUNCH, Region
from joulefront.energy.rest import Rest, completed
from joulefront.energy.totals import Total, best, totals, unseen_knobs
from joulefront.energy.trace import Trace
from joulefront.launch.node_monitor import NodeDescription
from joulefront.machine.topology import node_type_of
from joulefront.store.records import Idle, Session


def _session(node: NodeDescription, uses_gpu: bool) -> Session:
    """One node, as a study's job would describe it."""
    node_type = node_type_of(node.node, node.gpu_models * uses_gpu)
    return Session(
        session_id="",
        started=0.0,
        allocation="",
        node_type=node_type,
        node=asdict(node.node),
        tdp_w=node.tdp_w,
        calibration=node.calibration,
        sensors=node.sensors,
        provenance={"gpu_models": ", ".join(node.gpu_models)},
        rest_readings=load_rest_readings(node_type),
    )


class EnergyReader:
    """A batch's energy is the whole node's, as that of a study's case is."""

    def __init__(
        self,
        nodes: list[NodeDescription],
        idle: list[Energy],
        settings: EnergySettings,
        uses_gpu: bool,
    ) -> None:
        """The best sound total that covers all the nodes at `idle` sets the kind of energy."""
        sessions = {node.host: _session(node, uses_gpu) for node in nodes}
        self._jobs = {host: EvaluatedSession(each, settings) for host, each in sessions.items()}
        if len({job.model.boundary for job in self._jobs.values()}) > 1:  # calibrations differ
            self._jobs = {
                host: EvaluatedSession(replace(each, calibration=None), settings)
                for host, each in sessions.items()
            }
        self._seconds = dict.fromkeys(sessions, 1.0) | {row.host: row.time_s for row in idle}
        self._idle = idle + [self._modelled(host, s, 0) for host, s in self._seconds.items()]
        for host, job in self._jobs.items():
            own = [row for row in self._idle if row.host == host]
            job.note_idle(Idle([host], [row for row in own if row.method != MODELLED]))
            job.readings.note_counters(own, self._seconds[host], 0, uses_gpu)
        self._uses_gpu, self._spoiled = uses_gpu, set[str]()
        self.choose_kind()

    def choose_kind(self) -> None:
        """Take the best total at idle, of those that no batch has shown to be wrong."""
        sound = [
            total
            for total in totals(self._idle, self._jobs)
            if total.method == MODELLED
            or (KNOWN_WRONG.isdisjoint(total.flags) and total.boundary not in self._spoiled)
        ]
        kind = best(sound, self._uses_gpu)
        assert kind  # the model covers every node
        self._kind, self.unseen_knobs = kind, unseen_knobs(kind)
        self._rests = {host: self._rest(job) for host, job in self._jobs.items()}
        whole = completed(kind, next(filter(None, self._rests.values()), None))
        self.method, self.boundary = whole.method, whole.boundary
        self.idle_w = {
            host: total.energy_j / time_s
            for host, time_s in self._seconds.items()
            if (total := self._total(self._idle, host, time_s, 0))
        }

    @property
    def is_spoiled(self) -> bool:
        """Whether a batch's energy of the present kind included other work."""
        return self._kind.method != MODELLED and self._kind.boundary in self._spoiled

    @property
    def has_lost_a_sensor(self) -> bool:
        return bool(self._spoiled)

    @property
    def assumptions(self) -> list[str]:
        """Sentences on what is modelled."""
        found = {job.model.assumptions for job in self._jobs.values() if self.method == MODELLED}
        for rest in filter(None, self._rests.values()):
            found |= {f"The rest of a node is modelled: {rest.basis}."} if rest.basis else set()
        return sorted(found)

    def _rest(self, job: EvaluatedSession) -> Rest | None:
        """A bag's trace has every card that NVML sees."""
        cards_w = job.unused_cards_w(job.idle_gpu_w if self._uses_gpu else ())
        return rest_of(self._kind, job, uses_gpu=self._uses_gpu, unused_cards_w=cards_w)

    def _modelled(self, host: str, time_s: float, cpu_s: float) -> Energy:
        return self._jobs[host].model.energy(host, WHOLE_LAUNCH, time_s, cpu_s)

    def _total(
        self, rows: Sequence[Energy], host: str, time_s: float, cpu_s: float
    ) -> Total | None:
        found = {(t.boundary, t.method == MODELLED): t for t in totals(rows, [host])}
        self._spoiled |= {t.boundary for t in found.values() if KNOWN_WRONG.intersection(t.flags)}
        total = found.get((self._kind.boundary, self._kind.method == MODELLED))
        if not (total and (rest := self._rests[host])):
            return total
        joules = total.energy_j + rest.energy_j(time_s, cpu_s, total.energy_j)
        return replace(completed(total, rest), energy_j=joules)

    def read(
        self, trace: Trace, attempts: Sequence[BagRecord], time_s: float, batch_cpu_s: float
    ) -> Total | None:
        """One node's energy for `time_s` from its first task on. None if its sensor failed.

        `batch_cpu_s` includes starting and watching the tasks, which is no other work.
        """
        own = [each for each in attempts if each["host"] == trace.host]
        start = min((each["started"] for each in own), default=trace.start)
        cpu_s = sum(each["cpu_s"] for each in own)
        region = Region(WHOLE_LAUNCH, ((start, start + time_s),), max(cpu_s, batch_cpu_s))
        rows = account(trace, [region])
        rows.append(self._modelled(trace.host, time_s, cpu_s))
        return self._total(rows, trace.host, time_s, cpu_s)
