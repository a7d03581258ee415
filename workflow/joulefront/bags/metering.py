"""The energy of one node over a stint, always at the same boundary so that stints compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from joulefront.bags.ledger import Record
from joulefront.config.study import EnergySettings
from joulefront.energy.account import Energy, account
from joulefront.energy.channel import MODELLED
from joulefront.energy.marks import WHOLE_LAUNCH, Region
from joulefront.energy.model import Calibration, model_for
from joulefront.energy.totals import Total, best, totals
from joulefront.energy.trace import Trace
from joulefront.launch.node_monitor import Description


@dataclass(frozen=True)
class Drawn:
    energy_j: float
    idle_j: float  # what the node would have drawn in that time with no task
    slot_s: float
    flags: tuple[str, ...]


class Meter:
    def __init__(
        self, node: Description, idle: Sequence[Energy], settings: EnergySettings, uses_gpu: bool
    ) -> None:
        """Whatever is best for the `idle` rows is used from then on; without any, the model."""
        self._host = node.host
        self.model = model_for(
            node.node,
            tdp_w=settings.tdp_w or node.tdp_w,
            idle_w=settings.idle_w,
            full_w=settings.full_w,
            calibration=Calibration.from_json(node.calibration) if node.calibration else None,
        )
        own = [row for row in idle if row.host == node.host]
        self.method, self.boundary, self.idle_w = MODELLED, self.model.boundary, self.model.idle_w
        if total := best(totals(own, [node.host]), uses_gpu):
            self.method, self.boundary = total.method, total.boundary
            self.idle_w = total.energy_j / fmean(row.time_s for row in own)

    def read(self, trace: Trace, attempts: Sequence[Record], time_s: float) -> Drawn | None:
        """From the node's first task, for the stint's whole time. None if the sensor failed."""
        own = [each for each in attempts if each["host"] == self._host]
        start = min((each["started"] for each in own), default=trace.start)
        cpu_s = sum(each["cpu_s"] for each in own)
        if self.method == MODELLED:
            rows = [self.model.energy(self._host, WHOLE_LAUNCH, time_s, cpu_s)]
        else:
            rows = account(trace, [Region(WHOLE_LAUNCH, ((start, start + time_s),), cpu_s)])
        found: list[Total] = [t for t in totals(rows, [self._host]) if t.boundary == self.boundary]
        if not found:
            return None
        slot_s = sum(each["slot_s"] for each in own)
        return Drawn(found[0].energy_j, self.idle_w * time_s, slot_s, found[0].flags)
