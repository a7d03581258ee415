"""AMD's socket counters, through the amd_energy driver or its fork, zenergy."""

from functools import partial
from pathlib import Path

from joulefront.energy.sensors.base import (
    Discovery,
    Probe,
    SensorSettings,
    failing,
    read_integer,
    text_or_empty,
    unusable,
)
from joulefront.energy.sensors.hwmon import chips, labelled, tried_chips
from joulefront.energy.sensors.powercap import package_of, rapl_channel
from joulefront.machine.topology import parse_cpu_list

SOURCE = "amd_energy"
_FORK = "zenergy"
_RANGE_UJ = 2**48  # the drivers multiply a count of 2^-16 J by a million, in 64 bits


def _probes(sysfs: Path, chip: Path, driver: str) -> list[Probe]:
    """Both drivers guess a CPU of each socket, and so may read one socket under two labels."""
    sockets, cores = (labelled(chip, "energy", rf"E{part}\d+") for part in ("socket", "core"))
    probes, seen = [], set()
    for number, (label, path) in enumerate(sorted(sockets.items())):
        if driver == _FORK:  # it takes NUMA nodes for sockets
            cpus = parse_cpu_list(
                text_or_empty(sysfs / f"devices/system/node/node{number}/cpulist")
            )
        else:
            cpus = [len(cores) // len(sockets) * number] if cores else []
        package = package_of(sysfs, cpus[0]) if cpus else ""
        channel = rapl_channel(SOURCE, label, "package", 1e-6, _RANGE_UJ)
        if package and package in seen:
            probes.append(failing(channel, f"{driver} reads socket {package} again as {label}"))
        else:
            probes.append(Probe(channel, partial(read_integer, path)))
        seen.add(package)
    return probes


def discover(settings: SensorSettings) -> Discovery:
    for driver in (SOURCE, _FORK):  # with both loaded, each socket would count twice
        for chip in chips(settings.sysfs, driver):
            if probes := _probes(settings.sysfs, chip, driver):
                return tried_chips(SOURCE, driver, probes)
    return unusable(SOURCE, f"no {SOURCE} or {_FORK} chip in hwmon")
