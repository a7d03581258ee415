"""The rest of a node: what it draws beyond the parts that a sensor measures.

A sensor on the processors or the cards alone favours slow settings, since all else in the node
draws power for as long as the run lasts. docs/methods/energy.md gives the model and its limits.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

from joulefront.energy.calibration import UNVALIDATED_BAND, RestReading
from joulefront.energy.channel import MIXED, MODELLED
from joulefront.energy.model import OWN_LINE_BAND, PowerModel, cpu_load
from joulefront.energy.totals import Total
from joulefront.units import three_digits

NODE = "node"
# Server power supplies are about 92% efficient, and regulators and fans add to that loss.
SUPPLY_LOSS = 0.1


@dataclass(frozen=True)
class Rest:
    """Its power is a line in the CPU load, plus a share of the measured power."""

    idle_w: float
    full_w: float
    cores: int
    loss: float
    systematic: tuple[float, float]  # true / modelled lies between these
    basis: str  # where the figures come from, in words
    boundary: str = NODE  # of the sum
    cards_w: float = 0.0  # of idle cards. That was measured, so `systematic` leaves it out

    def watts(self, load: float, measured_w: float) -> float:
        line_w = self.idle_w + load * (self.full_w - self.idle_w)
        return line_w + self.loss * measured_w + self.cards_w

    def energy_j(self, time_s: float, cpu_s: float, measured_j: float) -> float:
        """If the CPU time is NaN, full load is assumed."""
        load = 1.0 if math.isnan(cpu_s) else cpu_load(cpu_s, time_s, self.cores)
        return self.watts(load, measured_j / time_s) * time_s

    def plus(self, watts: float, why: str) -> Self:
        """With so many more watts at every load. `why` follows them in the words."""
        if watts <= 0:
            return self
        basis = "; ".join(filter(None, [self.basis, f"{three_digits(watts)} W {why}"]))
        return replace(self, idle_w=self.idle_w + watts, full_w=self.full_w + watts, basis=basis)

    def with_cards(self, watts: float) -> Self:
        return replace(self, cards_w=watts, basis=self.plus(watts, "for idle cards").basis)

    def at(self, factor: float, watts: float) -> float:
        """What `watts` that include this rest become, if the model is off by that factor."""
        return self.cards_w + factor * (watts - self.cards_w)

    def of_nodes(self, nodes: int) -> Self:
        return replace(
            self, idle_w=self.idle_w * nodes, full_w=self.full_w * nodes, cores=self.cores * nodes
        )

    def scaled(self, factor: float) -> Self:
        return replace(
            self, idle_w=self.idle_w * factor, full_w=self.full_w * factor, loss=self.loss * factor
        )


def nothing(cores: int, boundary: str) -> Rest:
    return Rest(0.0, 0.0, cores, 0.0, UNVALIDATED_BAND, "", boundary)


def given_rest(watts: float, cores: int) -> Rest:
    basis = f"{three_digits(watts)} W a node, as you gave it"
    return Rest(watts, watts, cores, 0.0, OWN_LINE_BAND, basis)


def modelled_rest(boundary: str, model: PowerModel) -> Rest:
    """For a boundary that is narrower than the node."""
    if boundary == "gpu":
        idle_w, full_w, band, parts = model.idle_w, model.full_w, model.systematic, "the host"
        if model.boundary != NODE:  # it was fitted to a sensor on a part of the host
            beyond = modelled_rest(model.boundary, model)
            idle_w, full_w = idle_w + beyond.watts(0, idle_w), full_w + beyond.watts(1, full_w)
    else:
        idle_w = full_w = model.board_w
        band, parts = UNVALIDATED_BAND, "the board"
        if "dram" not in boundary and boundary != "module":
            idle_w, full_w = idle_w + model.memory_w[0], full_w + model.memory_w[1]
            parts = "the memory and the board"
    span = " to ".join(dict.fromkeys(map(three_digits, (idle_w, full_w))))
    basis = f"{span} W a node for {parts}, and {SUPPLY_LOSS:.0%} of the measured power for losses"
    return Rest(idle_w, full_w, model.cores, SUPPLY_LOSS, band, basis)


def calibrated(rest: Rest, reading: RestReading) -> Rest:
    """Move the model, so that it gives the reading at the reading's load.

    Power that it lacks is added as a constant, since that is what a slow run pays more of.
    """
    expected_w = rest.watts(reading.load, reading.measured_w)
    if (lacking_w := reading.rest_w - expected_w) > 0:
        rest = replace(rest, idle_w=rest.idle_w + lacking_w, full_w=rest.full_w + lacking_w)
    else:
        rest = rest.scaled(reading.rest_w / expected_w)
    state = "at idle" if reading.is_idle else "under load"
    return replace(
        rest,
        systematic=UNVALIDATED_BAND if reading.is_idle else OWN_LINE_BAND,
        basis=f"fitted to {three_digits(reading.rest_w)} W a node {state}, by {reading.source}",
    )


def completed(kind: Total, rest: Rest | None) -> Total:
    """The boundary, method and source of an energy of that kind with the rest added."""
    if not rest:
        return kind
    if kind.method == MODELLED:
        return replace(kind, boundary=rest.boundary)
    return replace(kind, boundary=NODE, method=MIXED, source=f"{kind.source}+model")
