"""A recorded sweep in place of the runner, to try a strategy without spending node-hours."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from itertools import count

from joulefront.cases.case import Allocation, Case
from joulefront.cases.plan import Plan
from joulefront.decision.evaluation import EvaluatedLaunch, Evaluator
from joulefront.decision.patterns import read_output
from joulefront.energy.account import Energy
from joulefront.energy.channel import COUNTER
from joulefront.energy.marks import WHOLE_LAUNCH
from joulefront.machine.topology import this_node
from joulefront.search.strategy import LaunchRequest, Remaining
from joulefront.store.journal import Writer
from joulefront.store.records import CaseEntry, Closed, Launch, Profiled, Session

_SOURCE = "recorded"


class RecordedSweep:
    """A backend that looks each launch up, and writes the journal as the runner would."""

    sensor_spans_s: Sequence[float] = ()
    left_s = paid_s = math.inf
    may_be_longer = False

    def __init__(
        self,
        plan: Plan,
        allocation: Allocation,
        writer: Writer,
        look_up: Callable[[Case], tuple[float, float]],
    ) -> None:
        """`look_up` gives the seconds and the joules of one launch of a case."""
        self._plan, self._writer, self._look_up = plan, writer, look_up
        self._evaluator, self._numbers = Evaluator(plan), count(1)
        self._entries: dict[str, CaseEntry] = {}
        node, facts = asdict(this_node()), {"host": _SOURCE}
        kind = plan.node_type(next(iter(plan.cases_of(allocation))))
        session = Session(
            writer.name, time.time(), str(allocation), kind, node, None, None, [], facts
        )
        session.nodes = allocation.nodes
        writer.append(session)
        self._job = self._evaluator.job(session)

    def launch(self, request: LaunchRequest) -> EvaluatedLaunch:
        case, entry = request.case, self._entries[request.case.case_id]
        time_s, energy_j = self._look_up(case)
        energy = Energy(_SOURCE, _SOURCE, "", "node", COUNTER, WHOLE_LAUNCH, time_s, energy_j, ())
        launch = Launch(
            launch_id=f"{self._writer.name}-{next(self._numbers)}",
            case_id=case.case_id,
            fingerprint=entry.fingerprint,
            phase=request.phase,
            round=request.round,
            started=self._job.session.started,
            time_s=time_s,
            max_rss_bytes=0,
            outcome="ok",
            reason="",
            ranks=case.layout.ranks,
            hosts=[_SOURCE],
            binding="",
            knobs={**case.knobs},
            regions=[(_SOURCE, WHOLE_LAUNCH, time_s, None)],
            energy=[energy],
            warnings=[],
            reading=read_output("", case),
        )
        self._writer.append(launch)
        return self._evaluator.evaluated(self._job, entry, launch)

    def prepare(self, cases: list[Case], fingerprint: str | None = None) -> list[Case]:
        entries = {case.case_id: self._plan.entry(case, fingerprint) for case in cases}
        self._entries |= entries
        self._writer.append(*entries.values())
        return cases

    def record(self, conclusion: Closed | Profiled) -> None:
        self._writer.append(conclusion)

    def try_knobs(self, cases: Iterable[Case]) -> None:
        """The recorded figures already show whether a knob had an effect."""

    def probe_ceilings(self, threads: int) -> None:
        """There are no nodes to probe."""

    def say(self, text: str) -> None:
        """Nobody waits for a replay, so it shows no progress."""

    def note(self, text: str) -> None:
        """It keeps no log either."""

    def expect(self, left: Remaining) -> None:
        """It shows no time left."""
