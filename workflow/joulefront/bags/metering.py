"""The energy of a bag's nodes over a batch, always at one boundary so that batches compare."""

from collections.abc import Sequence

from joulefront.bags.journal import BagRecord
from joulefront.config.study import EnergySettings
from joulefront.energy.account import Energy, account
from joulefront.energy.channel import MODELLED
from joulefront.energy.marks import WHOLE_LAUNCH, Region
from joulefront.energy.model import Calibration
from joulefront.energy.totals import Total, best, totals
from joulefront.energy.trace import Trace
from joulefront.launch.node_monitor import NodeDescription


class EnergyReader:
    def __init__(
        self,
        nodes: list[NodeDescription],
        idle: list[Energy],
        settings: EnergySettings,
        uses_gpu: bool,
    ) -> None:
        """The best total that covers all the nodes at `idle` sets the kind of energy."""
        fits = {n.host: Calibration.from_json(n.calibration) for n in nodes if n.calibration}
        self.models = {n.host: settings.model(n.node, n.tdp_w, fits.get(n.host)) for n in nodes}
        if len({model.boundary for model in self.models.values()}) > 1:  # calibrations differ
            self.models = {n.host: settings.model(n.node, n.tdp_w, None) for n in nodes}
        seconds = dict.fromkeys(self.models, 1.0) | {row.host: row.time_s for row in idle}
        rows = idle + [m.energy(h, WHOLE_LAUNCH, seconds[h], 0) for h, m in self.models.items()]
        chosen = best(totals(rows, self.models), uses_gpu)
        assert chosen  # the model covers every node
        self.method, self.boundary = chosen.method, chosen.boundary
        self.idle_w = {
            host: total.energy_j / seconds[host]
            for host in self.models
            if (total := self._total(rows, host))
        }

    def _total(self, rows: Sequence[Energy], host: str) -> Total | None:
        kind = self.boundary, self.method == MODELLED
        found = totals(rows, [host])
        return next((t for t in found if (t.boundary, t.method == MODELLED) == kind), None)

    def read(self, trace: Trace, attempts: Sequence[BagRecord], time_s: float) -> Total | None:
        """One node's energy for `time_s` from its first task on. None if its sensor failed."""
        own = [each for each in attempts if each["host"] == trace.host]
        start = min((each["started"] for each in own), default=trace.start)
        cpu_s = sum(each["cpu_s"] for each in own)
        rows = account(trace, [Region(WHOLE_LAUNCH, ((start, start + time_s),), cpu_s)])
        modelled = self.models[trace.host].energy(trace.host, WHOLE_LAUNCH, time_s, cpu_s)
        return self._total([*rows, modelled], trace.host)
