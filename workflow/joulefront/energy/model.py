"""The fallback where there is no sensor: power as a line from idle to full load."""

import math
from dataclasses import dataclass, replace

from joulefront.energy.account import Energy
from joulefront.energy.calibration import (
    UNVALIDATED_BAND,
    Calibration,
    fit_calibration,
    load_calibration,
    save_calibration,
)
from joulefront.energy.channel import MODELLED
from joulefront.energy.flags import ASSUMED_LOAD, SHORT
from joulefront.energy.sensors.powercap import package_tdp_w as known_tdp_w
from joulefront.energy.tdp import assumed_tdp_w, is_mobile, is_slice, share_of_socket
from joulefront.errors import BadInput
from joulefront.machine.topology import Node
from joulefront.units import counted, three_digits

__all__ = [
    "Calibration",
    "PowerModel",
    "cpu_load",
    "fit_calibration",
    "known_tdp_w",
    "load_calibration",
    "model_for",
    "save_calibration",
]

# Watts at the wall, fitted to SPECpower's servers from 2017 on; tests/energy repeats the fit.
IDLE_PER_TDP = 0.106
IDLE_PER_GB = 0.169
LOAD_PER_TDP = 0.626
LOAD_PER_GB = 0.244
SERVER_BAND = (0.75, 1.54)  # true / predicted, for 90% of points with the CPU model held out
OWN_LINE_BAND = (0.79, 1.32)  # the same for a line through a server's own idle and full power


def cpu_load(cpu_s: float, time_s: float, cores: int) -> float:
    """From 0 to 1. One busy thread on each core is full load: a second adds little power."""
    return min(max(cpu_s / (time_s * cores), 0.0), 1.0)


@dataclass(frozen=True)
class PowerModel:
    idle_w: float
    full_w: float
    cores: int
    systematic: tuple[float, float]  # true / modelled lies between these
    assumptions: str
    boundary: str = "node"
    # The terms of the fit that lie outside the processors, whatever line the node itself has.
    board_w: float = 0.0
    memory_w: tuple[float, float] = (0.0, 0.0)  # at idle, and at full load

    def watts(self, load: float) -> float:
        return self.idle_w + load * (self.full_w - self.idle_w)

    def energy(self, host: str, region_name: str, time_s: float, cpu_s: float | None) -> Energy:
        joules: float | None
        flags: tuple[str, ...]
        if time_s <= 0:
            joules, flags, reason = None, (SHORT,), "the region took no time"
        elif cpu_s is None:
            joules, flags = self.full_w * time_s, (ASSUMED_LOAD,)
            reason = "the CPU time is unknown, so full load is assumed"
        else:
            joules, flags, reason = self.watts(cpu_load(cpu_s, time_s, self.cores)) * time_s, (), ""
        return Energy(
            host=host,
            source="model",
            channel=self.boundary,
            boundary=self.boundary,
            method=MODELLED,
            region=region_name,
            time_s=time_s,
            energy_j=joules,
            flags=flags,
            reason=reason,
            systematic=self.systematic,
        )


def _line(
    node: Node,
    idle_w: float,
    full_w: float,
    band: tuple[float, float],
    basis: str,
    boundary: str = "node",
) -> PowerModel:
    sentence = (
        f"Power is modelled as rising with CPU load from {three_digits(idle_w)} W to"
        f" {three_digits(full_w)} W, without any GPU, {basis}."
    )
    return PowerModel(idle_w, full_w, node.cores, band, sentence, boundary)


def _memory_w(node: Node) -> tuple[float, float]:
    memory_gb = node.memory_bytes / 2**30
    return IDLE_PER_GB * memory_gb, (IDLE_PER_GB + LOAD_PER_GB) * memory_gb


def _summed_tdp_w(node: Node, tdp_w: float | None) -> tuple[float, str]:
    """The TDP of all sockets, and the words for the model's basis."""
    memory_gb = node.memory_bytes / 2**30
    if tdp_w is None:
        total_w, assumed = assumed_tdp_w(node)
        basis = f"from {memory_gb:.0f} GB of memory and an unknown TDP: {assumed}"
    else:
        share = share_of_socket(node)
        total_w = tdp_w * node.sockets * share
        sockets = counted(node.sockets, "socket")
        basis = f"from {memory_gb:.0f} GB of memory and {sockets} with a TDP of {tdp_w:g} W"
        if share < 1:
            basis += f", of which this virtual slice is charged its cores' share, {share:.0%}"
    return total_w, basis


def model_for(
    node: Node,
    *,
    tdp_w: float | None = None,
    idle_w: float | None = None,
    full_w: float | None = None,
    calibration: Calibration | None = None,
) -> PowerModel:
    """The user's own watts come first, then a calibration, then the TDP of one socket."""
    for name, watts in (("tdp_w", tdp_w), ("idle_w", idle_w), ("full_w", full_w)):
        if watts is not None and not 0 < watts < math.inf:
            raise BadInput(f"{name} must be above 0 W, not {watts:g}")
    return replace(
        _best_line(node, tdp_w, idle_w, full_w, calibration),
        board_w=IDLE_PER_TDP * _summed_tdp_w(node, tdp_w)[0],
        memory_w=_memory_w(node),
    )


def _best_line(
    node: Node,
    tdp_w: float | None,
    idle_w: float | None,
    full_w: float | None,
    calibration: Calibration | None,
) -> PowerModel:
    if idle_w and full_w:
        if full_w < idle_w:
            raise BadInput(f"full_w ({full_w:g} W) is below idle_w ({idle_w:g} W)")
        return _line(node, idle_w, full_w, OWN_LINE_BAND, "as you gave them")
    if calibration and not (idle_w or full_w):
        fit = calibration
        basis = f"as fitted to {fit.points} measurements of {fit.boundary} by {fit.source}"
        return _line(node, fit.idle_w, fit.full_w, fit.systematic, basis, fit.boundary)
    (total_w, basis), memory_w = _summed_tdp_w(node, tdp_w), _memory_w(node)
    idle = IDLE_PER_TDP * total_w + memory_w[0]
    full = (IDLE_PER_TDP + LOAD_PER_TDP) * total_w + memory_w[1]
    if idle_w:
        idle, full, basis = idle_w, idle_w + full - idle, f"from your idle power, and {basis}"
    elif full_w:
        idle, full, basis = full_w * idle / full, full_w, f"from your full-load power, and {basis}"
    if tdp_w is None or is_mobile(node) or is_slice(node):
        basis += "; this is not validated, and may be off by a factor of two"
        return _line(node, idle, full, UNVALIDATED_BAND, basis)
    return _line(node, idle, full, SERVER_BAND, basis)
