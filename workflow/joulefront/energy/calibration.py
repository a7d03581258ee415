"""What real sensors showed of a type of node, kept for later studies.

That is its line from idle to full power, and its power beyond each narrower sensor.

The readings of the rest are kept in the cache as calibrations/*.rest.json, and the newest holds.
One from a meter's log is withdrawn when its study is run again without that log.
"""

import json
import math
from collections.abc import Container, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean, linear_regression
from typing import Any

import msgspec

from joulefront.files import cache_folder, write_text

LEAST_POINTS = 4
LEAST_LOAD_SPAN = 0.4
MOST_END_ERROR = 0.1  # the standard error at idle and at full load, over the full-load power
MOST_SCATTER = 0.25

UNVALIDATED_BAND = (0.5, 2.0)  # true / predicted power


@dataclass(frozen=True)
class Calibration:
    idle_w: float
    full_w: float
    boundary: str
    source: str
    points: int
    systematic: tuple[float, float]

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "systematic": list(self.systematic)}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Calibration":
        low, high = map(float, data["systematic"])
        idle_w, full_w = float(data["idle_w"]), float(data["full_w"])
        if not (0 < idle_w < full_w < math.inf and 0 < low <= high):
            raise ValueError("not a calibration")
        return cls(idle_w, full_w, data["boundary"], data["source"], data["points"], (low, high))


@dataclass(frozen=True)
class RestReading:
    """The means of one node, at times when sensors saw both the whole of it and a part."""

    rest_w: float  # the whole, less that part and any idle cards
    measured_w: float  # that part
    load: float
    source: str  # of the whole
    is_idle: bool = False
    session_id: str = ""  # of the last job that had a part in it
    started: float = 0.0  # that job

    @property
    def is_plausible(self) -> bool:
        return self.rest_w > 0 and self.measured_w > 0 and 0 <= self.load <= 1


def fit_calibration(
    points: Iterable[tuple[float, float]], boundary: str, source: str
) -> Calibration | None:
    """The line through (load from 0 to 1, watts), or None if the points do not pin it down."""
    usable = [(min(u, 1.0), w) for u, w in points if 0 <= u < math.inf and 0 < w < math.inf]
    loads, watts = [u for u, _ in usable], [w for _, w in usable]
    if len(usable) < LEAST_POINTS or max(loads) - min(loads) < LEAST_LOAD_SPAN:
        return None
    slope, idle_w = linear_regression(loads, watts)
    if slope <= 0 or idle_w <= 0:
        return None
    count, mean_load, full_w = len(usable), fmean(loads), idle_w + slope
    spread = sum((u - mean_load) ** 2 for u in loads)
    variance = sum((w - idle_w - slope * u) ** 2 for u, w in usable) / (count - 2)
    furthest = max(mean_load, 1 - mean_load)
    end_error_w = math.sqrt(variance * (1 / count + furthest**2 / spread))
    if end_error_w > MOST_END_ERROR * full_w or math.sqrt(variance) > MOST_SCATTER * fmean(watts):
        return None
    # Other programs draw other power at the same load, so a tight fit earns no tighter band.
    ratios = sorted(w / (idle_w + slope * u) for u, w in usable)
    tail = count // 20
    band = min(ratios[tail], UNVALIDATED_BAND[0]), max(ratios[-1 - tail], UNVALIDATED_BAND[1])
    return Calibration(idle_w, full_w, boundary, source, count, band)


def _path(node_type: str) -> Path:
    return cache_folder("calibrations") / f"{node_type}.json"


def save_calibration(node_type: str, calibration: Calibration) -> None:
    write_text(_path(node_type), json.dumps(calibration.to_json()))


def load_calibration(node_type: str) -> Calibration | None:
    """None if the file is missing or damaged."""
    try:
        return Calibration.from_json(json.loads(_path(node_type).read_text()))
    except (OSError, ValueError, KeyError, TypeError):
        return None


def save_rest_readings(
    node_type: str, readings: dict[str, RestReading], sessions: Container[str] = ()
) -> None:
    """They are by the part's boundary, and replace older ones.

    They are all that the `sessions` show today. So what was kept of those is withdrawn: it came
    from a meter's log that has since been corrected or taken away.
    """
    stored = load_rest_readings(node_type)
    kept = {name: each for name, each in stored.items() if each.session_id not in sessions}
    for name, reading in readings.items():
        if name not in kept or kept[name].started <= reading.started:
            kept[name] = reading
    if kept != stored:
        write_text(_path(f"{node_type}.rest"), msgspec.json.encode(kept).decode())


def load_rest_readings(node_type: str) -> dict[str, RestReading]:
    """Empty if the file is missing or damaged."""
    try:
        text = _path(f"{node_type}.rest").read_bytes()
        found = msgspec.json.decode(text, type=dict[str, RestReading])
    except (OSError, msgspec.DecodeError):
        return {}
    return {name: reading for name, reading in found.items() if reading.is_plausible}
