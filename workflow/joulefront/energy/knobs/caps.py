"""Compare the power that was measured with a cap. A device may accept one that it cannot hold."""

from collections.abc import Iterable

from joulefront.energy.trace import TimeSeries

_TOLERANCE = 1.1  # for the error of the sensor and of the controller
_WINDOWS = 2  # a cap bounds a moving mean, so a device that was idle may exceed it at first


def excess(parts: Iterable[TimeSeries], cap_w: float, window_s: float) -> str:
    """A sentence on the first part that used more energy than the cap allows, if one did."""
    for series in parts:
        steps = series.steps()
        joules, known_s = sum(s.joules for s in steps), sum(s.known_s for s in steps)
        allowed_s = known_s + _WINDOWS * window_s + series.channel.update_s
        if joules > _TOLERANCE * cap_w * allowed_s:
            drew = f"{series.channel.name} drew {joules / known_s:.0f} W"
            return f"the cap was accepted, but {drew} where {cap_w:g} W are allowed"
    return ""
