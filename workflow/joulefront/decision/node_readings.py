"""What the sensors showed of one type of node, beyond the figures that its cases are ranked on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from joulefront.energy.account import Energy
from joulefront.energy.calibration import RestReading
from joulefront.energy.channel import MODELLED
from joulefront.energy.flags import SHORT, SKIPPED
from joulefront.energy.model import cpu_load
from joulefront.energy.rest import NODE
from joulefront.energy.totals import Total, covers_gpu, lacks_unused_cards, surviving

# A node's sensor that is too slow for one launch still gives the mean of several this long.
_LONG_ENOUGH_S = 30.0


@dataclass
class _Sums:
    node_s: float = 0.0
    load_s: float = 0.0
    measured_j: float = 0.0
    rest_j: float = 0.0
    source: str = ""


@dataclass
class NodeReadings:
    shortfall_w: float = 0.0  # the most by which the model lay below the counters of a node
    least_share: float = 0.0  # of the model with that shortfall, the most that counters showed
    _sums: dict[str, _Sums] = field(default_factory=lambda: defaultdict(_Sums))

    def note_counters(self, totals: Sequence[Total], rows: Sequence[Energy], node_s: float) -> None:
        """Hold the model's figure for a region against the counters that saw a part of it."""
        model = next((total for total in totals if total.method == MODELLED), None)
        least_j, likely_j = surviving(totals, rows, model.boundary) if model else (0, 0)
        if model and least_j:
            self.shortfall_w = max(self.shortfall_w, (likely_j - model.energy_j) / node_s)
            self.least_share = max(self.least_share, least_j / max(likely_j, model.energy_j))

    def note_whole_node(
        self,
        totals: Sequence[Total],
        *,
        time_s: float,
        cpu_s: float,
        cores: int,
        nodes: int,
        unused_cards_w: float,
        uses_gpu: bool,
    ) -> None:
        """Where a launch has a figure for its whole nodes, note what each other one leaves out."""
        allowed = {SKIPPED, SHORT} if time_s >= _LONG_ENOUGH_S else {SKIPPED}
        sound = [t for t in totals if t.method != MODELLED and allowed.issuperset(t.flags)]
        if not (whole := next((total for total in sound if total.boundary == NODE), None)):
            return
        for part in (total for total in sound if total is not whole):
            if uses_gpu and not covers_gpu(part.boundary):  # a busy card is no part of the rest
                continue
            if not uses_gpu and part.boundary.endswith("gpu"):  # work on CPUs is not ranked on it
                continue
            cards_w = unused_cards_w * lacks_unused_cards(part)
            sums = self._sums[part.boundary]
            sums.node_s += time_s * nodes
            sums.load_s += time_s * nodes * cpu_load(cpu_s, time_s, cores * nodes)
            sums.measured_j += part.energy_j
            sums.rest_j += whole.energy_j - part.energy_j - cards_w * time_s
            sums.source = whole.source

    @property
    def rests(self) -> dict[str, RestReading]:
        """By the narrower boundary: the means of one node."""
        return {
            boundary: RestReading(
                s.rest_j / s.node_s, s.measured_j / s.node_s, s.load_s / s.node_s, s.source
            )
            for boundary, s in self._sums.items()
            if s.rest_j > 0
        }
