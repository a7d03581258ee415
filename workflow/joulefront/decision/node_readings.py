"""What the sensors showed of one type of node, beyond the figures that its cases are ranked on."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from joulefront.energy.account import Energy
from joulefront.energy.calibration import RestReading
from joulefront.energy.channel import MODELLED
from joulefront.energy.flags import SHORT, SKIPPED
from joulefront.energy.rest import NODE, Rest
from joulefront.energy.surviving import LONG_ENOUGH_S, Shown, Surviving
from joulefront.energy.totals import Total, covers_gpu, lacks_unused_cards
from joulefront.store.records import Session

HOST, CARDS = "package+dram", "gpu"


@dataclass
class _Sums:
    node_s: float = 0.0
    load_s: float = 0.0
    measured_j: float = 0.0
    rest_j: float = 0.0
    source: str = ""
    session_id: str = ""
    started: float = 0.0


@dataclass
class NodeReadings:
    sessions: set[str] = field(default_factory=set)  # whose launches were looked at
    _sums: dict[str, _Sums] = field(default_factory=lambda: defaultdict(_Sums))
    _peaks_w: dict[object, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    # By boundary and use of GPUs, then by CPU load: the most watts that counters showed of a node.
    _floors: dict[tuple[str, bool], dict[float, Shown]] = field(
        default_factory=lambda: defaultdict(dict)
    )

    def _is_a_peak(self, rows: Sequence[Energy], node_s: float, key: object) -> bool:
        """Few launches of a large study draw more than all before them, in sum or on a boundary."""
        joules, marks = {"": 0.0}, [key, len(rows)]
        for row in rows:
            if row.flags or row.energy_j is None:
                marks.append((row.host, row.channel, row.flags, row.time_s >= LONG_ENOUGH_S))
            if row.energy_j and row.method != MODELLED:
                joules[""] += row.energy_j
                joules[row.boundary] = joules.get(row.boundary, 0) + row.energy_j
        peaks_w, is_peak = self._peaks_w[tuple(marks)], False
        for name, each in joules.items():
            if each / node_s > peaks_w.get(name, 0):
                peaks_w[name], is_peak = each / node_s, True
        return is_peak

    def has_seen_more(
        self, totals: Sequence[Total], node_s: float, load: float, uses_gpu: bool
    ) -> bool:
        """Whether an earlier launch drew more on each boundary. This is the quick form of
        `_is_a_peak`, for the totals of one node on which every sensor gave its figure."""
        peaks_w, is_peak = self._peaks_w[round(load, 3), uses_gpu], False
        for total in totals:
            if total.flags:
                return False
            if total.method != MODELLED and total.energy_j > node_s * peaks_w.get(
                total.boundary, 0
            ):
                peaks_w[total.boundary], is_peak = total.energy_j / node_s, True
        return not is_peak

    def note_counters(
        self, rows: Sequence[Energy], node_s: float, load: float, uses_gpu: bool
    ) -> None:
        """Note what the rows of a region show of each part that may have to be modelled."""
        load = round(load, 3)
        if not self._is_a_peak(rows, node_s, (load, uses_gpu)):
            return
        surviving = Surviving(rows)
        modelled = (row.boundary for row in rows if row.method == MODELLED)
        for boundary in {NODE, *modelled, *(HOST, CARDS) * uses_gpu}:
            least_j, likely_j = surviving.joules(boundary, uses_gpu)
            if least_j:
                floors = self._floors[boundary, uses_gpu]
                least_w, likely_w = floors.get(load, (0, 0))
                floors[load] = Shown(
                    max(least_j / node_s, least_w), max(likely_j / node_s, likely_w)
                )

    def raised(
        self, rest: Rest, boundary: str, uses_gpu: bool, watts: Callable[[float], float]
    ) -> Rest:
        """One node's rest, so that neither the model nor its range lies below the counters.

        `watts` is what the model has for the `boundary` at a load, with the rest as it is.
        """
        points = [(watts(load), w) for load, w in self._floors[boundary, uses_gpu].items()]
        shortfall_w = max([0, *(shown.likely - model_w for model_w, shown in points)])
        low, high = rest.systematic
        low = max([low, *(shown.least / (model_w + shortfall_w) for model_w, shown in points)])
        rest = replace(rest, systematic=(low, high))
        return rest.plus(shortfall_w, "a node, by which counters exceeded the model")

    def note_whole_node(
        self,
        totals: Sequence[Total],
        session: Session,
        *,
        time_s: float,
        load: float,
        nodes: int,
        unused_cards_w: float,
        uses_gpu: bool,
    ) -> None:
        """Where a launch has a figure for its whole nodes, note what each other one leaves out."""
        allowed = {SKIPPED, SHORT} if time_s >= LONG_ENOUGH_S else {SKIPPED}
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
            sums.load_s += time_s * nodes * load
            sums.measured_j += part.energy_j
            sums.rest_j += whole.energy_j - part.energy_j - cards_w * time_s
            sums.source, sums.session_id = whole.source, session.session_id
            sums.started = session.started

    @property
    def rests(self) -> dict[str, RestReading]:
        """By the narrower boundary: the means of one node."""
        return {
            boundary: RestReading(
                rest_w=s.rest_j / s.node_s,
                measured_w=s.measured_j / s.node_s,
                load=s.load_s / s.node_s,
                source=s.source,
                session_id=s.session_id,
                started=s.started,
            )
            for boundary, s in self._sums.items()
            if s.rest_j > 0
        }
