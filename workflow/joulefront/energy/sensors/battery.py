"""A laptop's batteries, which measure the whole machine while it is unplugged."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from joulefront.energy.channel import COUNTER, power_channel
from joulefront.energy.sensors.base import (
    Discovery,
    Probe,
    SensorSettings,
    positive_or_none,
    read_file,
    read_integer,
    text_or_empty,
    tried,
    unusable,
    works,
)

SOURCE = "battery"
_JOULES_PER_UWH = 3.6e-3


def _supplies(folder: Path, *types: str) -> list[Path]:
    return [
        supply
        for supply in sorted(folder.glob("*"))
        if text_or_empty(supply / "type") in types
        and text_or_empty(supply / "scope") != "Device"  # a mouse, say
    ]


def _check_unplugged(batteries: list[Path]) -> list[Path]:
    """The batteries that are discharging. Raises ValueError if the machine is plugged in."""
    # Beside a charger that is too weak, a battery discharges and gives only part of the power.
    if any(positive_or_none(c / "online") for c in _supplies(batteries[0].parent, "Mains", "USB")):
        raise ValueError("a charger is plugged in; unplug it to measure with the battery")
    states = {battery: read_file(battery / "status") for battery in batteries}
    if "Charging" in states.values() or "Discharging" not in states.values():
        raise ValueError("the battery is not discharging; unplug the charger to measure with it")
    return [battery for battery in batteries if states[battery] == "Discharging"]


def _power_uw(battery: Path) -> float:
    if (battery / "power_now").exists():
        value = read_integer(battery / "power_now")
    else:
        value = read_integer(battery / "current_now") * read_integer(battery / "voltage_now")
        value //= 10**6
    if not value:
        raise ValueError(f"{battery}: reports no power")
    return abs(value)  # some drivers count discharge as negative


def _total_power_uw(batteries: list[Path]) -> float:
    return sum(map(_power_uw, _check_unplugged(batteries)))


def _used_uwh(batteries: list[Path]) -> Callable[[], float]:
    """A counter that rises as the charge falls, for batteries that report no power."""
    gauges = []
    for battery in batteries:
        # The voltage is taken once: its swings under load would swamp the change of charge.
        voltage_uv = positive_or_none(battery / "voltage_now")
        if (battery / "energy_now").exists() or not voltage_uv:
            gauges.append((battery / "energy_now", 1.0))
        else:
            gauges.append((battery / "charge_now", voltage_uv / 1e6))

    def read() -> float:
        _check_unplugged(batteries)
        return -sum(read_integer(path) * factor for path, factor in gauges)

    return read


def discover(settings: SensorSettings) -> Discovery:
    batteries = _supplies(settings.sysfs / "class/power_supply", "Battery")
    if not batteries:
        return unusable(SOURCE, "no battery")
    name = "+".join(battery.name for battery in batteries)
    channel = replace(power_channel(SOURCE, name, "node", 1e-6, update_s=2.0), max_w=500.0)
    probe = Probe(channel, partial(_total_power_uw, batteries), SOURCE)
    if not works(probe):
        gauge = replace(channel, method=COUNTER, unit=_JOULES_PER_UWH, update_s=30, shortest_s=600)
        probe = Probe(gauge, _used_uwh(batteries), SOURCE)
    found = tried(SOURCE, [probe], "chmod -R a+r /sys/class/power_supply/*/")
    return found if works(probe) else Discovery(found.status)
