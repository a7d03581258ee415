"""ACPI power meters: a server's meter of the whole node, or the sockets of NVIDIA Grace."""

import re
from functools import partial
from pathlib import Path

from joulefront.energy.channel import power_channel
from joulefront.energy.sensors.base import (
    Discovery,
    Probe,
    SensorSettings,
    positive_or_none,
    read_integer,
    text_or_empty,
)
from joulefront.energy.sensors.hwmon import chips, tried_chips

SOURCE = "acpi"
_GRACE = re.compile(r"(Module|Grace|CPU|SysIO) Power Socket \d+")
_GRACE_BOUNDARIES = {"Module": "module", "Grace": "package", "CPU": "core", "SysIO": "uncore"}
_UNKNOWN_UW = 0xFFFFFFFF * 1000


def _microwatts(path: Path) -> float:
    value = read_integer(path)
    if value in (0, _UNKNOWN_UW):
        raise ValueError(f"{path}: the meter does not know the power")
    return value


def discover(settings: SensorSettings) -> Discovery:
    probes: list[Probe] = []
    meters = chips(settings.sysfs, "power_meter")
    for chip in meters:
        if grace := _GRACE.search(text_or_empty(chip / "power1_oem_info")):
            name, boundary = grace[0], _GRACE_BOUNDARIES[grace[1]]
        elif len(meters) > 1:  # each may cover one power supply, or a part of another
            name, boundary = f"power_meter {len(probes) + 1}", "unknown"
        else:
            name, boundary = "power_meter", "node"
        average_s = (positive_or_none(chip / "power1_average_interval") or 1000) / 1000
        channel = power_channel(SOURCE, name, boundary, 1e-6, update_s=average_s)
        probes.append(Probe(channel, partial(_microwatts, chip / "power1_average"), SOURCE))
    return tried_chips(SOURCE, "power_meter", probes)
